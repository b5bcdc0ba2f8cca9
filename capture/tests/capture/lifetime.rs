//! However a process ends, what it did is in its spool.

use std::collections::BTreeSet;
use std::os::unix::process::ExitStatusExt;
use std::thread::sleep;
use std::time::Duration;

use rtl_spool::Reader;

use crate::support::{Recording, Run};

#[test]
fn sigkill_loses_no_closed_marker_and_no_kernel_that_was_recorded() {
    for run in Run::on_both_gpus() {
        let mut program = run.start("queues", "endless");
        let mut closed = 0;
        while closed < 2000 {
            closed = program.line().parse().unwrap();
        }
        // Nothing asks the library to flush: these must arrive as the program runs on. How soon
        // depends on the machine's load, so that is the benchmark's to say.
        let ended = run.logged("kernel");
        let mut reader = Reader::open(&run.spools()[0]).unwrap();
        let mut live = Recording::default();
        while live.kernels.len() < ended.len() {
            assert!(program.child.try_wait().unwrap().is_none());
            sleep(Duration::from_millis(10));
            live.follow(&mut reader);
        }
        program.child.kill().unwrap();
        while let Ok(count) = program.line().parse() {
            closed = count;
        }
        program.child.wait().unwrap();

        let recording = run.recording();
        assert!(!recording.header.exited && recording.closed_ranges() >= closed);
        let recorded: BTreeSet<_> = recording.as_logged().collect();
        assert!(recorded.is_superset(&ended.into_iter().collect()));
        assert!(recorded.is_subset(&run.logged("kernel").into_iter().collect()));
        recording.check_markers();
    }
}

#[test]
fn a_crash_loses_no_marker() {
    let run = Run::new();
    assert_eq!(run.output("markers", "crash").status.signal(), Some(11));
    let recording = run.recording();
    assert_eq!((recording.closed_ranges(), recording.header.exited), (5000, false));
}

#[test]
fn an_exit_without_handlers_loses_no_kernel() {
    let run = Run::new();
    run.finish("queues", "sudden_exit");
    assert!(run.exact_and_marked(100)[0].header.exited);
}

/// There are more of them than the queue has signals, so the launching thread must collect.
#[test]
fn kernels_are_recorded_even_after_the_collector_has_stopped() {
    let run = Run::new();
    run.finish("queues", "late");
    run.exact_and_marked(10_000);
}

#[test]
fn exec_keeps_both_programs() {
    let run = Run::new();
    run.finish("queues", "exec");
    let recordings = run.exact_and_marked(300);
    assert_eq!(recordings.iter().map(|it| it.kernels.len()).collect::<Vec<_>>(), [100, 200]);
    assert_eq!(recordings[0].header.pid, recordings[1].header.pid);
}

#[test]
fn children_forked_amid_kernels_neither_hang_nor_repeat_them() {
    let run = Run::new();
    run.finish("queues", "forks");
    let recordings = run.exact_and_marked(600);
    assert_eq!(recordings.len(), 21);
    for child in &recordings[1..] {
        assert_eq!(child.outline(), ["/child 0"]);
        assert_eq!(child.header.parent_pid, recordings[0].header.pid);
        assert_eq!(child.marker("child 0").tid, child.header.pid);
    }
}

#[test]
fn a_forked_child_leaves_its_parents_ranges_alone() {
    let run = Run::new();
    run.finish("markers", "forks");
    let recordings = run.recordings();
    assert_eq!(recordings[0].outline(), ["/parent", "parent/in parent"]);
    assert_eq!(recordings[1].outline(), ["/in child"]);
}

#[test]
fn exit_from_a_signal_handler_does_not_hang() {
    let run = Run::new().with("SIMULATOR_KERNEL_NS", "0");
    run.finish("queues", "interrupted");
    assert!(run.recording().header.exited);
}
