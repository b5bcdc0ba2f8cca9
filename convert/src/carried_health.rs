//! `health` and process groups, as every export that rtl can read carries them.
//!
//! An export is whole as a file, but lacks what its inputs lacked. And having lost links or been
//! narrowed on purpose, it cannot be searched for missing kernels again.
//!
//! It is JSON: `findings`, each with `code`, `severity`, `occurrences` and `detail` (without the
//! inputs' folders), and `checked_ops`, the number of ops written. If that number has changed, the
//! file is searched after all; a Perfetto or JSON export with too few is cut. The checks that
//! compare ranks are always made anew.

use std::collections::BTreeSet;
use std::path::Path;

use rtl_model::{Health, Severity, Source, StoredHealthEntry, Trace};
use serde::{Deserialize, Serialize};

use crate::Export;

/// Of the JSON, in an export and then in its source's metadata.
pub(crate) const TAG: &str = "rtl_health";
/// These are about one run of rtl, not about the trace.
const NOT_CARRIED: [&str; 2] = ["no_steps_for_steady", "redacted"];
const PREFIX: &str = "Before conversion: ";

#[derive(Deserialize, Serialize)]
struct Carried {
    /// How many ops were written, if the trace was checked. A file that has others was changed.
    checked_ops: Option<usize>,
    findings: Vec<StoredHealthEntry>,
    /// The GPU, start and process group of each collective that has one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    process_groups: Vec<(i64, i64, u64)>,
}

pub(crate) fn to_json(&Export { trace, annotations, .. }: &Export) -> String {
    let mut health = trace.health.clone();
    annotations.checks.iter().for_each(|checks| health.merge_unknown(checks));
    let carried = health.entries().iter().filter(|it| !NOT_CARRIED.contains(&it.code));
    let findings = carried
        .map(|it| it.stored(without_folders(it.detail.trim_start_matches(PREFIX), &trace.sources)));
    let grouped = trace.ops.rows().take_while(|_| !trace.process_groups.is_empty());
    let group = |op| {
        Some((trace.gpus[trace.gpu_of(op)].number, trace.ops.start[op], trace.process_group(op)?))
    };
    let process_groups = grouped.filter_map(group).collect();
    let checked_ops = annotations.checks.as_ref().map(|_| trace.ops.id.len());
    serde_json::to_string(&Carried { checked_ops, findings: findings.collect(), process_groups })
        .expect("findings hold only numbers and text")
}

/// Whoever reads the export cannot tell whose folders the inputs were in, and so cannot hide them.
fn without_folders(detail: &str, sources: &[Source]) -> String {
    let folders = sources.iter().flat_map(|source| source.path.ancestors().skip(1));
    let folders: BTreeSet<_> = folders.filter(|folder| folder.file_name().is_some()).collect();
    // A folder goes before those around it.
    let without =
        |text: String, folder: &&Path| text.replace(&format!("{}/", folder.display()), "");
    folders.iter().rev().fold(detail.to_owned(), without)
}

/// Moves what the exports among the sources carry from their metadata to the trace's health.
pub(crate) fn restore(trace: &mut Trace) {
    let (mut health, mut groups) = (Health::default(), Vec::new());
    for (place, source) in trace.sources.iter_mut().enumerate() {
        let entries = source.metadata.extract_if(.., |(tag, _)| tag == TAG);
        let carried = entries.filter_map(|(_, json)| serde_json::from_str(&json).ok()).last();
        let Some(Carried { checked_ops, findings, process_groups }) = carried else { continue };
        for StoredHealthEntry { code, severity, occurrences, detail } in findings {
            health.record_stored(&code, &severity, occurrences, format!("{PREFIX}{detail}"));
        }
        let gpus = trace.gpus.iter().filter(|gpu| gpu.sources.contains(&place));
        for (id, start, group) in process_groups {
            let rows =
                gpus.clone().find(|gpu| gpu.source_id == id).map_or(0..0, |it| it.ops.clone());
            let first =
                rows.start + trace.ops.start[rows.clone()].partition_point(|&it| it < start);
            let ops = (first..rows.end).take_while(|&op| trace.ops.start[op] == start);
            groups.extend(ops.map(|op| (trace.ops.id.get(op), group)));
        }
        let ops = gpus.map(|gpu| gpu.ops.len()).sum();
        match checked_ops {
            Some(written) if written == ops => {
                source.metadata.push((Source::CHECKED_TAG.into(), "before conversion".into()));
            }
            // A cut between two packets leaves no other sign. People trim RPD files on purpose.
            Some(written) if written > ops && !source.format.is_rpd() => {
                let detail = format!(
                    "{} has {ops} of the {written} ops that were written to it, so totals are too \
                     low. Copy or convert it again.",
                    source.path.display()
                );
                health.record("file_cut", Severity::Error, 1, detail);
            }
            _ => {}
        }
    }
    if !groups.is_empty() {
        groups.extend(trace.process_groups.iter());
        groups.sort_unstable();
        trace.process_groups = groups.into();
    }
    // An RPD export has the input's own rows, in which the same was found again.
    trace.health.merge_unknown(&health);
}
