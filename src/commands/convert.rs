mod formats;
mod job;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::input::{self, Input};
use crate::render::printable;
use crate::{messages, naming};
use formats::FormatFlags;
use job::{Draft, Job};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where to write; `-` is stdout [default: the trace's name with the format's ending, in this folder]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    #[command(flatten)]
    format: FormatFlags,
    #[command(flatten)]
    input: Input,
}

pub(super) fn run(args: &Args) -> Result<()> {
    let traces = &args.input.traces;
    let format = args.format.choose(args.output.as_deref())?;
    let path = args.output.clone().unwrap_or_else(|| naming::default_name(traces, format.ending));
    let analysis = args.input.reading.load_for_export(traces)?;
    messages::selection(&analysis);
    // Those that could not be read are inputs too.
    let inputs: Vec<&Path> =
        input::source_paths(&analysis).chain(traces.iter().map(PathBuf::as_path)).collect();
    let drafts = (format.write)(&Job { analysis: &analysis, path: &path, inputs: &inputs })?;
    let written: Vec<_> = drafts.into_iter().map(Draft::finish).collect::<Result<_>>()?;
    for path in written.iter().flatten() {
        writeln!(io::stdout(), "{}", printable(&path.to_string_lossy()))?;
    }
    Ok(())
}
