use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A SQLite file
    file: PathBuf,
}

pub(super) fn run(args: &Args) -> Result<()> {
    let sum =
        rtl_convert::decode_pages(&args.file).with_context(|| args.file.display().to_string())?;
    Ok(writeln!(io::stdout(), "{sum}")?)
}
