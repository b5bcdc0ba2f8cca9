use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{fs, slice};

use anyhow::{Result, ensure};
use rtl_convert::Output;
use rtl_model::Silent;

use super::report;
use crate::browser;
use crate::input::Reading;
use crate::naming::{self, shell_word};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where to write the trace, or the report if FILE ends in .html; the other goes next to it
    #[arg(short, long, value_name = "FILE", default_value = "rtl-demo.db", value_parser = naming::output())]
    output: PathBuf,
    /// Open the report in a browser (BROWSER, or the desktop's own)
    #[arg(long)]
    open: bool,
}

pub(super) fn run(args: &Args) -> Result<()> {
    ensure!(!args.output.is_dir(), "{} is a folder; name a file to write", args.output.display());
    let (trace, page) = match args.output.extension() {
        Some(extension) if extension.eq_ignore_ascii_case("html") => {
            (args.output.with_extension("db"), args.output.clone())
        }
        _ => (args.output.clone(), args.output.with_extension("html")),
    };
    ensure!(
        is_replaceable(&trace),
        "{} exists and is not a synthetic trace, so it is left alone; choose another name with -o",
        trace.display()
    );
    let page_output = Output::create(&page, [trace.as_path()])?;
    let trace_output = Output::create(&trace, [])?;
    rtl_convert::write_demo(trace_output.draft_path())?;
    trace_output.finish()?;
    report::write(&Reading::default().load(slice::from_ref(&trace))?, page_output)?;
    if args.open {
        browser::open_file(&page);
    }
    Ok(suggest(&trace, &page)?)
}

/// A recording cannot be made again, so the demo never takes the place of one.
fn is_replaceable(trace: &Path) -> bool {
    let Ok(file) = fs::metadata(trace) else { return true };
    let synthetic = |run: rtl_convert::Run| run.trace.sources.iter().all(|source| source.synthetic);
    file.is_file()
        && (file.len() == 0 || rtl_convert::read(&[trace.to_owned()], &Silent).is_ok_and(synthetic))
}

fn suggest(trace: &Path, page: &Path) -> io::Result<()> {
    let [trace, page] = [trace, page].map(shell_word);
    writeln!(
        io::stdout(),
        "Wrote a synthetic trace, whose timings are invented, and its report:\n  \
         {trace}\n  \
         {page}\n\
         \n\
         Try next:\n  \
         rtl summary {trace}\n  \
         rtl phases {trace}\n  \
         rtl sql {trace} 'SELECT short_name, calls, total_ns FROM kernel_stats LIMIT 5'"
    )
}
