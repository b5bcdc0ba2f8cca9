//! `--start` and `--stop`, which act on a run that another `rtl trace` has launched.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use rtl_record::Folder;

use super::Args;
use super::results::{self, Wanted};
use crate::messages;
use crate::naming::shell_word;

/// The arguments that mean nothing once the workload is running.
pub(super) const LAUNCH_ONLY: [&str; 12] = [
    "command",
    "mode",
    "torch_labels",
    "torch_operators",
    "stacks",
    "keep_arguments",
    "max_size",
    "sample_every",
    "delay",
    "duration",
    "paused",
    "live",
];

pub(super) fn run(args: &Args) -> Result<()> {
    let output = args.named_output();
    let beside = output.as_deref().and_then(Path::parent).filter(|it| *it != Path::new(""));
    let place = args.spool_dir.as_deref().or(beside).unwrap_or(".".as_ref());
    // The name of a pattern is not known here, so it stands for any.
    let name = output.as_deref().and_then(Path::file_name);
    let name = name.filter(|name| !name.as_encoded_bytes().contains(&b'%'));
    let mut folders = Folder::find(place, name);
    folders.retain(|folder| folder.has_launcher() || !folder.running_processes().is_empty());
    ensure!(
        !folders.is_empty(),
        "no rtl trace is recording {}in {}; give the -o and --spool-dir that it was started with",
        name.map(|name| format!("{} ", name.display())).unwrap_or_default(),
        shell_word(place),
    );
    // All ranks first, so that their windows agree.
    let mut changed = false;
    for folder in &folders {
        changed |= folder.set_recording(args.start)?;
    }
    messages::note(match (args.start, changed) {
        (true, true) => "recording",
        (true, false) => "already recording",
        (false, true) => "recording has stopped; the workload goes on",
        (false, false) => "recording had already stopped",
    });
    for folder in folders.iter().filter(|folder| args.stop && folder.wants_trace()) {
        let perfetto = folder.wants_perfetto() && !args.no_perfetto;
        let written = results::write(folder, &from_here(folder.output()));
        written.inspect(|written| written.present(Wanted { perfetto, phases: &args.phases }));
    }
    Ok(())
}

fn from_here(path: PathBuf) -> PathBuf {
    let shorter =
        env::current_dir().ok().and_then(|here| Some(path.strip_prefix(here).ok()?.into()));
    shorter.unwrap_or(path)
}

/// The command that starts the recording of a run with these arguments.
pub(super) fn hint(args: &Args) -> String {
    let spool_dir = args.spool_dir.clone().or_else(|| args.no_trace.then(env::temp_dir));
    let flags =
        [("-o", args.named_output().filter(|_| !args.no_trace)), ("--spool-dir", spool_dir)];
    let flags = flags
        .iter()
        .filter_map(|(flag, path)| Some(format!(" {flag} {}", shell_word(path.as_ref()?))));
    format!("rtl trace --start{}", flags.collect::<String>())
}
