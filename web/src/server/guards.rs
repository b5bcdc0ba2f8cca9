//! What a request must show before a route sees it.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use subtle::ConstantTimeEq;

use super::address::Address;

pub(super) const MAX_BODY_BYTES: usize = 256 << 10;
/// A browser sends along the cookies of every other program on localhost.
const MAX_HEADER_BYTES: usize = 64 << 10;

/// Checks the headers' size, `Host` and `Origin`.
pub(super) async fn head(
    State(address): State<Arc<Address>>,
    request: Request,
    next: Next,
) -> Response {
    let headers = request.headers();
    let size: usize = headers.iter().map(|(name, value)| name.as_str().len() + value.len()).sum();
    if size > MAX_HEADER_BYTES {
        let status = StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE;
        return (status, "The request's headers are too large.\n").into_response();
    }
    let host = headers.get(header::HOST).and_then(|host| host.to_str().ok());
    let Some(host) = host.filter(|host| address.answers_to(host)) else {
        return refusal("rtl does not answer to this name. Use the one that it printed.\n");
    };
    if !headers.get_all(header::ORIGIN).iter().all(|origin| is_own(origin, host)) {
        return refusal("rtl answers no request from another site's page.\n");
    }
    next.run(request).await
}

pub(super) async fn token(State(token): State<Arc<str>>, request: Request, next: Next) -> Response {
    let given = request.uri().path().split('/').nth(1).unwrap_or_default();
    if !bool::from(given.as_bytes().ct_eq(token.as_bytes())) {
        return refusal("Open the whole address that `rtl serve` printed.\n");
    }
    next.run(request).await
}

/// The port counts, since another program on this machine may serve pages too.
fn is_own(origin: &HeaderValue, host: &str) -> bool {
    let parts = origin.to_str().ok().and_then(|origin| origin.split_once("://"));
    matches!(parts, Some(("http" | "https", origin)) if origin.eq_ignore_ascii_case(host))
}

fn refusal(reason: &'static str) -> Response {
    (StatusCode::FORBIDDEN, reason).into_response()
}
