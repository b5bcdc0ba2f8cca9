//! All knowledge of file formats: readers that fill the model, and writers that empty it.

mod demo;
mod output;
mod read;
mod sqlite;

pub use demo::{DemoError, write_demo};
pub use output::{Output, OutputError};
pub use read::{ReadError, ReadErrors, Run, read};

/// A temporary folder that only its owner can enter, and that is removed when dropped.
fn private_folder() -> std::io::Result<tempfile::TempDir> {
    use std::os::unix::fs::PermissionsExt;
    let owner_only = std::fs::Permissions::from_mode(0o700);
    tempfile::Builder::new().prefix("rtl-").permissions(owner_only).tempdir()
}
