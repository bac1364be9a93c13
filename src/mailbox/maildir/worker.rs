//! The task that looks after one Maildir.
//!
//! Hints about single files are served at once. Listing whole folders waits its turn among all
//! mailboxes and is done in batches, between which new mail comes first.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::Result;
use tokio::task::block_in_place;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::disk::Directory;
use super::events::Inbox;
use super::scan::Suspect;
use super::shelf::MaildirShelf;
use super::watcher::Shared;
use crate::lessons::{Role, first_scan_limit};
use crate::mailbox::tracker::Tracker;
use crate::store::FolderId;

/// Messages are read and stored this many at a time.
const BATCH: usize = 250;
/// Even with events, folders whose times have changed are compared this often.
const SWEEP: Duration = Duration::from_secs(600);
/// Without events, this often for each thousand mailboxes.
const POLL: Duration = Duration::from_secs(2);
/// After a failure, the next try waits this long.
const BACK_OFF: Duration = Duration::from_secs(15);

pub(super) struct Worker {
    pub tracker: Tracker,
    pub shelf: MaildirShelf,
    /// For each folder that has one, why a message in it could not be read.
    pub unread: BTreeMap<FolderId, anyhow::Error>,
    /// Messages to look at again, and when.
    later: HashMap<(FolderId, String), (Suspect, Instant)>,
}

impl Worker {
    pub fn new(tracker: Tracker, shelf: MaildirShelf) -> Self {
        Self { tracker, shelf, unread: BTreeMap::new(), later: HashMap::new() }
    }

    /// Loads the folders as the store knows them. They get their roles from [`Worker::find_folders`].
    pub async fn load_folders(&mut self) -> Result<()> {
        let stored = self.tracker.engine.store.folders(self.tracker.mailbox.id).await?;
        self.tracker.folders =
            stored.into_iter().map(|folder| (folder.id, (folder, Role::Trash))).collect();
        Ok(())
    }

    /// Finds the folders as they are now. One that cannot be read is noted, and stops no other.
    pub async fn find_folders(&mut self) -> Result<Vec<Directory>> {
        let found = block_in_place(|| self.shelf.maildir.directories());
        let (directories, unread) = found.map_err(|cause| self.shelf.cannot("read", "", &cause))?;
        self.match_folders(&directories, unread.is_none()).await?;
        self.unread.retain(|folder, _| self.tracker.folders.contains_key(folder));
        self.unread
            .extend(unread.map(|(name, cause)| (0, self.shelf.cannot("read", &name, &cause))));
        Ok(directories)
    }

    async fn handle(&mut self, suspects: &[Suspect]) -> Result<()> {
        let (observed, mut later) = block_in_place(|| self.inspect(suspects));
        for copy in self.tracker.observe(&mut self.shelf, observed).await? {
            let suspect = suspects
                .iter()
                .find(|suspect| suspect.folder == copy.folder && suspect.name == copy.name);
            let patience = |suspect: &Suspect| {
                suspect.since.map_or(Duration::ZERO, |since| since.elapsed() / 4)
            };
            later.extend(suspect.map(|suspect| {
                (suspect.clone(), patience(suspect).max(Duration::from_millis(200)))
            }));
        }
        for (mut suspect, delay) in later {
            suspect.since.get_or_insert_with(std::time::Instant::now);
            self.later
                .insert((suspect.folder, suspect.name.clone()), (suspect, Instant::now() + delay));
        }
        Ok(())
    }

    /// Looks at the files that have had events, and at those that were put off until now.
    async fn look_at_files(&mut self, inbox: &Inbox) -> Result<()> {
        let (files, now) = (std::mem::take(&mut inbox.hints.lock().files), Instant::now());
        for ((folder, name), details) in files {
            let Some((folder, _)) =
                self.tracker.folders.values().find(|(known, _)| known.name == folder)
            else {
                inbox.hint(|hints| hints.everything = true);
                continue;
            };
            let new = Suspect {
                folder: folder.id,
                name: name.clone(),
                details: Vec::new(),
                known: None,
                chosen: false,
                since: None,
            };
            let (suspect, at) = self.later.entry((folder.id, name)).or_insert((new, now));
            suspect.details.extend(details);
            *at = now;
        }
        let mut suspects: Vec<_> = self
            .later
            .extract_if(|_, (_, at)| *at <= now)
            .map(|(_, (suspect, _))| suspect)
            .collect();
        suspects.sort_by_key(|suspect| suspect.folder);
        for in_folder in suspects.chunk_by_mut(|a, b| a.folder == b.folder) {
            let names: Vec<_> = in_folder.iter().map(|suspect| suspect.name.as_str()).collect();
            let mut known =
                self.tracker.engine.store.copies(in_folder[0].folder, Some(&names)).await?;
            in_folder.iter_mut().for_each(|suspect| suspect.known = known.remove(&suspect.name));
        }
        suspects.sort_by_key(|suspect| suspect.known.is_none());
        for batch in suspects.chunks(BATCH) {
            self.handle(batch).await?;
        }
        Ok(())
    }
}

/// A worker, and its place among the others.
pub(super) struct Watch {
    worker: Worker,
    shared: Arc<Shared>,
    inbox: Arc<Inbox>,
    stop: CancellationToken,
    watched: HashSet<(PathBuf, i64)>,
    is_polled: bool,
    /// It has compared all folders with the store since the start.
    has_looked: bool,
    /// The label of the gauge that counts this mailbox.
    state: &'static str,
}

impl Watch {
    /// The caller has counted the mailbox as scanning.
    pub async fn run(
        worker: Worker,
        shared: Arc<Shared>,
        inbox: Arc<Inbox>,
        stop: CancellationToken,
    ) {
        let (engine, part) =
            (Arc::clone(&shared.engine), format!("mailbox {}", worker.tracker.mailbox.name));
        let gauge = |state: &str| engine.metrics.mailboxes.with_label_values(&[state]);
        let mut watch = Self {
            worker,
            shared,
            inbox,
            stop,
            watched: HashSet::new(),
            is_polled: false,
            has_looked: false,
            state: "scanning",
        };
        while let Err(cause) = watch.serve(&part).await {
            engine.note_problem(&part, Some(&cause));
            watch.enter("failed");
            if watch.stop.run_until_cancelled(tokio::time::sleep(BACK_OFF)).await.is_none() {
                break;
            }
        }
        let _ = block_in_place(|| watch.shared.events.update(&mut watch.watched, HashSet::new()));
        watch.worker.shelf.settle().await;
        gauge(watch.state).dec();
        engine.forget_problem(&part);
    }

    fn enter(&mut self, state: &'static str) {
        let gauges = &self.worker.tracker.engine.metrics.mailboxes;
        gauges.with_label_values(&[std::mem::replace(&mut self.state, state)]).dec();
        gauges.with_label_values(&[state]).inc();
    }

    /// Works until it is stopped, or something fails that the next try may mend.
    async fn serve(&mut self, part: &str) -> Result<()> {
        let (shared, inbox, stop) =
            (Arc::clone(&self.shared), Arc::clone(&self.inbox), self.stop.clone());
        let Some(turn) = stop.run_until_cancelled(shared.short_turns.acquire()).await else {
            return Ok(());
        };
        self.start().await?;
        drop(turn);
        let mut sweep_at = Instant::now();
        // The place in the queue is kept while hints are served.
        let mut turn = None;
        loop {
            self.worker.look_at_files(&inbox).await?;
            self.worker.shelf.touch();
            self.report(part);
            let has_chores = {
                let mut hints = inbox.hints.lock();
                hints.everything |= sweep_at <= Instant::now();
                hints.everything || hints.rescore || hints.due
            };
            if has_chores && turn.is_none() {
                let turns = if self.worker.tracker.mailbox.scanned {
                    &shared.short_turns
                } else {
                    &shared.first_scans
                };
                turn = Some(Box::pin(turns.acquire()));
            }
            let put_off =
                self.worker.later.values().map(|&(_, at)| at).chain(self.worker.shelf.next_touch());
            let wake_at = put_off
                .fold(if has_chores { Instant::now() + SWEEP } else { sweep_at }, Instant::min);
            let _permit = tokio::select! {
                () = stop.cancelled() => return Ok(()),
                () = inbox.wake.notified() => continue,
                () = sleep_until(wake_at) => continue,
                Some(permit) = async { Some(turn.as_mut()?.await) } => permit?,
            };
            turn = None;
            if std::mem::take(&mut inbox.hints.lock().everything) {
                self.look_everywhere().await?;
                self.has_looked = true;
                let poll = POLL * (1 + shared.mailboxes.load(Ordering::Relaxed) as u32 / 1000);
                sweep_at = Instant::now()
                    + if self.is_polled { poll } else { SWEEP.mul_f32(0.5 + fastrand::f32()) };
            }
            self.do_chores().await?;
        }
    }

    async fn do_chores(&mut self) -> Result<()> {
        let Worker { tracker, shelf, .. } = &mut self.worker;
        if std::mem::take(&mut self.inbox.hints.lock().rescore) {
            tracker.rescore(shelf).await?;
        }
        if std::mem::take(&mut self.inbox.hints.lock().due) && tracker.handle_due(shelf).await? {
            self.inbox.hint(|hints| hints.due = true);
        }
        Ok(())
    }

    fn report(&mut self, part: &str) {
        self.worker.tracker.engine.note_problem(part, self.worker.unread.values().next());
        self.enter(match (self.has_looked, self.is_polled) {
            (false, _) => "scanning",
            (true, true) => "polling",
            (true, false) => "watching",
        });
    }

    /// Starts watching, and hints at the mail that came before the watches were in place.
    async fn start(&mut self) -> Result<()> {
        self.worker.load_folders().await?;
        self.watch_folders().await?;
        let Worker { tracker, shelf, .. } = &self.worker;
        for (folder, _) in tracker
            .folders
            .values()
            .filter(|(_, role)| *role == Role::Inbox && !tracker.mailbox.scanned)
        {
            let Ok(Some(open)) = shelf.maildir.folder(&folder.name) else { continue };
            for (name, detail) in block_in_place(|| open.list_in("new")).unwrap_or_default() {
                if open.times(&name, &detail).is_ok_and(|times| {
                    times.is_some_and(|times| times.changed >= tracker.mailbox.since)
                }) {
                    self.inbox.hint(|hints| {
                        hints.files.entry((folder.name.clone(), name)).or_default().push(detail)
                    });
                }
            }
        }
        Ok(())
    }

    /// Finds the folders and watches them. What it returns was read after the watches were in place.
    async fn watch_folders(&mut self) -> Result<Vec<Directory>> {
        loop {
            let directories = self.worker.find_folders().await?;
            let maildir = &self.worker.shelf.maildir;
            let paths = directories.iter().flat_map(|found| {
                let path: PathBuf = maildir.path.join(&found.name).components().collect();
                let inner: Vec<_> =
                    found.subfolders.iter().map(|subfolder| path.join(subfolder)).collect();
                inner.into_iter().chain([path]).map(|path| (path, found.identity))
            });
            let before = self.watched.clone();
            let outcome =
                block_in_place(|| self.shared.events.update(&mut self.watched, paths.collect()));
            self.is_polled = outcome.is_err() || maildir.is_shared();
            if let Err(cause) = &outcome {
                self.shared.warn_of_polling.call_once(|| tracing::warn!("{cause}"));
            }
            if outcome.is_err() || self.watched == before {
                return Ok(directories);
            }
        }
    }

    /// Compares every folder that has changed with the store.
    async fn look_everywhere(&mut self) -> Result<()> {
        let stamps: HashMap<_, _> = self
            .watch_folders()
            .await?
            .into_iter()
            .map(|found| (found.name, found.stamp))
            .collect();
        let (worker, engine) = (&mut self.worker, Arc::clone(&self.shared.engine));
        let (mut listed, mut suspects) = (Vec::new(), Vec::new());
        for (folder, _) in worker.tracker.folders.values().cloned().collect::<Vec<_>>() {
            if let Some(&stamp) =
                stamps.get(&folder.name).filter(|&&stamp| stamp == 0 || stamp != folder.stamp)
            {
                worker.unread.remove(&folder.id);
                match worker.differences(&folder).await {
                    Ok(found) => suspects.extend(found),
                    Err(cause) => _ = worker.unread.insert(folder.id, cause),
                }
                listed.push((folder, stamp));
            }
        }
        suspects
            .retain(|suspect| !worker.later.contains_key(&(suspect.folder, suspect.name.clone())));
        let was_erased =
            !suspects.is_empty() && engine.was_erased(&worker.tracker.mailbox.name).await?;
        let limit = if was_erased {
            0
        } else {
            first_scan_limit(self.shared.mailboxes.load(Ordering::Relaxed))
        };
        let suspects = block_in_place(|| worker.prioritise(suspects, limit));
        if !self.work_through(&suspects).await? {
            return Ok(());
        }
        let Worker { tracker, unread, later, .. } = &mut self.worker;
        let is_done = |id: FolderId| {
            !unread.contains_key(&id) && !later.keys().any(|(folder, _)| *folder == id)
        };
        let done = listed
            .into_iter()
            .filter(|(folder, stamp)| *stamp != folder.stamp && is_done(folder.id));
        let mut done: Vec<_> =
            done.map(|(folder, stamp)| crate::store::Folder { stamp, ..folder }).collect();
        if !done.is_empty() {
            engine.store.put_folders(tracker.mailbox.id, &mut done, &[]).await?;
            done.into_iter().for_each(|folder| {
                _ = tracker.folders.entry(folder.id).and_modify(|(known, _)| *known = folder)
            });
        }
        if !std::mem::replace(&mut tracker.mailbox.scanned, true) {
            engine.store.put_mailboxes(std::slice::from_mut(&mut tracker.mailbox)).await?;
            // Mail that came during the scan met a model that knew less.
            self.inbox.hint(|hints| hints.rescore = true);
        }
        Ok(())
    }

    /// Handles a backlog, and between its batches whatever has had an event. Returns whether it finished.
    async fn work_through(&mut self, suspects: &[Suspect]) -> Result<bool> {
        let backlog = self.shared.engine.metrics.backlog.clone();
        let (mut left, mut outcome) = (suspects, Ok(()));
        backlog.add(left.len() as i64);
        while !left.is_empty() && outcome.is_ok() && !self.stop.is_cancelled() {
            let batch = left.split_off(..BATCH.min(left.len())).unwrap_or_default();
            outcome =
                self.worker.handle(batch).await.and(self.worker.look_at_files(&self.inbox).await);
            self.worker.shelf.touch();
            self.shared.scanned.fetch_add(batch.len(), Ordering::Relaxed);
            backlog.sub(batch.len() as i64);
        }
        backlog.sub(left.len() as i64);
        outcome.map(|()| left.is_empty())
    }
}
