//! What ran on the GPUs.

use foldhash::HashSet;
use rtl_model::{Launch, OpKind, Severity, TextId, UNKNOWN, known};

use super::host::Launches;
use super::tables::Tables;
use super::{Process, process_of};
use crate::read::Cause;
use crate::read::builder::{Builder, Op};
use crate::read::words::WORDS;

pub(super) const KERNELS: &str = "CUPTI_ACTIVITY_KIND_KERNEL";
pub(super) const COPIES: &str = "CUPTI_ACTIVITY_KIND_MEMCPY";
pub(super) const FILLS: &str = "CUPTI_ACTIVITY_KIND_MEMSET";
/// One row for a whole replay, unless it was recorded with `--cuda-graph-trace=node`.
pub(super) const GRAPHS: &str = "CUPTI_ACTIVITY_KIND_GRAPH_TRACE";

const COMMON: [&str; 6] = ["start", "end", "deviceId", "streamId", "globalPid", "correlationId"];
const BETWEEN_PEERS: i64 = 10;

/// A device as one process numbers it.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct User {
    pub(super) process: Process,
    pub(super) device: i32,
}

/// Each op's `gpu` is left as a place among the users that are returned.
pub(super) fn read(
    tables: &mut Tables,
    launches: &Launches,
    rows: &mut Builder,
) -> Result<Vec<User>, Cause> {
    let mut reader = Reader { tables, launches, rows, users: Vec::new() };
    reader.kernels()?;
    reader.copies_and_fills()?;
    reader.graphs()?;
    let Reader { rows, users, .. } = reader;
    if !rows.calls.is_empty() {
        rows.note_missing_launches(rows.ops.iter().filter(|op| !op.call.is_some()).count() as u64);
    }
    Ok(users)
}

struct Reader<'read, 'file> {
    tables: &'read mut Tables<'file>,
    launches: &'read Launches,
    rows: &'read mut Builder,
    users: Vec<User>,
}

impl Reader<'_, '_> {
    /// The [`COMMON`] columns of each row, and its `own`.
    fn table<const N: usize>(
        &self,
        table: &str,
        own: [&str; N],
    ) -> Result<impl Iterator<Item = ([i64; 6], [i64; N])> + use<N>, Cause> {
        Ok(self.tables.integers(table, COMMON)?.zip(self.tables.integers(table, own)?))
    }

    fn kernels(&mut self) -> Result<(), Cause> {
        let own =
            ["demangledName", "shortName", "gridX", "gridY", "gridZ", "blockX", "blockY", "blockZ"];
        for (common, [full, short, sizes @ ..]) in self.table(KERNELS, own)? {
            let mut names = [full, short].into_iter();
            let name = names.find_map(|id| self.tables.name(id, |name| name, self.rows));
            let name = name.unwrap_or_else(|| self.rows.text(b"Kernel"));
            let [x, y, z, block @ ..] = sizes;
            self.add(common, OpKind::Kernel, name, Launch::of_workgroups([x, y, z], block));
        }
        Ok(())
    }

    fn copies_and_fills(&mut self) -> Result<(), Cause> {
        let of_size = |bytes| Launch { bytes: known(bytes), ..Launch::default() };
        let own = ["bytes", "srcDeviceId", "copyKind", "srcKind", "dstKind"];
        for (mut common, [bytes, source, direction, from, to]) in self.table(COPIES, own)? {
            if direction == BETWEEN_PEERS && source >= 0 {
                common[2] = source;
            }
            let name = self.rows.text(copy_name(direction, from, to).as_bytes());
            self.add(common, OpKind::Copy, name, of_size(bytes));
        }
        let name = self.rows.text(b"Memset");
        for (common, [bytes]) in self.table(FILLS, ["bytes"])? {
            self.add(common, OpKind::Fill, name, of_size(bytes));
        }
        Ok(())
    }

    /// Last, since a replay whose nodes are there must not count twice.
    fn graphs(&mut self) -> Result<(), Cause> {
        let graphs: Vec<_> = self.table(GRAPHS, ["graphId"])?.collect();
        if graphs.is_empty() {
            return Ok(());
        }
        let with_nodes: HashSet<_> = self.rows.ops.iter().filter_map(|op| op.call.row()).collect();
        let before = self.rows.ops.len();
        for (common @ [.., id, correlation], [graph]) in graphs {
            let call = self.launches.find(self.launches.process(process_of(id)), correlation);
            if call.row().is_none_or(|call| !with_nodes.contains(&call)) {
                let name =
                    known(graph).map_or("CUDA graph".into(), |id| format!("CUDA graph {id}"));
                let name = self.rows.text(name.as_bytes());
                self.add(common, OpKind::Other, name, Launch::default());
            }
        }
        self.rows.part.health.record(
            "graphs_as_wholes",
            Severity::Warning,
            (self.rows.ops.len() - before) as u64,
            "Replays of CUDA graphs were recorded whole, so each is one op, named `CUDA graph`, and \
             the gaps inside it count as busy. For their kernels, record with `nsys profile \
             --cuda-graph-trace=node`.",
        );
        Ok(())
    }

    fn add(&mut self, common: [i64; 6], kind: OpKind, name: TextId, launch: Launch) {
        let [start, end, device, queue, id, correlation] = common;
        let device = i32::try_from(device).ok().filter(|&device| device >= 0);
        let Some(device) = device.filter(|_| start != UNKNOWN && end != UNKNOWN) else {
            return self.rows.unusable += 1;
        };
        let user = User { process: self.launches.process(process_of(id)), device };
        let place = self.users.iter().position(|&known| known == user).unwrap_or_else(|| {
            self.users.push(user);
            self.users.len() - 1
        });
        let op = self.rows.op(Op { gpu: place as i32, queue, start, end, name, kind });
        self.rows.ops[op].call = self.launches.find(user.process, correlation);
        let shape = self.rows.shape(launch);
        self.rows.set_shape(op, shape);
    }
}

fn copy_name(direction: i64, from: i64, to: i64) -> String {
    let word =
        |words: &[&'static str], place: i64| words.get(usize::try_from(place).ok()?).copied();
    let direction = word(&WORDS.copy_directions, direction).unwrap_or(WORDS.copy_directions[0]);
    match word(&WORDS.memories, from).zip(word(&WORDS.memories, to)) {
        Some((from, to)) => format!("Memcpy {direction} ({from} -> {to})"),
        None => format!("Memcpy {direction}"),
    }
}
