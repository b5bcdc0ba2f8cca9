use std::cmp::Reverse;

use rtl_analyze::{Region, units};

use super::Run;
use crate::blocks::{Cell, Medium, Section};
use crate::links;
use crate::palette::Colour;

const ROWS_ON_PAGE: usize = 40;

pub(super) fn section(run: &Run<'_>) -> Option<Section> {
    let all = Some(run.analysis.regions()).filter(|regions| !regions.is_empty())?;
    let limit = match run.medium {
        Medium::Text { limit: 0 } => all.len(),
        Medium::Text { limit } => limit,
        _ => ROWS_ON_PAGE,
    };
    let rows = with_branches(&largest(all, limit));
    let total_ns = Some(run.analysis.overview().total_ns).filter(|&ns| ns > 0);
    let share = |it: &Region| Some(it.gpu_ns? as f64 * 100.0 / total_ns? as f64);
    let ops_of = |id: i64| {
        links::sql(&format!(
            "SELECT framework_op, short_name, count(*) AS calls, sum(duration_ns) AS total_ns \
             FROM ops WHERE region_id = {id} GROUP BY 1, 2 ORDER BY total_ns DESC"
        ))
    };
    let table = (run.table("region", &rows))
        .column("Region", |(branch, it)| Cell::branch(branch, &it.name))
        .column("Calls", |(_, it)| Cell::count(it.calls))
        .column("Share", |(_, it)| Cell::share(share(it), Colour::ACCENT))
        .column("GPU time", |(_, it)| Cell::duration(it.gpu_ns))
        .wide("Own", |(_, it)| {
            Cell::duration(it.self_gpu_ns).linked((it.self_gpu_ns > Some(0)).then(|| ops_of(it.id)))
        })
        .optional("Idle between ops", |(_, it)| Cell::duration(it.idle_ns))
        .optional("Host time", |(_, it)| Cell::duration(it.host_ns))
        .wide("Kind", |(_, it)| Cell::text(it.kind));
    let left_out = (rows.len() < all.len()).then(|| {
        let [shown, all] = [rows.len(), all.len()].map(|rows| units::count(rows as i64));
        format!("The largest {shown} of {all} regions. The table regions has all.")
    });
    let section = Section::titled("regions", "Regions", "Time by marker and module").intro(
        "Repeats are merged, and each row includes those within it. An op counts where it was \
         launched, and idle time where it lies between two ops of one call. Own is the GPU time \
         that is in no row within.",
    );
    Some(section.with(table).with(left_out))
}

/// The regions with most time on the GPU or the host, with those around them, in their order.
fn largest(all: &[Region], limit: usize) -> Vec<&Region> {
    let mut weights: Vec<_> = all.iter().map(|it| it.gpu_ns.max(it.host_ns)).collect();
    for (row, region) in all.iter().enumerate().rev() {
        if let Some(parent) = region.parent_id.map(|id| id as usize - 1) {
            weights[parent] = weights[parent].max(weights[row]);
        }
    }
    let mut rows: Vec<_> = (0..all.len()).collect();
    rows.sort_by_key(|&row| Reverse(weights[row]));
    rows.truncate(limit);
    rows.sort_unstable();
    rows.into_iter().map(|row| &all[row]).collect()
}

/// Each region after the lines that tie it to its parent. No output joins these spaces.
fn with_branches<'a>(regions: &[&'a Region]) -> Vec<(String, &'a Region)> {
    // For each depth from 1, whether a later row continues its line.
    let (mut goes_on, mut rows) = (Vec::new(), Vec::new());
    for &region in regions.iter().rev() {
        goes_on.resize(region.depth as usize, false);
        let mut lines: Vec<_> =
            goes_on.iter().map(|&on| if on { "│\u{a0}" } else { "\u{a0}\u{a0}" }).collect();
        if let Some((line, on)) = lines.last_mut().zip(goes_on.last_mut()) {
            *line = if std::mem::replace(on, true) { "├\u{a0}" } else { "└\u{a0}" };
        }
        rows.push((lines.concat(), region));
    }
    rows.reverse();
    rows
}
