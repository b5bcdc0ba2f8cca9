//! Remembers which markers lie in which phase, for as long as their ops may still arrive.

use std::collections::VecDeque;

use foldhash::HashMap;
use rtl_analyze::{MarkerPhase, Options};
use rtl_spool::{Marker, MarkerKind};

use super::totals::Profile;

/// Ops end after their marker has closed, but a queue holds far fewer than this.
const CLOSED_KEPT: usize = 1 << 16;
/// Only a program that pushes and never pops has this many open.
const MOST_KEPT: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Phases {
    /// Only markers that have a phase: it, and its place in the profile.
    of_marker: HashMap<u64, (MarkerPhase, usize)>,
    closed: VecDeque<u64>,
}

impl Phases {
    pub(super) fn open(&mut self, marker: &Marker, options: &Options, profile: &mut Profile) {
        if marker.kind != MarkerKind::Pushed || self.of_marker.len() >= MOST_KEPT {
            return;
        }
        let outer = self.of_marker.get(&marker.parent).copied();
        let text = String::from_utf8_lossy(marker.name);
        let own = MarkerPhase::of(&text, outer.map(|(phase, _)| phase), options);
        let place = |own: MarkerPhase| (own, profile.place(own.name(options)));
        if let Some(phase) = own.map(place).or(outer) {
            self.of_marker.insert(marker.id, phase);
        }
    }

    pub(super) fn close(&mut self, marker: u64) {
        if self.of_marker.contains_key(&marker) {
            self.closed.push_back(marker);
        }
    }

    pub(super) fn place(&self, marker: u64) -> Option<usize> {
        self.of_marker.get(&marker).map(|&(_, place)| place)
    }

    /// To be called between reads, since within one there is no order.
    pub(super) fn forget_old(&mut self) {
        for marker in self.closed.drain(..self.closed.len().saturating_sub(CLOSED_KEPT)) {
            self.of_marker.remove(&marker);
        }
    }
}
