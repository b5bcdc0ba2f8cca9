use super::{Finding, Scale, duration};
use crate::{Analysis, units};

const OUTLIER_PERCENT: f64 = 2.0;
const WARM_UP_PERCENT: f64 = 10.0;

pub(super) fn find(analysis: &Analysis, scale: Scale) -> impl Iterator<Item = Finding> {
    outliers(analysis, scale).into_iter().chain(warm_up(analysis, scale))
}

fn outliers(analysis: &Analysis, scale: Scale) -> Option<Finding> {
    let slow = analysis.slow();
    let stake = scale.stake("slow_steps", slow.outlier_excess_ns, OUTLIER_PERCENT)?;
    let worst = slow.worst_outlier.as_ref()?;
    let cause = match (&worst.kernel, worst.cause) {
        (Some(kernel), _) => format!("in {kernel}"),
        (None, "idle_inside") => "in gaps within the step".to_owned(),
        (None, _) => "after its last op".to_owned(),
    };
    Some(Finding {
        title: "Some steps take far longer than like ones".to_owned(),
        evidence: format!(
            "{} per GPU took at least half as long again. The worst, {} step {}, took {} against {}, mostly {cause}.",
            units::counted((slow.outliers + scale.gpus - 1) / scale.gpus, "step"),
            worst.phase,
            worst.number,
            duration(worst.time_ns),
            duration(worst.typical_ns),
        ),
        advice: format!("Look at it alone, with --steps {}.", worst.number),
        query: "SELECT * FROM slow_steps".to_owned(),
        ..stake
    })
}

fn warm_up(analysis: &Analysis, scale: Scale) -> Option<Finding> {
    let steps = || analysis.steps().iter().filter(|step| step.excluded == Some("warmup"));
    let summed_ns = steps().map(|step| step.duration_ns).fold(0, i64::saturating_add);
    let stake = scale.stake("warm_up", summed_ns, WARM_UP_PERCENT)?;
    Some(Finding {
        title: "Warm-up is a large part of the trace".to_owned(),
        evidence: format!(
            "Steps up to number {} are warm-up, and count in the kernel totals.",
            steps().map(|step| step.number).max()?
        ),
        advice: "Add --steady to leave them out.".to_owned(),
        query: "SELECT * FROM steps WHERE excluded = 'warmup'".to_owned(),
        ..stake
    })
}
