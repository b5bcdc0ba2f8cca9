//! The library as a guest: what it needs, what it leaves alone, and when it stands aside.

use std::fs;
use std::process::Command;

use rtl_spool::Attachment;

use crate::support::{Run, built, library};

#[test]
fn it_is_small_and_needs_only_libc_and_libgcc() {
    assert!(fs::metadata(library()).unwrap().len() < 1_000_000);
    let dynamic = Command::new("readelf").arg("-d").arg(library()).output().unwrap().stdout;
    let dynamic = String::from_utf8(dynamic).unwrap();
    let needed = dynamic.lines().filter(|line| line.contains("(NEEDED)"));
    let needed: Vec<_> = needed.filter_map(|line| line.split(['[', ']']).nth(1)).collect();
    // Before glibc 2.34, parts of libc were files of their own.
    let allowed = ["libc.so", "libgcc_s.so", "ld-linux", "libpthread.so", "libdl.so"];
    assert!(needed.contains(&"libc.so.6"));
    assert!(needed.iter().all(|name| allowed.iter().any(|it| name.starts_with(it))), "{needed:?}");
}

#[test]
fn other_lookups_are_unchanged_and_leave_no_file() {
    let run = Run::new();
    run.finish("lookups", "unchanged");
    assert!(run.spools().is_empty());
}

#[test]
fn a_privately_loaded_hip_gets_its_arguments() {
    built("plugin.so");
    let run = Run::new().with("RTL_MODE", "standard");
    run.finish("lookups", "private_hip");
    assert!(run.spools().is_empty());

    let run = Run::new();
    run.finish("lookups", "private_hip");
    let recording = run.recording();
    let call = recording.calls.values().next().unwrap();
    assert_eq!(recording.call_name(call.id), "hipMemset3DAsync");
    assert_eq!((call.status, call.stream), (123_456_789, Some(9)));
}

#[test]
fn it_stands_aside_for_a_runtime_that_it_does_not_know() {
    for (scenario, reason) in [("newer", "table has version 3"), ("shorter", "no entry for")] {
        let run = Run::new();
        let output = run.output("tables", scenario);
        assert!(
            output.status.success() && String::from_utf8_lossy(&output.stderr).contains(reason)
        );
        let recording = run.recording();
        assert_eq!(recording.header.attachment, Attachment::StoodAside);
        assert!(recording.header.detail.contains(reason));
        assert_eq!(recording.markers.len(), 1);
    }
}

#[test]
fn it_stands_aside_when_hip_would_bypass_it() {
    let run = Run::new().with("DEBUG_CLR_DIRECT_DOORBELL", "1");
    run.finish("queues", "simple");
    let recording = run.recording();
    assert!(recording.header.detail.contains("DEBUG_CLR_DIRECT_DOORBELL"));
    assert_eq!((recording.kernels.len(), run.logged("kernel").len()), (0, 200));
}

#[test]
fn a_runtime_that_never_calls_is_noted() {
    let run = Run::new();
    run.output("queues", "no such scenario");
    let header = run.recording().header;
    assert_eq!(header.attachment, Attachment::NeverCalled);
    assert!(header.runtime.contains("libhsa-runtime64"));
}

#[test]
fn kernels_need_no_preloading() {
    let run = Run::new().without("LD_PRELOAD");
    run.finish("queues", "simple");
    run.exact(200);
}

#[test]
fn a_newer_runtime_finds_it_with_no_variable() {
    let run = Run::new().without("HSA_TOOLS_LIB");
    run.finish("queues", "simple");
    let header = run.recording().header;
    // ROCm 5.2 does not look among the loaded libraries.
    if header.runtime.ends_with(".so.1.5.0") {
        assert_eq!(header.attachment, Attachment::NeverCalled);
    } else {
        run.exact_and_marked(200);
    }
}

#[test]
fn an_embedding_program_gets_the_events_instead_of_a_file() {
    let run = Run::new().without("RTL_SPOOL").without("LD_PRELOAD");
    let printed = run.finish("embedded", "streams");
    let total: u64 = run.logged("kernel").iter().map(|kernel| kernel.end - kernel.start).sum();
    assert_eq!(printed, format!("200 launches ran 200 kernels in {total} ns\n"));
    assert!(!run.path().join("trace.db").exists());
}
