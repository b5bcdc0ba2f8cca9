//! The HTML page that a command writes beside what it prints.

use std::io::Write;
use std::path::Path;

use anyhow::Result;
use rtl_convert::Output;

use crate::{browser, messages};

/// Writes `html` to `path`, which may be none of `inputs`, and says so on stderr.
pub(crate) fn save<'a>(
    html: &str,
    path: &Path,
    inputs: impl IntoIterator<Item = &'a Path>,
    open: bool,
) -> Result<()> {
    let output = Output::create(path, inputs)?;
    output.file().write_all(html.as_bytes()).map_err(|cause| output.failure(cause))?;
    output.finish()?;
    messages::note(format_args!("the page is {}", path.display()));
    if open {
        browser::open_file(path);
    }
    Ok(())
}
