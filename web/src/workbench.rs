//! What `rtl serve` shows: the report, and views that lead from its numbers to the ops behind them.
//!
//! A view is a module here with its routes, a template, and an ES module in `static/workbench/`.

mod api;
mod assets;
mod comparison;
mod console;
mod downloads;
mod home;
mod kernel;
mod shell;
mod timeline;
mod whatif;

use std::sync::{Arc, OnceLock};

use axum::Router;
use axum::extract::State;
use parking_lot::{Mutex, MutexGuard};
use rtl_analyze::Analysis;

pub(crate) use shell::Navigation;

use crate::{Error, Server};

pub(crate) type Shared = State<Arc<Workbench>>;
pub(crate) type Routes = Router<Arc<Workbench>>;

/// A run, and what has been prepared to show it. Each part is made when first asked for.
pub struct Workbench {
    pub(crate) analysis: Arc<Analysis>,
    console: console::Console,
    comparison: Option<comparison::Comparison>,
    home: home::Home,
    timeline: OnceLock<timeline::Timeline>,
    scanning: Mutex<()>,
}

impl Workbench {
    pub fn new(analysis: Arc<Analysis>, limits: rtl_query::Limits) -> Self {
        Self {
            analysis,
            console: console::Console::new(limits),
            comparison: None,
            home: home::Home::default(),
            timeline: OnceLock::new(),
            scanning: Mutex::new(()),
        }
    }

    /// Serves every view until the process ends.
    pub fn serve(self, server: Server) -> Result<(), Error> {
        let workbench = Arc::new(self);
        let early = Arc::clone(&workbench);
        std::thread::spawn(move || early.prepare());
        server.run(routes().with_state(workbench))
    }

    /// Makes what the first pages need while the user is still opening the address.
    fn prepare(&self) {
        self.timeline();
        self.report();
        self.timeline().prepare();
    }

    /// Requests that need memory for every op take turns, so that many clients need no more than one.
    fn turn_to_scan(&self) -> MutexGuard<'_, ()> {
        self.scanning.lock()
    }
}

fn routes() -> Routes {
    let mut routes = Routes::new();
    routes = routes.merge(assets::routes());
    routes = routes.merge(console::routes());
    routes = routes.merge(comparison::routes()).merge(downloads::routes());
    routes = routes.merge(home::routes());
    routes = routes.merge(kernel::routes());
    routes = routes.merge(timeline::routes()).merge(whatif::routes());
    routes.route("/api/{*unknown}", axum::routing::any(api::no_such_route))
}
