use fastrand::Rng;
use rtl_model::{
    AssembleError, Device, Link, MarkerRow, Nesting, OpKind, OpRow, Part, TextId, Trace,
};

fn op(id: i64, gpu: i32, start: i64, end: i64) -> OpRow {
    let (call, marker) = (Link::NONE, Link::NONE);
    OpRow { id, start, end, queue: 0, gpu, name: TextId::NONE, call, marker, kind: OpKind::Kernel }
}

fn marker(start: i64, end: i64, parent: Option<usize>) -> MarkerRow {
    MarkerRow { id: start, pid: 1, tid: 1, start, end, name: TextId::NONE, parent: parent.into() }
}

fn part(ops: Vec<OpRow>) -> Part {
    Part { ops: vec![ops], ..Part::default() }
}

#[test]
fn ops_come_out_by_gpu_and_start_with_their_own_names() {
    for seed in 0..50 {
        let mut rng = Rng::with_seed(seed);
        let mut file = Part::default();
        let mut expected = Vec::new();
        for _ in 0..rng.usize(0..5) {
            let mut chunk = Vec::new();
            for _ in 0..rng.usize(0..40) {
                let (id, gpu, name) =
                    (expected.len() as i64, rng.i32(0..3), rng.u8(..5).to_string());
                let start = if seed % 2 == 0 { rng.i64(0..50) } else { id };
                chunk.push(OpRow { name: file.text.push(&name), ..op(id, gpu, start, start + 3) });
                expected.push((i64::from(gpu), start, id, name));
            }
            file.ops.push(chunk);
        }
        expected.sort();
        let trace = Trace::assemble(vec![file]).unwrap();
        let ops = &trace.ops;
        let row = |op| {
            let name = ops.name.get(op).unwrap().to_owned();
            (trace.gpus[trace.gpu_of(op)].number, ops.start[op], ops.id.get(op), name)
        };
        assert_eq!(ops.rows().map(row).collect::<Vec<_>>(), expected, "seed {seed}");
        assert!(ops.name.values().len() <= 5, "equal strings share a key");
    }
}

#[test]
fn files_share_a_gpu_only_when_they_identify_it_alike() {
    let on = |identity: Option<&str>| Part {
        devices: vec![Device { identity: identity.map(String::from), ..Device::default() }],
        ..part(vec![op(7, 0, 0, 1)])
    };
    let trace =
        Trace::assemble(vec![on(Some("a")), on(None), on(Some("a")), on(Some("b"))]).unwrap();
    let gpus: Vec<_> =
        trace.gpus.iter().map(|gpu| (gpu.number, gpu.source_id, gpu.sources.clone())).collect();
    assert_eq!(gpus, [(0, 0, vec![0, 2]), (1, 0, vec![1]), (2, 0, vec![3])]);
    assert_eq!(Vec::from_iter(trace.ops.id.iter()), [7, 207, 107, 307]);
    assert_eq!(trace.health.entries()[0].code, "gpu_id_conflict");
}

#[test]
fn markers_nest_by_containment() {
    let spans = [(10, 20), (0, 100), (20, 30), (25, 25), (90, 110), (95, 99)];
    let markers = vec![spans.map(|(start, end)| marker(start, end, None)).to_vec()];
    let trace = Trace::assemble(vec![Part { markers, ..Part::default() }]).unwrap();
    let parents: Vec<_> = trace.markers.parent.iter().map(|parent| parent.row()).collect();
    assert_eq!(parents, [Some(1), None, Some(1), Some(2), None, Some(4)]);
    assert_eq!(trace.markers.depth, [1, 0, 1, 2, 0, 1]);
}

#[test]
fn a_circle_of_parents_is_cut() {
    let markers = vec![vec![marker(0, 9, Some(1)), marker(1, 8, Some(0)), marker(2, 7, Some(2))]];
    let file = Part { markers, nesting: Nesting::Given, ..Part::default() };
    assert_eq!(Trace::assemble(vec![file]).unwrap().markers.depth, [1, 0, 0]);
}

#[test]
fn impossible_times_never_overflow() {
    let ops = vec![op(1, 0, 5, 4), op(2, 0, i64::MIN, i64::MAX), op(3, 0, 1, 1)];
    let trace = Trace::assemble(vec![part(ops)]).unwrap();
    assert_eq!(Vec::from_iter(trace.ops.id.iter()), [3]);
    let codes: Vec<_> = trace.health.entries().iter().map(|finding| finding.code).collect();
    assert_eq!(codes, ["op_ends_before_start", "op_time_out_of_range"]);

    let aeons = (0..3).map(|id| op(id, 0, 0, i64::MAX / 2)).collect();
    assert!(matches!(Trace::assemble(vec![part(aeons)]), Err(AssembleError::DurationsTooLarge)));
}

#[test]
fn a_start_of_zero_is_missing_only_among_real_times() {
    let later = 500_000_000_000;
    let ops = vec![
        op(1, 0, 0, 0),
        op(2, 0, later, later + 1),
        op(3, 1, 0, 0),
        op(4, 2, 0, 5),
        op(5, 2, 7, 9),
    ];
    assert_eq!(
        Vec::from_iter(Trace::assemble(vec![part(ops)]).unwrap().ops.id.iter()),
        [2, 3, 4, 5]
    );
}
