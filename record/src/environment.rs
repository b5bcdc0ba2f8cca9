//! The variables that get the library into a workload and all its descendants.

use std::env;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Command;

use rtl_spool::env::{MODE, Mode, SPOOL};

use crate::Installed;

/// Without it, AMD's builds of the runtime skip `HSA_TOOLS_LIB` when rocprofiler-sdk is loaded.
const KEEP_HSA_TOOLS: &str = "HSA_TOOLS_ROCPROFILER_V1_TOOLS";

pub(crate) fn capture(command: &mut Command, installed: &Installed, spools: &Path, mode: Mode) {
    let library = installed.library().into_os_string().into_encoded_bytes();
    let mut preloaded = other_libraries("LD_PRELOAD");
    // A sanitizer's runtime refuses to come after anything.
    let place = preloaded.iter().take_while(|entry| contains(entry, "san.so")).count();
    preloaded.insert(place, library.clone());
    let mut tools = other_libraries("HSA_TOOLS_LIB");
    tools.insert(0, library);
    command
        .env("LD_PRELOAD", OsStr::from_bytes(&preloaded.join(&b':')))
        .env("HSA_TOOLS_LIB", OsStr::from_bytes(&tools.join(&b' ')))
        .env(SPOOL, spools)
        .env(MODE, mode.name());
    if env::var_os(KEEP_HSA_TOOLS).is_none() {
        command.env(KEEP_HSA_TOOLS, "1");
    }
}

pub(crate) fn torch_labels(command: &mut Command, installed: &Installed, operators: bool) {
    command.env("RTL_TORCH_OPERATORS", if operators { "1" } else { "" });
    let mut path = installed.python_path().into_os_string();
    if let Some(own) = env::var_os("PYTHONPATH").filter(|own| !own.is_empty()) {
        path.push(":");
        path.push(own);
    }
    command.env("PYTHONPATH", path);
}

/// The entries of a list of libraries, without rocm-trace-lite's or another copy of ours.
pub(crate) fn other_libraries(variable: &str) -> Vec<Vec<u8>> {
    let list = env::var_os(variable).unwrap_or_default();
    let is_tracer = |entry| Path::new(OsStr::from_bytes(entry)).ends_with("librtl.so");
    let entries = list.as_bytes().split(|byte| b" :".contains(byte));
    entries.filter(|entry| !entry.is_empty() && !is_tracer(entry)).map(Vec::from).collect()
}

fn contains(entry: &[u8], text: &str) -> bool {
    String::from_utf8_lossy(entry).contains(text)
}

/// What in the environment may keep capture from seeing everything, each as a sentence.
pub fn conflicts() -> Vec<String> {
    const PROFILERS: [&str; 5] = ["rocprof", "roctracer", "rpd_tracer", "omnitrace", "gsrocmprof"];
    let is_set =
        |variable: &str| env::var_os(variable).is_some_and(|it| !it.is_empty() && it != "0");
    let is_profiler = |entry: &Vec<u8>| {
        PROFILERS.iter().any(|name| contains(entry, name)) && !contains(entry, "roctx")
    };
    let tools = other_libraries("HSA_TOOLS_LIB").into_iter().map(|entry| ("HSA_TOOLS_LIB", entry));
    let preloaded = other_libraries("LD_PRELOAD").into_iter().filter(is_profiler);
    let mut found: Vec<_> = tools
        .chain(preloaded.map(|entry| ("LD_PRELOAD", entry)))
        .map(|(variable, entry)| {
            let entry = String::from_utf8_lossy(&entry);
            format!("{variable} loads {entry}. Two tracers may disturb each other; unset it.")
        })
        .collect();
    for (variable, effect) in [
        ("ROCP_TOOL_LIBRARIES", "loads a rocprofiler-sdk tool, which may take the GPU's queues"),
        ("DEBUG_CLR_DIRECT_DOORBELL", "makes HIP launch kernels where capture cannot see them"),
    ] {
        if is_set(variable) {
            found.push(format!("{variable} {effect}; unset it."));
        }
    }
    if env::var_os(KEEP_HSA_TOOLS).is_some_and(|value| value == "0") {
        found.push(format!("With {KEEP_HSA_TOOLS}=0 the runtime may skip capture; unset it."));
    }
    found
}
