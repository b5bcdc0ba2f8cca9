//! How a kernel's duration changes over the run.

use rtl_analyze::{OpGroup, units};

use super::Kernel;
use crate::blocks::{Card, Section};
use crate::chart::{Axis, Chart, Mark, Series, Unit};
use crate::links;
use crate::palette::Colour;

const SLICES: i64 = 400;

impl Kernel<'_> {
    pub(super) fn over_time(&self) -> Section {
        let (ops, origin) = (&self.analysis.trace().ops, self.analysis.origin());
        let offset = |op: usize| ops.start[op] - origin;
        let offsets = || self.rows.iter().map(|&op| offset(op as usize));
        let (first, last) = (offsets().min().unwrap_or(0), offsets().max().unwrap_or(0));
        let slice_ns = (last - first) / SLICES + 1;
        let mut slices = vec![Vec::new(); SLICES as usize];
        for (&op, offset) in self.rows.iter().zip(offsets()) {
            slices[((offset - first) / slice_ns) as usize].push(op);
        }
        let describe = |rows: &Vec<u32>| OpGroup::of(self.analysis, rows);
        let groups: Vec<_> = slices.iter().filter_map(describe).collect();
        let series = |label: &str, colour, value: fn(&OpGroup) -> f64| Series {
            label: label.to_owned(),
            colour,
            values: groups.iter().map(|group| Some(value(group))).collect(),
        };
        let is_crowded = groups.iter().any(|group| group.calls > 1);
        let series = match is_crowded {
            false => vec![series("Duration", self.colour, |group| group.median_ns)],
            true => vec![
                series("Longest", Colour::COMMUNICATION, |group| group.max_ns as f64),
                series("Median", Colour::ACCENT, |group| group.median_ns),
                series("Shortest", Colour::NEUTRAL, |group| group.min_ns as f64),
            ],
        };
        let log = self.stat.min_ns > 0 && self.stat.max_ns / self.stat.min_ns >= 20;
        let chart = Chart {
            title: "Duration over time".to_owned(),
            mark: Mark::Points,
            x: Axis::new("Time", Unit::Duration),
            y: Axis { log, ..Axis::new("Duration", Unit::Duration) },
            xs: groups.iter().map(|group| offset(group.slowest)).collect(),
            links: groups.iter().map(|group| links::op(ops.id.get(group.slowest))).collect(),
            series,
            ..Chart::default()
        };
        let slice = units::duration(slice_ns as f64);
        let intro = match is_crowded {
            true => format!(
                "The calls that started in each {slice}, on all GPUs. A point opens the longest of them on the timeline."
            ),
            false => "Each call, when it started. A point opens it on the timeline.".to_owned(),
        };
        Section::titled("over-time", "Over time", "Duration over time")
            .intro(intro + if log { " The scale is logarithmic." } else { "" })
            .with(Card::default().with_legend_of(chart))
    }
}
