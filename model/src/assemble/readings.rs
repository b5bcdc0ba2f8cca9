//! Telemetry samples and hardware counters.

use super::gpus::Numbering;
use crate::text::Dictionary;
use crate::{Counters, Part, Samples, TextColumn, TextId};

pub(super) fn samples(parts: &[Part], numbering: &Numbering) -> Samples {
    let rows = || parts.iter().flat_map(|part| &part.samples);
    let gpus = parts.iter().enumerate().flat_map(|(source, part)| {
        part.samples.iter().map(move |sample| numbering.number(source, sample.gpu))
    });
    Samples {
        gpu: gpus.collect(),
        metric: text_column(parts, |part| part.samples.iter().map(|sample| sample.metric)),
        time: rows().map(|sample| sample.time).collect(),
        value: rows().map(|sample| sample.value).collect(),
    }
}

pub(super) fn counters(parts: &[Part]) -> Counters {
    let op_ids = parts.iter().flat_map(|part| {
        part.counters.iter().map(|counter| counter.op_id.wrapping_add(part.source.id_offset))
    });
    Counters {
        op_id: op_ids.collect(),
        name: text_column(parts, |part| part.counters.iter().map(|counter| counter.name)),
        value: parts.iter().flat_map(|part| &part.counters).map(|counter| counter.value).collect(),
    }
}

fn text_column<'parts, Ids: Iterator<Item = TextId>>(
    parts: &'parts [Part],
    ids: impl Fn(&'parts Part) -> Ids,
) -> TextColumn {
    let mut dictionary = Dictionary::default();
    let mut keys = Vec::new();
    for part in parts {
        let mut encoder = dictionary.encoder(&part.text);
        keys.extend(ids(part).map(|id| encoder.key(id)));
    }
    dictionary.into_column(keys)
}
