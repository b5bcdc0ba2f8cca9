use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use rtl_analyze::Analysis;
use rtl_convert::Output;

use crate::input::{self, Input};
use crate::render::printable;
use crate::{browser, messages, naming};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where to write the report; `-` is stdout [default: the trace's name with .html, in this folder]
    #[arg(short, long, value_name = "FILE", value_parser = naming::output())]
    output: Option<PathBuf>,
    /// Open the report in a browser (BROWSER, or the desktop's own)
    #[arg(long)]
    open: bool,
    /// Leave out host names, paths, command lines and call arguments; the default name is then redacted.html
    #[arg(long)]
    redact: bool,
    #[command(flatten)]
    input: Input,
}

pub(super) fn run(args: &Args) -> Result<()> {
    let analysis = args.input.load()?;
    let redacted = args.redact.then(|| analysis.redacted());
    let shown = redacted.as_ref().unwrap_or(&analysis);
    let path = match &args.output {
        Some(path) => path.clone(),
        None if args.redact => "redacted.html".into(),
        None => naming::default_name(&args.input.traces, ".html"),
    };
    if naming::is_stdout(&path) {
        return Ok(io::stdout().write_all(render(shown)?.as_bytes())?);
    }
    // Those that could not be read are inputs too.
    let inputs =
        input::source_paths(&analysis).chain(args.input.traces.iter().map(PathBuf::as_path));
    write(shown, Output::create(&path, inputs)?)?;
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
