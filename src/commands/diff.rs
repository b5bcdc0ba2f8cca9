mod recordings;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use rtl_analyze::{Analysis, By, Diff, DiffOptions};

use crate::input::Reading;
use crate::naming::{self, is_stdout};
use crate::render::{Document, Format};
use crate::sharing::{self, Sharing};
use crate::{GateFailed, UsageError, browser, is_closed_pipe, messages, outputs, page};
use recordings::Recordings;

/// A run that cannot be read is a result too: the error says why.
type Loaded = Result<Analysis, String>;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    recordings: Recordings,
    /// Pass only if B is shown to be at most this much slower, such as 3%. The status is 3 if it is
    /// slower or cannot be compared, and 4 if the runs do not decide
    #[arg(long, value_name = "PERCENT", value_parser = percentage, allow_hyphen_values = true)]
    fail_above: Option<f64>,
    /// Call a smaller change unchanged [default: 2%, or --fail-above if that is less]
    #[arg(long, value_name = "PERCENT", value_parser = percentage, allow_hyphen_values = true)]
    noise_floor: Option<f64>,
    /// What the rows are [default: operator where the kernels differ and the operators agree, else kernel]
    #[arg(long, value_parser = by())]
    by: Option<By>,
    /// Compare A's kernel OLD with B's kernel NEW, by name or short name; may be repeated
    #[arg(long = "pair", value_name = "OLD=NEW", value_parser = pair)]
    pairs: Vec<[String; 2]>,
    /// How many rows to list in each table; 0 lists all. JSON and CSV always have all
    #[arg(short = 'n', long, default_value_t = 10, value_name = "N")]
    limit: usize,
    /// Markdown suits a pull request; JSON has every table; CSV has one row per kernel, or per --by
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Also write an HTML page, or by its ending .json, .md or .csv; `-` is the page alone, on stdout
    #[arg(short, long, value_name = "FILE", value_parser = naming::output())]
    output: Option<PathBuf>,
    /// Open the page in a browser; without --output, it is diff.html
    #[arg(long)]
    open: bool,
    /// Leave out every path and file name too, in all formats
    #[arg(long, conflicts_with = "keep_names")]
    redact: bool,
    #[command(flatten)]
    sharing: Sharing,
    #[command(flatten)]
    reading: Reading,
}

fn by() -> impl TypedValueParser<Value = By> {
    let named =
        |name: String| By::ALL.into_iter().find(|by| by.as_str() == name).unwrap_or_default();
    PossibleValuesParser::new(By::ALL.map(By::as_str)).map(named)
}

pub(super) fn percentage(text: &str) -> Result<f64, &'static str> {
    let text = text.trim();
    let number = text.strip_suffix('%').unwrap_or(text).trim_end().parse::<f64>().ok();
    number
        .filter(|number| number.is_finite() && number.is_sign_positive())
        .ok_or("expected a percentage of 0 or more, such as 3% or 2.5")
}

fn pair(text: &str) -> Result<[String; 2], &'static str> {
    let names = text.split_once('=').map(|(old, new)| [old, new].map(|it| it.trim().to_owned()));
    names.filter(|names| !names.contains(&String::new())).ok_or("expected two kernels, as OLD=NEW")
}

pub(super) fn run(args: &Args) -> Result<()> {
    let options = args.options()?;
    let sides = args.recordings.sides()?;
    // Bad rules are no fault of either run.
    args.reading.read_alike(sides.concat())?;
    let mut runs = args.load(&sides[0])?;
    let of_a = runs.len();
    runs.extend(args.load(&sides[1])?);
    args.check_by([&runs[..of_a], &runs[of_a..]].map(|side| side.iter().flatten()))?;
    let diff = compare(&runs, of_a, &options);
    let shown = show(args, &diff, &sides, &runs, of_a);
    let Some(gate) = diff.gate().filter(|_| diff.summary.gate != Some("passed")) else {
        if let Some(reason) = diff.summary.reason.as_ref().filter(|_| args.format == Format::Csv) {
            messages::warning(reason);
        }
        return shown;
    };
    // Nothing that befalls the output may let the gate pass.
    if let Some(error) = shown.err().filter(|error| !is_closed_pipe(error)) {
        messages::error(format_args!("{error:#}"));
    }
    let cause = diff.summary.reason.as_ref().or(diff.summary.advice.as_ref());
    let cause = cause.cloned().unwrap_or_else(|| diff.headline());
    let message = format!("{gate} {cause}");
    Err(GateFailed { message, is_inconclusive: diff.summary.gate == Some("inconclusive") }.into())
}

impl Args {
    fn options(&self) -> Result<DiffOptions> {
        let mut options =
            DiffOptions { by: self.by, pairs: self.pairs.clone(), ..DiffOptions::default() };
        let limit = self.fail_above.unwrap_or(f64::INFINITY);
        options.fail_above_percent = self.fail_above;
        options.noise_floor_percent =
            self.noise_floor.unwrap_or(options.noise_floor_percent.min(limit));
        if options.noise_floor_percent > limit {
            let message =
                "--noise-floor is above --fail-above, so it would hide regressions from the gate";
            return Err(UsageError(message.to_owned()).into());
        }
        Ok(options)
    }

    /// Fails if a side has nothing of what the comparison is to be by.
    fn check_by<'a>(&self, sides: [impl Iterator<Item = &'a Analysis>; 2]) -> Result<()> {
        let Some(by) = self.by else { return Ok(()) };
        let needs = match by {
            By::Region => "markers, or PyTorch's profiler and with_stack=True",
            _ => "PyTorch's profiler or emit_nvtx",
        };
        for (name, mut runs) in ["A", "B"].into_iter().zip(sides) {
            ensure!(
                runs.all(|run| run.has_parts(by)),
                "no op of {name} has a known {}: record with {needs}, or compare --by kernel",
                by.as_str()
            );
        }
        Ok(())
    }

    fn load(&self, side: &[&Path]) -> Result<Vec<Loaded>> {
        let mut runs = Vec::new();
        for path in side {
            match self.recordings.behind(path) {
                Ok(paths) => {
                    for path in paths {
                        runs.push(attempt(self.reading.load(&[path]))?);
                        // All runs are held at once, so what reading freed must not linger.
                        rtl_heap::release();
                    }
                }
                Err(error) => runs.push(attempt(Err(error))?),
            }
        }
        Ok(runs)
    }
}

/// Only wrong usage ends the command. Any other error is reported, and kept.
fn attempt(loaded: Result<Analysis>) -> Result<Loaded> {
    match loaded {
        Err(error) if error.is::<UsageError>() => Err(error),
        loaded => Ok(loaded
            .map_err(|error| format!("{error:#}"))
            .inspect_err(|cause| messages::error(cause))),
    }
}

/// The first `of_a` of `runs` are A's, and the rest B's.
fn compare(runs: &[Loaded], of_a: usize, options: &DiffOptions) -> Diff {
    let attempts = Vec::from_iter(runs.iter().map(|run| run.as_ref().map_err(String::as_str)));
    Diff::of_recordings([&attempts[..of_a], &attempts[of_a..]], options)
}

fn show(
    args: &Args,
    diff: &Diff,
    sides: &[Vec<&Path>; 2],
    runs: &[Loaded],
    of_a: usize,
) -> Result<()> {
    let paths = sides.each_ref().map(|side| side[0]);
    let target = page::target(args.output.as_deref(), args.open, "diff.html");
    // What is sent is made from runs that name nobody. The gate has judged the real ones.
    let is_sent = |format| args.redact || format == Format::Markdown;
    let privacy =
        args.sharing.privacy(args.redact).filter(|_| target.is_some() || is_sent(args.format));
    let hidden = privacy.map(|privacy| sharing::Runs::new(runs, &sides.concat(), privacy));
    let sent_runs = hidden.as_ref().map_or(runs, |it| &it.runs);
    let sent_paths = hidden.as_ref().map_or(paths, |it| [&it.paths[0], &it.paths[sides[0].len()]]);
    let options = args.options()?;
    let hidden_diff = hidden.is_some().then(|| compare(sent_runs, of_a, &options));
    let sent = hidden_diff.as_ref().unwrap_or(diff);
    let document = |format| match is_sent(format) {
        true => document_of(sent, sent_paths, args),
        false => document_of(diff, paths, args),
    };
    let first_runs = sent_runs[0].as_ref().ok().zip(sent_runs[of_a].as_ref().ok());
    let page = || rtl_web::diff(sent, sent_paths, first_runs.map(Into::into));
    let Some(target) = target else { return Ok(document(args.format).print(args.format)?) };
    let path = target.path;
    if is_stdout(path) {
        return Ok(io::stdout().write_all(page().as_bytes())?);
    }
    let saved = outputs::write(target, |out| save(page, document, path, out));
    if args.open && saved.is_ok() {
        browser::open_file(path);
    }
    let mut document = document(args.format);
    if args.format == Format::Table && !args.redact && saved.is_ok() {
        document.last_words = Some(format!("Written to {}", path.display()));
    }
    let printed = document.print(args.format);
    saved?;
    Ok(printed?)
}

fn document_of(diff: &Diff, paths: [&Path; 2], args: &Args) -> Document {
    let mut document = Document::of(rtl_web::diff_in_text(diff, paths, args.limit));
    document.members(&diff.summary);
    document.data(&diff.runs);
    document.data(&diff.notes);
    document.data(&diff.phases);
    document.data(&diff.mix);
    document.data(&diff.categories);
    match args.by {
        None | Some(By::Kernel) => document.main_data(&diff.kernels),
        Some(by) => {
            document.data(&diff.kernels);
            match by {
                By::Region => document.main_data_as("regions", &diff.regions),
                _ => document.main_data(&diff.operators),
            }
        }
    }
    if args.by.is_none() && !diff.operators.is_empty() {
        document.data(&diff.operators);
    }
    document.data_as("phase_kernels", &diff.phase_kernels);
    if !diff.metrics.is_empty() {
        document.data(&diff.explanations);
        document.data(&diff.metrics);
    }
    document
}

/// Of runs that are in memory already.
pub(super) fn of_loaded(
    args: &Args,
    sides: [&[Result<&Analysis, &str>]; 2],
    paths: [&Path; 2],
) -> Result<Document> {
    args.check_by(sides.map(|side| side.iter().flatten().copied()))?;
    Ok(document_of(&Diff::of_recordings(sides, &args.options()?), paths, args))
}

fn save(
    page: impl FnOnce() -> String,
    document: impl Fn(Format) -> Document,
    path: &Path,
    out: &mut dyn Write,
) -> io::Result<()> {
    match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("json") => document(Format::Json).write(out, Format::Json),
        Some("md" | "markdown") => document(Format::Markdown).write(out, Format::Markdown),
        Some("csv") => document(Format::Csv).write(out, Format::Csv),
        _ => out.write_all(page().as_bytes()).and_then(|()| out.flush()),
    }
}
