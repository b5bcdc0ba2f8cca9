//! Any record batches, as Parquet or CSV.

mod csv;
mod parquet;

pub use self::csv::{write_csv_header, write_csv_rows};
pub use self::parquet::ParquetWriter;
