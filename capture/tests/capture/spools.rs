//! Where the spool goes, and what happens when it cannot grow.

use std::fs;

use rtl_spool::{Loss, Reader, Stop};

use crate::support::{Recording, Run};

const CHUNK: u64 = 256 << 10;

fn check_stopped(run: &Run, reason: Stop) {
    let recording = run.recording();
    let written = recording.markers.len() + recording.closed_ranges();
    assert_eq!(recording.header.stop, Some(reason));
    assert_eq!(written as u64 + recording.header.lost(Loss::MarkersWithoutRoom), 40_000);
    assert_eq!(fs::metadata(&run.spools()[0]).unwrap().len(), 4096 + 2 * CHUNK);
    assert_eq!(run.control.used_bytes().unwrap(), 2 * CHUNK);
}

#[test]
fn the_size_limit_stops_recording_and_nothing_else() {
    let run = Run::limited(Some(600_000));
    run.finish("markers", "many");
    check_stopped(&run, Stop::SizeLimit);
}

#[test]
fn the_size_limit_is_for_all_processes_together() {
    let run = Run::limited(Some(CHUNK));
    run.finish("markers", "nesting");
    run.finish("queues", "simple");
    let late = &run.recordings()[1].header;
    assert_eq!(
        (late.lost(Loss::KernelsWithoutRoom), late.lost(Loss::MarkersWithoutRoom)),
        (200, 400)
    );
}

#[test]
fn chunks_that_were_made_ahead_are_filled_before_anything_is_lost() {
    let run = Run::limited(Some(12 * CHUNK));
    run.finish("streams", "graphs");
    let Recording { header, kernels, calls, markers, .. } = run.recording();
    assert_eq!(kernels.len() as u64 + header.lost(Loss::KernelsWithoutRoom), 70_000);
    let ends = markers.values().filter(|marker| marker.end.is_some()).count();
    let bytes = 64 * (kernels.len() + calls.len() + markers.len()) + 32 * ends;
    assert!((12 * CHUNK - 8192..12 * CHUNK).contains(&(bytes as u64)), "{bytes}");
}

#[test]
fn a_full_disk_stops_recording_and_nothing_else() {
    let run = Run::new().with("FULL_AT", "600000");
    run.finish("markers", "many");
    check_stopped(&run, Stop::DiskFull);
}

#[test]
fn a_file_size_limit_does_not_kill_the_workload() {
    let run = Run::new();
    run.finish("markers", "file_size_limit");
    check_stopped(&run, Stop::SizeLimit);
}

#[test]
fn a_folder_that_does_not_exist_is_reported() {
    let output = Run::new().with("RTL_SPOOL", "missing").output("markers", "nesting");
    assert!(output.status.success());
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(said.contains("nothing is recorded") && said.contains("/missing/"), "{said}");
}

#[test]
fn a_workload_may_close_every_file_and_change_folder() {
    let run = Run::new().with("RTL_SPOOL", ".");
    run.finish("markers", "daemonic");
    assert_eq!(run.recording().closed_ranges(), 20_001);
}

#[test]
fn short_threads_share_a_chunk() {
    let run = Run::new();
    run.finish("markers", "short_threads");
    assert_eq!((run.recording().closed_ranges(), run.control.used_bytes().unwrap()), (200, CHUNK));
}

#[test]
fn a_follower_gets_everything_while_the_spool_stays_small() {
    let run = Run::new();
    let mut program = run.start("markers", "rounds");
    assert_eq!(program.line(), "round");
    let (mut live, mut reader) = (Recording::default(), Reader::consume(&run.spools()[0]).unwrap());
    for _ in 0..10 {
        live.follow(&mut reader);
        program.proceed();
        // These race with the program's two writers.
        (0..20).for_each(|_| live.follow(&mut reader));
        program.line();
    }
    program.finish();
    live.follow(&mut reader);
    assert_eq!(live.closed_ranges(), 80_000);
    // Unconsumed, it would be 30 chunks.
    assert!(run.control.used_bytes().unwrap() <= 8 * CHUNK);
}

#[test]
fn without_a_launcher_the_output_is_the_spool() {
    for variable in ["RTL_OUTPUT", "RPD_LITE_OUTPUT"] {
        let run = Run::new().without("RTL_SPOOL").with(variable, "new/trace_%p.db");
        let program = run.start("markers", "nesting");
        let path = run.path().join(format!("new/trace_{}.db", program.child.id()));
        program.finish();
        assert_eq!(Recording::read(&path).markers.len(), 5);
    }
}

#[test]
fn an_earlier_output_is_never_overwritten() {
    let run = Run::new().without("RTL_SPOOL");
    fs::write(run.path().join("trace.db"), "earlier").unwrap();
    let said = String::from_utf8(run.output("markers", "nesting").stderr).unwrap();
    let (_, path) = said.split_once(',').unwrap().0.split_once("recording to ").unwrap();
    assert_eq!(Recording::read(path.as_ref()).markers.len(), 5);
    assert_eq!(fs::read(run.path().join("trace.db")).unwrap(), b"earlier");
}
