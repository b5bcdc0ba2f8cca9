//! One module per command.

mod att;
mod cluster;
mod convert;
mod counters;
mod demo;
mod diff;
mod doctor;
mod history;
mod info;
mod loaded;
mod manual;
mod mcp;
mod phases;
mod pipe;
mod profile;
mod recover;
mod report;
mod sections;
mod serve;
mod sql;
mod store;
mod summary;
mod trace;
mod whatif;

use anyhow::Result;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Write a report: one HTML file that works offline
    Report(report::Args),
    /// Explore a trace in the browser: its report, a timeline and a SQL console
    Serve(serve::Args),
    /// Show the top kernels and how busy each GPU was
    Summary(summary::Args),
    /// Split GPU time into prefill, decode and your own phases
    Phases(phases::Args),
    /// Predict what a faster kernel, host or rank would buy
    Whatif(whatif::Args),
    /// Compare two runs, and say what got faster or slower
    Diff(diff::Args),
    /// Show which instructions of a kernel stall, from a thread trace or PC samples
    Att(att::Args),
    /// Say what limits each kernel, from its hardware counters
    Counters(counters::Args),
    /// Show what a trace holds: files, tables, GPUs, metadata and health
    Info(info::Args),
    /// Query a trace with SQL, or open a SQL shell on it
    Sql(sql::Args),
    /// Let a coding agent analyse traces, as an MCP server on stdin and stdout
    Mcp(mcp::Args),
    /// Convert traces for Perfetto and other tools
    Convert(convert::Args),
    /// Keep many runs in a folder or an S3 bucket
    Store(store::Args),
    /// Chart step time and kernels across a store's runs, and say where they changed
    History(history::Args),
    /// Start a scheduler or an executor for `rtl sql --cluster`
    Cluster(cluster::Args),
    /// Run a command and record its GPU work
    Trace(trace::Args),
    /// Run a command under rocprofv3, then analyse its counters, thread trace or PC samples
    Profile(profile::Args),
    /// Finish a trace whose launcher was killed, or merge spools into one
    Recover(recover::Args),
    /// Check that capture works on this machine, and measure its overhead
    Doctor(doctor::Args),
    /// Write a synthetic trace and its report, to try rtl with no GPU
    Demo(demo::Args),
    /// Print a script that completes rtl's commands and flags in a shell
    Completions(manual::CompletionsArgs),
    /// Print or write the man pages
    Man(manual::ManArgs),
    /// Answer the Python package
    #[command(hide = true)]
    Pipe,
}

impl Command {
    pub(crate) fn run(self) -> Result<()> {
        match self {
            Self::Report(args) => report::run(&args),
            Self::Serve(args) => serve::run(&args),
            Self::Summary(args) => summary::run(&args),
            Self::Phases(args) => phases::run(&args),
            Self::Whatif(args) => whatif::run(&args),
            Self::Diff(args) => diff::run(&args),
            Self::Att(args) => att::run(&args),
            Self::Counters(args) => counters::run(&args),
            Self::Info(args) => info::run(&args),
            Self::Sql(args) => sql::run(&args),
            Self::Mcp(args) => mcp::run(&args),
            Self::Convert(args) => convert::run(&args),
            Self::Store(args) => store::run(&args),
            Self::History(args) => history::run(&args),
            Self::Cluster(args) => cluster::run(&args),
            Self::Trace(args) => trace::run(&args),
            Self::Profile(args) => profile::run(&args),
            Self::Recover(args) => recover::run(&args),
            Self::Doctor(args) => doctor::run(&args),
            Self::Demo(args) => demo::run(&args),
            Self::Completions(args) => manual::completions(&args),
            Self::Man(args) => manual::man(&args),
            Self::Pipe => pipe::run(),
        }
    }
}
