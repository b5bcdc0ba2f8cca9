use askama::Template;
use rtl_analyze::{GpuTime, Utilization, units};

use super::{Built, Run};
use crate::chart::{Axis, Chart, Mark, Series, Unit};
use crate::page::Section;
use crate::palette::Colour;
use crate::table::{Cell, Table};
use crate::widgets::UNKNOWN;

const MAX_STRIPS: usize = 64;
/// A long stack of strips repeats its time axis this often.
const STRIPS_PER_AXIS: usize = 8;

type Layer = (&'static str, Colour, fn(&Utilization) -> i64);

const LAYERS: [Layer; 3] = [
    ("Compute", Colour::COMPUTE, |slice| slice.compute_ns),
    ("Exposed communication", Colour::COMMUNICATION, |slice| slice.exposed_comm_ns),
    ("Exposed copies", Colour::COPY, |slice| slice.exposed_copy_ns),
];

#[derive(Template)]
#[template(path = "report/utilization.html")]
struct OverTime<'a> {
    slice: String,
    /// Whether each GPU's time counts from its own first op.
    apart: bool,
    strips: Vec<Strip>,
    left_out: usize,
    table: Table<'a, GpuTime>,
}

struct Strip {
    gpu: i64,
    busy: String,
    chart: Chart,
}

pub(super) fn section(run: &Run<'_>) -> Built {
    let (times, slices) = (run.analysis.gpu_time(), run.analysis.utilization());
    let Some(first) = slices.first() else { return Ok(None) };
    let width = (first.end_ns - first.start_ns).max(1);
    let end = slices.iter().map(|slice| slice.offset_ns.saturating_add(width)).max();
    let shown = times.len().min(MAX_STRIPS);
    let of_gpus = slices.chunk_by(|a, b| a.gpu == b.gpu).zip(times).zip(1..=shown);
    let strips = of_gpus.map(|((slices, time), place)| {
        let hidden = place < shown && !place.is_multiple_of(STRIPS_PER_AXIS);
        let x = Axis { max: end, hidden, ..Axis::new("Time", Unit::Duration) };
        Strip {
            gpu: time.gpu,
            busy: time.busy_percent.map_or_else(|| UNKNOWN.to_owned(), units::percent),
            chart: Chart { x, strip: shown > 1, ..chart(time.gpu, slices, width) },
        }
    });
    let origin = |slice: &Utilization| slice.start_ns - slice.offset_ns;
    let over_time = OverTime {
        slice: units::duration(width as f64),
        apart: slices.iter().any(|slice| origin(slice) != origin(first)),
        strips: strips.collect(),
        left_out: times.len() - shown,
        table: table(times),
    };
    Ok(Some(Section::new("utilization", "Utilization", &over_time)))
}

fn chart(gpu: i64, slices: &[Utilization], width: i64) -> Chart {
    let percent = |ns: i64| Some((ns as f64 * 1000.0 / width as f64).round() / 10.0);
    let series = LAYERS.iter().map(|&(label, colour, part)| Series {
        label: label.to_owned(),
        colour,
        values: slices.iter().map(part).map(percent).collect(),
    });
    Chart {
        title: format!("Utilization of GPU {gpu} over time"),
        mark: Mark::Area,
        y: Axis { max: Some(100), ..Axis::new("", Unit::Percent) },
        xs: slices.iter().map(|slice| slice.offset_ns).collect(),
        end: slices.last().map(|slice| slice.offset_ns.saturating_add(width)),
        series: series.collect(),
        ..Chart::default()
    }
}

fn table(times: &[GpuTime]) -> Table<'_, GpuTime> {
    Table::new("GPU", times)
        .column("GPU", |time| Cell::text(&*format!("GPU {}", time.gpu)))
        .column("Busy", |time| Cell::share(time.busy_percent, Colour::COMPUTE))
        .column("Span", |time| Cell::duration(time.span_ns))
        .column("Compute", |time| Cell::duration(time.compute_ns))
        .column("Exposed comm.", |time| Cell::duration(time.exposed_comm_ns))
        .column("Exposed copies", |time| Cell::duration(time.exposed_copy_ns))
        .column("Idle", |time| Cell::duration(time.idle_ns))
        .column("Comm. hidden", |time| Cell::percent(time.overlap_percent))
        .column("Ops", |time| Cell::count(time.ops))
}
