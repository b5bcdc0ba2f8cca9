//! What samples of the host's stacks add: the function behind idle time, and a late rank.

use super::{Finding, Found, Subject, duration};
use crate::{Analysis, IdleTotal, MpiRank, units};

/// A sentence on the function in which the host spent these gaps, and the columns that say so.
pub(super) fn function(total: &IdleTotal) -> (String, &'static str) {
    share_of(&total.host_function, total.host_function_percent, "this idle time")
}

/// Where the function is all that is known of the gaps.
pub(super) fn advice(total: &IdleTotal) -> Option<&'static str> {
    let function = total.host_function.as_deref().filter(|_| total.host_call.is_none())?;
    Some(match function.contains("MPI_") {
        true => "Launch work that does not depend on the exchange before waiting for it.",
        false => {
            "Shorten that function, or launch GPU work that runs meanwhile. The report's flame graph shows what it calls."
        }
    })
}

fn share_of(
    function: &Option<String>,
    percent: Option<f64>,
    whole: &str,
) -> (String, &'static str) {
    function.as_ref().zip(percent).map_or_else(Default::default, |(function, percent)| {
        let sentence =
            format!(" By its stacks, {} of {whole} is in `{function}`.", units::percent(percent));
        (sentence, ", host_function, host_function_percent")
    })
}

pub(super) fn late_rank(analysis: &Analysis) -> Option<Found> {
    let late = || analysis.mpi_ranks().iter().filter(|rank| rank.late);
    let rank = late().max_by_key(|rank| rank.awaited_ns)?;
    let (function, columns) =
        share_of(&rank.host_function, rank.host_function_percent, "that time");
    let others = match late().count() as i64 - 1 {
        0 => String::new(),
        others => format!(" `mpi_ranks` has {}.", units::counted(others, "more late rank")),
    };
    let finding = Finding {
        code: "late_rank",
        title: format!("{} keeps the others waiting in MPI", rank.name()),
        at_stake_ns: Some(rank.awaited_ns),
        // Samples begin before the first op, so this is no share of a GPU's span.
        percent: None,
        evidence: format!(
            "For {} it is outside MPI while most other ranks are inside: {} of its time.{function}{others}",
            duration(rank.awaited_ns),
            units::percent(rank.awaited_percent?)
        ),
        advice: "Even out the ranks' work before each exchange, or overlap the exchange with other work."
            .to_owned(),
        query: format!(
            "SELECT awaited_ns AS at_stake_ns, NULL AS percent, awaited_percent, rank, pid{columns} \
             FROM mpi_ranks WHERE late ORDER BY awaited_ns DESC LIMIT 1"
        ),
        ..Finding::default()
    };
    Some((finding, Subject::Trace))
}

impl MpiRank {
    /// `Rank 3`, or `Process 1234` where its environment has no rank.
    pub fn name(&self) -> String {
        let process = || format!("Process {}", self.pid.unwrap_or_default());
        self.rank.map_or_else(process, |rank| format!("Rank {rank}"))
    }
}
