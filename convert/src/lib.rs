//! All knowledge of file formats: readers that fill the model, and writers that empty it.

mod arguments;
mod carried_health;
mod perfetto_proto;
mod read;
mod sqlite;
mod temporary;
mod text;
mod unrecorded;
mod write;

pub use arguments::without_arguments;
pub use read::{Content, EARLIER, Opened, ReadError, ReadErrors, Run, content_of, read};
pub use sqlite::decode_pages;
pub use temporary::{Temporary, abandon_temporary_files, uninterrupted};
pub use text::read_text;
pub use write::{Export, PerfettoFit, PerfettoFormat, WriteError, write_perfetto};
pub use write::{write_csv_header, write_csv_rows, write_otf2, write_rocprofv3, write_rpd};
