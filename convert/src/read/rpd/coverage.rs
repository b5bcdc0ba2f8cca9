//! When our own captures and exports were recording, and on which clock.

use rayon::prelude::*;
use rtl_captured::{PAUSES_TAG, VERSION_TAG};
use rtl_model::{CallRow, Coverage, Device, Pause, known};

use super::File;
use super::exported::tag;
use super::ops::Ops;
use crate::sqlite::{Error, Row};
use crate::unrecorded;

/// The capture library gives each thread its ids in blocks of so many.
const ID_BLOCK: i64 = 1024;

/// `ops` must still have its markers.
pub(super) fn read(metadata: &[(String, String)], ops: &Ops, calls: &[Vec<CallRow>]) -> Coverage {
    let values = |wanted: &'static str| {
        metadata.iter().filter(move |(tag, _)| tag == wanted).map(|(_, value)| value.as_str())
    };
    let has = |wanted| values(wanted).next().is_some();
    let missing = values(tag::UNRECORDED).flat_map(unrecorded::parse).collect();
    // In a merge of several files, nothing says whose windows are whose.
    if !has(VERSION_TAG) || has(tag::GPU) {
        return Coverage { missing, ..Coverage::default() };
    }
    let pause = |(pid, time): (i32, _)| Pause { pid: Some(pid.into()), time };
    let pauses = match has(PAUSES_TAG) || has(tag::SELECTION) {
        true => values(PAUSES_TAG).flat_map(unrecorded::parse).map(pause).collect(),
        false => skipped_ids(ops, calls),
    };
    Coverage { windows: Coverage::windows_in(metadata), pauses, missing }
}

/// Captures that list no pauses still show them: a range that lies in a pause uses up an id.
fn skipped_ids(ops: &Ops, calls: &[Vec<CallRow>]) -> Vec<Pause> {
    let markers = ops.markers.rows.iter().zip(&ops.markers.roctx_ids);
    let mut rows: Vec<_> =
        markers.map(|(it, &id)| ([it.pid, it.tid], id, it.start, it.end)).collect();
    if !rows.is_empty() {
        rows.extend(calls.iter().flatten().map(|it| ([it.pid, it.tid], it.id, it.start, it.end)));
    }
    rows.par_sort_unstable();
    let pause = |[before, after]: &[([i64; 2], i64, i64, i64); 2]| {
        let ((thread, id, opened, closed), (next_thread, next_id, resumed, _)) = (*before, *after);
        let skips = thread == next_thread && next_id.wrapping_sub(id) % ID_BLOCK > 1;
        let paused = if closed < resumed { closed } else { opened };
        skips.then(|| Pause { pid: known(thread[0]), time: paused..resumed })
    };
    rows.array_windows().filter_map(pause).collect()
}

/// `rtl_process` has each process's start on its host's clock and on the wall clock.
pub(super) fn set_wall_clocks(file: File, devices: &mut [Device]) -> Result<(), Error> {
    let Some(table) = file.database.table("rtl_process") else { return Ok(()) };
    let [host, start, unix] = ["host", "start", "startUnix"].map(|name| table.column(name));
    let zero = |row: &Row| {
        let zero = row.integer(unix).filter(|&unix| unix > 0)?.checked_sub(row.integer(start)?)?;
        Some((row.value(host).text()?.into_owned(), zero))
    };
    let zeros = file.scan(table, |_| Vec::new(), |all, row| all.extend(zero(row)))?.concat();
    for device in devices {
        let own = zeros.iter().find(|(host, _)| Some(host) == device.host.as_ref());
        device.unix_zero = own.map(|&(_, zero)| zero);
    }
    Ok(())
}
