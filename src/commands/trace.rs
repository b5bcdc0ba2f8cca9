pub(super) mod results;
mod steer;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;
use std::{env, process};

use anyhow::{Context, Result};
use clap::builder::PossibleValuesParser;
use rtl_analyze::{PhaseRule, units};
use rtl_record::{Event, Folder, Installed, Plan, Run};
use rtl_spool::env::{self as variables, Mode};
use rtl_web::LiveServer;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::amounts;
use crate::input::Reading;
use crate::naming::{self, shell_word};
use crate::{UsageError, interrupt, messages};
use results::Wanted;

/// Empty on systems that have no ROCm.
pub(super) const LIBRARY: &[u8] = include_bytes!(env!("RTL_LIBRARY"));

/// Graphsignal's, so that what reads it needs no change.
const LIVE_PORT: u16 = 18259;
const WINDOW: &str = "Recording a window";
const LIVE: &str = "Live figures";

#[derive(clap::Args)]
#[command(
    override_usage = "rtl trace [OPTIONS] [--] COMMAND...\n       rtl trace --start|--stop [-o OUT]"
)]
pub(crate) struct Args {
    /// The trace; %r is the rank, %h the host, %p the process id [default: RTL_OUTPUT, or trace.db]
    #[arg(short, long, value_name = "OUT", value_parser = naming::output())]
    output: Option<PathBuf>,
    /// Every mode records each kernel, copy and marker, and only hip records HIP calls [default:
    /// RTL_MODE, or hip]
    #[arg(short, long, value_parser = PossibleValuesParser::new(Mode::NAMES), ignore_case = true)]
    mode: Option<String>,
    /// Record PyTorch's record_function labels, and the steps of vLLM and SGLang, as markers
    #[arg(long)]
    torch_labels: bool,
    /// The same, and each of PyTorch's operators with its shapes, inside graphs too; needs a C++ compiler
    #[arg(long)]
    torch_operators: bool,
    /// Sample the call stacks of the workload and its children, to name what the host does while
    /// the GPU is idle
    #[arg(long, conflicts_with = "no_trace")]
    stacks: bool,
    /// Count markers that match REGEX as steps of the phase NAME; may be repeated
    #[arg(long = "phase", value_name = "NAME=REGEX")]
    phases: Vec<PhaseRule>,
    /// Do not write the export for Perfetto
    #[arg(long)]
    no_perfetto: bool,
    /// Record whole command lines, which may hold secrets, and not only the names of programs and
    /// scripts [default: RTL_KEEP_ARGUMENTS]
    #[arg(long)]
    keep_arguments: bool,
    /// Stop recording when it takes this much disk, such as 500M or 2GiB; the workload goes on
    #[arg(long, value_name = "SIZE", value_parser = amounts::recording_size)]
    max_size: Option<u64>,
    /// Where to keep the recording until the trace is written [default: beside the trace]
    #[arg(long, value_name = "DIR")]
    spool_dir: Option<PathBuf>,
    /// How often to read the GPUs' sensors; 0 for never
    #[arg(long, value_name = "TIME", default_value = "100ms", value_parser = amounts::time)]
    sample_every: Duration,
    /// Print the path of librtl.so, for use without this launcher
    #[arg(long, exclusive = true)]
    library: bool,

    /// Start recording after this long, such as 90, 1.5s or 10m
    #[arg(long, value_name = "TIME", value_parser = amounts::time, help_heading = WINDOW)]
    delay: Option<Duration>,
    /// Record for this long, then write the trace; the workload goes on
    #[arg(long, value_name = "TIME", value_parser = amounts::some_time, help_heading = WINDOW)]
    duration: Option<Duration>,
    /// Record nothing until `rtl trace --start`
    #[arg(long, conflicts_with = "delay", help_heading = WINDOW)]
    paused: bool,
    /// Start recording in an `rtl trace` that is running
    #[arg(long, conflicts_with_all = steer::LAUNCH_ONLY, help_heading = WINDOW)]
    start: bool,
    /// Stop recording in an `rtl trace` that is running, and write its trace
    #[arg(long, conflicts_with = "start", conflicts_with_all = steer::LAUNCH_ONLY, help_heading = WINDOW)]
    stop: bool,

    /// Serve running totals on 127.0.0.1: a page, /signals and /metrics
    #[arg(long, help_heading = LIVE)]
    live: bool,
    /// The port; 0 picks a free one [default: 18259, plus the rank on this host]
    #[arg(long, value_name = "N", requires = "live", help_heading = LIVE)]
    port: Option<u16>,
    /// Write no trace, so that memory and disk stay constant
    #[arg(long, requires = "live", conflicts_with = "output", help_heading = LIVE)]
    no_trace: bool,

    /// The program to run, and its arguments
    #[arg(trailing_var_arg = true, required_unless_present_any = ["start", "stop", "library"])]
    command: Vec<OsString>,
}

pub(super) fn run(args: &Args) -> Result<()> {
    if args.start || args.stop {
        return steer::run(args);
    }
    let installed = Installed::new(LIBRARY)?;
    if args.library {
        return Ok(writeln!(io::stdout(), "{}", installed.library().display())?);
    }
    let status = match launch(args, &installed) {
        Ok(0) => return Ok(()),
        Ok(status) => status,
        Err(error) => {
            let unrunnable = error.downcast_ref().and_then(rtl_record::Error::shell_status);
            let Some(status) = unrunnable else { return Err(error) };
            messages::error(format_args!("{error:#}"));
            status
        }
    };
    process::exit(status.into())
}

/// Returns the workload's status. Once it has started, our own failures are only reported.
fn launch(args: &Args, installed: &Installed) -> Result<u8> {
    let plan = args.plan()?;
    let output = plan.output.clone();
    // Before the workload starts, so that nobody loads a model to learn that the port is taken.
    let port = args.port.unwrap_or(LIVE_PORT.saturating_add(rtl_record::local_rank() as u16));
    let server = args
        .live
        .then(|| LiveServer::bind(port))
        .transpose()
        .context("--live needs another --port")?;
    rtl_record::conflicts().iter().for_each(messages::warning);
    let earlier = output.iter().flat_map(|output| Folder::of_trace(output));
    earlier.for_each(|folder| mention_earlier(&folder));

    let signals = interrupt::take_over(&[SIGINT, SIGTERM, SIGHUP]);
    let mut run = Run::start(plan, installed)?;
    if let Some((server, figures)) = server.zip(run.live.clone()) {
        messages::note(format_args!("live at {} (also /signals and /metrics)", server.url()));
        let warn = |error| messages::warning(format_args!("{:#}", anyhow::Error::from(error)));
        std::thread::spawn(move || server.serve(figures).map_err(warn));
    }
    if args.paused {
        messages::note(format_args!("not recording yet; start with `{}`", steer::hint(args)));
    }
    let folder = run.folder.clone();
    let wanted = Wanted { perfetto: !args.no_perfetto, phases: &args.phases };
    let status = loop {
        match run.next_event() {
            Event::Ended(status) => break status,
            event if tell(&event) => {
                let written = output.as_ref().and_then(|output| results::write(&folder, output));
                written.inspect(|written| written.present(wanted));
            }
            _ => {}
        }
    };

    let pending = output.filter(|_| !folder.is_written());
    let written = pending.as_ref().and_then(|output| results::write(&folder, output));
    drop(run);
    if pending.is_none() || written.as_ref().is_some_and(results::Written::has_every_spool) {
        folder.remove().unwrap_or_else(|error| messages::warning(results::describe(error)));
    }
    // The trace is safe, so what is left may be interrupted like any command.
    drop(signals);
    written.inspect(|written| written.present(wanted));
    Ok(status)
}

/// Returns whether the trace should be written now.
fn tell(event: &Event) -> bool {
    match event {
        Event::Started => messages::note("recording"),
        Event::Stopped => messages::note("recording has stopped; the workload goes on"),
        Event::Stuck => messages::note("recording has stopped; still waiting for the workload"),
        Event::Lingering(pids) => messages::note(format_args!(
            "the command has ended, but left {} running, such as process {}; \
             Ctrl-C writes the trace now",
            units::counted(pids.len() as i64, "worker"),
            pids[0],
        )),
        _ => {}
    }
    matches!(event, Event::Stopped | Event::Stuck)
}

fn mention_earlier(folder: &Folder) {
    let path = shell_word(folder.path());
    messages::warning(match folder.has_launcher() {
        true => {
            format!("another rtl trace is recording in {path}; the later to end gets the name")
        }
        false => format!("an earlier run was not finished; `rtl recover {path}` makes its trace"),
    });
}

impl Args {
    fn named_output(&self) -> Option<PathBuf> {
        let set = |variable| env::var_os(variable).filter(|value| !value.is_empty());
        let from_environment = || set(variables::OUTPUT).or_else(|| set(variables::OLD_OUTPUT));
        self.output.clone().or_else(|| from_environment().map(PathBuf::from))
    }

    fn mode(&self) -> Mode {
        let set = || env::var(variables::MODE).ok().filter(|name| !name.is_empty());
        let Some(name) = self.mode.clone().or_else(set) else { return Mode::default() };
        Mode::from_name(&name.to_ascii_lowercase()).unwrap_or_else(|| {
            messages::warning(format_args!("RTL_MODE={name} is not a mode, so it is hip"));
            Mode::default()
        })
    }

    fn plan(&self) -> Result<Plan> {
        let pattern = self.named_output().unwrap_or(variables::DEFAULT_OUTPUT.into());
        let output = (!self.no_trace).then(|| rtl_record::output_path(&pattern));
        let refusal = |cause| UsageError(format!("{}: {cause}", shell_word(&pattern)));
        Ok(Plan {
            program: self.command[0].clone(),
            arguments: self.command[1..].into(),
            output: output.map(naming::outside_stores).transpose().map_err(refusal)?,
            spool_dir: self.spool_dir.clone(),
            mode: self.mode(),
            max_bytes: self.max_size,
            paused: self.paused,
            delay: self.delay.unwrap_or_default(),
            duration: self.duration,
            torch_labels: self.torch_labels,
            torch_operators: self.torch_operators,
            stacks: self.stacks,
            no_perfetto: self.no_perfetto,
            keep_arguments: self.keep_arguments || variables::is_set(variables::KEEP_ARGUMENTS),
            ignored_signals: interrupt::ignored_signals(),
            sample_period: self.sample_every,
            live: self.live.then(|| Reading::with_phases(&self.phases).options()).transpose()?,
        })
    }
}
