//! Finds the ROCm libraries that a program would load.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use super::{Check, Verdict};

pub(super) const HIP: &str = "libamdhip64.so";
const HSA: &str = "libhsa-runtime64.so";

/// Prints the folders in which PyTorch's wheels bring their own ROCm, without importing any.
const WHEEL_FOLDERS: &str = "import importlib.util as u
for spec in filter(None, map(u.find_spec, ['torch', '_rocm_sdk_core'])):
    for folder in spec.submodule_search_locations or []: print(folder + '/lib')";

pub(super) fn check() -> Check {
    let (system, wheel) = (of_system(HSA), of_wheel(HSA));
    let said = |who, path: &Option<PathBuf>| Some(format!("{who} {}.", path.as_ref()?.display()));
    let found = [
        said("PyTorch brings its own,", &wheel),
        said("Programs without a run path of their own load", &system),
    ];
    match found.into_iter().flatten().collect::<Vec<_>>().join(" ") {
        detail if !detail.is_empty() => Verdict::Ok.of("runtime", detail),
        _ => Verdict::Failed.of(
            "runtime",
            format!("There is no {HSA}. Install ROCm, or set ROCM_PATH or LD_LIBRARY_PATH."),
        ),
    }
}

pub(super) fn of_wheel(library: &str) -> Option<PathBuf> {
    let folders = output("python3", &["-c", WHEEL_FOLDERS]);
    folders.lines().find_map(|folder| within(folder.as_ref(), library))
}

/// In the dynamic loader's order, and then where ROCm is installed.
pub(super) fn of_system(library: &str) -> Option<PathBuf> {
    let preferred = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let cache = output("/sbin/ldconfig", &["-p"]);
    let cached = cache.lines().filter(|line| line.trim_start().starts_with(library));
    let cached = cached.filter_map(|line| Path::new(line.split_once(" => ")?.1).parent());
    let rocm = env::var_os("ROCM_PATH").map(PathBuf::from).into_iter().chain(["/opt/rocm".into()]);
    env::split_paths(&preferred)
        .chain(cached.map(PathBuf::from))
        .chain(rocm.map(|rocm| rocm.join("lib")))
        .find_map(|folder| within(&folder, library))
}

fn within(folder: &Path, library: &str) -> Option<PathBuf> {
    let names = fs::read_dir(folder).ok()?.flatten().map(|entry| entry.file_name());
    let name = names.filter(|name| name.to_string_lossy().starts_with(library)).min()?;
    folder.join(name).canonicalize().ok()
}

fn output(program: &str, arguments: &[&str]) -> String {
    // From the root, so that Python does not take a folder called `torch` for the package.
    let run = Command::new(program).args(arguments).current_dir("/").stdin(Stdio::null()).output();
    run.map(|run| String::from_utf8_lossy(&run.stdout).into_owned()).unwrap_or_default()
}
