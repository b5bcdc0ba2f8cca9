//! How much memory the databases of a run will take, judged from a few of their pages.

use super::Input;
use crate::sqlite::Database;

/// The start of a table's name, and the bytes that each of its rows adds to the peak of a summary.
const ROW_BYTES: [(&str, u64); 9] = [
    ("rocpd_op", 80),
    ("rocpd_api_ops", 0),
    ("rocpd_api", 120),
    ("rocpd_kernel_dispatch", 150),
    ("rocpd_memory_copy", 150),
    ("rocpd_region", 150),
    ("CUPTI_ACTIVITY_KIND_KERNEL", 120),
    ("CUPTI_ACTIVITY_KIND_RUNTIME", 100),
    ("NVTX_EVENTS", 100),
];
/// No database takes so many times its size.
const MOST_TIMES: u64 = 10;

/// `None` if it is no more than `ample`. Files of other formats count as nothing.
pub(super) fn beyond(inputs: &[(usize, Input)], ample: u64) -> Option<u64> {
    let databases = || inputs.iter().filter_map(|(_, input)| input.database.as_ref());
    let may_be_large = databases().map(Database::bytes).sum::<u64>() > ample / MOST_TIMES;
    may_be_large.then(|| databases().map(of).sum()).filter(|&need| need > ample)
}

fn of(database: &Database) -> u64 {
    let tables = database.tables().iter().filter_map(|table| {
        let (_, bytes) = ROW_BYTES.iter().find(|(name, _)| table.name.starts_with(name))?;
        Some(database.estimate_rows(table) * bytes)
    });
    tables.sum()
}
