use askama::Template;
use rtl_analyze::{Communication, units};

use super::{Built, Run};
use crate::links;
use crate::page::Section;
use crate::palette::Colour;
use crate::table::{Cell, Table};

#[derive(Template)]
#[template(path = "report/ranks.html")]
struct Ranks<'a> {
    /// Each one's number, how often it came last, its cost, and where that shows.
    stragglers: Vec<(i64, String, String, Option<String>)>,
    by_duration: bool,
    table: Table<'a, Communication>,
}

pub(super) fn section(run: &Run<'_>) -> Built {
    let rows = run.analysis.communication();
    if rows.iter().all(|row| row.rank_group.is_none()) {
        return Ok(None);
    }
    let several_groups = rows.iter().any(|row| row.rank_group != rows[0].rank_group);
    let time = |ns: Option<i64>| Cell::statistic(ns.map(|ns| ns as f64));
    let table = Table::new("GPU", rows)
        .column("GPU", |row| Cell::text(&*format!("GPU {}", row.gpu)))
        .column("Group", move |row| {
            Cell::text(
                row.rank_group.filter(|_| several_groups).map(|group| group.to_string()).as_deref(),
            )
        })
        .column("Exposed", |row| Cell::share(row.exposed_percent, Colour::COMMUNICATION))
        .column("Waiting", move |row| time(row.wait_ns))
        .column("Transfer", move |row| time(row.transfer_ns))
        .column("Came last", |row| {
            Cell::share(
                row.last_percent,
                if row.straggler { Colour("warning") } else { Colour::NEUTRAL },
            )
        })
        .column("Held the others up", move |row| {
            let link = run.link(links::straggler(row.gpu)).filter(|_| row.cost_ns > Some(0));
            time(row.cost_ns).linked(link)
        })
        .column("Collectives", |row| Cell::count(row.collectives));
    let stragglers = rows.iter().filter(|row| row.straggler).filter_map(|row| {
        Some((
            row.gpu,
            units::percent(row.last_percent?),
            units::duration(row.cost_ns? as f64),
            run.link(links::straggler(row.gpu)),
        ))
    });
    let by_duration = rows.iter().any(|row| row.basis == Some("duration"));
    Ok(Some(Section::new(
        "ranks",
        "Ranks",
        &Ranks { stragglers: stragglers.collect(), by_duration, table },
    )))
}
