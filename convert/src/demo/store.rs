//! Writes the simulated run as an RPD file.

use std::path::Path;

use foldhash::HashMap;
use rusqlite::{Connection, OpenFlags, Result, params};

use super::kernels::EXT_MODULE;
use super::recording::{Detail, Direction, Recording};
use super::telemetry::Reading;

/// RPD's clock counts from boot.
const ORIGIN_NS: i64 = 86_400_000_000_000;
const FIRST_PID: i64 = 41_200;
const STREAMS: [&str; 2] = ["0x0", "0x5581c2a41e00"];
const HOST_BUFFER: &str = "0x7f3a10000000";
const DEVICE_BUFFER: &str = "0x7f1c84000000";
const METADATA: &str = "INSERT INTO rocpd_metadata (tag, value) VALUES
    ('schema_version', '3'),
    ('gpu_stride', '1000'),
    ('pid_stride', '10000000'),
    ('synthetic', 'true'),
    ('description', 'Written by rtl demo: no GPU ran this, and all the timings are invented.')";

/// Numbers texts from 1, which RPD keeps for the empty one.
struct Strings<'a>(HashMap<&'a str, i64>);

impl<'a> Strings<'a> {
    fn new() -> Self {
        Self(HashMap::from_iter([("", 1)]))
    }

    fn id(&mut self, text: &'a str) -> i64 {
        let next = self.0.len() as i64 + 1;
        *self.0.entry(text).or_insert(next)
    }

    fn save(self, db: &Connection, table: &str) -> Result<()> {
        let mut rows: Vec<_> = self.0.into_iter().map(|(text, id)| (id, text)).collect();
        rows.sort_unstable();
        let mut insert = db.prepare(&format!("INSERT INTO {table} VALUES (?, ?)"))?;
        rows.into_iter().try_for_each(|row| insert.execute(row).map(drop))
    }
}

pub(super) fn save(path: &Path, recording: &Recording, readings: &[Reading]) -> Result<()> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let db = Connection::open_with_flags(path, flags)?;
    db.execute_batch(
        "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA foreign_keys = OFF; BEGIN",
    )?;
    crate::rpd_schema3::create(&db)?;
    db.execute_batch(METADATA)?;
    let mut strings = Strings::new();
    save_calls(&db, recording, &mut strings)?;
    save_details(&db, recording, &mut strings)?;
    save_ops(&db, recording, &mut strings)?;
    save_readings(&db, readings)?;
    strings.save(&db, "rocpd_string")?;
    db.execute_batch("COMMIT")?;
    db.close().map_err(|(_, error)| error)
}

fn save_calls(db: &Connection, recording: &Recording, strings: &mut Strings<'_>) -> Result<()> {
    let mut insert =
        db.prepare("INSERT INTO rocpd_api VALUES (?1, ?2, ?2, ?3, ?4, ?5, 1, ?6, ?7)")?;
    let mut arguments = Strings::new();
    for (id, call) in (1_i64..).zip(&recording.calls) {
        let (domain, text) = match &call.detail {
            Detail::Marker(label) => (call.name, label.as_str()),
            _ => ("hip", ""),
        };
        let pid = FIRST_PID + call.gpu as i64;
        let (start, end) = (ORIGIN_NS + call.start, ORIGIN_NS + call.end);
        let (name, domain) = (strings.id(call.name), strings.id(domain));
        insert.execute((id, pid, start, end, name, domain, arguments.id(text)))?;
    }
    arguments.save(db, "rocpd_ustring")
}

fn save_details(db: &Connection, recording: &Recording, strings: &mut Strings<'_>) -> Result<()> {
    let mut launch =
        db.prepare("INSERT INTO rocpd_kernelapi VALUES (?, ?, ?, 1, 1, ?, 1, 1, 0, 0, ?)")?;
    let mut copy =
        db.prepare("INSERT INTO rocpd_copyapi VALUES (?, ?, ?, 0, 0, ?, ?, ?, 0, 0, 0, 1)")?;
    for (id, call) in (1_i64..).zip(&recording.calls) {
        match call.detail {
            Detail::Launch { kernel, workgroups } => {
                let grid = workgroups * if kernel.api == EXT_MODULE { kernel.workgroup } else { 1 };
                let name = strings.id(kernel.name);
                launch.execute((id, STREAMS[kernel.queue], grid, kernel.workgroup, name))?;
            }
            Detail::Copy { direction, bytes, queue } => {
                let (to, from) = match direction {
                    Direction::ToDevice => (DEVICE_BUFFER, HOST_BUFFER),
                    Direction::ToHost => (HOST_BUFFER, DEVICE_BUFFER),
                };
                copy.execute((id, STREAMS[queue], bytes, direction as i64, to, from))?;
            }
            Detail::None | Detail::Marker(_) => {}
        }
    }
    Ok(())
}

fn save_ops(db: &Connection, recording: &Recording, strings: &mut Strings<'_>) -> Result<()> {
    let mut insert = db.prepare("INSERT INTO rocpd_op VALUES (?, ?, ?, 0, ?, ?, ?, ?)")?;
    let mut link = db.prepare("INSERT INTO rocpd_api_ops VALUES (?1, ?2, ?1)")?;
    for (id, op) in (1_i64..).zip(&recording.ops) {
        let (start, end) = (ORIGIN_NS + op.start, ORIGIN_NS + op.end);
        let (name, op_type) = (strings.id(op.name), strings.id(op.op_type));
        insert.execute((id, op.gpu as i64, op.queue as i64, start, end, name, op_type))?;
        link.execute((id, op.call as i64 + 1))?;
    }
    Ok(())
}

fn save_readings(db: &Connection, readings: &[Reading]) -> Result<()> {
    let mut insert = db.prepare("INSERT INTO rocpd_monitor VALUES (NULL, 'gpu', ?, ?, ?, ?, ?)")?;
    for &Reading { gpu, metric, start, end, value } in readings {
        insert.execute(params![gpu as i64, metric, ORIGIN_NS + start, ORIGIN_NS + end, value])?;
    }
    Ok(())
}
