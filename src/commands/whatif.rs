use anyhow::Result;
use rtl_analyze::{Analysis, Change, Roof, Speedup};
use rtl_web::Medium;

use super::sections;
use crate::input::Input;
use crate::render::{Document, Format};
use crate::sharing::Sharing;

/// The rows of `critical_split` in the JSON.
const SPLIT_ROWS: usize = 20;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    change: ChangeFlags,
    /// JSON has every table with exact values; CSV has the whole run's row
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    sharing: Sharing,
    #[command(flatten)]
    input: Input,
}

#[derive(clap::Args)]
pub(super) struct ChangeFlags {
    /// The kernels, categories or operators that match are so many times as fast, such as gemm=1.5
    #[arg(long = "speedup", value_name = "REGEX=FACTOR")]
    speedups: Vec<Speedup>,
    /// Every operator that has a roof runs at it
    #[arg(long)]
    at_limit: bool,
    /// The operators that match reach this share of their roof, such as aten::mm=80
    #[arg(long = "roof", value_name = "REGEX=PERCENT")]
    roofs: Vec<Roof>,
    /// The host is never late
    #[arg(long)]
    free_host: bool,
    /// All ranks reach each collective together, at the mean of their times
    #[arg(long)]
    balance_ranks: bool,
    /// These GPUs reach each collective no later than the last of the others
    #[arg(long = "fix-rank", value_name = "GPU", value_delimiter = ',')]
    fixed_ranks: Vec<i64>,
}

pub(super) fn run(args: &Args) -> Result<()> {
    let analysis = args.sharing.printed(args.input.load()?, args.format);
    Ok(sections::finish(document(&analysis, &args.change)?, &analysis, args.format)?)
}

pub(super) fn document(analysis: &Analysis, flags: &ChangeFlags) -> Result<Document> {
    let prediction = analysis.what_if(&Change {
        speedups: flags.speedups.clone(),
        roofs: flags.roofs.iter().cloned().chain(flags.at_limit.then(Roof::of_all)).collect(),
        free_host: flags.free_host,
        balance_ranks: flags.balance_ranks,
        fixed_ranks: flags.fixed_ranks.clone(),
    })?;
    let medium = Medium::Text { limit: 0 };
    let mut sections = rtl_web::Run::new(analysis, medium).sections(rtl_web::OPENING);
    sections.push(rtl_web::whatif(analysis, &prediction, medium));
    let mut document = Document::of(sections);
    document.members(&prediction.run);
    document.csv(std::slice::from_ref(&prediction.run));
    document.data(&prediction.changes);
    document.data(&prediction.phases);
    document.data(sections::top(&prediction.split, SPLIT_ROWS));
    document.nested("notes", prediction.notes.into());
    document.object(analysis.overview());
    Ok(document)
}
