//! Builds `librtl.so` with rustc alone, so that it is optimised whatever profile Cargo is using.
//! The root's build script and this crate's tests both include this file.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The only target that ROCm has.
pub(crate) const TARGET: &str = "x86_64-unknown-linux-gnu";

/// Compiles the sources under `capture` into `out`, and returns the library's path.
pub(crate) fn library(capture: &Path, out: &Path, linker: Option<&OsStr>) -> io::Result<PathBuf> {
    let (spool, library) = (out.join("librtl_spool.rlib"), out.join("librtl.so"));
    run(rustc(capture, "spool/src/lib.rs", "rtl_spool", "rlib").arg("-o").arg(&spool))?;

    let mut command = rustc(capture, "src/lib.rs", "rtl", "cdylib");
    command.arg("--extern").arg([OsStr::new("rtl_spool"), spool.as_ref()].join(OsStr::new("=")));
    // The runtime closes its tools at shutdown, but threads and exit handlers still point into us.
    command.args(["-Cstrip=symbols", "-Clink-arg=-Wl,-z,nodelete,-soname,librtl.so"]);
    command.args(linker.map(|linker| [OsStr::new("-Clinker"), linker].join(OsStr::new("="))));
    run(command.arg("-o").arg(&library))?;
    Ok(library)
}

fn rustc(capture: &Path, root: &str, name: &str, kind: &str) -> Command {
    let mut command = Command::new(std::env::var_os("RUSTC").unwrap_or_else(|| "rustc".into()));
    command.current_dir(capture).args([root, "--crate-name", name, "--crate-type", kind]);
    command.args(["--edition=2024", "--target", TARGET, "-Copt-level=2", "-Ccodegen-units=1"]);
    command
}

fn run(command: &mut Command) -> io::Result<()> {
    let output = command.output()?;
    if output.status.success() {
        return Ok(());
    }
    Err(io::Error::other(format!("{command:?}:\n{}", String::from_utf8_lossy(&output.stderr))))
}
