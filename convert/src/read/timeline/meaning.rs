//! Which slices are GPU ops, which are calls and which are markers.
//!
//! [XLA's processes](super::xla) have rules of their own. For others, the first rule that holds
//! decides. A category may have `rocm_` in front.
//!
//! 1. An instant, a scope of Proton's, or a slice of a marker's category or in rocprof's `Markers
//!    and Ranges`, is a marker.
//! 2. A slice in a GPU's process, on a row that is no stream or queue while others are, repeats
//!    other slices and is left out. So does Proton's outline of a graph.
//! 3. A slice of an op's category, in rocprof's `COPY`, or in a process named like `GPU 0`, is an
//!    op.
//! 4. Any other is a call, whose domain is its category.

use foldhash::HashSet;
use rtl_model::{OpKind, TextId, UNKNOWN};

use super::{Slice, Track, xla};
use crate::read::builder::Builder;
use crate::read::placement::Direction;
use crate::read::rpd::vocabulary::kind_of_type;

/// The category that we give to the kernels of Triton's Proton.
pub(super) const PROTON_KERNEL: &str = "proton_kernel";

#[derive(Clone, Copy)]
pub(super) enum Meaning {
    /// With its name.
    Op(OpKind, TextId),
    /// With its domain.
    Call(TextId),
    Marker,
    /// Within host memory, so on no GPU.
    HostCopy,
    /// Drawn from other slices, so that counting it would count them twice.
    Echo,
    /// It has no place in the tables.
    Ignored,
}

/// What the names of a track and of its process say.
pub(super) struct TrackMeaning {
    pub(super) pid: i64,
    pub(super) tid: i64,
    pub(super) gpu: Option<i32>,
    pub(super) queue: i64,
    pub(super) model: Option<String>,
    pub(super) xla_host: Option<xla::Host>,
    pub(super) holds: Holds,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Holds {
    Calls(Option<&'static str>),
    Markers,
    Ops,
    Copies,
    Echoes,
}

pub(super) fn places(tracks: &[Track], is_export: bool) -> Vec<TrackMeaning> {
    let with_queues: HashSet<_> =
        tracks.iter().filter(|track| queue_of(track).is_some()).map(|track| track.pid).collect();
    let mut xla = xla::Hosts::default();
    let place = |(index, track): (usize, &Track)| {
        if let Some(place) = xla.place(track) {
            return place;
        }
        let (process, name) = (track.process_name.as_str(), track.name.as_str());
        let of_process = gpu_of_process(process);
        let holds = match process {
            "Markers and Ranges" => Holds::Markers,
            "COPY" => Holds::Copies,
            "CPU HIP API" => Holds::Calls(Some("hip")),
            "CPU HSA API" => Holds::Calls(Some("hsa")),
            "Trace" if name.starts_with("Graph: Stream") => Holds::Echoes,
            _ if of_process.is_none() => Holds::Calls(None),
            _ if with_queues.contains(&track.pid) && queue_of(track).is_none() => Holds::Echoes,
            _ => Holds::Ops,
        };
        let of_track = ["GPU Kernel Dispatch", "GPU Memory Copy to Agent", "Activity Device"]
            .iter()
            .find_map(|words| number_after(name, words)?.try_into().ok());
        // A track that is no thread's gets a number of its own, so that its slices nest apart.
        let tid = match name {
            _ if is_export && name.starts_with("Unknown thread") => Some(UNKNOWN),
            _ if is_export => number_after(name, "Thread").or(track.tid),
            _ => track.tid,
        };
        let remarks = process.split_once(" (").filter(|_| is_export && of_process.is_some());
        TrackMeaning {
            pid: track.pid.unwrap_or(UNKNOWN),
            tid: tid.unwrap_or(-1 - index as i64),
            gpu: of_process.or(of_track),
            queue: match queue_of(track) {
                Some(queue) if !is_export => queue.unwrap_or(UNKNOWN),
                None if of_process.is_some() => track.tid.unwrap_or(UNKNOWN),
                _ => UNKNOWN,
            },
            model: remarks.and_then(|(_, remarks)| model_of(remarks)),
            xla_host: None,
            holds,
        }
    };
    tracks.iter().enumerate().map(place).collect()
}

/// Our remarks are the model and the host, either of which may be missing. No host has a space.
fn model_of(remarks: &str) -> Option<String> {
    let first = remarks.strip_suffix(')')?.split(", ").next()?;
    first.contains(' ').then(|| first.to_owned())
}

/// Whether the track is a queue, and if so its number.
fn queue_of(track: &Track) -> Option<Option<i64>> {
    let word =
        ["Queue", "Stream", "stream", "HWQ"].into_iter().find(|&word| track.name.contains(word))?;
    Some(number_after(&track.name, word).or(track.tid))
}

/// Of `GPU 2` or `GPU2`, but not of Chrome's `GPU Process`.
fn gpu_of_process(name: &str) -> Option<i32> {
    let id = number_after(name, "GPU").filter(|_| name.starts_with("GPU"));
    id.or((name == "GPU").then_some(0))?.try_into().ok()
}

/// Of rocprof-sys's `GPU Busy [0] (S)` and `GPU [0] Power (S)`.
pub(super) fn gpu_of_counter(name: &str) -> Option<i32> {
    number_after(name.strip_prefix("GPU ")?, "[")?.try_into().ok()
}

pub(super) fn number_after(text: &str, words: &str) -> Option<i64> {
    let rest = text.split_once(words)?.1.trim_start_matches([' ', ':', '#', '[']);
    let digits = rest.split(|character: char| !character.is_ascii_alphanumeric()).next()?;
    digits.parse().ok()
}

pub(super) fn of(
    slice: &Slice,
    place: &TrackMeaning,
    is_export: bool,
    rows: &mut Builder,
) -> Meaning {
    if place.xla_host.is_some() {
        return xla::meaning(slice, place.holds, rows);
    }
    let (name, category) = (rows.str(slice.name), rows.str(slice.category));
    // rocprof-sys puts `rocm_` before rocprofv3's categories.
    let category = category.strip_prefix("rocm_").unwrap_or(category);
    // RPD's converter says in `desc` what a slice is.
    let description = rows.str(slice.args).strip_prefix("desc=").unwrap_or_default();
    let is_rpd_echo =
        description.starts_with("UserMarker") || rows.str(slice.args).starts_with("kernels=");
    let kind = match (category, place.holds) {
        ("marker" | "marker_api" | "roctx" | "nvtx" | "user" | "UserMarker", _) => {
            return Meaning::Marker;
        }
        ("stack", _) if is_export => return Meaning::Ignored,
        (_, Holds::Markers) => return Meaning::Marker,
        (_, Holds::Echoes) => return Meaning::Echo,
        (_, Holds::Ops) if is_rpd_echo => return Meaning::Echo,
        ("memory_copy" | "hip_stream", _) if Direction::of(name) == Some(Direction::WithinHost) => {
            return Meaning::HostCopy;
        }
        ("memory_copy", _) | (_, Holds::Copies) => OpKind::Copy,
        // rocprof-sys gives everything on a stream this category, scratch allocations included.
        ("hip_stream", _) if !name.starts_with("SCRATCH_MEMORY_") => kind_of_name(name),
        ("kernel_dispatch" | "device_hip" | "device_hsa" | PROTON_KERNEL, _) => kind_of_name(name),
        ("other", Holds::Ops) if is_export => OpKind::Other,
        (_, Holds::Ops) => {
            match kind_of_type(if category.is_empty() { description } else { category }) {
                OpKind::Kernel | OpKind::Other if !is_export => kind_of_name(name),
                kind => kind,
            }
        }
        (_, Holds::Calls(None)) if description == name && !name.is_empty() => {
            return Meaning::Marker;
        }
        (_, Holds::Calls(_)) if is_export => return Meaning::Call(TextId::NONE),
        (_, Holds::Calls(domain)) => {
            let domain =
                domain.unwrap_or(category.strip_suffix("_api").unwrap_or(category)).to_owned();
            return Meaning::Call(rows.text(domain.as_bytes()));
        }
    };
    // The symbol of a kernel's descriptor, which rocprofiler's other outputs trim.
    let trimmed = [" [clone .kd]", " (.kd)", ".kd"].iter().find_map(|end| name.strip_suffix(end));
    let trimmed = trimmed.filter(|_| matches!(category, "kernel_dispatch" | "hip_stream"));
    Meaning::Op(kind, trimmed.map(Vec::from).map_or(slice.name, |name| rows.text(&name)))
}

/// Where nothing else says: the names that runtimes give to what is not a kernel.
pub(super) fn kind_of_name(name: &str) -> OpKind {
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    match name {
        _ if starts(&["CopyHostTo", "CopyDeviceTo", "Memcpy", "MEMORY_COPY_"]) => OpKind::Copy,
        _ if starts(&["FillBuffer", "Memset"]) => OpKind::Fill,
        "Barrier" | "Marker" | "<barrier packet>" => OpKind::Barrier,
        _ => OpKind::Kernel,
    }
}
