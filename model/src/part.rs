//! What a reader makes of one file: rows in any order, with the file's own ids.

use crate::{Coverage, Health, Link, LoadLaunches, OpKind, Source, TextId, TextPool};

/// One file's share of a run.
///
/// The big tables are lists of chunks, so that parallel readers need not join them. A [`Link`]
/// counts rows through all the chunks of its table.
#[derive(Default)]
pub struct Part {
    pub source: Source,
    /// The largest id in any table of the file, if that is more than the rows here show.
    pub max_id: i64,
    pub text: TextPool,
    pub ops: Vec<Vec<OpRow>>,
    pub calls: Vec<Vec<CallRow>>,
    pub markers: Vec<Vec<MarkerRow>>,
    pub nesting: Nesting,
    /// What the file says of its GPUs. A GPU needs no entry here, and one with no ops is left out.
    pub devices: Vec<Device>,
    pub samples: Vec<SampleRow>,
    pub counters: Vec<CounterRow>,
    pub stacks: crate::Stacks,
    pub launches: Option<LoadLaunches>,
    pub coverage: Coverage,
    /// See [`crate::Trace::process_groups`].
    pub process_groups: Vec<(i64, u64)>,
    pub graphs: Vec<crate::Graph>,
    pub health: Health,
}

#[derive(Clone, Copy, Debug)]
pub struct OpRow {
    /// Unique among the ops of the file.
    pub id: i64,
    pub start: i64,
    pub end: i64,
    /// May be [`crate::UNKNOWN`].
    pub queue: i64,
    /// As recorded.
    pub gpu: i32,
    /// The op's type where it has no name of its own.
    pub name: TextId,
    /// The row of [`Part::calls`] that launched it.
    pub call: Link,
    /// The row of [`Part::markers`] that the file ties it to. Where there is none, it gets the
    /// marker that was open when `call` began.
    pub marker: Link,
    pub kind: OpKind,
}

#[derive(Clone, Copy, Debug)]
pub struct CallRow {
    pub id: i64,
    /// May be [`crate::UNKNOWN`], like `tid`.
    pub pid: i64,
    pub tid: i64,
    pub start: i64,
    pub end: i64,
    pub domain: TextId,
    pub name: TextId,
    pub args: TextId,
}

#[derive(Clone, Copy, Debug)]
pub struct MarkerRow {
    pub id: i64,
    /// May be [`crate::UNKNOWN`], like `tid`.
    pub pid: i64,
    pub tid: i64,
    pub start: i64,
    pub end: i64,
    pub name: TextId,
    /// Read only under [`Nesting::Given`].
    pub parent: Link,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Nesting {
    /// A marker's parent is the innermost one that contains it on its thread.
    #[default]
    ByThread,
    /// The reader has set [`MarkerRow::parent`].
    Given,
}

#[derive(Clone, Debug, Default)]
pub struct Device {
    /// The value of [`OpRow::gpu`].
    pub source_id: i32,
    /// Devices of different files are one GPU if, and only if, this is known and equal: a host
    /// name with a PCI address, say.
    pub identity: Option<String>,
    pub host: Option<String>,
    pub model: Option<String>,
    pub arch: Option<String>,
    /// The process that used it, where the file shows only one.
    pub pid: Option<i64>,
    /// The Unix time at which the clock of its ops read zero.
    pub unix_zero: Option<i64>,
    /// Becomes [`crate::Gpu::properties`].
    pub properties: Vec<(String, String)>,
}

#[derive(Clone, Copy, Debug)]
pub struct SampleRow {
    /// As recorded; negative for a reading of the host.
    pub gpu: i32,
    pub metric: TextId,
    pub time: i64,
    pub value: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct CounterRow {
    pub op_id: i64,
    pub name: TextId,
    pub value: f64,
}
