//! Self time, the call tree and GPU time by framework op.

use crate::support::Recording;

#[test]
fn recursion_counts_once_and_threads_are_merged() {
    let mut recording = Recording::new();
    for (name, start, end) in [("g", 30, 40), ("f", 0, 100), ("f", 20, 50), ("g", 100, 105)] {
        recording.call(name, start, end);
    }
    recording.on(1, 0).call("f", 10, 17);
    let analysis = recording.analyse();
    let tree = analysis.call_tree().iter();
    let tree: Vec<_> = tree
        .map(|node| {
            (node.parent_id, node.name.as_deref().unwrap(), node.calls, node.total_ns, node.self_ns)
        })
        .collect();
    assert_eq!(
        tree,
        [
            (None, "f", 2, 107, 77),
            (Some(1), "f", 1, 30, 20),
            (Some(2), "g", 1, 10, 10),
            (None, "g", 1, 5, 5)
        ]
    );
    let f = &analysis.call_stats()[0];
    assert_eq!((f.total_ns, f.outermost_ns, f.self_ns), (137, 107, 97));
}

#[test]
fn every_instant_belongs_to_the_call_that_began_last() {
    for seed in 0..200 {
        let (mut random, mut recording) = (fastrand::Rng::with_seed(seed), Recording::new());
        let mut starts: Vec<i64> = (0..60).collect();
        random.shuffle(&mut starts);
        let spans: Vec<_> =
            starts[..12].iter().map(|&start| (start, start + random.i64(0..30))).collect();
        for (name, &(start, end)) in spans.iter().enumerate() {
            recording.call(&name.to_string(), start, end);
        }
        let mut expected = [0; 12];
        for now in 0..90 {
            let open = (0..12).filter(|&call| (spans[call].0..spans[call].1).contains(&now));
            open.max_by_key(|&call| spans[call].0).into_iter().for_each(|call| expected[call] += 1);
        }
        let analysis = recording.analyse();
        for stat in analysis.call_stats() {
            assert_eq!(
                stat.self_ns,
                expected[stat.name.as_ref().unwrap().parse::<usize>().unwrap()],
                "seed {seed}"
            );
        }
        let roots = analysis.call_tree().iter().filter(|node| node.depth == 0);
        assert_eq!(
            roots.map(|node| node.total_ns).sum::<i64>(),
            expected.iter().sum::<i64>(),
            "seed {seed}"
        );
    }
}

#[test]
fn gpu_time_goes_to_the_innermost_framework_op() {
    let mut recording = Recording::new();
    for (name, start, end, rows) in
        [("aten::linear", 0, 50, 1), ("aten::mm", 10, 20, 2), ("aten::mm", 30, 40, 8)]
    {
        let call = recording.call(name, start, end).row().unwrap();
        let (domain, args) = ("torch", format!(r#"{{"Input Dims":[[{rows},4]]}}"#));
        let row = &mut recording.part.calls[0][call];
        (row.domain, row.args) =
            (recording.part.text.intern(domain), recording.part.text.intern(&args));
    }
    recording
        .kernel("fill", 11, 100, 101)
        .kernel("gemm", 13, 101, 111)
        .kernel("gemm", 31, 120, 160);
    let analysis =
        recording.kernel("bias", 45, 160, 165).kernel("replayed", 60, 170, 190).analyse();
    let ops = analysis.framework_ops().iter();
    let ops: Vec<_> = ops
        .map(|op| (op.name.as_deref(), op.calls, op.ops, op.total_ns, &*op.top_kernel))
        .collect();
    let expected = [
        (Some("aten::mm"), Some(2), 3, 51, "gemm"),
        (None, None, 1, 20, "replayed"),
        (Some("aten::linear"), Some(1), 1, 5, "bias"),
    ];
    assert_eq!(ops, expected);
    let shapes: Vec<_> = analysis
        .framework_shapes()
        .iter()
        .map(|shape| (&*shape.input_dims, shape.total_ns))
        .collect();
    assert_eq!(shapes, [("[[8,4]]", 40), ("[[2,4]]", 11), ("[[1,4]]", 5)]);
}
