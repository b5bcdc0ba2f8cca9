//! A file in memory, which Python maps: its arrays are these very pages.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Result, ensure};
use arrow::array::RecordBatch;
use arrow::ipc::writer::StreamWriter;
use rayon::prelude::*;
use rtl_query::Cancel;
use rustix::fs::{MemfdFlags, memfd_create};
use serde_json::{Value, json};

use super::text::Text;

/// Streams start on a page.
const PAGE_BYTES: usize = 4 << 10;
/// The kernel lets only one thread at a time write to a file.
const PARTS: usize = 4;

pub(super) struct SharedFile {
    /// Each with its length.
    parts: Vec<(File, AtomicU64)>,
}

impl SharedFile {
    pub(super) fn new() -> io::Result<Self> {
        let part = |_| Ok((memfd_create("rtl", MemfdFlags::CLOEXEC)?.into(), 0.into()));
        Ok(Self { parts: (0..PARTS).map(part).collect::<io::Result<_>>()? })
    }

    pub(super) fn paths(&self) -> Vec<String> {
        let path = |file: &File| format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd());
        self.parts.iter().map(|(file, _)| path(file)).collect()
    }

    /// Writes `count` batches side by side, at least one, each as an Arrow stream of its own.
    /// Returns the part, offset, length and rows of each, and which columns it leaves out.
    pub(super) fn add(
        &self,
        count: usize,
        text: Text,
        batch: impl Fn(usize) -> Result<RecordBatch> + Sync,
        cancel: &Cancel,
    ) -> Result<Value> {
        let batch = |number| {
            ensure!(!cancel.load(Ordering::Relaxed), "the query was cancelled");
            text.applied_to(&batch(number)?)
        };
        // The first computes whatever its columns need, which a rayon task must not ask for.
        let first = batch(0)?;
        let mut places = vec![self.write(&first, &[], &mut Vec::new())?];
        let write = |buffer: &mut Vec<u8>, number| {
            let batch = batch(number)?;
            self.write(&batch, &repeated(&batch, &first), buffer)
        };
        places.extend(
            (1..count).into_par_iter().map_init(Vec::new, write).collect::<Result<Vec<_>>>()?,
        );
        Ok(places.into())
    }

    fn write(
        &self,
        batch: &RecordBatch,
        left_out: &[usize],
        buffer: &mut Vec<u8>,
    ) -> Result<Value> {
        let kept = (0..batch.num_columns()).filter(|column| !left_out.contains(column));
        let batch = batch.project(&Vec::from_iter(kept))?;
        buffer.clear();
        let mut writer = StreamWriter::try_new(&mut *buffer, batch.schema_ref())?;
        if batch.num_columns() > 0 {
            writer.write(&batch)?;
        }
        writer.finish()?;
        let room = buffer.len().next_multiple_of(PAGE_BYTES) as u64;
        let part = rayon::current_thread_index().unwrap_or(0) % PARTS;
        let (file, length) = &self.parts[part];
        let offset = length.fetch_add(room, Ordering::Relaxed);
        file.write_all_at(buffer, offset)?;
        Ok(json!([part, offset, buffer.len(), batch.num_rows(), left_out]))
    }
}

/// The columns that are as in `first`, as those are that hold one value or none. They share its pages.
fn repeated(batch: &RecordBatch, first: &RecordBatch) -> Vec<usize> {
    let rows = batch.num_rows();
    let is_same = |&column: &usize| *first.column(column).slice(0, rows) == **batch.column(column);
    (0..batch.num_columns()).filter(|_| rows <= first.num_rows()).filter(is_same).collect()
}
