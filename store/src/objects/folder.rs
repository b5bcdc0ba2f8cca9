//! What a folder needs and a bucket does not.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;
use object_store::ObjectStoreExt;

use super::{Objects, was_made};
use crate::Error;
use crate::manifest::unique_id;

/// Unfinished files lie here, where no other tool that reads a table's folder meets them.
const DRAFTS: &str = ".drafts";

pub(super) struct Folder(pub(super) PathBuf);

impl Folder {
    /// `object_store` never syncs, so after a power cut a manifest could outlive its files.
    pub(super) fn put(
        &self,
        objects: &Objects,
        path: &str,
        data: Bytes,
        if_absent: bool,
    ) -> Result<bool, Error> {
        let failure =
            |cause: String| Error::Access { action: "write", path: objects.show(path), cause };
        let draft = format!("{DRAFTS}/{}", unique_id()?);
        let (from, to) = (objects.key(&draft)?, objects.key(path)?);
        let service = Arc::clone(&objects.service);
        let written = objects.upload(&draft, data).and_then(|()| {
            sync(&self.0.join(&draft)).map_err(|cause| failure(cause.to_string()))?;
            objects.wait("write", path, async move {
                if if_absent {
                    was_made(service.copy_if_not_exists(&from, &to).await)
                } else {
                    service.rename(&from, &to).await.map(|()| true)
                }
            })
        });
        let _ = fs::remove_file(self.0.join(&draft));
        let made = written.map_err(|error| match error {
            Error::Access { cause, .. } => failure(cause),
            other => other,
        })?;
        // Some file systems cannot sync a folder.
        Path::new(path).ancestors().skip(1).for_each(|folder| drop(sync(&self.0.join(folder))));
        Ok(made)
    }

    pub(super) fn tidy(&self, deleted: &[String], before: SystemTime) {
        for path in deleted {
            let folders = Path::new(path).ancestors().skip(1);
            // Those of one run alone: another writer may be about to use the others.
            let own = if path.starts_with("traces/") { 2 } else { 1 };
            folders.take(own).for_each(|folder| drop(fs::remove_dir(self.0.join(folder))));
        }
        for draft in fs::read_dir(self.0.join(DRAFTS)).into_iter().flatten().flatten() {
            if draft.metadata().and_then(|it| it.modified()).is_ok_and(|time| time < before) {
                let _ = fs::remove_file(draft.path());
            }
        }
    }
}

fn sync(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}
