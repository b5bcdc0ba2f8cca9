//! What `rtl convert` adds to an RPD file, where the dialect has no place for it. Other tools ignore
//! all of it. Any change here that an earlier reader would get wrong needs a new [`VERSION`].

use serde::{Deserialize, Serialize};

pub(crate) const VERSION: u32 = 2;

/// Tags of `rocpd_metadata`.
pub(crate) mod tag {
    pub(crate) const VERSION: &str = "rtl_export_version";
    /// In words, what the file was trimmed to.
    pub(crate) const SELECTION: &str = "rtl_selection";
    /// In version 1, the finding about an input that was cut short.
    pub(crate) const INPUT_CUT: &str = "rtl_input_cut";
    /// See [`crate::unrecorded`].
    pub(crate) const UNRECORDED: &str = "rtl_unrecorded";
    /// Where present, `rocpd_kernelapi` has every grid in work-items.
    pub(crate) const GRID_UNIT: &str = "rtl_grid_unit";
    /// A [`super::GpuNote`] as JSON.
    pub(crate) const GPU: &str = "rtl_gpu";
    pub(crate) const GRAPH: &str = rtl_captured::GRAPH_TAG;
    /// A [`super::PartNote`] as JSON.
    pub(crate) const PART: &str = "rtl_part";
}

/// Launch shapes and bytes by op, for those that no call of their own describes.
pub(crate) const LAUNCH_TABLE: &str = "rtl_launch";
/// The parent of each marker that has one.
pub(crate) const PARENT_TABLE: &str = "rtl_marker_parent";

/// What is known of a GPU.
#[derive(Deserialize, Serialize)]
pub(crate) struct GpuNote {
    pub(crate) gpu: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) pid: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) host: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) arch: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) unix_zero: Option<i64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) properties: Vec<(String, String)>,
}

/// Where the rows of one merged file begin. Only this tells whose rocm-trace-lite's markers are.
#[derive(Deserialize, Serialize)]
pub(crate) struct PartNote {
    pub(crate) first_id: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) pid: Option<i64>,
}

/// The notes under `wanted`, among a file's metadata.
pub(crate) fn notes<Note: for<'de> Deserialize<'de>>(
    metadata: &[(String, String)],
    wanted: &str,
) -> Vec<Note> {
    let values = metadata.iter().filter(|(tag, _)| tag == wanted);
    values.filter_map(|(_, value)| serde_json::from_str(value).ok()).collect()
}
