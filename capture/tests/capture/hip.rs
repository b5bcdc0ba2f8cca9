//! HIP programs.

use std::collections::BTreeSet;

use rtl_spool::Argument;
use rtl_spool::env::Mode;

use crate::support::{Run, built};

#[test]
fn streams_wait_for_each_other_on_two_gpus() {
    for run in Run::on_both_gpus() {
        run.finish("streams", "streams");
        let recording = run.exact_and_marked(200).remove(0);
        let queues: BTreeSet<_> = recording.kernels.iter().map(|it| (it.gpu, it.queue)).collect();
        assert_eq!(queues.len(), 4);

        // Each wait names the event that was just recorded on the other stream.
        let calls = recording.calls.values();
        let calls = Vec::from_iter(calls.filter(|it| recording.call_name(it.id).contains("Event")));
        assert_eq!(calls.len(), 400);
        for [record, wait] in calls.as_chunks().0 {
            assert!(matches!(record.argument, Some(Argument::Event(_))));
            assert!(wait.argument == record.argument && wait.stream != record.stream);
        }
        assert_ne!(calls[0].argument, calls[399].argument);
    }
}

#[test]
fn threads_share_queues() {
    for run in Run::on_both_gpus() {
        let run = run.with("GPU_MAX_HW_QUEUES", "2");
        run.finish("streams", "threads");
        let recording = run.exact_and_marked(1800).remove(0);
        for kernel in &recording.kernels {
            let call = recording.calls[&kernel.call];
            assert_eq!((call.tid, call.marker), (kernel.tid, kernel.marker));
        }
    }
}

#[test]
fn ten_thousand_replays_against_a_full_queue() {
    for run in Run::on_both_gpus() {
        let run = run.with("SIMULATOR_KERNEL_NS", "10000");
        let run = run.with("ROC_AQL_QUEUE_SIZE", "1024");
        run.finish("streams", "graphs");
        let recording = run.exact(70_000).remove(0);
        // Only a full queue can have held the host back until the GPU was nearly done.
        let last_launch = recording.markers.values().map(|it| it.start).max().unwrap();
        assert!(recording.kernels[68_000].start < last_launch);
        for (number, replay) in recording.kernels.chunks(7).enumerate() {
            for (kernel, width) in replay.iter().zip(1..) {
                assert_eq!((&*recording.names[&kernel.name], kernel.grid[0]), ("plain", width));
                assert_eq!(recording.markers[&kernel.marker].name, format!("replay {number}"));
                assert_eq!(recording.call_name(kernel.call), "hipGraphLaunch");
                assert_eq!(recording.calls[&kernel.call].marker, kernel.marker);
            }
        }
    }
}

#[test]
fn eight_processes_record_side_by_side() {
    for run in Run::on_both_gpus() {
        let programs: Vec<_> = (0..8).map(|_| run.start("streams", "streams")).collect();
        programs.into_iter().for_each(|program| program.finish());
        assert_eq!(run.exact_and_marked(1600).len(), 8);
    }
}

#[test]
fn the_programs_own_events_are_right() {
    for run in Run::on_both_gpus() {
        let run = run.with("SIMULATOR_KERNEL_NS", "250000");
        let printed = run.finish("streams", "events");
        let times: Vec<u64> = printed.lines().map(|line| line.parse().unwrap()).collect();
        let kernels = run.exact_and_marked(21).remove(0).kernels;
        // Some versions of HIP take the first event's time from a barrier just before the kernel.
        for (time, pair) in times.iter().zip(kernels.windows(2)) {
            assert!((250_000..pair[1].end - pair[0].end).contains(time), "{time}");
        }
        let (around_all, on_the_host) = (times[20], times[21]);
        assert!((kernels[20].end - kernels[1].start..on_the_host).contains(&around_all));
    }
}

#[test]
fn copies_have_direction_bytes_marker_and_call() {
    let run = Run::new();
    run.finish("streams", "copies");
    let recording = run.exact(0).remove(0);
    assert_eq!(recording.header.mode, Mode::Hip);
    let described = recording.copies.iter().map(|copy| {
        let (marker, call) =
            (&*recording.markers[&copy.marker].name, recording.call_name(copy.call));
        assert_eq!(recording.calls[&copy.call].argument, Some(Argument::Bytes(copy.bytes)));
        (marker, call, copy.from, copy.to, copy.bytes)
    });
    assert_eq!(
        described.collect::<Vec<_>>(),
        [
            ("up 0", "hipMemcpy", None, Some(0), 8 << 20),
            ("down 0", "hipMemcpyAsync", Some(0), None, 4 << 20)
        ]
    );
    // The engine stamps a copy before its first piece and after its last.
    for copy in &recording.copies {
        let mut pieces = run.logged("copy");
        pieces.retain(|piece| copy.start <= piece.start && piece.end <= copy.end);
        assert_eq!(pieces.iter().map(|piece| piece.size).sum::<u64>(), copy.bytes);
    }
    let calls = recording.calls.values().map(|call| (recording.call_name(call.id), call.status));
    assert_eq!(
        calls.collect::<Vec<_>>(),
        [
            ("hipHostMalloc", 0),
            ("hipMalloc", 0),
            ("hipMemcpy", 0),
            ("hipMemcpyAsync", 0),
            ("hipStreamSynchronize", 0),
            ("hipFree", 0),
            ("hipFree", 1),
        ]
    );
}

#[test]
fn every_way_of_launching_is_linked_to_its_kernel() {
    let run = Run::new().with("CODE_OBJECT", built("first.hsaco"));
    run.finish("streams", "entry_points");
    let recording = run.exact(5).remove(0);
    for kernel in &recording.kernels {
        let call = recording.calls[&kernel.call];
        assert_eq!(
            recording.markers[&kernel.marker].name,
            format!("{} 0", recording.call_name(call.id))
        );
        assert_eq!((kernel.grid, kernel.workgroup), ([10, 18, 28], [5, 6, 7]));
        assert!(call.start < kernel.start && call.stream.is_some_and(|stream| stream != 0));
    }
    let streams: BTreeSet<_> = recording.calls.values().map(|call| call.stream).collect();
    assert_eq!((streams.len(), recording.calls.len()), (1, 6));
}
