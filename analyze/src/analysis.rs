use std::any::Any;
use std::panic::Location;
use std::sync::{Arc, OnceLock};

use rtl_model::{OpKind, Trace};

use crate::host::HostCalls;
use crate::selection::Narrowing;
use crate::steps::Steps;
use crate::{NameInfo, PhaseRule, Rules, threads};

/// The user's say in how a trace is read.
#[derive(Clone, Default)]
pub struct Options {
    pub rules: Rules,
    /// Tried in order, before the built-in phases.
    pub phases: Vec<PhaseRule>,
    /// What the GPUs are, where their files do not say.
    pub gpu: Option<crate::GpuName>,
}

/// A trace and everything derived from it. Each table is computed when first asked for.
///
/// Do not ask for a table from inside a rayon task: the thread that is computing it may steal that
/// task, and then wait for itself.
pub struct Analysis {
    pub(crate) trace: Trace,
    pub(crate) options: Options,
    pub(crate) narrowing: Narrowing,
    pub(crate) cache: Cache,
}

/// A new table needs no field here: see [`Analysis::cached`].
#[derive(Default)]
pub(crate) struct Cache {
    // What a selection or a redaction hands on to the analysis that it makes.
    pub(crate) names: OnceLock<Vec<NameInfo>>,
    pub(crate) steps: OnceLock<Steps>,
    pub(crate) trace_checks: OnceLock<rtl_model::Health>,
    pub(crate) communication: OnceLock<Vec<crate::Communication>>,
    pub(crate) collectives: OnceLock<Vec<crate::Collective>>,
    pub(crate) launchers: OnceLock<crate::attribution::Launchers>,
    pub(crate) numbers: Arc<Numbers>,
    // What is asked for op by op.
    pub(crate) stacks: OnceLock<crate::call_tree::Tree>,
    pub(crate) has_operators: OnceLock<bool>,
    pub(crate) regions: OnceLock<crate::regions::Regions>,
    pub(crate) operators: OnceLock<crate::operators::Operators>,
    pub(crate) origins: OnceLock<Vec<i64>>,
    others: OnceLock<Box<Slot>>,
}

/// What holds no text, and so is shared with a redaction.
#[derive(Default)]
pub(crate) struct Numbers {
    pub(crate) gpu_time: OnceLock<Vec<crate::GpuTime>>,
    pub(crate) durations: OnceLock<crate::kernel_stats::Durations>,
    pub(crate) rank_groups: OnceLock<Vec<crate::collectives::Group>>,
    host_calls: OnceLock<HostCalls>,
}

/// A link in a list that only grows, and so is read without a lock.
struct Slot {
    caller: &'static Location<'static>,
    cell: Box<dyn Any + Send + Sync>,
    next: OnceLock<Box<Slot>>,
}

impl Analysis {
    pub fn new(mut trace: Trace, options: Options) -> Self {
        crate::health::leave_out_lost_kernels(&mut trace);
        Self::unchecked(trace, options)
    }

    pub(crate) fn unchecked(mut trace: Trace, options: Options) -> Self {
        if let Some(name) = &options.gpu {
            trace.gpus.iter_mut().for_each(|gpu| name.describe(gpu));
        }
        crate::steps::link_to_owners(&mut trace, &options.phases);
        Self::of_linked(trace, options)
    }

    /// For a trace that is made from another analysis's.
    pub(crate) fn of_linked(trace: Trace, options: Options) -> Self {
        Self { trace, options, narrowing: Narrowing::default(), cache: Cache::default() }
    }

    pub fn trace(&self) -> &Trace {
        &self.trace
    }

    /// Runs `compute` once for each place in the source that calls this. Finding the result again
    /// takes a walk along a short list, so ask before a loop over ops rather than in it.
    #[track_caller]
    pub(crate) fn cached<T: Any + Send + Sync>(&self, compute: impl FnOnce() -> T) -> &T {
        let (caller, mut link) = (Location::caller(), &self.cache.others);
        loop {
            let slot = link.get_or_init(|| {
                let cell = Box::new(OnceLock::<T>::new());
                Box::new(Slot { caller, cell, next: OnceLock::new() })
            });
            match slot.cell.downcast_ref::<OnceLock<T>>() {
                Some(cell) if slot.caller == caller => return cell.get_or_init(compute),
                _ => link = &slot.next,
            }
        }
    }

    /// As [`Self::cached`], for the rows of a table.
    #[track_caller]
    pub(crate) fn cached_rows<R: Any + Send + Sync>(&self, rows: impl FnOnce() -> Vec<R>) -> &[R] {
        self.cached::<Vec<R>>(rows)
    }

    /// Computes, side by side, the tables that nearly every output needs.
    pub fn prepare(&self) {
        // The longest chain goes through steps to idle time, so little may hold that up.
        threads::both(|| self.step_table(), || (self.gpu_time(), self.launchers()));
        let idle = || (self.idle_totals(), self.largest_gaps());
        let checks = || (self.communication(), self.health());
        let phases = || (self.phase_stats(), self.slow_steps());
        let kernels = || (self.kernel_stats(), self.regions());
        threads::both(|| threads::both(checks, idle), || threads::both(phases, kernels));
    }

    pub(crate) fn host_calls(&self) -> &HostCalls {
        self.cache.numbers.host_calls.get_or_init(|| HostCalls::of(&self.trace))
    }

    /// The short name and category of each op name, by [`rtl_model::Ops::name_key`].
    pub fn names(&self) -> &[NameInfo] {
        self.cache.names.get_or_init(|| {
            let ops = &self.trace.ops;
            let mut named: Vec<_> = ops.name.values().map(|name| (name, OpKind::Kernel)).collect();
            for (op, &kind) in ops.kind.iter().enumerate() {
                if kind != OpKind::Kernel {
                    named[ops.name_key(op)].1 = kind;
                }
            }
            let mut names = self.options.rules.describe(&named);
            self.correct_categories(&mut names);
            names
        })
    }
}
