use super::{Finding, Found, Scale, Subject, duration};
use crate::distribution::percent;
use crate::{Analysis, Communication, Role, units};

const EXPOSED_PERCENT: f64 = 5.0;

pub(super) fn find(analysis: &Analysis, scale: Scale) -> Vec<Found> {
    let stragglers = analysis.communication().iter().filter(|row| row.straggler);
    stragglers.filter_map(straggler).chain(exposed(analysis, scale)).collect()
}

fn straggler(row: &Communication) -> Option<Found> {
    let arrivals = match row.collectives {
        1 => "It arrives last at the one collective".to_owned(),
        all => format!(
            "It arrives last at {} of {}",
            units::percent(row.last_percent?),
            units::counted(all, "collective")
        ),
    };
    let (mut causes, mut columns, mut advice) = (String::new(), String::new(), Vec::new());
    if let Some(kernel) = &row.slow_kernel {
        let (own, fastest) = (duration(row.slow_kernel_ns?), duration(row.fastest_ns?));
        causes +=
            &format!(" {kernel} takes {own} there, and {fastest} on GPU {}.", row.fastest_gpu?);
        columns += ", slow_kernel, slow_kernel_ns, fastest_gpu, fastest_ns";
        advice.push("See whether that kernel gets more work on this rank, or the GPU runs at a lower clock.");
    } else if let Some(ns) = row.extra_compute_ns {
        causes += &format!(
            " Its kernels take {} longer than the median rank's, with no single one to blame.",
            duration(ns)
        );
        columns += ", extra_compute_ns";
        advice.push("See whether the GPU runs at a lower clock, or this rank gets more work.");
    }
    if let Some(ns) = row.extra_idle_ns {
        let code = row.host_code.as_ref().map(|code| format!(", with its host in {code}"));
        causes += &format!(
            " It is idle for {} longer than the median rank{}.",
            duration(ns),
            code.unwrap_or_default()
        );
        columns += ", extra_idle_ns, host_code";
        advice.push(
            "See what its host does that the others' do not, and whether it shares its cores.",
        );
    }
    advice.extend(advice.is_empty().then_some(
        "Compare its idle time and its kernels with another rank's: run with --gpu for each.",
    ));
    let finding = Finding {
        code: "straggler",
        title: format!("GPU {} holds the other ranks up", row.gpu),
        at_stake_ns: row.cost_ns,
        percent: percent(row.cost_ns?, row.window_ns),
        evidence: format!(
            "{arrivals}, and alone keeps the others waiting for {}.{causes}",
            duration(row.cost_ns?)
        ),
        advice: advice.join(" "),
        query: format!(
            "SELECT cost_ns AS at_stake_ns, 100.0 * cost_ns / window_ns AS percent, last_percent, \
             collectives{columns} FROM communication WHERE gpu = {}",
            row.gpu
        ),
        ..Finding::default()
    };
    Some((finding, Subject::Gpu(row.gpu)))
}

fn exposed(analysis: &Analysis, scale: Scale) -> Option<Found> {
    let rows = analysis.communication();
    let sum = |part: fn(&Communication) -> Option<i64>| rows.iter().filter_map(part).sum::<i64>();
    let share =
        analysis.overview().exposed_comm_percent.filter(|&share| share >= EXPOSED_PERCENT)?;
    let (wait, transfer) = (sum(|row| row.wait_ns), sum(|row| row.transfer_ns));
    let matched = rows.iter().filter(|row| row.wait_ns.is_some()).count().max(1) as f64;
    let (evidence, advice, columns) = if wait + transfer > 0 {
        (
            format!(
                "The average {} spends {} of its collectives waiting for the last rank, and {} in transfer.",
                if analysis.narrowing.leaves_out_ranks { "selected rank" } else { "rank" },
                units::duration(wait as f64 / matched),
                units::duration(transfer as f64 / matched),
            ),
            match () {
                () if transfer < wait / 10 => "Even out the ranks' work before each collective.",
                () if wait < transfer / 10 => {
                    "Overlap collectives with compute, or shrink or fuse them."
                }
                () => {
                    "Evening out the ranks' work saves the waiting; overlapping, shrinking or fusing \
                       collectives saves transfer."
                }
            },
            "avg(wait_ns) AS wait_ns, avg(transfer_ns) AS transfer_ns",
        )
    } else {
        (
            format!(
                "The trace has {}, with no counterpart on another rank.",
                units::counted(sum(|row| Some(row.unmatched)), "communication op")
            ),
            "Give the files of all ranks, recorded over the same time, so that waiting can be told from transfer.",
            "sum(unmatched) AS unmatched",
        )
    };
    let finding = Finding {
        code: "exposed_communication",
        title: "Communication runs while nothing is computed".to_owned(),
        at_stake_ns: Some(sum(|row| Some(row.exposed_ns)) / scale.gpus),
        percent: Some(share),
        evidence,
        advice: advice.to_owned(),
        query: format!(
            "SELECT *, (SELECT exposed_comm_percent FROM overview) AS percent FROM (SELECT {}, {columns} FROM communication)",
            scale.per_gpu("sum(exposed_ns)")
        ),
        ..Finding::default()
    };
    Some((finding, Subject::Ops(Role::Communication)))
}
