use anyhow::Result;
use rtl_analyze::{Analysis, PhaseKernel, PhaseStat, units};

use super::diagnosis;
use super::sections::{self, NO_PHASE};
use crate::input::Input;
use crate::render::{Document, Format, Section};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// How many kernels to list for each phase; 0 lists all
    #[arg(short = 'n', long, default_value_t = 8, value_name = "N")]
    limit: usize,
    /// JSON has every table with exact values; CSV has one row per phase
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    input: Input,
}

pub(super) fn run(args: &Args) -> Result<()> {
    let analysis = args.input.load()?;
    let by_phase = analysis.phase_kernels().chunk_by(|a, b| a.phase == b.phase);
    let kernels: Vec<_> = by_phase.map(|kernels| sections::top(kernels, args.limit)).collect();
    let mut document = sections::start(&analysis);
    document.main_data(analysis.phase_stats());
    document.data(&kernels.concat());
    document.data(analysis.phase_categories());
    if !kernels.is_empty() {
        sections::phases(&mut document, &analysis);
        if !sections::has_phases(&analysis) {
            document.text(how_to_get_phases(&analysis));
        }
    }
    for (stat, kernels) in analysis.phase_stats().iter().zip(kernels) {
        phase(&mut document, &analysis, stat, kernels);
        if let Some(name) = &stat.phase {
            diagnosis::typical_step(&mut document, &analysis, name);
        }
    }
    document.data(analysis.typical_step());
    diagnosis::slow_steps(&mut document, &analysis);
    Ok(sections::finish(document, &analysis, args.format)?)
}

fn how_to_get_phases(analysis: &Analysis) -> &'static str {
    if analysis.overview().markers == 0 {
        "The trace has no markers. To split it, put a roctx range named prefill or decode around \
         each step, and record again."
    } else {
        "No op was launched inside a marker that names a phase. Name your own with --phase \
         NAME=REGEX; to see the markers, run: rtl sql TRACE 'SELECT name, count(*) FROM markers \
         GROUP BY name'"
    }
}

fn phase(document: &mut Document, analysis: &Analysis, stat: &PhaseStat, kernels: &[PhaseKernel]) {
    let name = stat.phase.as_deref().unwrap_or(NO_PHASE);
    document.title(format!("{name}: {} of GPU time", units::duration(stat.total_ns as f64)));
    let categories = analysis.phase_categories().iter().filter(|row| row.phase == stat.phase);
    let shares = categories
        .filter_map(|row| Some(format!("{} {}", row.category, units::percent(row.percent?))));
    document.text(shares.collect::<Vec<_>>().join(", "));
    document.section(
        Section::of(kernels)
            .column("short_name", "Kernel")
            .optional("category", "Category")
            .column("calls", "Calls")
            .column("total_ns", "Total")
            .column("percent", "Share")
            .column("mean_ns", "Mean"),
    );
}
