//! The planes of XLA's profiler, which JAX and TensorFlow use: as they are, or as processes of the
//! JSON that its converters write.
//!
//! A plane is `/device:GPU:2` or `/host:CPU`, and XProf's viewer puts the host's name in front. A
//! GPU's rows `Stream #N` hold its ops; its others repeat them by module, step and scope. On the
//! host, nothing tells a user's annotation from the runtime's own, so only steps and ROCTX or NVTX
//! ranges are markers.

use foldhash::HashMap;
use rtl_model::{Launch, Link, OpKind, UNKNOWN};

use super::flows::Row;
use super::meaning::{Holds, Meaning, TrackMeaning, kind_of_name, number_after};
use super::{Slice, Slices, Track};
use crate::read::builder::Builder;
use crate::read::rpd::vocabulary::Call;
use crate::read::words::WORDS;

/// The category that we give to a `StepTraceAnnotation`.
pub(super) const STEP: &str = "xla_step";
/// What each further host adds to the numbers of its GPUs.
const HOST_STRIDE: i32 = 1000;

#[derive(Clone)]
pub(super) struct Host {
    /// Among the file's hosts.
    pub(super) place: i32,
    pub(super) name: Option<String>,
}

#[derive(Default)]
pub(super) struct Hosts(HashMap<String, i32>);

impl Hosts {
    /// If the track is of one of XLA's planes.
    pub(super) fn place(&mut self, track: &Track) -> Option<TrackMeaning> {
        let (process, row) = (track.process_name.as_str(), track.name.as_str());
        let gpu = number_after(process, "/device:GPU").and_then(|id| i32::try_from(id).ok());
        let (host, _) = process.split_once(if gpu.is_some() { "/device:" } else { "/host:" })?;
        let (host, next) = (host.trim(), self.0.len() as i32);
        let place = *self.0.entry(host.to_owned()).or_insert(next);
        let holds = match gpu {
            Some(_) if row.starts_with("Stream") => Holds::Ops,
            Some(_) => Holds::Echoes,
            None if row.ends_with("/ROCTX") || row.ends_with("/NVTX") => Holds::Markers,
            None => Holds::Calls(None),
        };
        Some(TrackMeaning {
            pid: track.pid.filter(|_| gpu.is_none()).unwrap_or(UNKNOWN),
            // A thread's ranges are on a row of their own.
            tid: number_after(row, "Host Threads/").or(track.tid).unwrap_or(UNKNOWN),
            gpu: gpu.map(|gpu| gpu.saturating_add(place.saturating_mul(HOST_STRIDE))),
            queue: number_after(row, "Stream").or(track.tid).unwrap_or(UNKNOWN),
            model: None,
            xla_host: Some(Host { place, name: (!host.is_empty()).then(|| host.to_owned()) }),
            holds,
        })
    }
}

pub(super) fn meaning(slice: &Slice, holds: Holds, rows: &mut Builder) -> Meaning {
    let (name, category) = (rows.str(slice.name), rows.str(slice.category));
    match (holds, category) {
        (Holds::Echoes, _) => Meaning::Echo,
        (Holds::Markers, _) | (Holds::Calls(_), STEP) => Meaning::Marker,
        // An instant, such as an allocation.
        (_, "marker") => Meaning::Ignored,
        (Holds::Ops, _) if WORDS.not_work.contains(&name) => Meaning::Ignored,
        (Holds::Ops, _) => {
            let kind = match category {
                "Memcpy" => OpKind::Copy,
                "Memset" => OpKind::Fill,
                _ => kind_of_name(name),
            };
            // ROCm names a kernel by the symbol of its descriptor.
            let trimmed = name.strip_suffix(".kd").map(str::to_owned);
            Meaning::Op(kind, trimmed.map_or(slice.name, |name| rows.text(name.as_bytes())))
        }
        _ => {
            let domain = match Call::of(name) {
                _ if name.starts_with('$') => "python",
                Call::Hip | Call::HipWorkItemLaunch | Call::GraphLaunch => "hip",
                Call::Cuda => "cuda",
                _ => "xla",
            };
            Meaning::Call(rows.text(domain.as_bytes()))
        }
    }
}

/// Of details such as `regs:32 grid:4,64,1 block:256,1,1`, or `kind:Unknown size:4096`.
pub(super) fn launch(details: &str) -> Launch {
    let value = |key: &str| {
        details.split_whitespace().find_map(|pair| pair.strip_prefix(key)?.strip_prefix(':'))
    };
    let sizes = |key| {
        let sizes = value(key)?.split(',').map(|size| size.parse().ok());
        sizes.collect::<Option<Vec<i64>>>()?.try_into().ok()
    };
    let shape = sizes("grid").zip(sizes("block"));
    let bytes = value("size").or(value("num_bytes")).and_then(|bytes| bytes.parse().ok());
    Launch { bytes, ..shape.map(|(grid, of)| Launch::of_workgroups(grid, of)).unwrap_or_default() }
}

/// XLA launches on threads of its own, so a step claims what any thread of its host launches.
pub(super) fn enclose_in_steps(
    slices: &Slices,
    places: &[TrackMeaning],
    made: &[Row],
    rows: &mut Builder,
) {
    let of_xla = || {
        let host = |slice: &Slice| Some(places[slice.track as usize].xla_host.as_ref()?.place);
        slices.iter().zip(made).filter_map(move |(slice, row)| Some((host(&slice)?, slice, *row)))
    };
    let step = |(host, slice, row): (i32, Slice, Row)| match row {
        Row::Marker(marker) if rows.str(slice.category) == STEP => {
            Some((host, rows.markers[marker as usize].start, marker as usize))
        }
        _ => None,
    };
    let mut steps: Vec<_> = of_xla().filter_map(step).collect();
    steps.sort_unstable();
    for (host, _, row) in of_xla() {
        let Row::Op(op) = row else { continue };
        let Some(call) = rows.ops[op as usize].call.row() else { continue };
        let at = rows.calls[call].start;
        let begun = &steps[..steps.partition_point(|&(of, start, _)| (of, start) <= (host, at))];
        let open = begun.last().filter(|it| it.0 == host && rows.markers[it.2].end >= at);
        if let Some(&(.., marker)) = open {
            rows.ops[op as usize].marker = Link::to(marker);
        }
    }
}
