//! Serves a page on loopback, to those who were given its address.

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{Request, State};
use axum::http::{HeaderName, HeaderValue, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::get;
use subtle::ConstantTimeEq;
use tokio::runtime::Runtime;
use tower_http::compression::CompressionLayer;
use tower_http::set_header::SetResponseHeaderLayer;

use crate::Error;

const DEFAULT_PORT: u16 = 8377;
const PORTS_TO_TRY: u16 = 100;

/// The address holds the token, so it must not be passed on, and nor must the trace be.
const HEADERS: [(HeaderName, &str); 4] = [
    (header::CACHE_CONTROL, "no-store"),
    (header::REFERRER_POLICY, "no-referrer"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::CONTENT_SECURITY_POLICY, "frame-ancestors 'none'"),
];

/// A port that is listened on, and the random token that every path must start with.
pub struct Server {
    listener: TcpListener,
    port: u16,
    token: Arc<str>,
}

impl Server {
    /// Takes `port`, any free one for 0, or the first free one from 8377 for `None`.
    pub fn bind(port: Option<u16>) -> Result<Self, Error> {
        let listen = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
        let listener = match port {
            Some(port) => listen(port),
            None => (DEFAULT_PORT..DEFAULT_PORT + PORTS_TO_TRY)
                .find_map(|port| listen(port).ok())
                .map_or_else(|| listen(0), Ok),
        };
        let listener = listener
            .map_err(|source| Error::Listen { port: port.unwrap_or(DEFAULT_PORT), source })?;
        let mut random = [0; 16];
        getrandom::fill(&mut random)
            .map_err(|cause| Error::Serve(io::Error::other(cause.to_string())))?;
        Ok(Self {
            port: listener.local_addr().map_err(Error::Serve)?.port(),
            listener,
            token: format!("{:032x}", u128::from_le_bytes(random)).into(),
        })
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/{}/", self.port, self.token)
    }

    /// Serves `page` until the process ends.
    pub fn serve(self, page: String) -> Result<(), Error> {
        let page = Bytes::from(page);
        self.run(Router::new().route("/", get(async move || Html(page))))
    }

    pub(crate) fn run(self, routes: Router) -> Result<(), Error> {
        let home = format!("/{}/", self.token);
        let app = Router::new()
            .nest(&home, routes)
            .route(&format!("/{}", self.token), get(async move || Redirect::temporary(&home)))
            .layer(middleware::from_fn_with_state(self.token, admit));
        listen(self.listener, app, Runtime::new())
    }
}

/// Serves `app` until the process ends, behind the guards that every server of ours has.
pub(crate) fn listen(
    listener: TcpListener,
    app: Router,
    runtime: io::Result<Runtime>,
) -> Result<(), Error> {
    let app = app.layer(middleware::from_fn(check_host)).layer(CompressionLayer::new());
    let app = HEADERS.into_iter().fold(app, |app, (name, value)| {
        app.layer(SetResponseHeaderLayer::overriding(name, HeaderValue::from_static(value)))
    });
    let serve = async {
        listener.set_nonblocking(true)?;
        axum::serve(tokio::net::TcpListener::from_std(listener)?, app).await
    };
    runtime.and_then(|runtime| runtime.block_on(serve)).map_err(Error::Serve)
}

/// Stands before every route, and before the answer that there is none.
async fn check_host(request: Request, next: Next) -> Response {
    let host = request.headers().get(header::HOST).and_then(|host| host.to_str().ok());
    if !host.is_some_and(is_loopback) {
        return (StatusCode::FORBIDDEN, "rtl answers only as 127.0.0.1 or localhost.\n")
            .into_response();
    }
    next.run(request).await
}

async fn admit(State(token): State<Arc<str>>, request: Request, next: Next) -> Response {
    let given = request.uri().path().split('/').nth(1).unwrap_or_default();
    if !bool::from(given.as_bytes().ct_eq(token.as_bytes())) {
        return (StatusCode::FORBIDDEN, "Open the whole address that `rtl serve` printed.\n")
            .into_response();
    }
    next.run(request).await
}

/// Another name is a site that has pointed its own DNS here. Any port will do, as a tunnel changes it.
fn is_loopback(host: &str) -> bool {
    let name = host
        .rsplit_once(':')
        .filter(|(_, port)| port.parse::<u16>().is_ok())
        .map_or(host, |(name, _)| name);
    ["127.0.0.1", "localhost", "[::1]"].iter().any(|known| name.eq_ignore_ascii_case(known))
}
