use std::ops::Range;

use rtl_analyze::{Analysis, Options, Selection};
use rtl_model::{Device, Link, Trace};

use crate::support::{Recording, warnings};

const US: i64 = 1000;
const ALL_REDUCE: &str = "cross_device_reduce_2stage";

/// Rounds of 1 ms: compute, then an all-reduce that ends on all ranks at once, 20 µs after the last
/// arrives. `arrival` is the time within the round at which this rank's compute ends.
fn rank(recording: &mut Recording, gpu: i32, rounds: Range<i64>, arrival: i64, clock: i64) {
    for start in rounds.map(|round| clock + round * 1000 * US) {
        recording.on(gpu, 0).op("gemm", Link::NONE, start, start + arrival * US);
        recording.op(ALL_REDUCE, Link::NONE, start + arrival * US, start + 920 * US);
    }
}

fn waits(analysis: &Analysis) -> Vec<(i64, i64, bool)> {
    let rows = analysis.communication().iter();
    rows.map(|row| (row.wait_ns.unwrap() / US, row.transfer_ns.unwrap() / US, row.straggler))
        .collect()
}

#[test]
fn waiting_is_told_from_transfer_and_the_straggler_is_named() {
    let mut recording = Recording::new();
    for (gpu, arrival) in (0..).zip([600, 700, 900, 650]) {
        rank(&mut recording, gpu, 0..10, arrival, 0);
    }
    let analysis = recording.analyse();
    assert_eq!(
        waits(&analysis),
        [(3000, 200, false), (2000, 200, false), (0, 200, true), (2500, 200, false)]
    );
    assert_eq!(analysis.communication()[2].cost_ns, Some(2000 * US));
    assert_eq!(analysis.collectives().len(), 40);
    let straggler = analysis.findings().iter().find(|finding| finding.code == "straggler").unwrap();
    assert_eq!(
        (&*straggler.title, straggler.at_stake_ns),
        ("GPU 2 holds the other ranks up", Some(2000 * US))
    );
    assert_eq!(warnings(&analysis), [""; 0]);
}

#[test]
fn a_rank_traced_from_later_on_shifts_no_match() {
    let mut recording = Recording::new();
    rank(&mut recording, 0, 0..10, 600, 0);
    rank(&mut recording, 1, 2..10, 900, 0);
    let analysis = recording.analyse();
    assert_eq!(waits(&analysis), [(2400, 160, false), (0, 160, true)]);
    assert_eq!(analysis.communication()[0].unmatched, 2);
}

#[test]
fn exposed_time_is_cut_at_both_ends_of_the_common_window() {
    let mut recording = Recording::new();
    recording.on(0, 1).op("all_gather", Link::NONE, -300 * US, 100 * US);
    recording.op("gemm", Link::NONE, -200 * US, -150 * US);
    (0..2).for_each(|gpu| rank(&mut recording, gpu, 0..10, 900, 0));
    recording.on(1, 1).op("all_gather", Link::NONE, 9910 * US, 10_500 * US);
    recording.op("gemm", Link::NONE, 10_000 * US, 10_030 * US);
    let analysis = recording.analyse();
    let rows = analysis.communication().iter();
    let times = Vec::from_iter(rows.map(|row| (row.exposed_ns / US, row.skew_ns / US)));
    assert_eq!(times, [(200, 300 - 50), (200, 580 - 30)]);
}

#[test]
fn waiting_for_a_rank_to_start_is_not_communication() {
    let late = 17_460_000 * US;
    let mut recording = Recording::new();
    recording.on(0, 0).op(ALL_REDUCE, Link::NONE, 0, late + 14 * US);
    recording.on(1, 0).op(ALL_REDUCE, Link::NONE, late, late + 14 * US);
    for gpu in 0..2 {
        rank(&mut recording, gpu, 0..100, 900, late + 14 * US);
    }
    let analysis = recording.analyse();
    let early = &analysis.communication()[0];
    assert_eq!((early.exposed_ns, early.skew_ns, early.wait_ns), (2014 * US, late, Some(0)));
    assert!(analysis.overview().exposed_comm_percent.unwrap() < 2.1);
    assert!(analysis.communication().iter().all(|row| !row.straggler));
    assert!(analysis.findings().iter().all(|finding| finding.code != "exposed_communication"));
    assert_eq!(warnings(&analysis), ["rank_skew"]);
}

#[test]
fn start_times_are_not_compared_across_hosts() {
    for offset in [3 * US, -400 * US, 86_400_000_000 * US] {
        let mut recording = Recording::new();
        let host = |source_id| Device {
            source_id,
            host: Some(format!("node{source_id}")),
            ..Device::default()
        };
        recording.part.devices = vec![host(0), host(1)];
        rank(&mut recording, 0, 0..10, 600, 0);
        rank(&mut recording, 1, 0..10, 900, offset);
        let analysis = recording.analyse();
        assert_eq!(waits(&analysis), [(3000, 200, false), (0, 200, true)], "offset {offset}");
        assert_eq!(analysis.communication()[0].basis, Some("duration"));
    }
}

#[test]
fn replicas_are_groups_of_their_own() {
    let mut recording = Recording::new();
    for gpu in 0..4 {
        rank(&mut recording, gpu, 0..10, 900, i64::from(gpu / 2) * 300 * US);
    }
    let analysis = recording.analyse();
    let groups: Vec<_> =
        analysis.communication().iter().map(|row| row.rank_group.unwrap()).collect();
    assert_eq!(groups, [1, 1, 2, 2]);
    assert_eq!(waits(&analysis), [(0, 200, false); 4]);
}

#[test]
fn a_missing_or_short_rank_is_noticed() {
    let record = |gpus: &[i32], short| {
        let mut recording = Recording::new();
        gpus.iter().for_each(|&gpu| {
            rank(&mut recording, gpu, 0..if Some(gpu) == short { 3 } else { 20 }, 900, 0)
        });
        warnings(&recording.analyse())
    };
    assert_eq!(record(&[0, 1, 3], None), ["missing_rank"]);
    assert_eq!(record(&[0, 1, 2, 3, 4, 5, 6], None), ["missing_rank"]);
    assert_eq!(record(&[0, 1, 2, 3], Some(1)), ["short_rank"]);
    assert_eq!(record(&[0, 1, 2, 4], None), [""; 0]);
    assert_eq!(record(&[0, 2, 4, 6], None), [""; 0]);
}

#[test]
fn files_on_unaligned_clocks_are_still_one_group() {
    // The second offset is a whole number of rounds, so that collectives still end together.
    for offset in [500 * US, 3000 * US] {
        let file = |gpu: i32| {
            let mut recording = Recording::new();
            rank(
                &mut recording,
                gpu,
                0..20,
                if gpu == 2 { 900 } else { 600 },
                i64::from(gpu / 2) * offset,
            );
            recording.part
        };
        let analysis =
            Analysis::new(Trace::assemble((0..4).map(file).collect()).unwrap(), Options::default());
        let waiting = (6000, 400, false);
        assert_eq!(
            waits(&analysis),
            [waiting, waiting, (0, 400, true), waiting],
            "offset {offset}"
        );
    }
}

#[test]
fn a_selected_gpu_still_waits_for_the_unselected() {
    let mut recording = Recording::new();
    rank(&mut recording, 0, 0..10, 600, 0);
    rank(&mut recording, 1, 0..10, 900, 0);
    let mut selection = Selection::default();
    (selection.gpus, selection.to) = (vec![0], "4ms".parse().ok());
    let narrowed = recording.analyse().select(&selection).unwrap();
    assert_eq!(waits(&narrowed), [(1200, 80, false)]);
    assert_eq!(narrowed.collectives().len(), 4);
}
