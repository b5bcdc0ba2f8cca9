//! What makes two traces the same run. Default names come from it, so it must never change.

use rtl_model::{LateError, Link, TextColumn, Trace, UNKNOWN};
use sha2::{Digest, Sha256};

/// Covers the events, and not where the files lay or how they were packed.
pub(crate) fn of(trace: &Trace) -> String {
    let Trace { ops, calls, markers, samples, counters, .. } = trace;
    let mut hash = Hash::default();
    for gpu in &trace.gpus {
        hash.numbers([gpu.number, gpu.ops.len() as i64]);
    }
    let times = [&ops.start, &ops.end, &calls.start, &calls.end, &markers.start, &markers.end];
    for column in times.into_iter().chain([&samples.time]) {
        hash.numbers(column.iter().copied());
    }
    for column in [&samples.value, &counters.value] {
        hash.numbers(column.iter().map(|value| value.to_bits() as i64));
    }
    for column in [&ops.name, &calls.name, &markers.name, &samples.metric, &counters.name] {
        hash.text(column);
    }
    for threads in trace.sources.iter().filter_map(|source| source.thread_trace.as_ref()) {
        let costs = threads.instructions.iter();
        hash.numbers(costs.flat_map(|it| [fingerprint(&it.text), it.hits, it.latency]));
        if threads.is_sampled() {
            let samples = threads.instructions.iter().filter_map(|it| it.samples.as_deref());
            hash.numbers(samples.flat_map(|it| [it.total, it.stalls().unwrap_or(-1)]));
        }
        hash.numbers(threads.waves.iter().flat_map(|wave| [wave.begin, wave.end]));
    }
    if !trace.stacks.samples.is_empty() {
        hash.numbers(trace.stacks.samples.iter().map(|sample| sample.time));
    }
    hex(&hash.0.finalize())
}

/// Covers what [`of`] leaves out about the events: where they ran, their links, and their shapes.
pub(crate) fn of_details(trace: &Trace) -> Result<String, LateError> {
    let Trace { ops, calls, markers, samples, .. } = trace;
    let mut hash = Hash::default();
    hash.numbers(ops.queue.iter());
    hash.numbers(ops.kind.iter().map(|&kind| kind as i64));
    hash.numbers(samples.gpu.iter().copied());
    for links in [&ops.call, &ops.marker] {
        hash.links(links);
    }
    for places in [&calls.thread, &markers.thread] {
        let threads = places.iter().map(|&place| trace.threads[place as usize]);
        hash.numbers(threads.flat_map(|it| [it.pid, it.tid].map(|id| id.unwrap_or(UNKNOWN))));
    }
    hash.keys(&calls.args, calls.args.values().map(fingerprint_of_args).collect());
    let launches = trace.launches()?;
    hash.numbers(ops.rows().flat_map(|op| {
        let launch = launches.get(op).copied().unwrap_or_default();
        let sizes = [launch.grid, launch.workgroup].map(|size| size.unwrap_or([UNKNOWN; 3]));
        sizes.into_iter().flatten().chain([launch.bytes.unwrap_or(UNKNOWN)])
    }));
    Ok(hex(&hash.0.finalize()))
}

pub(crate) fn of_texts<'a>(texts: impl Iterator<Item = &'a String>) -> String {
    let mut hash = Hash::default();
    hash.numbers(texts.map(|text| fingerprint(text)));
    hex(&hash.0.finalize())
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

#[derive(Default)]
struct Hash(Sha256);

impl Hash {
    /// Each list is followed by its length, which keeps it apart from the next.
    fn numbers(&mut self, numbers: impl IntoIterator<Item = i64>) {
        let (mut block, mut count) = (Vec::new(), 0_u64);
        for number in numbers {
            block.extend_from_slice(&number.to_le_bytes());
            count += 1;
            if block.len() >= 1 << 16 {
                self.0.update(&block);
                block.clear();
            }
        }
        self.0.update(&block);
        self.0.update(count.to_le_bytes());
    }

    fn links(&mut self, links: &[Link]) {
        self.numbers(links.iter().map(|link| link.row().map_or(UNKNOWN, |row| row as i64)));
    }

    /// By the text of each row, whatever the order of the dictionary.
    fn text(&mut self, column: &TextColumn) {
        self.keys(column, column.values().map(fingerprint).collect());
    }

    fn keys(&mut self, column: &TextColumn, prints: Vec<i64>) {
        self.numbers(column.keys().iter().map(|key| key.row().map_or(0, |key| prints[key])));
    }
}

/// Of a PyTorch operator's, only the sizes and types count, as in the runs that stores already hold.
fn fingerprint_of_args(args: &str) -> i64 {
    let others = ["\"Concrete Inputs\":", "\"Collective name\":", "\"Sequence number\":"];
    match others.iter().find_map(|key| args.find(key)) {
        None => fingerprint(args),
        Some(1) => 0,
        Some(at) => fingerprint(&format!("{}}}", args[..at].trim_end_matches(','))),
    }
}

fn fingerprint(text: &str) -> i64 {
    i64::from_le_bytes(*Sha256::digest(text).first_chunk().expect("a digest has 32 bytes"))
}
