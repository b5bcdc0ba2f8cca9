//! The server of `rtl trace --live`. Scrapers know no token, so only `Host` guards it.

mod page;

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::routing::{MethodRouter, get};
use rtl_model::Health;

use crate::{Error, server};

const HTML: &str = "text/html; charset=utf-8";
const JSON: &str = "application/json";
const PROMETHEUS: &str = "text/plain; version=0.0.4; charset=utf-8";

/// Gives the figures as they are now.
pub trait LiveSource: Send + Sync + 'static {
    fn signals(&self) -> String;
    fn metrics(&self) -> String;
    fn view(&self) -> LiveView;
}

/// What the page shows. Totals come largest first.
#[derive(Default)]
#[non_exhaustive]
pub struct LiveView {
    /// The command, and where it runs.
    pub subject: Vec<String>,
    pub elapsed_ns: i64,
    pub is_recording: bool,
    pub processes: usize,
    pub kernels: Vec<LiveTotal>,
    pub copies: Vec<LiveTotal>,
    pub syncs: Vec<LiveTotal>,
    pub phases: Vec<LiveTotal>,
    pub gpus: Vec<LiveGpu>,
    pub health: Health,
}

pub struct LiveTotal {
    pub name: String,
    pub ns: i64,
    pub count: i64,
    pub bytes: i64,
}

pub struct LiveGpu {
    pub pci_address: String,
    pub model: Option<String>,
    /// By the metric's name in `/signals`.
    pub readings: BTreeMap<&'static str, f64>,
}

pub struct LiveServer {
    listener: TcpListener,
    port: u16,
}

impl LiveServer {
    /// Takes `port` on loopback, or any free one for 0.
    pub fn bind(port: u16) -> Result<Self, Error> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .map_err(|source| Error::Listen { port, source })?;
        Ok(Self { port: listener.local_addr().map_err(Error::Serve)?.port(), listener })
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/", self.port)
    }

    /// Serves until the process ends, on this thread alone: the cores are the workload's.
    pub fn serve(self, source: impl LiveSource) -> Result<(), Error> {
        let routes = Router::new()
            .route("/", answer(HTML, |source| page::whole(&source.view())))
            .route("/sections", answer(HTML, |source| page::sections(&source.view())))
            .route("/signals", answer(JSON, |source| source.signals()))
            .route("/metrics", answer(PROMETHEUS, |source| source.metrics()))
            .route("/health", answer(JSON, |_| r#"{"status":"ok"}"#.into()))
            .with_state(Arc::new(source));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        server::listen(self.listener, routes, runtime)
    }
}

fn answer(
    content_type: &'static str,
    body: fn(&dyn LiveSource) -> String,
) -> MethodRouter<Arc<dyn LiveSource>> {
    get(async move |State(source): State<Arc<dyn LiveSource>>| {
        ([(CONTENT_TYPE, content_type)], body(&*source))
    })
}
