use rtl_analyze::units;

use super::Run;
use crate::blocks::{Block, Ranked, Section};
use crate::links;

pub(super) fn section(run: &Run<'_>) -> Option<Section> {
    let findings = Some(run.analysis.findings()).filter(|findings| !findings.is_empty())?;
    let figures = |ns: Option<i64>, share: Option<f64>| {
        ns.map(|ns| units::duration(ns as f64)).zip(share.map(units::percent))
    };
    let items = findings.iter().map(|it| Ranked {
        title: it.title.clone(),
        stake: figures(it.at_stake_ns, it.percent),
        gain: figures(it.gain_ns, it.gain_percent),
        prediction: it.prediction.clone(),
        evidence: it.evidence.clone(),
        advice: it.advice.clone(),
        query: it.query.clone(),
        command: it.whatif.as_ref().map(|flags| format!("rtl whatif TRACE {flags}")),
        links: run.links(|| {
            [
                ("Show on the timeline", links::finding(it.rank)),
                ("Run the query", links::sql(&it.query)),
            ]
        }),
    });
    let section = Section::titled("findings", "Findings", "Findings")
        .intro("Most worth fixing first: by the gain that a replay of the run predicts, or else by the time at stake on the average GPU. Give a query to `rtl sql` to see the evidence.");
    Some(section.with(Block::Ranking(items.collect())))
}
