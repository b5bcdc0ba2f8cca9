use std::io::{self, Write};
use std::sync::Arc;
use std::thread;

use anyhow::Result;
use rtl_web::{Server, Workbench};

use crate::input::Input;
use crate::{browser, messages};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The port on 127.0.0.1; 0 picks a free one [default: 8377, or the next that is free]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Open the page in a browser (BROWSER, or the desktop's own)
    #[arg(long)]
    open: bool,
    #[command(flatten)]
    input: Input,
}

pub(super) fn run(args: &Args) -> Result<()> {
    // First, so that nobody waits for a large trace to learn that the port is taken.
    let server = Server::bind(args.port)?;
    let analysis = Arc::new(args.input.load()?);
    let workbench = Workbench::new(Arc::clone(&analysis));
    writeln!(io::stdout(), "{}", server.url())?;
    let _ = writeln!(io::stderr(), "Serving on this machine only. Ctrl-C stops.");
    if args.open {
        browser::open(server.url().as_ref());
    }
    thread::spawn(move || messages::analysis_health(analysis.health()));
    Ok(workbench.serve(server)?)
}
