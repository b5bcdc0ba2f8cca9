use super::{Finding, Scale, duration};
use crate::distribution::percent;
use crate::{Analysis, units};

const EXPOSED_PERCENT: f64 = 5.0;

pub(super) fn find(analysis: &Analysis, scale: Scale) -> Vec<Finding> {
    let rows = analysis.communication();
    let skew_ns: i64 = rows.iter().map(|row| row.skew_ns).sum();
    let scale = Scale { spans_ns: scale.spans_ns - skew_ns, ..scale };
    let stragglers = rows.iter().filter(|row| row.straggler).filter_map(|row| {
        let ranks = rows.iter().filter(|other| other.rank_group == row.rank_group).count() as i64;
        Some(Finding {
            title: format!("GPU {} holds the other ranks up", row.gpu),
            evidence: format!(
                "It arrives last at {} of {}, and alone keeps the others waiting for {}.",
                units::percent(row.last_percent?),
                units::counted(row.collectives, "collective"),
                duration(row.cost_ns?)
            ),
            advice: "Compare its kernels, clocks and host thread with another rank's: run with --gpu for each.".to_owned(),
            query: "SELECT gpu, last_percent, cost_ns, wait_ns FROM communication".to_owned(),
            ..scale.stake("straggler", row.cost_ns?.saturating_mul(ranks), 0.0)?
        })
    });
    stragglers.chain(exposed(analysis, scale)).collect()
}

fn exposed(analysis: &Analysis, scale: Scale) -> Option<Finding> {
    let rows = analysis.communication();
    let sum =
        |part: fn(&crate::Communication) -> Option<i64>| rows.iter().filter_map(part).sum::<i64>();
    let stake =
        scale.stake("exposed_communication", sum(|row| Some(row.exposed_ns)), EXPOSED_PERCENT)?;
    let (wait, transfer) = (sum(|row| row.wait_ns), sum(|row| row.transfer_ns));
    let (evidence, advice) = match percent(wait, wait + transfer) {
        Some(waiting) => (
            format!(
                "Of the time in collectives, {} is waiting for the last rank and {} is transfer.",
                units::percent(waiting),
                units::percent(100.0 - waiting)
            ),
            if waiting > 50.0 {
                "Even out the ranks' work before each collective; a faster link would not help."
            } else {
                "Overlap collectives with compute, shrink or fuse them, or use fewer ranks."
            },
        ),
        None => (
            format!(
                "{} ran with no compute beside them.",
                units::counted(sum(|row| Some(row.unmatched)), "communication op")
            ),
            "Give the files of all ranks, so that waiting can be told from transfer.",
        ),
    };
    Some(Finding {
        title: "Communication runs while nothing is computed".to_owned(),
        evidence,
        advice: advice.to_owned(),
        query: "SELECT gpu, exposed_ns, wait_ns, transfer_ns FROM communication".to_owned(),
        ..stake
    })
}
