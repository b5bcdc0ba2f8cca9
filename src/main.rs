//! The `rtl` command line. Only this crate prints.

mod amounts;
mod browser;
mod commands;
#[cfg(test)]
mod docs;
mod input;
mod interpretation;
mod interrupt;
mod limits;
mod memory;
mod messages;
mod naming;
mod outputs;
mod page;
mod progress;
mod render;
mod selection;
mod sharing;

use std::io;
use std::process::ExitCode;

use clap::Parser;

/// Find out where the GPU time went in AMD GPU traces.
#[derive(Parser)]
#[command(version, max_term_width = 100, after_help = "No trace at hand? Try `rtl demo --open`.")]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

/// Wrong usage that shows only once the arguments are parsed. It exits with status 2, as clap does.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct UsageError(pub(crate) String);

/// A check that the user asked for did not pass. It exits with status 3, or with 4 if the evidence
/// did not decide.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub(crate) struct GateFailed {
    pub(crate) message: String,
    pub(crate) is_inconclusive: bool,
}

fn main() -> ExitCode {
    let command = Cli::parse().command;
    interrupt::watch();
    memory::guard();
    match command.run() {
        Err(error) if !is_closed_pipe(&error) => {
            messages::error(format_args!("{error:#}"));
            ExitCode::from(match error.downcast_ref::<GateFailed>() {
                Some(gate) if gate.is_inconclusive => 4,
                Some(_) => 3,
                None if error.is::<UsageError>() => 2,
                None => 1,
            })
        }
        _ if messages::had_error() => ExitCode::FAILURE,
        _ => ExitCode::SUCCESS,
    }
}

/// Whoever reads the output, `head` say, has seen enough.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let mut causes = error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>());
    causes.any(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}
