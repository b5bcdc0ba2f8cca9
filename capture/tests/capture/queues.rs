//! Every way of putting packets on an HSA queue.

use std::collections::BTreeSet;

use rtl_spool::{Attachment, Loss};

use crate::support::Run;

fn exact_on_both_gpus(scenario: &str, kernels: usize) {
    for run in Run::on_both_gpus() {
        run.finish("queues", scenario);
        run.exact_and_marked(kernels);
    }
}

#[test]
fn the_spool_says_which_runtime_and_gpu() {
    let run = Run::new().with("RANK", "5");
    run.finish("queues", "simple");
    let recording = run.exact_and_marked(200).remove(0);
    let header = &recording.header;
    assert_eq!(
        (header.attachment, header.rank, header.exited),
        (Attachment::Attached, Some(5), true)
    );
    assert!(header.runtime.contains("/libhsa-runtime64.so.1."), "{}", header.runtime);
    assert_eq!(header.command, "queues");
    assert_eq!(recording.gpus[&0].0, "gfx90a");
    assert!(recording.calls.is_empty());
}

#[test]
fn batches_of_700_wrap_the_ring() {
    exact_on_both_gpus("batches", 3500);
}

#[test]
fn producers_share_a_queue() {
    for run in Run::on_both_gpus() {
        run.finish("queues", "producers");
        let recording = run.exact_and_marked(6000).remove(0);
        assert_eq!(recording.kernels.iter().map(|it| it.tid).collect::<BTreeSet<_>>().len(), 6);
    }
}

#[test]
fn a_producer_may_store_the_index() {
    exact_on_both_gpus("stored_index", 200);
}

#[test]
fn a_producer_may_give_slots_back() {
    exact_on_both_gpus("returned_claims", 3);
}

#[test]
fn a_queue_waits_for_a_later_kernel_on_another() {
    for run in Run::on_both_gpus() {
        run.finish("queues", "dependency");
        let recording = run.exact_and_marked(20 * 102).remove(0);
        assert_ne!(recording.gpus[&0].1, recording.gpus[&1].1);
    }
}

#[test]
fn a_workload_reads_true_times_from_its_own_signal() {
    for run in Run::on_both_gpus() {
        let printed = run.finish("queues", "own_signal");
        run.exact_and_marked(301);
        let logged = &run.logged("kernel")[..300];
        let true_times: String =
            logged.iter().map(|it| format!("{} {}\n", it.start, it.end)).collect();
        assert_eq!(printed, true_times);
    }
}

#[test]
fn signals_are_reused_around_a_long_wait_with_or_without_the_collector() {
    for scenario in ["signals_in_turn", "late_signals_in_turn"] {
        let run = Run::new();
        run.finish("queues", scenario);
        run.exact_and_marked(20_001);
    }
}

#[test]
fn kernels_that_share_a_signal_are_counted_and_never_mistimed() {
    let run = Run::new();
    run.finish("queues", "shared_signal");
    let recording = run.recording();
    assert_eq!(recording.header.losses().collect::<Vec<_>>(), [(Loss::SharedSignal, 3)]);
    assert_eq!(recording.as_logged().collect::<Vec<_>>(), run.logged("kernel")[3..]);
}

#[test]
fn a_reused_address_gets_its_new_name() {
    let run = Run::new();
    let reuses: u32 = run.finish("queues", "reloads").trim().parse().unwrap();
    assert!(reuses > 0);
    run.exact_and_marked(20);
}

#[test]
fn queues_come_and_go() {
    exact_on_both_gpus("new_queues", 200);
}

#[test]
fn a_cooperative_queue_outlives_one_of_its_users() {
    exact_on_both_gpus("cooperative", 20);
}

#[test]
fn the_runtime_may_start_again() {
    let untraced = Run::new().without("LD_PRELOAD").without("HSA_TOOLS_LIB");
    if !untraced.output("queues", "restart").status.success() {
        assert!(std::env::var_os("RTL_TEST_ROCM").is_some());
        return crate::skip::skipped("this runtime cannot start twice, even untraced");
    }
    // Without preloading, the runtime closes the library in between.
    for run in [Run::new(), Run::new().without("LD_PRELOAD")] {
        run.finish("queues", "restart");
        run.exact(20);
    }
}

#[test]
fn a_packet_that_nobody_rings_for_still_runs() {
    let run = Run::new().with("SIMULATOR_EAGER", "1");
    run.finish("queues", "unrung");
    run.exact_and_marked(1);
}

#[test]
fn a_packet_that_bypasses_the_runtime_runs_and_is_counted() {
    for run in Run::on_both_gpus() {
        run.finish("queues", "bypass");
        let recording = run.recording();
        assert_eq!(recording.header.losses().collect::<Vec<_>>(), [(Loss::UnseenPackets, 1)]);
        assert_eq!((recording.kernels.len(), run.logged("kernel").len()), (6, 7));
        recording.check_markers();
    }
}

#[test]
fn recording_stops_and_starts_on_a_live_queue() {
    for run in Run::on_both_gpus() {
        run.control.set_paused(true).unwrap();
        let mut program = run.start("queues", "windows");
        for pause_next in [false, true, false, true] {
            assert_eq!(program.line(), "ran");
            run.control.set_paused(pause_next).unwrap();
            program.proceed();
        }
        program.finish();
        let (recording, mut wanted) = (run.recording(), run.logged("kernel"));
        wanted.retain(|kernel| kernel.size % 2 == 0);
        assert_eq!(recording.as_logged().collect::<Vec<_>>(), wanted);
        assert_eq!((wanted.len(), recording.markers.len()), (200, 200));
        recording.check_markers();
    }
}
