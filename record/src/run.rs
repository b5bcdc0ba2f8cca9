//! Starts a workload under capture, and watches over it until it and its workers have ended.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, thread};

use rtl_analyze::Options;
use rtl_spool::Control;
use rtl_spool::env::{KEEP_ARGUMENTS, Mode};
use rustix::io::Errno;
use rustix::process::{Pid, WaitOptions};

use crate::journal::Journal;
use crate::signals::Forwarder;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
use crate::stacks::StackSampler;
use crate::telemetry::Sampler;
use crate::{Error, Folder, Installed, Live, environment, naming, write};

pub(crate) const TICK: Duration = Duration::from_millis(10);
/// How long processes that the command left behind have to end, or to begin recording.
const GRACE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Plan {
    pub program: OsString,
    pub arguments: Vec<OsString>,
    /// None for live figures alone.
    pub output: Option<PathBuf>,
    /// Where the [`Folder`] goes. By default it is beside the output, or else temporary.
    pub spool_dir: Option<PathBuf>,
    pub mode: Mode,
    pub max_bytes: Option<u64>,
    pub paused: bool,
    pub delay: Duration,
    /// How long each window lasts.
    pub duration: Option<Duration>,
    pub torch_labels: bool,
    pub torch_operators: bool,
    pub stacks: bool,
    pub no_perfetto: bool,
    /// Record whole command lines, not only the names of programs and scripts.
    pub keep_arguments: bool,
    /// The signals that this process was started ignoring: a bit for each, from signal 1.
    pub ignored_signals: u64,
    /// Zero for no telemetry.
    pub sample_period: Duration,
    /// With the phase rules of the live figures, if they are wanted.
    pub live: Option<Options>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Event {
    /// The delay has passed.
    Started,
    /// The duration has passed, and the workload goes on.
    Stopped,
    /// The workload has been told twice to end, and has not. Recording is now off.
    Stuck,
    /// The command has succeeded, but these processes of its own are still recording.
    Lingering(Vec<u32>),
    /// With the status that a shell would give: 128 plus the signal, if one killed it.
    Ended(u8),
}

pub struct Run {
    pub folder: Folder,
    control: Control,
    forwarder: Forwarder,
    pub live: Option<Live>,
    sampler: Option<Sampler>,
    stacks: Option<StackSampler>,
    start_at: Option<Instant>,
    duration: Option<Duration>,
    window_opened: Option<Instant>,
    /// The command's status, when it ended, and how many interruptions there had been by then.
    ended: Option<(u8, Instant, u32)>,
    lingering: bool,
    _journal: Journal,
}

impl Run {
    /// Takes over the process's signals and children, so there can be only one.
    pub fn start(mut plan: Plan, installed: &Installed) -> Result<Self, Error> {
        let place = match &plan.output {
            Some(output) => {
                // An earlier trace may be named on the command line; the workload's own files stay put.
                let words = [&plan.program].into_iter().chain(&plan.arguments).map(PathBuf::from);
                let inputs =
                    if write::target(output).holds_recording() { vec![] } else { words.collect() };
                write::prepare(output, &inputs).map(|_| naming::parent(output).into())?
            }
            None => env::temp_dir(),
        };
        let forwarder = Forwarder::start(plan.ignored_signals).map_err(Error::Supervise)?;
        let (folder, journal) = Folder::create(plan.spool_dir.as_ref().unwrap_or(&place), &plan)?;
        let control = folder.control()?;
        let stacks = plan.stacks.then(|| StackSampler::prepare(&folder, &plan)).transpose();
        let stacks = stacks.map_err(Error::file("sample stacks into", folder.path()));
        let stacks = stacks
            .and_then(|stacks| spawn(&plan, installed, &folder, &forwarder).map(|()| stacks))
            .inspect_err(|_| drop(folder.remove()))?;
        stacks.iter().for_each(StackSampler::begin);
        let sampler = Sampler::start(&folder, &plan);
        let live = plan.live.take().map(|options| {
            let readings = sampler.as_ref().map(|it| it.latest.clone()).unwrap_or_default();
            Live::start(&folder, &plan, options, readings)
        });
        Ok(Self {
            folder,
            control,
            forwarder,
            live,
            sampler,
            stacks,
            start_at: Instant::now().checked_add(plan.delay).filter(|_| !plan.delay.is_zero()),
            duration: plan.duration,
            window_opened: None,
            ended: None,
            lingering: false,
            _journal: journal,
        })
    }

    /// Waits for the next thing to tell or to do. The last is [`Event::Ended`].
    pub fn next_event(&mut self) -> Event {
        loop {
            let has_children = self.reap();
            if let Some(event) = self.end(has_children).or_else(|| self.window()) {
                return event;
            }
            thread::sleep(if self.lingering { 10 * TICK } else { TICK });
        }
    }

    /// Returns whether any child is left.
    fn reap(&mut self) -> bool {
        let mut state = self.forwarder.state();
        loop {
            match rustix::process::wait(WaitOptions::NOHANG) {
                // A stop is the stack sampler's.
                Ok(Some((pid, status))) if Some(pid) == state.workload && !status.stopped() => {
                    let killed = status.terminating_signal().map(|signal| 128 + signal);
                    let status = killed.or(status.exit_status()).unwrap_or(1) as u8;
                    state.workload = None;
                    self.ended = Some((status, Instant::now(), state.interruptions));
                }
                Ok(Some(_)) | Err(Errno::INTR) => {}
                Ok(None) => return true,
                Err(_) => {
                    self.ended.get_or_insert((1, Instant::now(), state.interruptions));
                    return false;
                }
            }
        }
    }

    fn end(&mut self, has_children: bool) -> Option<Event> {
        let mut state = self.forwarder.state();
        let Some((status, when, interruptions)) = self.ended else {
            state.insisted.take_if(|insisted| insisted.elapsed() > GRACE)?;
            let _ = self.folder.set_recording(false);
            self.start_at = None;
            return Some(Event::Stuck);
        };
        if has_children && state.interruptions == interruptions {
            if when.elapsed() < GRACE {
                return None;
            }
            // After a failure, workers may wait for ever for a parent that is gone.
            let running = self.folder.running_processes();
            if status == 0 && interruptions == 0 && !running.is_empty() {
                let is_news = !std::mem::replace(&mut self.lingering, true);
                return is_news.then_some(Event::Lingering(running));
            }
        }
        state.over = Some(Instant::now());
        (self.sampler, self.stacks) = (None, None);
        self.live.iter().for_each(Live::stop);
        Some(Event::Ended(status))
    }

    fn window(&mut self) -> Option<Event> {
        if self.start_at.take_if(|at| Instant::now() >= *at).is_some()
            && self.folder.set_recording(true).unwrap_or(false)
        {
            return Some(Event::Started);
        }
        let duration = self.duration?;
        // `rtl trace --start` opens a window behind our back.
        if self.control.is_paused().unwrap_or(true) {
            self.window_opened = None;
            return None;
        }
        if self.window_opened.get_or_insert_with(Instant::now).elapsed() < duration {
            return None;
        }
        self.window_opened = None;
        self.folder.set_recording(false).unwrap_or(false).then_some(Event::Stopped)
    }
}

/// Where there is no ROCm, there is no sampler.
#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
struct StackSampler;

#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
impl StackSampler {
    fn prepare(_: &Folder, _: &Plan) -> std::io::Result<Self> {
        Err(std::io::ErrorKind::Unsupported.into())
    }

    fn begin(&self) {}
}

fn spawn(
    plan: &Plan,
    installed: &Installed,
    folder: &Folder,
    forwarder: &Forwarder,
) -> Result<(), Error> {
    let mut command = Command::new(&plan.program);
    command.args(&plan.arguments);
    environment::capture(&mut command, installed, folder.path(), plan.mode);
    if plan.keep_arguments {
        command.env(KEEP_ARGUMENTS, "1");
    }
    if plan.torch_labels || plan.torch_operators {
        environment::torch_labels(&mut command, installed, plan.torch_operators);
    }
    // Orphans then become our children, which is how we know when all have ended.
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
    // With the lock held, a signal that comes now waits until there is a process to get it.
    let mut state = forwarder.state();
    let failure = |source| Error::Spawn { command: plan.program.display().to_string(), source };
    state.workload = Some(Pid::from_child(&command.spawn().map_err(failure)?));
    Ok(())
}
