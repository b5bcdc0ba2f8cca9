//! Step time against batch size.

use askama::Template;
use rtl_analyze::{BatchStat, units};

use super::Run;
use crate::chart::{Axis, Chart, Mark, Series, Unit};
use crate::table::{Cell, Table};
use crate::text::{capitalised, label};

const MAX_CHARTS: usize = 4;

#[derive(Template)]
#[template(path = "report/batches.html")]
pub(super) struct Batches<'a> {
    charts: Vec<(String, Chart)>,
    table: Table<'a, BatchStat>,
}

impl<'a> Batches<'a> {
    pub(super) fn of(run: &'a Run<'_>) -> Option<Self> {
        let rows = Some(run.analysis.batch_stats()).filter(|rows| !rows.is_empty())?;
        let by_phase = rows.chunk_by(|a, b| a.phase == b.phase).filter(|rows| rows.len() > 1);
        let table = Table::new("batch size", rows)
            .column("Phase", |row| {
                Cell::tag(&capitalised(&row.phase), run.palette.phase(Some(&row.phase)))
            })
            .column("Batch", |row| Cell::count(row.batch))
            .column("Steps", |row| Cell::count(row.steps))
            .column("Median tokens", |row| rounded(row.median_tokens))
            .column("Median period", |row| Cell::statistic(row.median_period_ns))
            .column("p99 period", |row| Cell::statistic(row.p99_period_ns))
            .column("Tokens/s", |row| rounded(row.tokens_per_second));
        Some(Self {
            charts: by_phase.take(MAX_CHARTS).map(|rows| chart(run, rows)).collect(),
            table,
        })
    }
}

pub(super) fn rounded(count: Option<f64>) -> Cell {
    Cell::number(count, |count| units::count(count.round() as i64))
}

fn chart(run: &Run<'_>, rows: &[BatchStat]) -> (String, Chart) {
    let phase = capitalised(&label(&rows[0].phase));
    let series = Series {
        label: phase.clone(),
        colour: run.palette.phase(Some(&rows[0].phase)),
        values: rows.iter().map(|row| row.median_period_ns).collect(),
    };
    let chart = Chart {
        title: format!("{phase}: median step period by batch size"),
        mark: Mark::Points,
        x: Axis::new("Batch", Unit::Count),
        y: Axis::new("Period", Unit::Duration),
        xs: rows.iter().map(|row| row.batch).collect(),
        series: vec![series],
        ..Chart::default()
    };
    (phase, chart)
}
