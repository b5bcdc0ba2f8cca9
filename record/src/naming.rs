//! The trace's name, which differs for each rank of a job that starts a launcher for each.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use crate::host;

/// The variables with a process's rank, the job's size, and the rank on this host. Slurm's rank is
/// also set in a batch script, but a step's size only under `srun`.
const JOBS: [[&str; 3]; 4] = [
    ["RANK", "WORLD_SIZE", "LOCAL_RANK"],
    ["OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK"],
    ["PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID"],
    ["SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID"],
];

fn number(variable: &str) -> Option<u32> {
    env::var(variable).ok()?.trim().parse().ok()
}

/// This launcher's rank and its rank on this host, if it may be one of several.
fn ranks() -> Option<(u32, Option<u32>)> {
    let of_several = JOBS.iter().find_map(|[rank, size, local]| {
        // Where only the size is missing, a needless suffix is better than a lost trace.
        let several = number(size).map_or(*rank != "SLURM_PROCID", |size| size > 1);
        Some((number(rank).filter(|_| several)?, number(local)))
    });
    let has_size = JOBS.iter().any(|[_, size, _]| number(size).is_some());
    of_several.or_else(|| Some((number("PMIX_RANK").filter(|_| !has_size)?, None)))
}

/// This launcher's place among those of its job on this host; 0 if it is alone.
pub fn local_rank() -> u32 {
    ranks().map_or(0, |(rank, local)| local.unwrap_or(rank))
}

/// Fills in `%p` (process id), `%h` (host), `%r` (rank) and `%%`. Where there are several ranks and
/// no `%r`, `trace.db` becomes `trace.rank3.db`.
pub fn output_path(pattern: &Path) -> PathBuf {
    let rank = ranks().map(|(rank, _)| rank);
    let (mut path, mut has_rank) = (Vec::new(), false);
    let mut rest = pattern.as_os_str().as_bytes();
    while let [first, after @ ..] = rest {
        let value = match (first, after.first()) {
            (b'%', Some(b'p')) => std::process::id().to_string(),
            (b'%', Some(b'h')) => host::name(),
            (b'%', Some(b'%')) => "%".to_owned(),
            (b'%', Some(b'r')) => {
                has_rank = true;
                rank.unwrap_or(0).to_string()
            }
            _ => {
                path.push(*first);
                rest = after;
                continue;
            }
        };
        path.extend(value.bytes());
        rest = &after[1..];
    }
    let path = PathBuf::from(OsString::from_vec(path));
    match rank.filter(|_| !has_rank && !path.is_dir()) {
        Some(rank) => with_infix(&path, &format!("rank{rank}")),
        None => path,
    }
}

/// `trace.INFIX.db`
pub(crate) fn with_infix(path: &Path, infix: &str) -> PathBuf {
    let parts = [path.file_stem(), Some(infix.as_ref()), path.extension()];
    path.with_file_name(parts.into_iter().flatten().collect::<Vec<_>>().join(OsStr::new(".")))
}

/// Whether `name` is `wanted`, or that of one of its ranks.
pub(crate) fn is_named(name: &OsStr, wanted: &OsStr) -> bool {
    let text = name.to_string_lossy();
    let mut ranks = text.split('.').filter(|part| part.starts_with("rank"));
    name == wanted || ranks.any(|rank| with_infix(wanted.as_ref(), rank) == Path::new(name))
}

/// The folder that holds `path`.
pub(crate) fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(".".as_ref())
}
