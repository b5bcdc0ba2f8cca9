//! Writers, which empty the model into other tools' formats.

mod csv;
mod otf2;
mod parallel;
mod perfetto;
mod rocprofv3;
mod rpd;

use std::io;

use rtl_model::{Annotations, LateError, Progress, Trace};

pub use self::csv::{write_csv_header, write_csv_rows};
pub use otf2::write_otf2;
pub use perfetto::{PerfettoFit, PerfettoFormat, write_perfetto};
pub use rocprofv3::write_rocprofv3;
pub use rpd::write_rpd;

/// What every writer is given.
#[derive(Clone, Copy)]
pub struct Export<'a> {
    pub trace: &'a Trace,
    /// Those of `trace`, or the default.
    pub annotations: &'a Annotations,
    pub progress: &'a dyn Progress,
}

#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    #[error(transparent)]
    Io(#[from] io::Error),
    /// An input could not be read again, for its launch shapes say.
    #[error(transparent)]
    Read(#[from] LateError),
    /// The format cannot hold this trace. The text says why.
    #[error("{0}")]
    Unfit(String),
}

impl<'a> Export<'a> {
    /// The earliest time in the trace, which formats that cannot hold large times count from.
    pub fn origin(&self) -> i64 {
        let Trace { gpus, ops, calls, markers, samples, .. } = self.trace;
        let first_ops = gpus.iter().map(|gpu| &ops.start[gpu.ops.start]);
        let others = [&calls.start, &markers.start, &samples.time].into_iter().flatten();
        let stacks = self.trace.stacks.samples.iter().map(|sample| &sample.time);
        first_ops.chain(others).chain(stacks).copied().min().unwrap_or(0)
    }

    fn end(&self) -> i64 {
        let Trace { ops, calls, markers, samples, .. } = self.trace;
        let ends = [&ops.end, &calls.end, &markers.end, &samples.time];
        ends.into_iter().flatten().copied().max().unwrap_or(0)
    }

    /// For the op name with this [`rtl_model::Ops::name_key`].
    fn short_name(&self, key: usize) -> &'a str {
        let label = self.annotations.names.get(key);
        label.map_or_else(|| self.trace.ops.name.value(key), |label| &label.short)
    }

    fn category(&self, key: usize) -> Option<&'a str> {
        self.annotations.names.get(key).map(|label| label.category.as_str())
    }
}
