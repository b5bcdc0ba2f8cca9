//! Finds the workload's processes. Orphans are among them, since the launcher adopts those.

use std::fs;
use std::path::Path;

use foldhash::HashMap;

/// For each process of the machine, whether it descends from this one.
#[derive(Default)]
pub(super) struct Descendants(HashMap<i32, bool>);

impl Descendants {
    pub(super) fn find(&mut self) -> Vec<i32> {
        let mut all = numbered_in("/proc".as_ref());
        all.sort_unstable();
        self.0.retain(|pid, _| all.binary_search(pid).is_ok());
        all.retain(|&pid| self.is_one(pid) == Some(true));
        all
    }

    /// None if an ancestor has just ended, so that it has to be asked again.
    fn is_one(&mut self, pid: i32) -> Option<bool> {
        if let Some(&known) = self.0.get(&pid) {
            return Some(known);
        }
        // The program's name, in brackets, may hold anything.
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        let parent: i32 = stat.rsplit_once(')')?.1.split_whitespace().nth(1)?.parse().ok()?;
        let is_one = parent == std::process::id() as i32 || parent > 0 && self.is_one(parent)?;
        self.0.insert(pid, is_one);
        Some(is_one)
    }
}

pub(super) fn numbered_in(folder: &Path) -> Vec<i32> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}
