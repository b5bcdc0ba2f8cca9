//! `rtl_host_thread`, `rtl_host_frame` and `rtl_host_sample`: what `rtl trace --stacks` adds.

use foldhash::HashMap;
use rtl_model::{Link, SampledThread, StackSample, Stacks, Thread};

use super::tally::{Fault, Tally};
use super::{File, id_column};
use crate::sqlite::{Error, Row, Table};

pub(super) fn read(file: File, tally: &mut Tally) -> Result<Stacks, Error> {
    let tables = ["rtl_host_thread", "rtl_host_frame", "rtl_host_sample"];
    let [Some(threads), Some(frames), Some(samples)] = tables.map(|name| file.database.table(name))
    else {
        return Ok(Stacks::default());
    };
    let (id, [pid, tid, rank, ops]) =
        (id_column(threads), ["pid", "tid", "rank", "ops"].map(|name| threads.column(name)));
    let threads = rows(file, threads, tally, |row| {
        let thread = Thread { source: 0, pid: row.integer(pid), tid: row.integer(tid) };
        let (rank, ops) = (row.integer(rank), row.integer(ops).unwrap_or(0));
        Some((row.integer(id)?, SampledThread { thread, rank, ops }))
    })?;
    let (id, [caller, name]) =
        (id_column(frames), ["caller_id", "name"].map(|it| frames.column(it)));
    let frames = rows(file, frames, tally, |row| {
        Some((row.integer(id)?, row.integer(caller), row.value(name).text()?.into_owned()))
    })?;

    let thread_places: HashMap<_, u32> = threads.iter().map(|it| it.0).zip(0..).collect();
    let frame_places: HashMap<_, u32> = frames.iter().map(|it| it.0).zip(0..).collect();
    let [thread, time, duration, frame, running] =
        ["thread_id", "time", "duration", "frame_id", "running"].map(|name| samples.column(name));
    let samples = rows(file, samples, tally, |row| {
        Some(StackSample {
            thread: *thread_places.get(&row.integer(thread)?)?,
            time: row.integer(time)?,
            duration: row.integer(duration)?,
            frame: *frame_places.get(&row.integer(frame)?)?,
            running: row.integer(running)? != 0,
        })
    })?;
    let link =
        |id: Option<i64>| Link::from(id.and_then(|id| Some(*frame_places.get(&id)? as usize)));
    let tree = frames.iter().map(|(_, caller, name)| (link(*caller), name.as_str()));
    Ok(Stacks::new(threads.into_iter().map(|it| it.1), tree, samples))
}

fn rows<T: Send>(
    file: File,
    table: &Table,
    tally: &mut Tally,
    read: impl Fn(&Row) -> Option<T> + Sync,
) -> Result<Vec<T>, Error> {
    let chunks = file.scan(table, |_| Vec::new(), |rows, row| rows.push(read(row)))?;
    let all = chunks.into_iter().flatten();
    Ok(all
        .inspect(|row| tally.count_many(Fault::UnusableRow, row.is_none().into()))
        .flatten()
        .collect())
}
