use anyhow::Result;
use rtl_analyze::{Analysis, Privacy};
use rtl_web::Medium;

use super::sections::{self, top};
use super::sql::SectionArgs;
use crate::input::Input;
use crate::render::{Document, Format};
use crate::sharing::Sharing;

pub(super) const DEFAULT_LIMIT: usize = 20;
const GAPS: usize = 5;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// How many kernels to list; 0 lists all
    #[arg(short = 'n', long, default_value_t = DEFAULT_LIMIT, value_name = "N")]
    limit: usize,
    /// JSON has every table with exact values; CSV has the kernels
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    queries: SectionArgs,
    #[command(flatten)]
    sharing: Sharing,
    #[command(flatten)]
    input: Input,
}

pub(super) fn run(args: &Args) -> Result<()> {
    let queries = args.queries.read()?;
    let privacy = args.sharing.hides(args.format).then_some(Privacy::Anonymous);
    let (analysis, answers) = queries.answer(args.input.load()?, privacy, Default::default())?;
    let mut document = document(&analysis, args.limit);
    for (number, answer) in (1..).zip(answers) {
        document.sections.push(answer.section(Medium::Text { limit: args.limit }));
        document.rows(format!("section_{number}"), answer.rows);
    }
    Ok(sections::finish(document, &analysis, args.format)?)
}

pub(super) fn document(analysis: &Analysis, limit: usize) -> Document {
    let findings = analysis.findings();
    let mut document = sections::start(analysis, rtl_web::SUMMARY, limit);
    document.data(findings);
    document.main_data(top(analysis.kernel_stats(), limit));
    document.data(analysis.category_stats());
    document.data(analysis.phase_stats());
    document.data(analysis.gpu_time());
    document.data(analysis.regions());
    if analysis.kernel_stats().is_empty() && !analysis.call_stats().is_empty() {
        let mut calls = analysis.call_stats().to_vec();
        calls.sort_by_key(|call| std::cmp::Reverse(call.self_ns));
        document.data(top(&calls, limit));
    } else if !analysis.framework_ops().is_empty() {
        document.data(top(analysis.framework_ops(), limit));
        document.data(top(analysis.framework_shapes(), limit));
    }
    document.data(analysis.idle_causes());
    document.data(analysis.idle_totals());
    document.data(analysis.launch_latency());
    document.data(top(analysis.largest_gaps(), GAPS));
    document.data(analysis.communication());
    document
}
