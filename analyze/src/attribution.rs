//! Which of a framework's operators, and which region, each op was launched for.

mod alignment;
mod frames;
mod labels;
mod passes;
mod replays;

use foldhash::HashMap;
use rtl_model::{FrameKind, Health, Link, Severity};

use crate::Analysis;
use crate::regions::Visits;
pub(crate) use frames::{Frame, Frames, keep_frames_around};
pub(crate) use labels::Label;
pub(crate) use passes::EVALUATES_NODE;
pub use passes::Pass;

/// One call of a framework operator that launched GPU work, itself or through operators within it.
/// Each replay of a graph makes its own calls.
#[derive(Clone, Copy, Debug)]
pub struct OperatorCall {
    /// The enclosing call. Parents come before their children.
    pub parent: Link,
    /// A place in [`Attribution::signatures`].
    pub signature: u32,
    pub pass: Option<Pass>,
    /// Some of its ops are known to be missing: cut by a selection, or lost from a replay.
    pub is_partial: bool,
}

/// An operator's name with its inputs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Signature {
    pub name: String,
    /// A JSON object with those of Kineto's keys that were recorded: `Input Dims`, `Input type` and
    /// `Concrete Inputs`, and for a collective `Collective name`, `dtype`, `In msg nelems`,
    /// `Out msg nelems` and `Group size`. `emit_nvtx` gives only the first, with tensor lists flattened.
    pub args: Option<String>,
    /// The `Input Dims` of `args`.
    pub input_dims: Option<String>,
}

#[derive(Default)]
pub struct Attribution {
    /// Equal ones are stored once.
    pub signatures: Vec<Signature>,
    pub calls: Vec<OperatorCall>,
    /// The innermost call, by op row. Empty if no operator launched anything.
    pub call_of_op: Vec<Link>,
}

/// All that the frames around the launches say. A selection or a redacted trace may lack what this
/// was found by, so they inherit it.
#[derive(Default)]
pub(crate) struct Launchers {
    pub(crate) operators: Attribution,
    pub(crate) visits: Visits,
    pub(crate) health: Health,
}

impl Analysis {
    pub fn attribution(&self) -> &Attribution {
        static NONE: Attribution =
            Attribution { signatures: Vec::new(), calls: Vec::new(), call_of_op: Vec::new() };
        self.operator_launchers().map_or(&NONE, |launchers| &launchers.operators)
    }

    /// The pass of the operator that launched `op`.
    pub fn pass_of(&self, op: usize) -> Option<Pass> {
        self.attribution().innermost(op)?.pass
    }

    /// Nothing, at no cost, for a trace without operators.
    pub(crate) fn operator_launchers(&self) -> Option<&Launchers> {
        self.cache.launchers.get().or_else(|| self.has_operators().then(|| self.launchers()))
    }

    fn has_operators(&self) -> bool {
        *self.cache.has_operators.get_or_init(|| frames::any(&self.trace))
    }

    pub(crate) fn launchers(&self) -> &Launchers {
        self.cache.launchers.get_or_init(|| {
            let has_operators = self.has_operators();
            if !has_operators && !frames::any_module(&self.trace) {
                return Launchers {
                    visits: Visits::of_markers(&self.trace),
                    ..Launchers::default()
                };
            }
            let (mut frames, mut health) = (Frames::of(&self.trace), Health::default());
            if has_operators {
                replays::add(self, &mut frames, &mut health);
            }
            frames.finish();
            let operators = match has_operators {
                true => Attribution::of(self, &frames, &mut health),
                false => Attribution::default(),
            };
            Launchers { operators, visits: Visits::of(&self.trace, frames), health }
        })
    }
}

impl Attribution {
    pub fn innermost(&self, op: usize) -> Option<&OperatorCall> {
        self.call_of_op.get(op)?.row().map(|call| &self.calls[call])
    }

    pub fn signature(&self, call: &OperatorCall) -> &Signature {
        &self.signatures[call.signature as usize]
    }

    fn of(analysis: &Analysis, frames: &Frames, health: &mut Health) -> Self {
        let (mut signatures, mut calls) = (Signatures::default(), Vec::new());
        let (mut of_label, mut malformed) = (vec![None; frames.labels.len()], 0);
        let mut call_of_frame = vec![Link::NONE; frames.list.len()];
        for (place, frame) in frames.outer_first().filter(|(_, frame)| frame.has_ops) {
            let (label, outer) = (&frames.labels[frame.label], frames.caller_of(frame));
            let parent = outer.map_or(Link::NONE, |outer| call_of_frame[outer]);
            call_of_frame[place] = parent;
            if label.kind == FrameKind::Operator {
                let (signature, is_malformed) = *of_label[frame.label].get_or_insert_with(|| {
                    let (signature, is_malformed) = label.signature();
                    (signatures.add(signature), is_malformed)
                });
                malformed += u64::from(is_malformed);
                call_of_frame[place] = Link::to(calls.len());
                let &Frame { pass, is_partial, .. } = frame;
                calls.push(OperatorCall { parent, signature, pass, is_partial });
            }
        }
        let detail =
            "The input shapes of some operators are cut short or malformed, so those have none.";
        health.record("shapes_unreadable", Severity::Info, malformed, detail);
        if calls.is_empty() {
            return Self::default();
        }
        let trace = &analysis.trace;
        let call_of = |(frame, launch): (&Link, &Link)| {
            // A helper thread's work counts for another thread's ranges, but not for its operators.
            let thread = launch.row().map(|launch| trace.calls.thread[launch]);
            let own =
                frame.row().filter(|&it| thread.is_none_or(|own| frames.list[it].thread == own));
            own.map_or(Link::NONE, |frame| call_of_frame[frame])
        };
        let call_of_op = frames.of_op.iter().zip(&trace.ops.call).map(call_of).collect();
        Self { signatures: signatures.list, calls, call_of_op }
    }

    /// For the ops that `keep` marks, of which those that are `clipped` lose a part.
    pub(crate) fn selected(&self, keep: &[bool], clipped: &[(usize, i64)]) -> Self {
        let (mut is_kept, mut all) = (vec![false; self.calls.len()], self.calls.clone());
        let mut call_of_op = Vec::new();
        for (&call, &kept) in self.call_of_op.iter().zip(keep) {
            call_of_op.extend(kept.then_some(call));
            if let Some(call) = call.row() {
                (is_kept[call], all[call].is_partial) =
                    (is_kept[call] | kept, all[call].is_partial | !kept);
            }
        }
        for call in clipped.iter().filter_map(|&(op, _)| call_of_op.get(op)?.row()) {
            all[call].is_partial = true;
        }
        for call in (0..all.len()).rev() {
            if let Some(parent) = all[call].parent.row() {
                is_kept[parent] |= is_kept[call];
                all[parent].is_partial |= all[call].is_partial;
            }
        }
        self.rebuilt(&all, &is_kept, call_of_op, Signature::clone)
    }

    /// With other text in each signature.
    pub(crate) fn rewritten(&self, rewrite: impl Fn(&Signature) -> Signature) -> Self {
        self.rebuilt(&self.calls, &vec![true; self.calls.len()], self.call_of_op.clone(), rewrite)
    }

    fn rebuilt(
        &self,
        all: &[OperatorCall],
        is_kept: &[bool],
        mut call_of_op: Vec<Link>,
        rewrite: impl Fn(&Signature) -> Signature,
    ) -> Self {
        let (mut signatures, mut new_signature) =
            (Signatures::default(), vec![None; self.signatures.len()]);
        let (mut calls, mut places) = (Vec::new(), vec![Link::NONE; all.len()]);
        for (place, call) in all.iter().enumerate().filter(|&(place, _)| is_kept[place]) {
            let signature = *new_signature[call.signature as usize]
                .get_or_insert_with(|| signatures.add(rewrite(self.signature(call))));
            places[place] = Link::to(calls.len());
            calls.push(OperatorCall { parent: follow(call.parent, &places), signature, ..*call });
        }
        if calls.is_empty() {
            return Self::default();
        }
        call_of_op.iter_mut().for_each(|call| *call = follow(*call, &places));
        Self { signatures: signatures.list, calls, call_of_op }
    }
}

/// The entry of `links` that `link` leads to.
#[inline]
pub(crate) fn follow(link: Link, links: &[Link]) -> Link {
    link.row().map_or(Link::NONE, |row| links[row])
}

#[derive(Default)]
struct Signatures {
    list: Vec<Signature>,
    places: HashMap<Signature, u32>,
}

impl Signatures {
    fn add(&mut self, signature: Signature) -> u32 {
        *self.places.entry(signature).or_insert_with_key(|signature| {
            self.list.push(signature.clone());
            self.list.len() as u32 - 1
        })
    }
}
