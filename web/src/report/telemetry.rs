//! Telemetry, on the time axis of the utilization strips.

use askama::Template;
use rtl_analyze::TelemetrySlice;

use super::{Built, Run};
use crate::chart::{Axis, Chart, Mark, Series, Unit};
use crate::page::Section;
use crate::palette::Palette;
use crate::text::label;

const MAX_METRICS: usize = 12;
const MAX_GPUS: usize = 8;

#[derive(Template)]
#[template(path = "report/telemetry.html")]
struct Telemetry {
    charts: Vec<(String, Chart)>,
    /// Metrics that never changed, and their value.
    constant: Vec<(String, f64)>,
}

pub(super) fn section(run: &Run<'_>) -> Built {
    let rows = run.analysis.telemetry();
    if rows.is_empty() {
        return Ok(None);
    }
    let end = run
        .analysis
        .utilization()
        .iter()
        .map(|slice| slice.offset_ns + (slice.end_ns - slice.start_ns))
        .max();
    let by_metric = rows.chunk_by(|a, b| a.metric == b.metric);
    let (constant, varying): (Vec<_>, Vec<_>) =
        by_metric.partition(|rows| rows.iter().all(|row| row.value == rows[0].value));
    let telemetry = Telemetry {
        charts: varying.into_iter().take(MAX_METRICS).map(|rows| chart(run, rows, end)).collect(),
        constant: constant
            .into_iter()
            .take(4 * MAX_METRICS)
            .map(|rows| (label(&rows[0].metric), rows[0].value))
            .collect(),
    };
    Ok(Some(Section::new("telemetry", "Telemetry", &telemetry)))
}

/// `rows` are of one metric, by GPU and time.
fn chart(run: &Run<'_>, rows: &[TelemetrySlice], end: Option<i64>) -> (String, Chart) {
    let by_gpu: Vec<_> = rows.chunk_by(|a, b| a.gpu == b.gpu).take(MAX_GPUS).collect();
    let mut xs: Vec<_> = by_gpu.iter().copied().flatten().map(|row| row.offset_ns).collect();
    xs.sort_unstable();
    xs.dedup();
    let series = by_gpu.iter().map(|rows| {
        let at = |x: &i64| {
            rows.binary_search_by_key(x, |row| row.offset_ns).ok().map(|place| rows[place].value)
        };
        let place = run.analysis.gpus().iter().position(|gpu| gpu.gpu == rows[0].gpu).unwrap_or(0);
        Series {
            label: format!("GPU {}", rows[0].gpu),
            colour: Palette::nth(place),
            values: xs.iter().map(at).collect(),
        }
    });
    let metric = label(&rows[0].metric);
    let chart = Chart {
        title: format!("{metric} over time"),
        mark: Mark::Points,
        x: Axis { max: end, ..Axis::new("Time", Unit::Duration) },
        y: Axis::new("", Unit::Count),
        series: series.collect(),
        xs,
        ..Chart::default()
    };
    (metric, chart)
}
