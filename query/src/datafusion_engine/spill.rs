//! Where sorts and groupings go on when memory is short: files without a name, which vanish
//! however the process ends.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::pin::Pin;
use std::sync::Arc;

use bytes::Bytes;
use datafusion::common::{Result, exec_datafusion_err};
use datafusion::execution::TaskContext;
use datafusion::execution::disk_manager::DiskManager;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::spill_file::{SpillFile, SpillWriter, TempFileFactory};
use futures::Stream;

use super::pool::SplitPool;
use crate::catalog::BATCH_ROWS;

/// With less, a partition spends its time merging tiny files.
const LEAST_PER_PARTITION: usize = 64 << 20;
/// Batches shrink with the room, so that many of them fit even if their rows are wide.
const ROOM_PER_ROW: usize = 384 << 10;
/// A file that is being merged holds about three times what DataFusion reserves for it.
const FILES_PER_MERGE: usize = 8;
const READ_BYTES: usize = 128 << 10;

/// Makes the operators spill or fail well inside `room`, as they count only their main buffers.
/// Those that cannot spill may take `holding` bytes.
pub(super) fn within(room: usize, holding: usize, context: TaskContext) -> Result<TaskContext> {
    let pool = room / 4;
    let batch_rows = 1 << (room / ROOM_PER_ROW).clamp(256, BATCH_ROWS).ilog2();
    let mut config = context.session_config().clone().with_batch_size(batch_rows);
    let options = &mut config.options_mut().execution;
    options.target_partitions = (pool / LEAST_PER_PARTITION).clamp(1, options.target_partitions);
    options.sort_spill_reservation_bytes = options.sort_spill_reservation_bytes.min(pool / 8);
    let disk = DiskManager::builder()
        .with_max_spill_merge_fan_in(FILES_PER_MERGE)
        .with_temp_file_factory(Arc::new(NamelessFiles));
    let runtime = RuntimeEnvBuilder::from_runtime_env(&context.runtime_env())
        .with_memory_pool(Arc::new(SplitPool::new(pool, holding)))
        .with_disk_manager_builder(disk);
    Ok(context.with_session_config(config).with_runtime(runtime.build_arc()?))
}

struct NamelessFiles;

impl TempFileFactory for NamelessFiles {
    fn create_temp_file(&self, _: &str) -> Result<Arc<dyn SpillFile>> {
        let file = tempfile::tempfile().map_err(|error| {
            exec_datafusion_err!("cannot spill to {}: {error}", std::env::temp_dir().display())
        })?;
        Ok(Arc::new(Nameless(Arc::new(file))))
    }
}

#[derive(Clone)]
struct Nameless(Arc<File>);

impl SpillFile for Nameless {
    fn size(&self) -> Option<u64> {
        self.0.metadata().ok().map(|metadata| metadata.len())
    }

    fn read_stream(&self) -> Result<Pin<Box<dyn Stream<Item = Result<Bytes>> + Send>>> {
        let (file, mut offset) = (Arc::clone(&self.0), 0);
        let mut read = move || -> Result<Option<Bytes>> {
            let mut chunk = vec![0; READ_BYTES];
            let length = file.read_at(&mut chunk, offset)?;
            chunk.truncate(length);
            offset += length as u64;
            Ok((length > 0).then(|| chunk.into()))
        };
        Ok(Box::pin(futures::stream::iter(std::iter::from_fn(move || read().transpose()))))
    }

    fn open_writer(&self) -> Result<Box<dyn SpillWriter>> {
        Ok(Box::new(self.clone()))
    }
}

impl Write for Nameless {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        (&*self.0).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl SpillWriter for Nameless {
    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}
