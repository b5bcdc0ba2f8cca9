//! Which frame of a stack is worth naming, and which function leads among some samples.

use std::cmp::Reverse;
use std::sync::LazyLock;

use foldhash::HashMap;
use rtl_model::{Link, StackSample};
use serde::Deserialize;

use crate::Analysis;

/// A function is named if it has a third of the time, and so many samples that it hardly has less
/// than a quarter, at two standard errors.
const MIN_SHARE: f64 = 1.0 / 3.0;
const SURE_SHARE: f64 = 0.25;
/// These hold everything, so they are named only for their own time.
const ENTRIES: [&str; 3] = ["main", "MAIN__", "<module>"];

/// The lists of `frames.toml`, which says what each means.
#[derive(Deserialize)]
struct Files {
    plumbing: Vec<String>,
    mpi: Vec<String>,
}

static FILES: LazyLock<Files> = LazyLock::new(|| {
    toml::from_str(include_str!("../../frames.toml")).expect("the lists are valid")
});

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Python,
    Native,
    Mpi,
    Plumbing,
}

impl Kind {
    fn of(file: &str) -> Self {
        let is_it = |entry: &String| {
            entry.strip_suffix('*').map_or(file == entry, |it| file.starts_with(it))
        };
        match () {
            () if FILES.plumbing.iter().any(is_it) => Self::Plumbing,
            () if FILES.mpi.iter().any(is_it) => Self::Mpi,
            () if file.ends_with(".py") || file.starts_with('<') => Self::Python,
            () => Self::Native,
        }
    }

    pub(super) fn as_str(self) -> &'static str {
        ["python", "native", "mpi", "plumbing"][self as usize]
    }
}

/// A frame's file, and its function if that is known.
pub fn frame_parts(frame: &str) -> (&str, Option<&str>) {
    frame.split_once(": ").map_or((frame, None), |(file, function)| (file, Some(function)))
}

/// Whether a frame's file is one of the system's, and so tells nothing of the workload.
pub(crate) fn is_well_known(file: &str) -> bool {
    matches!(Kind::of(file), Kind::Plumbing | Kind::Mpi)
}

/// `MPI_Send`, also for `PMPI_Send`.
pub(super) fn mpi_function(frame: &str) -> Option<&str> {
    let function = frame_parts(frame).1?;
    Some(function.strip_prefix('P').unwrap_or(function)).filter(|it| it.starts_with("MPI_"))
}

/// What holds for a frame, given its callers. Links are rows of [`rtl_model::Stacks::frames`].
#[derive(Clone, Copy)]
struct Context {
    kind: Kind,
    own: Link,
    /// The outermost frame of a function of MPI; or else one of its library, as after a tail call.
    mpi: Link,
}

pub(crate) struct Functions(Vec<Context>);

impl Functions {
    pub(super) fn kind(&self, frame: usize) -> Kind {
        self.0[frame].kind
    }

    /// The innermost frame worth naming: one of Python, or else a native one.
    pub(crate) fn own(&self, frame: usize) -> Option<usize> {
        self.0[frame].own.row()
    }

    pub(super) fn mpi(&self, frame: usize) -> Option<usize> {
        self.0[frame].mpi.row()
    }
}

pub(crate) struct Leading {
    pub(crate) function: String,
    /// Of the samples' time, with its callees.
    pub(crate) percent: f64,
}

impl Analysis {
    pub(crate) fn functions(&self) -> &Functions {
        self.cached(|| {
            let stacks = &self.trace.stacks;
            let kind = |name| match mpi_function(name) {
                Some(_) => Kind::Mpi,
                None => Kind::of(frame_parts(name).0),
            };
            let kinds: Vec<_> = stacks.frames.values().map(kind).collect();
            let mut all = Vec::<Context>::new();
            for (frame, (caller, name)) in stacks.tree().enumerate() {
                let kind = kinds[stacks.frames.keys()[frame].row().unwrap_or_default()];
                let (own, mpi) =
                    caller.row().map(|it| (all[it].own, all[it].mpi)).unwrap_or_default();
                let in_python = own.row().is_some_and(|own| all[own].kind == Kind::Python);
                let in_call = mpi.row().is_some_and(|mpi| mpi_function(stacks.name(mpi)).is_some());
                let is_own = match kind {
                    Kind::Python => true,
                    Kind::Mpi => !in_python && !in_call && mpi_function(name).is_some(),
                    Kind::Native => {
                        !in_python
                            && !mpi.is_some()
                            && (frame_parts(name).1.is_some() || !own.is_some())
                    }
                    Kind::Plumbing => false,
                };
                let or = |is_it, outer| if is_it { Link::to(frame) } else { outer };
                all.push(Context {
                    kind,
                    own: or(is_own, own),
                    mpi: or(kind == Kind::Mpi && !in_call, mpi),
                });
            }
            Functions(all)
        })
    }

    /// The innermost function that has a good part of the time of `samples`, if one surely has.
    pub(crate) fn leading_function<'a>(
        &self,
        samples: impl IntoIterator<Item = &'a StackSample>,
    ) -> Option<Leading> {
        let (stacks, functions) = (&self.trace.stacks, self.functions());
        let (mut of_frame, mut whole, mut squares) = (HashMap::<_, i64>::default(), 0, 0.0);
        for sample in samples {
            *of_frame.entry(functions.own(sample.frame as usize)).or_default() += sample.duration;
            (whole, squares) =
                (whole + sample.duration, squares + (sample.duration as f64).powi(2));
        }
        // The distinct functions of each stack, innermost first.
        let chain = |own: Option<usize>| {
            let outward = |&own: &usize| functions.own(stacks.callers[own].row()?);
            let names = std::iter::successors(own, outward).map(|own| stacks.name(own)).enumerate();
            let is_entry = |name| frame_parts(name).1.is_none_or(|it| ENTRIES.contains(&it));
            let names = names.filter(|&(depth, name)| depth == 0 || !is_entry(name));
            Vec::from_iter(itertools::Itertools::unique(names.map(|(_, name)| name)))
        };
        let chains: Vec<_> = of_frame.into_iter().map(|(own, ns)| (chain(own), ns)).collect();
        let mut totals = HashMap::<_, i64>::default();
        for (chain, ns) in &chains {
            chain.iter().for_each(|&name| *totals.entry(name).or_default() += ns);
        }
        // Samples of unequal weight count for fewer.
        let (whole, count) = (whole as f64, (whole as f64).powi(2) / squares);
        totals.retain(|_, &mut ns| {
            let (share, margin) =
                (ns as f64 / whole, 2.0 * (SURE_SHARE * (1.0 - SURE_SHARE) / count).sqrt());
            share >= MIN_SHARE.max(SURE_SHARE + margin)
        });
        let mut innermost = HashMap::<_, i64>::default();
        for (chain, ns) in &chains {
            let first = chain.iter().find(|name| totals.contains_key(*name));
            first.into_iter().for_each(|&name| *innermost.entry(name).or_default() += ns);
        }
        // One with another of them among its callees yields to that.
        let claim = |&(name, ns): &(&'_ str, i64)| {
            (ns >= totals[name] / 10 * 9, ns, Reverse(name.to_owned()))
        };
        let (name, _) = innermost.into_iter().max_by_key(claim)?;
        Some(Leading { function: name.to_owned(), percent: 100.0 * totals[name] as f64 / whole })
    }
}
