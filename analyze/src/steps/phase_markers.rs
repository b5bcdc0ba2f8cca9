//! Finds the markers that name a phase, and decides which of them are steps.

use rayon::prelude::*;
use rtl_model::{Link, Markers};

use super::labels::{BUILT_IN_PHASES, Label, Origin, PhaseRule};

/// A marker that names a phase.
pub(super) struct PhaseMarker {
    pub(super) marker: usize,
    pub(super) label: Label,
    /// The phase marker around it.
    outer: Link,
    /// The phase marker whose step it is part of: itself, or one around it.
    pub(super) owner: usize,
    /// Otherwise it only holds several steps, as `decode` around a whole loop does.
    pub(super) is_step: bool,
}

pub(super) struct PhaseMarkers {
    pub(super) phase_names: Vec<String>,
    /// Outer ones first.
    pub(super) list: Vec<PhaseMarker>,
    /// For each marker of the trace, the nearest phase marker at or above it.
    pub(super) nearest: Vec<Link>,
    /// The `--phase` names whose rules matched no marker.
    pub(super) unmatched: Vec<String>,
}

impl PhaseMarkers {
    pub(super) fn find(markers: &Markers, rules: &[PhaseRule]) -> Self {
        let mut phase_names = BUILT_IN_PHASES.map(String::from).to_vec();
        let mut phase_of = |rule: &PhaseRule| {
            phase_names.iter().position(|name| *name == rule.name).unwrap_or_else(|| {
                phase_names.push(rule.name.clone());
                phase_names.len() - 1
            })
        };
        let rules: Vec<_> = rules.iter().map(|rule| (rule, phase_of(rule))).collect();
        let texts: Vec<_> = markers.name.values().collect();
        let read = |text: &&str| match rules.iter().find(|(rule, _)| rule.pattern.is_match(text)) {
            Some(&(_, phase)) => Some(Label::new(phase, Origin::User)),
            None => Label::plain(text),
        };
        let labels: Vec<_> = texts.par_iter().map(read).collect();
        let matches_any = |rule: &PhaseRule| texts.iter().any(|text| rule.pattern.is_match(text));
        let unmatched = rules.iter().filter(|(rule, _)| !matches_any(rule));
        let unmatched = unmatched.map(|(rule, _)| rule.name.clone()).collect();

        let mut this = Self {
            phase_names,
            list: Vec::new(),
            nearest: vec![Link::NONE; markers.id.len()],
            unmatched,
        };
        if labels.iter().any(Option::is_some) {
            this.collect(markers, &labels);
            this.group_into_steps();
        }
        this
    }

    fn collect(&mut self, markers: &Markers, labels: &[Option<Label>]) {
        let mut outer_first: Vec<u32> = (0..markers.id.len() as u32).collect();
        outer_first.sort_by_key(|&marker| markers.depth[marker as usize]);
        for marker in outer_first.into_iter().map(|marker| marker as usize) {
            let outer =
                markers.parent[marker].row().map_or(Link::NONE, |parent| self.nearest[parent]);
            let within_users =
                outer.row().is_some_and(|outer| self.list[outer].label.origin == Origin::User);
            let label = markers.name.keys()[marker].row().and_then(|key| labels[key]);
            // The user's phases take precedence, even from further out.
            self.nearest[marker] =
                match label.filter(|label| label.origin == Origin::User || !within_users) {
                    None => outer,
                    Some(label) => {
                        let place = self.list.len();
                        self.list.push(PhaseMarker {
                            marker,
                            label,
                            outer,
                            owner: place,
                            is_step: true,
                        });
                        Link::to(place)
                    }
                };
        }
    }

    /// A label inside one of the same phase names the same step, unless it has siblings: then they
    /// are the steps.
    fn group_into_steps(&mut self) {
        let alike_outer = |list: &[PhaseMarker], inner: usize| {
            list[inner]
                .outer
                .row()
                .filter(|&outer| list[outer].label.phase == list[inner].label.phase)
        };
        let mut inner_counts = vec![0_u32; self.list.len()];
        for outer in (0..self.list.len()).filter_map(|inner| alike_outer(&self.list, inner)) {
            inner_counts[outer] += 1;
        }
        for (inner, &count) in inner_counts.iter().enumerate() {
            if let Some(outer) =
                alike_outer(&self.list, inner).filter(|&outer| inner_counts[outer] == 1)
            {
                self.list[inner].owner = self.list[outer].owner;
            }
            if count > 1 {
                let owner = self.list[inner].owner;
                self.list[owner].is_step = false;
            }
        }
    }
}
