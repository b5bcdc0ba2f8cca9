//! The tables whose rows the timeline draws, seen alike.

use std::borrow::Cow;
use std::collections::HashMap;

use arrow::buffer::ScalarBuffer;
use rtl_analyze::{Analysis, Step};
use rtl_model::{FrameSpans, Link, Narrow, Trace};
use serde::{Deserialize, Serialize};

use super::Timeline;
use crate::palette::{Colour, Palette};
use crate::workbench::api::{ApiError, Exact};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Kind {
    Step,
    Marker,
    Call,
    /// Of a sampled stack.
    Frame,
    Op,
}

/// A row of one of the tables.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Item {
    pub(super) kind: Kind,
    pub(super) row: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Columns<'a> {
    pub(super) id: Ids<'a>,
    pub(super) start: &'a ScalarBuffer<i64>,
    pub(super) end: &'a ScalarBuffer<i64>,
    /// Keys for [`Timeline::name`].
    pub(super) name: &'a [Link],
}

#[derive(Clone, Copy)]
pub(super) enum Ids<'a> {
    Plain(&'a [i64]),
    Narrow(&'a Narrow),
}

impl Ids<'_> {
    pub(super) fn get(self, row: usize) -> i64 {
        match self {
            Self::Plain(ids) => ids[row],
            Self::Narrow(ids) => ids.get(row),
        }
    }
}

/// What the trace does not have as columns.
pub(super) struct DerivedColumns {
    steps: StepColumns,
    pub(super) frames: FrameSpans,
    /// They count from 1.
    frame_ids: Vec<i64>,
    frame_names: Vec<Link>,
}

impl DerivedColumns {
    pub(super) fn of(analysis: &Analysis) -> Self {
        let stacks = &analysis.trace().stacks;
        let frames = stacks.spans();
        Self {
            steps: StepColumns::of(analysis.steps()),
            frame_ids: (1..=frames.frame.len() as i64).collect(),
            frame_names: frames.frame.iter().map(|&it| stacks.frames.keys()[it as usize]).collect(),
            frames,
        }
    }
}

struct StepColumns {
    id: Vec<i64>,
    start: ScalarBuffer<i64>,
    end: ScalarBuffer<i64>,
    /// The first step of the same phase.
    name: Vec<Link>,
}

impl StepColumns {
    fn of(steps: &[Step]) -> Self {
        let mut firsts = HashMap::new();
        let first_alike = |row: usize| Link::to(*firsts.entry(&steps[row].phase).or_insert(row));
        Self {
            id: steps.iter().map(|step| step.id).collect(),
            start: steps.iter().map(|step| step.start_ns).collect(),
            end: steps.iter().map(|step| step.end_ns).collect(),
            name: (0..steps.len()).map(first_alike).collect(),
        }
    }
}

impl Kind {
    pub(super) const ALL: [Self; 5] = [Self::Step, Self::Marker, Self::Call, Self::Frame, Self::Op];

    pub(super) fn as_str(self) -> &'static str {
        ["step", "marker", "call", "frame", "op"][self as usize]
    }

    pub(super) fn columns<'a>(self, trace: &'a Trace, derived: &'a DerivedColumns) -> Columns<'a> {
        let DerivedColumns { steps, frames, frame_ids, frame_names } = derived;
        let Trace { ops, calls, markers, .. } = trace;
        let (id, start, end, name): (_, _, _, &[Link]) = match self {
            Self::Op => (Ids::Narrow(&ops.id), &ops.start, &ops.end, ops.name.keys()),
            Self::Call => (Ids::Plain(&calls.id), &calls.start, &calls.end, calls.name.keys()),
            Self::Marker => {
                (Ids::Plain(&markers.id), &markers.start, &markers.end, markers.name.keys())
            }
            Self::Frame => (Ids::Plain(frame_ids), &frames.start, &frames.end, frame_names),
            Self::Step => (Ids::Plain(&steps.id), &steps.start, &steps.end, &steps.name),
        };
        Columns { id, start, end, name }
    }
}

/// How a request names a row: by its id in SQL.
#[derive(Deserialize)]
pub(super) struct Reference {
    op: Option<Exact>,
    call: Option<Exact>,
    frame: Option<Exact>,
    marker: Option<Exact>,
    step: Option<Exact>,
}

impl Timeline {
    pub(super) fn columns(&self, kind: Kind) -> Columns<'_> {
        kind.columns(self.analysis.trace(), &self.derived)
    }

    /// The duration of a row that is drawn with another: an op that the selection's window cut short,
    /// or a step that spans time which was not recorded.
    pub(super) fn true_duration(&self, Item { kind, row }: Item) -> Option<i64> {
        let duration = match kind {
            Kind::Op => self.analysis.whole_duration(row),
            Kind::Step => self.analysis.steps()[row].duration_ns,
            Kind::Call | Kind::Marker | Kind::Frame => return None,
        };
        let Columns { start, end, .. } = self.columns(kind);
        (duration != end[row] - start[row]).then_some(duration)
    }

    /// `None` if the request names nothing.
    pub(super) fn find(&self, reference: &Reference) -> Result<Option<Item>, ApiError> {
        let ids = [reference.step, reference.marker, reference.call, reference.frame, reference.op];
        let named = Kind::ALL.into_iter().zip(ids).find_map(|(kind, id)| Some((kind, id?.0)));
        named.map(|(kind, id)| self.with_id(kind, id)).transpose()
    }

    pub(super) fn with_id(&self, kind: Kind, id: i64) -> Result<Item, ApiError> {
        let row = self.lookup.row_with_id(kind, self.columns(kind), id);
        let missing = || ApiError::not_found(format!("the trace has no {} {id}", kind.as_str()));
        Ok(Item { kind, row: row.ok_or_else(missing)? })
    }

    /// An op's short name, a step's phase, or the recorded name.
    pub(super) fn name(&self, kind: Kind, key: Link) -> &str {
        let Some(key) = key.row() else { return "(no name)" };
        match kind {
            Kind::Op => &self.analysis.names()[key].short,
            Kind::Call => self.analysis.trace().calls.name.value(key),
            Kind::Marker => self.analysis.trace().markers.name.value(key),
            Kind::Frame => self.analysis.trace().stacks.frames.value(key),
            Kind::Step => &self.analysis.steps()[key].phase,
        }
    }

    /// As [`Self::name`], but a step has its number too.
    pub(super) fn title(&self, Item { kind, row }: Item) -> Cow<'_, str> {
        let name = self.name(kind, self.columns(kind).name[row]);
        match kind {
            Kind::Step => format!("{name} step {}", self.analysis.steps()[row].number).into(),
            _ => name.into(),
        }
    }

    /// The colour of its category or phase, and one that tells it from others of that category.
    pub(super) fn colours(&self, kind: Kind, key: Link) -> [Colour; 2] {
        match (kind, key.row().unwrap_or_default()) {
            (Kind::Op, key) => {
                let category = &self.analysis.names()[key].category;
                [self.palette.category(category), Palette::nth(self.ranks[key])]
            }
            (Kind::Step, _) => [self.palette.phase(Some(self.name(kind, key))); 2],
            (_, key) => [Palette::nth(key); 2],
        }
    }
}
