//! Reads a run once, however many formats it was saved in.
//!
//! Names prove little, so files are compared by what they hold: no two recordings agree in their
//! timestamps to the nanosecond.
//!
//! A file is passed over when the others hold its ops: a copy, a merged file beside its ranks, one
//! that is cut short, or an export of a part. Within one format, names and threads must agree as
//! well as times. Of files with the same kernels, an original stays before an export; then the one
//! with counters, with more ops, with more of them linked to calls, with exact times, and with more
//! calls and markers. Where files overlap in part, each op counts once.

mod content;
mod form;
mod outline;
mod overlap;
mod repeats;

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use rayon::prelude::*;
use rtl_model::{Device, Health, PackedPart, Severity};

use content::{Content, is_export};
use form::Form;
use outline::{Outline, Outlines};
use overlap::{Event, Overlap};
pub(super) use repeats::drop_repeats;

/// So many kernels do not have the same times by chance.
const TELLING_KERNELS: usize = 8;
/// Small times are made up, and may agree by chance.
const REAL_CLOCK_NS: i64 = 1_000_000_000;

/// Leaves out the files whose ops others hold. Returns whether those that stay overlap in part,
/// which is for [`drop_repeats`].
pub(super) fn pass_over(parts: &mut Vec<PackedPart>, health: &mut Health) -> bool {
    if parts.len() < 2 {
        return false;
    }
    let overlap = Overlap::of(parts);
    let replacements = replacements(parts, &overlap);
    let stays = |event: &Event| replacements[event.part].is_none();
    let pairs = (0..parts.len()).flat_map(|part| overlap.pairs(part));
    let shared = pairs.filter(|(a, b)| stays(a) && stays(b) && a.is_unique() && a.is_copy_of(b));
    let shared = shared.filter_map(|(a, b)| Some([(a.part, a.gpu?), (b.part, b.gpu?)]));
    let shared = shared.map(|[a, b]| [a.min(b), a.max(b)]).sorted().dedup().collect_vec();
    shared.iter().for_each(|&gpus| make_one_gpu(parts, gpus));
    report(parts, &replacements, health);
    let mut replacements = replacements.into_iter();
    parts.retain(|_| replacements.next().flatten().is_none());
    !shared.is_empty()
}

/// For each part that is passed over, one that is read instead.
fn replacements(parts: &[PackedPart], overlap: &Overlap) -> Vec<Option<usize>> {
    let outlines: Vec<_> = parts.par_iter().map(Outline::of).collect();
    let contents: Vec<_> = parts.iter().zip(&outlines).map(Content::of).collect();
    let (forms, similar) = (Vec::from_iter(parts.iter().map(Form::of)), Outlines::of(&outlines));
    let stem = |part: usize| parts[part].source.path.with_extension("");
    let mut by_stem = HashMap::<_, Vec<_>>::default();
    (0..parts.len()).for_each(|part| by_stem.entry(stem(part)).or_default().push(part));
    let counters: Vec<_> = parts.par_iter().map(counter_names).collect();
    // A merged file is tried before its ranks' own, which say more of themselves.
    let mut order: Vec<_> = (0..parts.len()).rev().collect();
    order.sort_by_key(|&part| {
        (contents[part].is_original, Reverse(contents[part].ops), contents[part])
    });
    let mut replacements = vec![None; parts.len()];
    for part in order {
        let stays = |other: usize| other != part && replacements[other].is_none();
        let is_other_form = |other: usize| forms[part].is_other_than(&forms[other]);
        let is_unique = overlap.is_unique(part);
        // Tables with the same times and other counters are passes, which are joined later.
        let may_be_copy = |other: usize| is_unique && counters[part].is_subset(&counters[other]);
        let holders = overlap.holders(part, |event, other| {
            let is_copy = || may_be_copy(other.part) && event.is_copy_of(other);
            stays(other.part) && (is_other_form(other.part) || is_copy())
        });
        let holders = holders.filter(|holders| {
            let is_split = holders.iter().all(|&it| contents[it].ops < contents[part].ops);
            let together = holders.iter().map(|&it| contents[it]).reduce(Content::joined);
            !is_split || !contents[part].is_original || together >= Some(contents[part])
        });
        let may_replace = |&other: &usize| stays(other) && is_other_form(other);
        let is_twin = |&other: &usize| {
            let beside = || parts[part].source.path.parent() == parts[other].source.path.parent();
            outlines[part].is_like(&outlines[other], beside) && contents[other] >= contents[part]
        };
        let twin = || match is_empty(&parts[part]) {
            true => by_stem[&stem(part)].iter().copied().find(may_replace),
            false => similar.near(part).filter(may_replace).filter(is_twin).min(),
        };
        replacements[part] = holders.map(|it| it[0]).or_else(twin);
    }
    replacements
}

fn counter_names(part: &PackedPart) -> HashSet<Option<&str>> {
    let ids: HashSet<_> = part.counters.iter().map(|counter| counter.name).collect();
    ids.into_iter().map(|id| part.text.get(id)).collect()
}

/// Each GPU is a part's place and its id there.
fn make_one_gpu(parts: &mut [PackedPart], gpus: [(usize, i32); 2]) {
    let mut identity = None;
    for (part, source_id) in gpus {
        let devices = &mut parts[part].devices;
        if devices.iter().all(|device| device.source_id != source_id) {
            devices.push(Device { source_id, ..Device::default() });
        }
        for device in devices.iter_mut().filter(|device| device.source_id == source_id) {
            let own = device.identity.take().unwrap_or_else(|| format!("{source_id} of {part}"));
            device.identity = Some(identity.get_or_insert(own).clone());
        }
    }
}

fn is_empty(part: &PackedPart) -> bool {
    part.op_count() == 0
        && part.calls.iter().all(Vec::is_empty)
        && part.markers.iter().all(Vec::is_empty)
}

fn report(parts: &mut [PackedPart], replacements: &[Option<usize>], health: &mut Health) {
    let mut sentences = Vec::new();
    for (part, replacement) in replacements.iter().enumerate() {
        let Some(read) = std::iter::successors(*replacement, |&by| replacements[by]).last() else {
            continue;
        };
        let passed = parts[part].source.clone();
        let (ours, read) = (is_export(&parts[part]), &mut parts[read].source);
        sentences.push(format!("{} was read, not {}", read.path.display(), passed.path.display()));
        let name = passed.path.file_name().unwrap_or_default().display().to_string();
        read.metadata.push(("passed_over".into(), name));
        // A new export may replace an old one.
        if !ours {
            read.companions.extend(passed.companions.into_iter().chain([passed.path]));
        }
    }
    let detail = format!(
        "One run is there more than once, and was read from the form that holds the most: {}.",
        super::listed(&sentences, "; ")
    );
    health.record("duplicate_passed_over", Severity::Info, sentences.len() as u64, detail);
}
