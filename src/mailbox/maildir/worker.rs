//! Works through a Maildir's files that may have changed, and comes back to those that were put off.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use anyhow::Result;
use tokio::task::block_in_place;
use tokio::time::Instant;

use super::backend::MaildirBackend;
use super::candidate::Candidate;
use super::disk::Directory;
use crate::lessons::Role;
use crate::mailbox::folders::Likeness;
use crate::mailbox::hints::HintQueue;
use crate::mailbox::tracker::Tracker;
use crate::store::{FolderId, FoundFolder};

/// Messages are read and stored this many at a time.
pub(super) const BATCH: usize = 250;

pub(in crate::mailbox) struct Worker {
    pub tracker: Tracker,
    pub backend: MaildirBackend,
    /// For each folder that has one, why a message in it could not be read.
    pub unread: BTreeMap<FolderId, anyhow::Error>,
    /// Why a directory could not be searched for folders.
    pub unlisted: Option<anyhow::Error>,
    /// In nanoseconds, when the folders were last listed after a start or a change among them.
    /// A file that is older than this and appears later has been moved.
    pub(super) listed_at: Option<i64>,
    /// Messages to look at again, and when.
    pub(super) later: HashMap<(FolderId, String), (Candidate, Instant)>,
}

impl Worker {
    pub fn new(tracker: Tracker, backend: MaildirBackend) -> Self {
        Self {
            tracker,
            backend,
            unread: BTreeMap::new(),
            unlisted: None,
            listed_at: None,
            later: HashMap::new(),
        }
    }

    /// Finds the folders as they are now. One that cannot be read is noted, and stops no other.
    pub async fn find_folders(&mut self) -> Result<Vec<Directory>> {
        let found = block_in_place(|| self.backend.maildir.directories());
        let (directories, unread) =
            found.map_err(|cause| self.backend.cannot("read", "", &cause))?;
        let found = self.backend.maildir.with_roles(directories, &self.tracker.settings.folders);
        let folder = |(found, role): &(Directory, Role)| FoundFolder {
            name: found.name.clone(),
            role: *role,
            identity: found.identity,
            stamp: found.stamp,
        };
        let folders =
            found.iter().filter(|(it, _)| !it.subfolders.is_empty()).map(folder).collect();
        self.tracker.match_folders(folders, unread.is_none(), &Likeness::default()).await?;
        self.unread.retain(|folder, _| self.tracker.folders.contains_key(folder));
        self.unlisted = unread.map(|(name, cause)| self.backend.cannot("read", &name, &cause));
        Ok(found.into_iter().map(|(directory, _)| directory).collect())
    }

    pub(super) async fn handle(&mut self, candidates: &[Candidate]) -> Result<()> {
        let (observed, mut later) = block_in_place(|| self.inspect(candidates));
        for copy in self.tracker.observe(&mut self.backend, observed).await? {
            let candidate = candidates
                .iter()
                .find(|candidate| candidate.folder == copy.folder && candidate.name == copy.name);
            let patience = |candidate: &Candidate| {
                candidate.since.map_or(Duration::ZERO, |since| since.elapsed() / 4)
            };
            later.extend(candidate.map(|candidate| {
                (candidate.clone(), patience(candidate).max(Duration::from_millis(200)))
            }));
        }
        for (mut candidate, delay) in later {
            candidate.since.get_or_insert_with(std::time::Instant::now);
            self.later.insert(
                (candidate.folder, candidate.name.clone()),
                (candidate, Instant::now() + delay),
            );
        }
        Ok(())
    }

    /// Looks at the files that have had events, and at those that were put off until now.
    pub(super) async fn look_at_files(&mut self, queue: &HintQueue) -> Result<()> {
        let (files, now) = (std::mem::take(&mut queue.hints.lock().files), Instant::now());
        for ((folder, name), details) in files {
            let Some(folder) = self.tracker.folders.values().find(|known| known.name == folder)
            else {
                queue.hint(|hints| hints.everything = true);
                continue;
            };
            let new = Candidate {
                folder: folder.id,
                name: name.clone(),
                details: Vec::new(),
                known: None,
                chosen: false,
                has_had_event: true,
                since: None,
            };
            let (candidate, at) = self.later.entry((folder.id, name)).or_insert((new, now));
            candidate.details.extend(details);
            *at = now;
        }
        let mut candidates: Vec<_> = self
            .later
            .extract_if(|_, (_, at)| *at <= now)
            .map(|(_, (candidate, _))| candidate)
            .collect();
        candidates.sort_by_key(|candidate| candidate.folder);
        for in_folder in candidates.chunk_by_mut(|a, b| a.folder == b.folder) {
            let names: Vec<_> = in_folder.iter().map(|candidate| candidate.name.as_str()).collect();
            let mut known = self.tracker.records.copies(in_folder[0].folder, Some(&names)).await?;
            in_folder
                .iter_mut()
                .for_each(|candidate| candidate.known = known.remove(&candidate.name));
        }
        candidates.sort_by_key(|candidate| candidate.known.is_none());
        for batch in candidates.chunks(BATCH) {
            self.handle(batch).await?;
        }
        Ok(())
    }
}
