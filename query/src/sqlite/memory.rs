//! Keeps SQLite within a memory limit.

use rusqlite::limits::Limit;
use rusqlite::{Connection, ErrorCode};

/// Enough for the caches of a few connections, and to compile any statement.
const LEAST_HEAP: usize = 32 << 20;

/// With only `room` bytes, copied tables and sorts go to files that have no name.
pub(super) fn configure(connection: &Connection, room: Option<usize>) -> rusqlite::Result<()> {
    let Some(room) = room else { return connection.execute_batch("PRAGMA temp_store = MEMORY") };
    // This holds for all connections together. A row is copied twice on its way out of SQLite.
    let heap = (room / 4).max(LEAST_HEAP);
    connection.pragma_update(None, "hard_heap_limit", i64::try_from(heap).unwrap_or(i64::MAX))?;
    connection.execute_batch("PRAGMA temp_store = FILE")
}

/// Limits each text, blob and row.
pub(crate) fn limit_length(connection: &Connection, bytes: Option<usize>) -> rusqlite::Result<()> {
    let bytes = bytes.and_then(|bytes| i32::try_from(bytes).ok()).unwrap_or(i32::MAX);
    connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, bytes).map(drop)
}

pub(crate) fn is_too_large(error: &rusqlite::Error) -> bool {
    matches!(error.sqlite_error_code(), Some(ErrorCode::TooBig | ErrorCode::OutOfMemory))
}
