//! Where the GPU time went, in plain words.

use rtl_analyze::{Analysis, units};

use crate::text::{capitalised, category_name, clip, label};

/// Below this share of busy time, the idleness is the news.
const MOSTLY_IDLE_PERCENT: f64 = 50.0;
/// A smaller share is not worth a place in the headline.
const NOTABLE_PERCENT: f64 = 5.0;

pub(super) struct Headline {
    pub(super) answer: String,
    pub(super) context: String,
}

impl Headline {
    pub(super) fn of(analysis: &Analysis) -> Self {
        let overview = analysis.overview();
        if overview.ops == 0 {
            return Self {
                answer: "This trace has no GPU ops.".to_owned(),
                context: host(analysis).unwrap_or_default(),
            };
        }
        let (Some(busy), Some(categories)) = (overview.busy_percent, categories(analysis)) else {
            return Self {
                answer: "The ops of this trace have no duration.".to_owned(),
                context: String::new(),
            };
        };
        let gpus = match overview.gpus {
            1 => "The GPU was".to_owned(),
            several => format!("The {} GPUs were", units::count(several)),
        };
        let incomplete = analysis.health().iter().any(|finding| finding.severity == "error");
        let (answer, second) = if incomplete {
            (categories, "The trace is incomplete, so what looks idle may not be.".to_owned())
        } else if analysis.is_counter_run() {
            let idle =
                "Kernels run one by one while their counters are read, so idle time says little.";
            match kernel_verdict(analysis) {
                Some(verdict) => (verdict, format!("{categories} {idle}")),
                None => (categories, idle.to_owned()),
            }
        } else if busy < MOSTLY_IDLE_PERCENT {
            (format!("{gpus} idle {} of the time.", units::percent(100.0 - busy)), categories)
        } else {
            (categories, format!("{gpus} busy {} of the time.", units::percent(busy)))
        };
        let context: Vec<_> = [Some(second), analysis.unrecorded_note(), phases(analysis)]
            .into_iter()
            .flatten()
            .collect();
        Self { answer, context: context.join(" ") }
    }
}

/// On the kernel with the most time.
fn kernel_verdict(analysis: &Analysis) -> Option<String> {
    let kernel = analysis.kernel_bottlenecks().first()?;
    Some(format!("{}: {}", clip(&kernel.short_name, 60), kernel.verdict.as_ref()?))
}

fn host(analysis: &Analysis) -> Option<String> {
    if let Some(largest) = analysis.host_functions().first() {
        let (name, percent) = (largest.host_function.as_deref()?, units::percent(largest.percent?));
        return Some(format!("On the host, {} took the most time itself: {percent}.", label(name)));
    }
    let largest = analysis.call_stats().iter().max_by_key(|stat| stat.self_ns)?;
    Some(format!(
        "On the host, {} took the most time itself: {}, or {} of the time in calls.",
        label(largest.name.as_deref()?),
        units::duration(largest.self_ns as f64),
        units::percent(largest.self_percent?)
    ))
}

fn categories(analysis: &Analysis) -> Option<String> {
    let mut largest = analysis.category_stats().iter().filter_map(|stat| {
        let name = match &*stat.category {
            "other" | "elementwise" | "norm" => {
                format!("{} kernels", category_name(&stat.category))
            }
            "copy" => "copies".to_owned(),
            category => category_name(category),
        };
        Some((name, stat.percent?))
    });
    let (name, percent) = largest.next()?;
    let second = largest.next().filter(|&(_, percent)| percent >= NOTABLE_PERCENT);
    let second = second.map(|(name, percent)| format!(", and {name} {}", units::percent(percent)));
    Some(format!(
        "{} took {} of the GPU time{}.",
        capitalised(&name),
        units::percent(percent),
        second.unwrap_or_default()
    ))
}

fn phases(analysis: &Analysis) -> Option<String> {
    let named = analysis.phase_stats().iter().filter(|stat| stat.phase.is_some());
    let largest = named.max_by_key(|stat| stat.total_ns)?;
    let steps = largest.median_step_ns.map(units::duration).map(|median| match largest.steps {
        1 => format!(", in one step of {median}"),
        steps => format!(", in {} with a median of {median}", units::counted(steps, "step")),
    });
    let caveat = match largest.method.as_deref() {
        Some(method) if method.contains("inferred") => " (inferred from the kernels)",
        Some(method) if method.contains("window") => " (judged by time windows)",
        _ => "",
    };
    Some(format!(
        "The largest phase{caveat} is {}, with {} of the GPU time{}.",
        label(largest.phase.as_deref()?),
        units::percent(largest.percent?),
        steps.unwrap_or_default()
    ))
}
