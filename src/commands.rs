//! One module per command.

mod info;
mod phases;
mod sections;
mod summary;

use anyhow::Result;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Show the top kernels and how busy each GPU was
    Summary(summary::Args),
    /// Split GPU time into prefill, decode and your own phases
    Phases(phases::Args),
    /// Show what a trace holds: files, tables, GPUs, metadata and health
    Info(info::Args),
}

impl Command {
    pub(crate) fn run(self) -> Result<()> {
        match self {
            Self::Summary(args) => summary::run(&args),
            Self::Phases(args) => phases::run(&args),
            Self::Info(args) => info::run(&args),
        }
    }
}
