//! Launch shapes and byte counts, which are read only when first asked for.

use std::sync::LazyLock;

use crate::{IdIndex, LateError, Link, Narrow};

/// How an op was launched.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Launch {
    /// In work-items, not workgroups.
    pub grid: Option<[i64; 3]>,
    pub workgroup: Option<[i64; 3]>,
    /// Bytes copied or filled.
    pub bytes: Option<i64>,
}

impl Launch {
    /// Of a grid that counts workgroups, as CUDA's does.
    pub fn of_workgroups(grid: [i64; 3], workgroup: [i64; 3]) -> Self {
        let items = |axis: usize| grid[axis].checked_mul(workgroup[axis].max(0)).unwrap_or(0);
        Self { grid: Some([0, 1, 2].map(items)), workgroup: Some(workgroup), bytes: None }
    }

    /// Profilers write zero for a size that they do not know.
    #[must_use]
    pub fn without_zeros(self) -> Self {
        let [grid, workgroup] = [self.grid, self.workgroup]
            .map(|sizes| sizes.filter(|sizes| sizes.iter().all(|&size| size > 0)));
        Self { grid, workgroup, bytes: self.bytes.filter(|&bytes| bytes > 0) }
    }
}

/// The launches of one file. Ops with the same shape should share an entry.
#[derive(Debug, Default)]
pub struct LaunchList {
    pub launches: Vec<Launch>,
    /// An op's id in the file, and its entry in `launches`. In chunks, which need not be joined.
    pub of_op: Vec<Vec<(i64, Link)>>,
}

/// Reads a file's launches. Called at most once, possibly inside a rayon task.
pub type LoadLaunches = Box<dyn FnOnce() -> Result<LaunchList, LateError> + Send + Sync>;

/// The launch of each row of [`crate::Ops`].
#[derive(Debug)]
pub struct Launches {
    launches: Vec<Launch>,
    of_row: Vec<Link>,
}

impl Launches {
    #[inline]
    pub fn get(&self, op: usize) -> Option<&Launch> {
        self.of_row[op].row().map(|entry| &self.launches[entry])
    }

    pub(crate) fn gather(files: &[FileLaunches], op_ids: &Narrow) -> Result<Self, LateError> {
        let rows = IdIndex::new(op_ids.iter());
        let mut all = Self { launches: Vec::new(), of_row: Link::none(op_ids.len()) };
        for file in files {
            let list = file.list.as_ref().map_err(LateError::clone)?;
            for &(id, entry) in list.of_op.iter().flatten() {
                if let Some(row) = rows.find(id.wrapping_add(file.id_offset)).row() {
                    all.of_row[row] = entry.shifted(all.launches.len());
                }
            }
            all.launches.extend_from_slice(&list.launches);
        }
        Ok(all)
    }
}

pub(crate) struct FileLaunches {
    pub(crate) id_offset: i64,
    pub(crate) list: LazyLock<Result<LaunchList, LateError>, LoadLaunches>,
}
