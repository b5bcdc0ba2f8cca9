//! Hands the files that the tests read to `fuzz/seed.py`.

use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, thread};

use rtl_convert::{ReadErrors, Run};
use rtl_model::Silent;

/// Some tests read thousands of nearly equal files.
const SEEDS_PER_TEST: usize = 12;

/// Reads `paths`, and copies them into the folder `RTL_FUZZ_SEEDS` if that is set.
pub(crate) fn read(paths: &[PathBuf]) -> Result<Run, ReadErrors> {
    thread_local!(static KEPT: Cell<usize> = const { Cell::new(0) });
    let number = KEPT.replace(KEPT.get() + 1);
    if let Some(seeds) = env::var_os("RTL_FUZZ_SEEDS").filter(|_| number < SEEDS_PER_TEST) {
        let test = thread::current().name().unwrap().replace("::", "-");
        let folder = Path::new(&seeds).join(format!("{test}-{number}"));
        fs::create_dir_all(&folder).unwrap();
        // Some of the paths are meant to be unreadable.
        Command::new("cp").arg("-R").args(paths).arg(folder).output().unwrap();
    }
    rtl_convert::read(paths, &Silent)
}
