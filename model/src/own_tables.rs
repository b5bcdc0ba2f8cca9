//! The tables that a file holds itself, for people's saved queries.

use std::ops::RangeInclusive;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;

use crate::LateError;

#[derive(Clone, Debug)]
pub struct OwnTable {
    pub name: String,
    /// Columns as the file spells them: nullable `Int64`, `Float64`, `Utf8View` or `Binary`.
    pub schema: SchemaRef,
    /// The columns that hold the id of a row, in this table or another. Adding
    /// [`crate::Source::id_offset`] to them keeps joins right across the files of a run.
    pub id_columns: Vec<usize>,
}

/// Keeps the rows whose integer `column` lies within `values`. NULL lies within nothing.
#[derive(Clone, Debug)]
pub struct IntegerBound {
    pub column: usize,
    pub values: RangeInclusive<i64>,
}

/// A run of rows, decoded as it is iterated.
pub type Batches = Box<dyn Iterator<Item = Result<RecordBatch, LateError>> + Send>;

/// The `type`, `name`, `tbl_name` and `sql` of a table, view or index.
pub type SchemaEntry = [Option<String>; 4];

pub trait OwnTables: Send + Sync {
    fn tables(&self) -> &[OwnTable];

    /// Reads only `columns`, of exactly the rows within all `bounds`, in the file's order, as at
    /// most `partitions` runs that may be read side by side. With no columns, batches still carry
    /// their row count.
    fn scan(
        &self,
        table: &str,
        columns: &[usize],
        bounds: &[IntegerBound],
        partitions: usize,
    ) -> Result<Vec<Batches>, LateError>;

    /// A URI at which SQLite reads the same data while this value lives, without writing to the
    /// input or beside it. `None` where SQLite cannot, as with a cut file.
    fn sqlite_uri(&self) -> Option<String>;

    /// The rows of the file's `sqlite_master`, if these tables are a copy that outlives the file.
    fn copied_schema(&self) -> Option<Vec<SchemaEntry>> {
        None
    }
}
