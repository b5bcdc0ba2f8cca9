//! Runs the same GPU work with and without capture, and compares.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use rtl_analyze::units;
use rtl_model::Health;
use rtl_spool::env::Mode;
use rtl_spool::{Control, Reader, Record};
use serde::Deserialize;

use super::{Check, Verdict, runtime};
use crate::{Installed, environment};

const WORKLOAD: &str = include_str!("../../python/self_test.py");
/// The marker around the launches that the workload counts.
const MARKER: &[u8] = b"counted";
const PAIRS_OF_RUNS: usize = 2;
const PATIENCE: Duration = Duration::from_secs(60);

/// What the workload prints.
#[derive(Deserialize)]
struct Outcome {
    /// Of the GPU's memory, and whether that was what had been asked for.
    digest: String,
    correct: bool,
    launches: u64,
    /// For each kernel: the time to launch it, and the time until it has run.
    launch_ns: f64,
    total_ns: f64,
}

/// What a traced run recorded.
#[derive(Default)]
struct Recorded {
    ops: u64,
    /// Ops that, by the GPU's times, did not run while the host was waiting for them.
    out_of_place: u64,
    runtime: String,
    health: Health,
}

/// Takes a few seconds on a GPU. It needs `python3`, through which it calls HIP.
pub fn self_test(installed: &Installed) -> Vec<Check> {
    let Some(hip) = runtime::of_wheel(runtime::HIP).or_else(|| runtime::of_system(runtime::HIP))
    else {
        return vec![Verdict::Skipped.of("self-test", format!("There is no {}.", runtime::HIP))];
    };
    let (mut plain, mut traced, mut recorded) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..PAIRS_OF_RUNS {
        match run(&mut workload(&hip)) {
            Ok(outcome) => plain.push(outcome),
            Err(error) => {
                let detail = format!("It cannot run even without capture: {error}.");
                return vec![Verdict::Skipped.of("self-test", detail)];
            }
        }
        match run_traced(&hip, installed) {
            Ok((outcome, found)) => (traced.push(outcome), recorded.push(found)),
            Err(error) => {
                let detail = format!("It runs without capture, but not with it: {error}.");
                return vec![Verdict::Failed.of("self-test", detail)];
            }
        };
    }
    vec![results(&plain, &traced), completeness(&traced, &recorded), overhead(&plain, &traced)]
}

fn results(plain: &[Outcome], traced: &[Outcome]) -> Check {
    let (verdict, detail) = if plain.iter().chain(traced).any(|it| it.digest != plain[0].digest) {
        (Verdict::Failed, "The GPU's results differ between runs with and without capture.")
    } else if plain[0].correct {
        (Verdict::Ok, "The GPU's results are right, with and without capture.")
    } else {
        (Verdict::Warning, "The GPU's results are the same with capture, but wrong even without.")
    };
    verdict.of("results", detail)
}

fn completeness(traced: &[Outcome], recorded: &[Recorded]) -> Check {
    let failure = |(outcome, recorded): (&Outcome, &Recorded)| {
        let Recorded { ops, out_of_place, health, .. } = recorded;
        let causes = health.entries().iter().map(|finding| format!(" {}", finding.detail));
        if *ops < outcome.launches || !health.entries().is_empty() {
            let causes: String = causes.collect();
            return Some(format!("{ops} of {} kernels were captured.{causes}", outcome.launches));
        }
        (*out_of_place > 0).then(|| format!("{out_of_place} kernels have times outside the test."))
    };
    match traced.iter().zip(recorded).find_map(failure) {
        Some(detail) => Verdict::Failed.of("capture", detail),
        None => {
            let (count, runtime) = (units::count(traced[0].launches as i64), &recorded[0].runtime);
            let detail = format!("All {count} kernels, graph replays included, on {runtime}.");
            Verdict::Ok.of("capture", detail)
        }
    }
}

fn overhead(plain: &[Outcome], traced: &[Outcome]) -> Check {
    let change = |of: fn(&Outcome) -> f64| {
        let [plain, traced] =
            [plain, traced].map(|runs| runs.iter().map(of).fold(f64::INFINITY, f64::min));
        let sign = if traced < plain { '-' } else { '+' };
        let [plain, traced, change] = [plain, traced, (traced - plain).abs()].map(units::duration);
        format!("{plain} untraced and {traced} traced ({sign}{change})")
    };
    let (launch, total) = (change(|run| run.launch_ns), change(|run| run.total_ns));
    let detail = format!("A tiny kernel takes {launch} to launch, and {total} to launch and run.");
    Verdict::Ok.of("overhead", detail)
}

fn workload(hip: &Path) -> Command {
    let mut command = Command::new("python3");
    command.args(["-I", "-c", WORKLOAD]).arg(hip).stdin(Stdio::null());
    command
}

fn run_traced(hip: &Path, installed: &Installed) -> io::Result<(Outcome, Recorded)> {
    let folder = tempfile::tempdir()?;
    Control::create(folder.path(), None, false)?;
    let mut command = workload(hip);
    environment::capture(&mut command, installed, folder.path(), Mode::default());
    let outcome = run(&mut command)?;
    let mut recorded = Recorded::default();
    for spool in rtl_spool::spools_in(folder.path())? {
        recorded.read(&spool).map_err(io::Error::other)?;
    }
    Ok((outcome, recorded))
}

impl Recorded {
    fn read(&mut self, spool: &Path) -> Result<(), rtl_spool::Error> {
        // The runtime converts the GPU's clock to the host's, and may be a little off.
        const SLACK_NS: u64 = 1_000_000;
        let mut reader = Reader::open(spool)?;
        let (mut counted, mut opened, mut closed, mut ops) = (None, 0, 0, Vec::new());
        reader.read(|record| match record {
            Record::Marker(it) if it.name == MARKER => (counted, opened) = (Some(it.id), it.time),
            Record::MarkerEnd { id, time, .. } if Some(id) == counted => closed = time,
            Record::Kernel(it) if Some(it.marker) == counted => ops.push((it.start, it.end)),
            Record::Copy(it) if Some(it.marker) == counted => ops.push((it.start, it.end)),
            _ => {}
        })?;
        let fits = |&(start, end): &(u64, u64)| {
            opened.saturating_sub(SLACK_NS) <= start && start <= end && end <= closed + SLACK_NS
        };
        self.ops += ops.len() as u64;
        self.out_of_place += ops.iter().filter(|op| !fits(op)).count() as u64;
        let header = reader.header()?;
        rtl_captured::capture_health(&header, &mut self.health);
        self.runtime = header.runtime;
        Ok(())
    }
}

fn run(command: &mut Command) -> io::Result<Outcome> {
    let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    let child = command.stdout(stdout.try_clone()?).stderr(stderr.try_clone()?).spawn();
    let mut child = child.map_err(|error| io::Error::other(format!("python3: {error}")))?;
    let began = Instant::now();
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        if began.elapsed() > PATIENCE {
            child.kill()?;
            return Err(io::Error::other("it had not finished after a minute"));
        }
        thread::sleep(Duration::from_millis(20));
    };
    if !status.success() {
        let said = last_line(stderr)?;
        let cause = if status.code() == Some(1) { said } else { format!("{status} {said}") };
        return Err(io::Error::other(cause.trim()));
    }
    Ok(serde_json::from_str(&last_line(stdout)?)?)
}

fn last_line(mut file: File) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).trim().lines().last().unwrap_or_default().into())
}
