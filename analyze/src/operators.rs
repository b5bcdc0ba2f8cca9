//! Gives each op its framework operator, and each call of an operator its FLOPs, bytes and roof.
//!
//! An op belongs to the outermost operator around its launch that has a model, and else to the innermost.
//! So a convolution is `aten::convolution` whichever library runs it, and includes the adding of its bias.

mod element;
pub(crate) mod inputs;
mod model;
mod pattern;
mod phases;
mod problems;
mod roof;
mod scope;
mod step_sums;

use foldhash::HashMap;
use rtl_model::{Link, OpKind};
use serde_json::Value;

pub(crate) use element::Element;
use model::Call;
pub(crate) use model::Model;
use problems::Problem;
pub(crate) use roof::Roof;
use step_sums::StepSums;

use crate::peaks::Peaks;
use crate::{Analysis, OperatorCall, Role};

#[derive(Default)]
pub(crate) struct Operators {
    /// For each op, its place in `calls`. Empty if the trace has no operators.
    pub(crate) call_of_op: Vec<Link>,
    pub(crate) calls: Vec<CallTime>,
    pub(crate) estimates: Vec<Estimate>,
}

impl Operators {
    pub(crate) fn call_of(&self, op: usize) -> Option<&CallTime> {
        Some(&self.calls[self.call_of_op.get(op)?.row()?])
    }
}

/// The ops of one call of an operator.
pub(crate) struct CallTime {
    /// Its place among the calls of the attribution.
    call: usize,
    pub(crate) longest_op: usize,
    pub(crate) ns: i64,
    /// Whether it moves data over a link, for which the GPU's memory is not the limit.
    uses_link: bool,
    pub(crate) estimate: usize,
}

/// What the models say of the calls that have one name and one set of inputs.
#[derive(Default)]
pub(crate) struct Estimate {
    pub(crate) name: String,
    pub(crate) input_dims: Option<String>,
    pub(crate) input_types: Option<String>,
    pub(crate) shape: Option<String>,
    pub(crate) flops: Option<f64>,
    pub(crate) bytes: Option<f64>,
    pub(crate) roof: Option<Roof>,
    problem: Option<Problem>,
}

/// All that an estimate depends on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Case<'a> {
    signature: usize,
    kernel: usize,
    gpu: usize,
    /// Its time is not that of the work that a model gives.
    is_unfit: bool,
    step_label: Option<&'a str>,
}

impl Analysis {
    /// The call of a framework operator that `op` counts for.
    pub fn operator_of(&self, op: usize) -> Option<&OperatorCall> {
        Some(&self.attribution().calls[self.operators().call_of(op)?.call])
    }

    pub(crate) fn operators(&self) -> &Operators {
        self.cache.operators.get_or_init(|| {
            let signatures = &self.attribution().signatures;
            if signatures.is_empty() {
                return Operators::default();
            }
            let mut by_name = HashMap::default();
            for signature in signatures {
                let all = self.options.rules.models().chain(&*model::BUILT_IN);
                let own = || Vec::from_iter(all.filter(|model| model.is_of(&signature.name)));
                by_name.entry(&*signature.name).or_insert_with(own);
            }
            let models = Vec::from_iter(signatures.iter().map(|it| &by_name[&*it.name][..]));
            let mut operators = self.time_calls(&models);
            self.estimate_calls(&mut operators, &models);
            operators
        })
    }

    /// For each call, the outermost one around it, or itself, that has a model.
    fn modelled_callers(&self, models: &[&[&Model]]) -> Vec<Option<usize>> {
        let attribution = self.attribution();
        let name = |call: &OperatorCall| &attribution.signatures[call.signature as usize].name;
        // Autocast calls an operator again, on inputs of the type that is really computed on.
        let mut calls_itself = vec![false; attribution.calls.len()];
        for call in &attribution.calls {
            if let Some(parent) = call.parent.row() {
                calls_itself[parent] |= name(&attribution.calls[parent]) == name(call);
            }
        }
        let mut callers: Vec<Option<usize>> = Vec::with_capacity(calls_itself.len());
        for (place, call) in attribution.calls.iter().enumerate() {
            let has_model = !models[call.signature as usize].is_empty() && !calls_itself[place];
            callers
                .push(call.parent.row().and_then(|it| callers[it]).or(has_model.then_some(place)));
        }
        callers
    }

    fn time_calls(&self, models: &[&[&Model]]) -> Operators {
        let (ops, callers) = (&self.trace.ops, self.modelled_callers(models));
        let within_gpu = |name: &str| {
            ["DtoD", "DeviceToDevice", "DEVICE_TO_DEVICE"].iter().any(|it| name.contains(it))
        };
        let (mut operators, mut places) = (Operators::default(), vec![None; callers.len()]);
        let names = self.names();
        for (op, innermost) in self.attribution().call_of_op.iter().enumerate() {
            let Some(call) = innermost.row().map(|it| callers[it].unwrap_or(it)) else {
                operators.call_of_op.push(Link::NONE);
                continue;
            };
            let place = *places[call].get_or_insert_with(|| {
                operators.calls.push(CallTime {
                    call,
                    longest_op: op,
                    ns: 0,
                    uses_link: false,
                    estimate: 0,
                });
                operators.calls.len() - 1
            });
            let (time, name) = (&mut operators.calls[place], &names[ops.name_key(op)]);
            time.ns += ops.duration(op);
            if ops.duration(op) > ops.duration(time.longest_op) {
                time.longest_op = op;
            }
            time.uses_link |= name.role == Role::Communication
                || ops.kind[op] == OpKind::Copy && !within_gpu(&name.demangled);
            operators.call_of_op.push(Link::to(place));
        }
        operators
    }

    fn estimate_calls(&self, operators: &mut Operators, models: &[&[&Model]]) {
        let (trace, mut places) = (&self.trace, HashMap::default());
        let peaks = Vec::from_iter(trace.gpus.iter().map(Peaks::of));
        let (mut needs_step, mut labels) = (vec![None; models.len()], HashMap::default());
        for time in &mut operators.calls {
            let call = self.attribution().calls[time.call];
            let (op, signature) = (time.longest_op, call.signature as usize);
            let needs_step = *needs_step[signature]
                .get_or_insert_with(|| models[signature].iter().any(|it| it.needs_step()));
            let marker = if needs_step { trace.ops.marker[op] } else { Link::NONE };
            let case = Case {
                signature,
                kernel: trace.ops.name_key(op),
                gpu: trace.gpu_of(op),
                is_unfit: time.uses_link || call.is_partial,
                step_label: *labels.entry(marker).or_insert_with(|| self.step_label(marker)),
            };
            time.estimate = *places.entry(case).or_insert_with(|| {
                operators.estimates.push(self.estimate(
                    case,
                    models[signature],
                    peaks[case.gpu].as_ref(),
                ));
                operators.estimates.len() - 1
            });
        }
    }

    /// The innermost label from `marker` outwards that has the lengths of a step's requests.
    fn step_label(&self, marker: Link) -> Option<&str> {
        let markers = &self.trace.markers;
        markers
            .around(marker)
            .filter_map(|it| markers.name.get(it))
            .find(|label| StepSums::of(label).is_some())
    }

    fn estimate(&self, case: Case<'_>, models: &[&Model], peaks: Option<&Peaks>) -> Estimate {
        let (signature, kernel) =
            (&self.attribution().signatures[case.signature], &self.names()[case.kernel].demangled);
        let args: Value = signature
            .args
            .as_ref()
            .and_then(|it| serde_json::from_str(it).ok())
            .unwrap_or_default();
        let (input_dims, input_types) =
            (signature.input_dims.clone(), args.get("Input type").map(Value::to_string));
        let plain = Estimate {
            name: signature.name.clone(),
            input_dims,
            input_types,
            ..Estimate::default()
        };
        let Some(inputs) = inputs::parse(&args, Element::of_kernel(kernel)) else {
            return Estimate { problem: Some(Problem::UnusableShapes), ..plain };
        };
        let plain = Estimate { shape: inputs::describe(&inputs), ..plain };
        if inputs.is_empty() {
            let is_missed = !models.is_empty() && !self.is_redacted();
            return Estimate { problem: is_missed.then_some(Problem::NoShapes), ..plain };
        }
        let step = case.step_label.and_then(StepSums::of);
        let call = Call { name: &signature.name, inputs: &inputs, kernel, step: step.as_ref() };
        let mut problems = Vec::new();
        let found =
            models.iter().find_map(|model| model.work(&call).map_err(|it| problems.push(it)).ok());
        let Some(work) = found else {
            let problem = problems.into_iter().max().unwrap_or(Problem::NoModel);
            return Estimate { problem: (!case.is_unfit).then_some(problem), ..plain };
        };
        let plain = Estimate { shape: work.shape.clone().or(plain.shape), ..plain };
        if case.is_unfit {
            return plain;
        }
        Estimate {
            roof: peaks.and_then(|peaks| Roof::of(&work, peaks)),
            problem: match (peaks, work.flops.and(work.bytes).and(work.element)) {
                (None, _) => Some(Problem::NoPeaks),
                (_, None) => Some(Problem::NoTypes),
                _ => None,
            },
            flops: work.flops,
            bytes: work.bytes,
            ..plain
        }
    }
}
