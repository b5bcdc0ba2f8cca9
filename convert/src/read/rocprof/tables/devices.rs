//! Finds the GPUs of a process's tables in `agent_info.csv`, `sysinfo.csv` and `roofline.csv`.

use std::collections::{BTreeMap, BTreeSet};

use rtl_model::Device;

use super::{Kind, Table};
use crate::read::rocprof::agents::{Description, Gpus};
use crate::read::rocprof::dispatches::process_of;
use crate::read::rocprof::recording::{Process, Recording};

/// Describes the GPUs that ran ops. `rocpd convert` puts many processes in one file, each with
/// agents of its own: their GPUs are joined or kept apart by what those say.
pub(super) fn identify(recording: &mut Recording, agents: &Table) {
    let mut used = BTreeMap::<Process, BTreeSet<i32>>::new();
    for op in recording.ops.iter() {
        used.entry(op.process).or_default().insert(op.gpu);
    }
    let (mut gpus, mut numbers) = (Gpus::default(), BTreeMap::new());
    for (process, ids) in used {
        let mut rows: Vec<_> = agents.descriptions.iter().filter(|row| row.is_gpu()).collect();
        let is_own = |row: &&Description| row.raw("guid").map(process_of) == Some(process);
        if rows.iter().any(is_own) {
            rows.retain(is_own);
        }
        let column = id_column(&rows, &ids).filter(|_| !recording.counts_only_gpus);
        for id in ids {
            let row = match column {
                Some(column) => with_id(&rows, column, id),
                None => rows.get(id as usize).copied(),
            };
            let bare = Device { source_id: id, ..Device::default() };
            let device = row.map_or(bare, |row| device_of(row, id, agents));
            numbers.insert((process, id), gpus.number(None, device));
        }
    }
    recording.ops.iter_mut().for_each(|op| op.gpu = numbers[&(op.process, op.gpu)]);
    recording.devices = gpus.devices;
}

/// `Agent 2` is a logical node id by default, and a node id under `--agent-index absolute`. The two
/// differ where a container hides GPUs. `None` if only a count of the GPUs fits more of `ids`.
fn id_column(rows: &[&Description], ids: &BTreeSet<i32>) -> Option<&'static str> {
    let fitting = |column: &Option<&str>| {
        let fits = |&&id: &&i32| match column {
            Some(column) => with_id(rows, column, id).is_some(),
            None => (id as usize) < rows.len(),
        };
        ids.iter().filter(fits).count()
    };
    [None, Some("nodeid"), Some("logicalnodeid")].into_iter().max_by_key(fitting).flatten()
}

fn with_id<'row>(rows: &[&'row Description], column: &str, id: i32) -> Option<&'row Description> {
    rows.iter().copied().find(|row| row.raw(column) == Some(&id.to_string()))
}

/// The files do not name their host. But no two hosts share a hive, or a default output folder.
fn device_of(row: &Description, id: i32, table: &Table) -> Device {
    let host =
        row.get(&["hiveid"]).map_or_else(|| table.folder().display().to_string(), String::from);
    let identity = row.address().map(|address| format!("{host} {address}"));
    Device { identity, ..row.device(id) }
}

/// From one of rocprof-compute's tables.
pub(super) fn describe(device: &mut Device, table: &Table) {
    let rows: Vec<_> = table.descriptions.iter().collect();
    match (table.kind, rows.first()) {
        // Its rows count GPUs only, where the dispatches may count all agents.
        (Kind::Roofline, Some(first)) => {
            let row = with_id(&rows, "device", device.source_id).unwrap_or(first);
            device.properties.extend(row.ceilings());
        }
        (Kind::System, Some(row)) => {
            let mut described =
                Device { pid: device.pid, ..device_of(row, device.source_id, table) };
            described.properties.append(&mut device.properties);
            *device = described;
        }
        _ => {}
    }
}
