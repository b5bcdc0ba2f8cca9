//! Replays the run with each finding's fix, and says what that buys.

use super::{Finding, Found, Subject, duration};
use crate::replay::Edits;
use crate::{Analysis, Change, Role, Roof, Speedup, WhatIfPhase, WhatIfRun, threads, units};

/// What a well-tuned kernel is taken to reach.
const ROOF_PERCENT: u8 = 80;
/// A smaller gain is not worth a figure.
const MIN_PERCENT: f64 = 0.1;
/// Nor is a smaller part of the critical path worth naming.
const MIN_LIMIT_PERCENT: f64 = 20.0;

struct Fix {
    /// How a sentence on it begins.
    premise: String,
    /// Those of `rtl whatif` that ask the same.
    flags: Option<String>,
    edits: Edits,
}

pub(super) fn predict(analysis: &Analysis, found: &mut [Found]) {
    if found.is_empty() || !analysis.shows_launches() {
        return;
    }
    let predictions = threads::map(found, |(_, subject)| {
        let Fix { premise, flags, edits } = fix(analysis, subject)?;
        Some((premise, flags, analysis.predict(&edits).ok()?))
    });
    let has_gain = predictions.iter().flatten().any(|(_, _, (run, _))| gain(run).is_some());
    let lacks_ranks = has_gain && analysis.assumes_other_ranks();
    for ((finding, _), prediction) in found.iter_mut().zip(predictions) {
        let Some((premise, whatif, (run, phases))) = prediction else { continue };
        *finding = Finding {
            gain_ns: Some(run.saved_ns),
            gain_percent: run.saved_percent,
            prediction: Some(sentence(&premise, &run, &phases, lacks_ranks)),
            whatif,
            ..std::mem::take(finding)
        };
    }
}

fn fix(analysis: &Analysis, subject: &Subject) -> Option<Fix> {
    let halved = |role: Role| Edits {
        by_name: analysis.names().iter().map(|name| (name.role == role).then_some(0.5)).collect(),
        ..Edits::default()
    };
    let (premise, flags, edits) = match subject {
        Subject::Kernel(name) => {
            let speedup = format!("{}=2", Change::exactly(name));
            let edits = speedup.parse::<Speedup>().ok()?.edits(analysis);
            (
                "Twice as fast, it".to_owned(),
                Some(format!("--speedup {}", shell_word(&speedup)?)),
                edits,
            )
        }
        &Subject::Operator(row) => {
            let roof = format!(
                "{}={ROOF_PERCENT}",
                Change::exactly(analysis.framework_shapes()[row].name.as_ref()?)
            );
            let edits = roof.parse::<Roof>().ok()?.edits(analysis);
            (
                format!("At {ROOF_PERCENT}% of its roof, it"),
                Some(format!("--roof {}", shell_word(&roof)?)),
                edits,
            )
        }
        &Subject::Gaps { cause: "late_host", graph } if hides_late_hosts(analysis, graph) => (
            "Hosts that are never late".to_owned(),
            Some("--free-host".to_owned()),
            Edits { free_host: true, ..Edits::default() },
        ),
        &Subject::Gaps { cause, graph } if cause != "unknown" => {
            let edits = Edits { closed_gaps: analysis.gaps_of(cause, graph), ..Edits::default() };
            ("Closing these gaps".to_owned(), None, edits)
        }
        Subject::Ops(Role::Copy) => {
            ("Halving the copies' time".to_owned(), None, halved(Role::Copy))
        }
        // These findings are about all ranks, and the replay would have only some.
        Subject::Ops(_) | Subject::Gpu(_) if analysis.narrowing.leaves_out_ranks => return None,
        &Subject::Ops(role) if analysis.dependencies().members.is_empty() => {
            ("Halving its time".to_owned(), None, halved(role))
        }
        &Subject::Ops(role) => {
            let edits = Edits { balance_ranks: true, ..halved(role) };
            ("Balancing the ranks and halving the transfers".to_owned(), None, edits)
        }
        &Subject::Gpu(number) => {
            let gpu = analysis.trace.gpus.iter().position(|gpu| gpu.number == number)?;
            let punctual =
                vec![analysis.dependencies().members.iter().find(|it| it.gpu == gpu)?.gpu];
            (
                "If it never came last, that".to_owned(),
                Some(format!("--fix-rank {number}")),
                Edits { punctual, ..Edits::default() },
            )
        }
        _ => return None,
    };
    Some(Fix { premise, flags, edits })
}

/// Where late hosts are most of the idle time, one's lateness hides another's: behind its ops
/// on a shared GPU, or in a collective. Closing the recorded gaps would only bring that out.
fn hides_late_hosts(analysis: &Analysis, graph: Option<&str>) -> bool {
    let (totals, dependencies) = (analysis.idle_totals(), analysis.dependencies());
    let all_ns = totals.iter().map(|it| it.idle_ns).fold(0, i64::saturating_add);
    let own = totals.iter().find(|it| (it.cause, it.graph) == ("late_host", graph));
    dependencies.hosts.all.len() > 1 && own.is_some_and(|it| it.idle_ns >= all_ns / 4 * 3)
}

fn shell_word(text: &str) -> Option<String> {
    shlex::try_quote(text).ok().map(String::from)
}

fn gain(run: &WhatIfRun) -> Option<f64> {
    run.saved_percent.filter(|&share| share >= MIN_PERCENT)
}

fn sentence(premise: &str, run: &WhatIfRun, phases: &[WhatIfPhase], lacks_ranks: bool) -> String {
    let limit = run.limit().filter(|_| run.limit_percent >= Some(MIN_LIMIT_PERCENT));
    let Some(share) = gain(run) else {
        let why = limit.map(|limit| format!(": {limit}")).unwrap_or_default();
        return format!("{premise} would save next to nothing{why}.");
    };
    let in_all = |it: &WhatIfPhase| it.step_saved_ns * it.steps as f64;
    let notable =
        phases.iter().filter(|it| it.steps > 1 && it.step_saved_ns > it.step_before_ns / 100.0);
    let most = notable.max_by(|a, b| in_all(a).total_cmp(&in_all(b)));
    let step = most.map(|it| {
        format!(", and {} of the median {} step", units::duration(it.step_saved_ns), it.phase)
    });
    format!(
        "{premise} would save {} of the run ({}){}{}{}.",
        duration(run.saved_ns),
        units::percent(share),
        step.unwrap_or_default(),
        if lacks_ranks { ", if the other ranks gain alike" } else { "" },
        limit.map(|limit| format!("; then {limit}")).unwrap_or_default(),
    )
}
