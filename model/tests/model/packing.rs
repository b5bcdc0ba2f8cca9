use fastrand::Rng;
use rtl_model::{Link, OpKind, OpRow, PackedOps, PackedPart, Part, Trace};

/// At the edges of each width.
const SPREADS: [u64; 9] = [0, 1, 0xff, 0x100, 0xffff, 0x1_0000, 0xffff_ffff, 1 << 32, u64::MAX];

#[test]
fn packed_ops_come_back_as_they_were() {
    let cases = SPREADS.into_iter().flat_map(|spread| [(spread, false), (spread, true)]);
    for (seed, (spread, is_round)) in (0..).zip(cases) {
        let (mut rng, mut part) = (Rng::with_seed(seed), Part::default());
        let names = ["a", "b", "c"].map(|name| part.text.push(name));
        let least = rng.i64(..) << if is_round { 40 } else { 0 };
        let op = |_| {
            let mut number = || {
                let distance = [0, spread, rng.u64(..=spread)][rng.usize(..3)];
                least.wrapping_add_unsigned(distance)
            };
            let [id, start, end, queue, gpu] = [(); 5].map(|()| number());
            let (name, kind) = (names[rng.usize(..3)], OpKind::ALL[rng.usize(..5)]);
            let (call, marker) = (Link::to(rng.usize(..1 << 31)), Link::NONE);
            OpRow { id, start, end, queue, gpu: gpu as i8 as i32, name, call, marker, kind }
        };
        let mut ops: Vec<_> = (0..9000).map(op).collect();
        let mut packed = PackedOps::default();
        ops.iter().for_each(|&op| packed.push(op));
        let same = |packed: &PackedOps, ops: &[OpRow]| {
            format!("{:?}", Vec::from_iter(packed.rows())) == format!("{ops:?}")
        };
        assert!(same(&packed, &ops), "spread {spread}");

        ops.iter_mut().for_each(|op| op.marker = rng.bool().then(|| rng.usize(..300)).into());
        packed.set_markers(&Vec::from_iter(ops.iter().map(|op| op.marker)));
        assert!(same(&packed, &ops), "spread {spread}");
    }
}

#[test]
fn ops_are_sorted_however_far_they_are_out_of_order() {
    for (seed, (one_in, distance)) in
        (0..).zip([(1, 3), (1, 50_000), (40, 5), (40, 90), (999, 900)])
    {
        let (mut rng, mut packed) = (Rng::with_seed(seed), PackedOps::default());
        let (mut part, mut expected) = (PackedPart::from(Part::default()), Vec::new());
        for id in 0..20_000 {
            let slip = if rng.u32(..one_in) == 0 { rng.i64(-distance..distance) } else { 0 };
            let (gpu, start, queue) = (rng.i32(0..3), id / 4 + slip, rng.i64(0..4));
            let (end, kind) = (start + rng.i64(0..9), OpKind::ALL[rng.usize(..5)]);
            let (name, call, marker) = (part.text.intern(kind.as_str()), Link::NONE, Link::NONE);
            packed.push(OpRow { id, start, end, queue, gpu, name, call, marker, kind });
            // Enough blocks for several batches.
            if rng.u32(..100) == 0 {
                packed.finish();
            }
            expected.push((gpu as usize, start, id, end, queue, kind.as_str(), kind.as_str()));
        }
        expected.sort();
        part.packed.push(packed);
        let trace = Trace::assemble_packed(vec![part], || ()).unwrap();
        let ops = &trace.ops;
        let row = |op: usize| {
            let (kind, name) = (ops.kind[op], ops.name.get(op).unwrap());
            let (start, id, end) = (ops.start[op], ops.id.get(op), ops.end[op]);
            (trace.gpu_of(op), start, id, end, ops.queue.get(op), kind.as_str(), name)
        };
        assert!(ops.rows().map(row).eq(expected), "seed {seed}");
    }
}
