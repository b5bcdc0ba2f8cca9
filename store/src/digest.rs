//! What makes two traces the same run. Default names come from it, so it must never change.

use rtl_model::{TextColumn, Trace};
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
        hash.numbers(threads.waves.iter().flat_map(|wave| [wave.begin, wave.end]));
    }
    hex(&hash.0.finalize())
}

pub(crate) fn of_texts(texts: &[String]) -> String {
    let mut hash = Hash::default();
    hash.numbers(texts.iter().map(|text| fingerprint(text)));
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

    /// By the text of each row, whatever the order of the dictionary.
    fn text(&mut self, column: &TextColumn) {
        let prints: Vec<_> = column.values().map(fingerprint).collect();
        self.numbers(column.keys().iter().map(|key| key.row().map_or(0, |key| prints[key])));
    }
}

fn fingerprint(text: &str) -> i64 {
    i64::from_le_bytes(*Sha256::digest(text).first_chunk().expect("a digest has 32 bytes"))
}
