use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use rtl_analyze::Analysis;
use rtl_convert::Output;

use crate::input::{self, Input};
use crate::render::printable;
use crate::{browser, messages};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where to write the report; `-` is stdout [default: the trace's name with .html, in this folder]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Open the report in a browser (BROWSER, or the desktop's own)
    #[arg(long)]
    open: bool,
    #[command(flatten)]
    input: Input,
}

pub(super) fn run(args: &Args) -> Result<()> {
    let analysis = args.input.load()?;
    let path = args.output.clone().unwrap_or_else(|| default_name(&args.input.traces));
    if path == Path::new("-") || is_stdout(&path) {
        return Ok(io::stdout().write_all(render(&analysis)?.as_bytes())?);
    }
    // Those that could not be read are inputs too.
    let inputs =
        input::source_paths(&analysis).chain(args.input.traces.iter().map(PathBuf::as_path));
    write(&analysis, Output::create(&path, inputs)?)?;
    if args.open {
        browser::open_file(&path);
    }
    Ok(writeln!(io::stdout(), "{}", printable(&path.to_string_lossy()))?)
}

pub(super) fn render(analysis: &Analysis) -> Result<String> {
    let page = rtl_web::report(analysis)?;
    messages::analysis_health(analysis.health());
    Ok(page)
}

pub(super) fn write(analysis: &Analysis, output: Output) -> Result<()> {
    output.file().write_all(render(analysis)?.as_bytes()).map_err(|cause| output.failure(cause))?;
    Ok(output.finish()?)
}

/// The path must then not be printed after the page.
fn is_stdout(path: &Path) -> bool {
    let stdout =
        io::stdout().as_fd().try_clone_to_owned().and_then(|fd| fs::File::from(fd).metadata());
    let identity = |file: fs::Metadata| (file.dev(), file.ino());
    path.starts_with("/dev") && fs::metadata(path).ok().map(identity) == stdout.ok().map(identity)
}

fn default_name(traces: &[PathBuf]) -> PathBuf {
    let mut name = traces.first().and_then(|trace| stem(trace)).unwrap_or_else(|| "report".into());
    if traces.len() > 1 {
        name.push(format!("-and-{}-more", traces.len() - 1));
    }
    name.push(".html");
    name.into()
}

/// A folder's name, or a file's without its extension and that of its compression.
fn stem(trace: &Path) -> Option<OsString> {
    if trace.is_dir() {
        return trace
            .file_name()
            .map(OsString::from)
            .or_else(|| Some(trace.canonicalize().ok()?.file_name()?.into()));
    }
    let compressed =
        trace.extension().is_some_and(|extension| extension == "gz" || extension == "zst");
    let name = if compressed { Path::new(trace.file_stem()?) } else { trace };
    name.file_stem().map(OsString::from)
}
