//! Writes small event files, and says in words what was read from them.

use std::io::Write;

use rtl_model::{Trace, known};

pub(crate) fn try_read(files: &[&[u8]]) -> Result<Trace, String> {
    let folder = tempfile::tempdir().unwrap();
    let paths: Vec<_> =
        (0..files.len()).map(|file| folder.path().join(format!("trace{file}"))).collect();
    paths.iter().zip(files).for_each(|(path, content)| std::fs::write(path, content).unwrap());
    let run = crate::seeds::read(&paths).map_err(|errors| errors.to_string())?;
    assert!(run.failures.is_empty(), "{:?}", run.failures);
    Ok(run.trace)
}

#[track_caller]
pub(crate) fn read(content: impl AsRef<[u8]>) -> Trace {
    try_read(&[content.as_ref()]).unwrap()
}

#[track_caller]
pub(crate) fn refusal(content: impl AsRef<[u8]>) -> String {
    try_read(&[content.as_ref()]).err().expect("it was read")
}

pub(crate) fn gzip(content: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(content).unwrap();
    encoder.finish().unwrap()
}

/// `GPU/QUEUE KIND NAME START..END`, then `by CALL of PID` and `in MARKER`.
pub(crate) fn ops(trace: &Trace) -> Vec<String> {
    let Trace { ops, calls, markers, .. } = trace;
    let describe = |op: usize| {
        let queue = known(ops.queue.get(op)).map(|queue| format!("/{queue}")).unwrap_or_default();
        let (gpu, kind) = (trace.gpus[trace.gpu_of(op)].number, ops.kind[op].as_str());
        let pid = || trace.thread_of(op).and_then(|thread| thread.pid).unwrap_or(0);
        let call = ops.call[op]
            .row()
            .map(|call| format!(" by {} of {}", calls.name.get(call).unwrap(), pid()));
        let marker =
            ops.marker[op].row().map(|marker| format!(" in {}", markers.name.get(marker).unwrap()));
        let (name, links) =
            (ops.name.get(op).unwrap(), call.into_iter().chain(marker).collect::<String>());
        format!("{gpu}{queue} {kind} {name} {}..{}{links}", ops.start[op], ops.end[op])
    };
    ops.rows().map(describe).collect()
}

/// `DOMAIN NAME START..END`, then any arguments.
pub(crate) fn calls(Trace { calls, .. }: &Trace) -> Vec<String> {
    let describe = |call: usize| {
        let [domain, name, args] =
            [&calls.domain, &calls.name, &calls.args].map(|column| column.get(call).unwrap_or(""));
        format!("{domain} {name} {}..{} {args}", calls.start[call], calls.end[call])
            .trim()
            .to_owned()
    };
    calls.rows().map(describe).collect()
}

pub(crate) fn markers(Trace { markers, .. }: &Trace) -> Vec<String> {
    let describe = |row: usize| {
        format!("{} {}..{}", markers.name.get(row).unwrap(), markers.start[row], markers.end[row])
    };
    markers.rows().map(describe).collect()
}

pub(crate) fn samples(Trace { samples, .. }: &Trace) -> Vec<(Option<i64>, &str, i64, f64)> {
    let row = |row: usize| {
        (
            known(samples.gpu[row]),
            samples.metric.get(row).unwrap(),
            samples.time[row],
            samples.value[row],
        )
    };
    (0..samples.time.len()).map(row).collect()
}

/// Each op's grid and bytes.
pub(crate) fn shapes(trace: &Trace) -> Vec<(Option<[i64; 3]>, Option<i64>)> {
    let launch = |op| trace.launches().unwrap().get(op).copied().unwrap_or_default();
    trace.ops.rows().map(launch).map(|launch| (launch.grid, launch.bytes)).collect()
}

/// Reading `whole` with any byte changed, or cut anywhere, must not panic. A cut that leaves some
/// ops must leave them right, and must be reported unless `may_end_there`.
pub(crate) fn assert_survives_damage(whole: &[u8], may_end_there: impl Fn(usize) -> bool) {
    let times = |trace: &Trace| {
        trace.ops.rows().map(|op| (trace.ops.start[op], trace.ops.end[op])).collect::<Vec<_>>()
    };
    let (all, mut random, mut partial) = (times(&read(whole)), fastrand::Rng::with_seed(5), 0);
    for length in (1..whole.trim_ascii_end().len()).step_by(11) {
        if let Ok(trace) = try_read(&[&whole[..length]]) {
            assert!(times(&trace).iter().all(|op| all.contains(op)), "{length} bytes");
            let is_reported =
                trace.health.entries().iter().any(|finding| finding.code == "file_cut");
            assert!(is_reported || may_end_there(length), "{length} bytes");
            partial += usize::from(is_reported);
        }
        let mut damaged = whole.to_vec();
        damaged[length] =
            if random.bool() { random.u8(..) } else { *random.choice(b"9-e\"{[").unwrap() };
        try_read(&[&damaged]).ok();
    }
    assert!(partial > 0);
}
