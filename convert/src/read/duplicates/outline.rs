//! Recognises a run in a format that has changed its times.

use rtl_model::{FileFormat, OpKind, PackedPart};

use super::{REAL_CLOCK_NS, TELLING_KERNELS};

/// Formats that count in microseconds may be off by this much at either end of an op.
const COARSE_NS: u64 = 1000;

/// What is left of a run's kernels when a format rounds their times or moves their origin.
#[derive(Default)]
pub(super) struct Outline {
    kernels: usize,
    /// Of any kind, that have a call.
    pub(super) linked_ops: usize,
    start: i64,
    end: i64,
    total: i64,
    /// In whole microseconds.
    coarse: bool,
    /// rocprofv3's Perfetto writer moves the times of kernels that overlap.
    trimmed: bool,
}

impl Outline {
    pub(super) fn of(part: &PackedPart) -> Self {
        let trimmed = part.source.format == FileFormat::Rocprofv3Perfetto;
        let mut outline =
            Self { start: i64::MAX, end: i64::MIN, coarse: true, trimmed, ..Self::default() };
        for op in part.all_ops() {
            outline.linked_ops += usize::from(op.call.is_some());
            // Formats disagree on whether the runtime's own kernels are copies.
            if op.kind != OpKind::Kernel {
                continue;
            }
            let duration = op.end.wrapping_sub(op.start);
            outline.kernels += 1;
            (outline.start, outline.end) = (outline.start.min(op.start), outline.end.max(op.end));
            outline.total = outline.total.wrapping_add(duration);
            outline.coarse &= duration % 1000 == 0;
        }
        outline
    }

    /// `beside` says whether the two files lie in one folder.
    pub(super) fn is_like(&self, other: &Self, beside: impl Fn() -> bool) -> bool {
        let slack = if self.coarse || other.coarse { COARSE_NS } else { 0 };
        let span = |outline: &Self| outline.end.wrapping_sub(outline.start);
        let same_times = span(self).abs_diff(span(other)) <= 2 * slack
            && self.total.abs_diff(other.total) <= slack * self.kernels as u64
            && (self.start.abs_diff(other.start) <= slack || self.kernels >= TELLING_KERNELS);
        let same_start = self.start == other.start && self.start > REAL_CLOCK_NS;
        let same_times = same_times || self.trimmed != other.trimmed && same_start;
        let untimed = self.end == 0;
        self.kernels > 0
            && self.kernels == other.kernels
            && if untimed { beside() } else { same_times }
    }
}

/// Finds the few outlines that one may be like.
pub(super) struct Outlines<'all> {
    all: &'all [Outline],
    /// Places, by the number of kernels and then their total.
    order: Vec<usize>,
    /// The most that the totals of two that are alike may differ by, for each kernel.
    slack: u64,
}

impl<'all> Outlines<'all> {
    pub(super) fn of(all: &'all [Outline]) -> Self {
        let mut order = Vec::from_iter((0..all.len()).filter(|&it| all[it].kernels > 0));
        order.sort_by_key(|&it| (all[it].kernels, all[it].total));
        let slack = match () {
            () if order.iter().any(|&it| all[it].trimmed != all[order[0]].trimmed) => u64::MAX,
            () if order.iter().any(|&it| all[it].coarse) => COARSE_NS,
            () => 0,
        };
        Self { all, order, slack }
    }

    pub(super) fn near(&self, place: usize) -> impl Iterator<Item = usize> {
        let Outline { kernels, total, end, .. } = self.all[place];
        let slack = if end == 0 { u64::MAX } else { self.slack.saturating_mul(kernels as u64) };
        let least = (kernels, total.saturating_sub_unsigned(slack));
        let most = (kernels, total.saturating_add_unsigned(slack));
        let key = |&it: &usize| (self.all[it].kernels, self.all[it].total);
        let from_least = &self.order[self.order.partition_point(|it| key(it) < least)..];
        from_least.iter().copied().take_while(move |it| key(it) <= most)
    }
}
