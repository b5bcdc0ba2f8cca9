//! Removes runs, and what killed writers left behind.

use std::collections::HashSet;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::{Error, Run, Store, manifest};

impl Store {
    /// The manifest goes first, so no new reader meets half a run.
    pub fn remove(&self, run: &Run) -> Result<(), Error> {
        self.objects.delete(&[manifest::path_of(&run.name)])?;
        let paths: Vec<_> = run.files().map(|file| file.path.clone()).collect();
        self.objects.delete(&paths)?;
        self.objects.tidy(&paths, UNIX_EPOCH);
        Ok(())
    }

    /// Deletes the files that belong to no run and are older than `age`, which must be longer than
    /// any writer at work will take. Returns the size of each.
    pub fn clean(&self, age: Duration) -> Result<Vec<u64>, Error> {
        let before = SystemTime::now().checked_sub(age).unwrap_or(UNIX_EPOCH);
        // Files first: a run that is added meanwhile then keeps its own.
        let listed = self.objects.list_all(&["tables".into(), "traces".into()])?;
        let runs = self.runs()?;
        let kept: HashSet<_> = runs.iter().flat_map(Run::files).map(|file| &file.path).collect();
        let left = listed.into_iter().filter(|object| {
            manifest::owner_of(&object.path).is_some()
                && !kept.contains(&object.path)
                && object.modified < before
        });
        let (paths, sizes): (Vec<_>, _) = left.map(|object| (object.path, object.bytes)).unzip();
        self.objects.delete(&paths)?;
        self.objects.tidy(&paths, before);
        Ok(sizes)
    }
}
