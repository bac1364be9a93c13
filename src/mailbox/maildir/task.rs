//! The task that looks after one Maildir.
//!
//! Hints about single files are served at once. Listing whole folders waits its turn among all
//! mailboxes and is done in batches, between which new mail comes first.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::Result;
use tokio::task::block_in_place;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::backend::MaildirBackend;
use super::candidate::Candidate;
use super::disk::{Directory, Maildir};
use super::provenance::is_old;
use super::worker::{BATCH, Worker};
use crate::engine::now_nanos;
use crate::lessons::Role;
use crate::mailbox::hints::HintQueue;
use crate::mailbox::shared::Shared;
use crate::mailbox::status::{State, StatusReporter};
use crate::mailbox::tracker::Tracker;
use crate::store::{Folder, FolderId};

/// Even with events, folders whose times have changed are compared this often.
const SWEEP: Duration = Duration::from_secs(600);
/// Without events, this often for each thousand mailboxes.
const POLL: Duration = Duration::from_secs(2);
/// After a failure, the next try waits this long.
const BACK_OFF: Duration = Duration::from_secs(15);

/// Copying one message and putting it in place takes at most this many nanoseconds.
const SLOWEST_COPY: i64 = 500_000_000;

/// A worker, and what it needs to take turns with the other mailboxes.
struct Watch {
    worker: Worker,
    shared: Arc<Shared>,
    queue: Arc<HintQueue>,
    stop: CancellationToken,
    watched: HashSet<(PathBuf, i64)>,
    is_polled: bool,
    /// It has compared all folders with the store since the start.
    has_looked: bool,
    status: StatusReporter,
}

/// Works until it is stopped.
pub(in crate::mailbox) async fn watch(
    maildir: Maildir,
    tracker: Tracker,
    status: StatusReporter,
    shared: Arc<Shared>,
    queue: Arc<HintQueue>,
    stop: CancellationToken,
) {
    shared.events.route(&maildir.path, Some(Arc::clone(&queue)));
    let worker = Worker::new(tracker, MaildirBackend::new(maildir));
    let mut watch = Watch {
        worker,
        shared,
        queue,
        stop,
        watched: HashSet::new(),
        is_polled: false,
        has_looked: false,
        status,
    };
    while let Err(cause) = watch.serve().await {
        watch.status.report(State::Failed, Some(&cause));
        if watch.shared.offer(watch.worker.tracker.mailbox.id).await
            || watch.stop.run_until_cancelled(watch.shared.back_off(BACK_OFF)).await.is_none()
        {
            break;
        }
    }
    watch.shared.events.route(&watch.worker.backend.maildir.path, None);
    let _ = block_in_place(|| watch.shared.events.update(&mut watch.watched, HashSet::new()));
    watch.worker.backend.settle().await;
}

impl Watch {
    /// Works until it is stopped, or something fails that the next try may mend.
    async fn serve(&mut self) -> Result<()> {
        let (shared, queue, stop) =
            (Arc::clone(&self.shared), Arc::clone(&self.queue), self.stop.clone());
        let Some(turn) = stop.run_until_cancelled(shared.short_turns.acquire()).await else {
            return Ok(());
        };
        self.start().await?;
        drop(turn);
        let mut sweep_at = Instant::now();
        // The place in the queue is kept while hints are served.
        let mut turn = None;
        loop {
            self.worker.look_at_files(&queue).await?;
            self.worker.backend.touch();
            self.report();
            let has_work = {
                let mut hints = queue.hints.lock();
                hints.everything |= sweep_at <= Instant::now();
                self.worker.tracker.imports.is_due()
                    || hints.everything
                    || hints.rescore
                    || hints.due
                    || hints.pending_moves
            };
            if has_work && turn.is_none() {
                let turns = if self.worker.tracker.mailbox.scanned {
                    &shared.short_turns
                } else {
                    &shared.first_scans
                };
                turn = Some(Box::pin(turns.acquire()));
            }
            let put_off = self
                .worker
                .later
                .values()
                .map(|&(_, at)| at)
                .chain(self.worker.backend.next_touch());
            let wake_at = put_off
                .chain(self.worker.tracker.imports.due.filter(|_| !has_work))
                .fold(if has_work { Instant::now() + SWEEP } else { sweep_at }, Instant::min);
            let _permit = tokio::select! {
                () = stop.cancelled() => return Ok(()),
                () = queue.wake.notified() => continue,
                () = sleep_until(wake_at) => continue,
                Some(permit) = async { Some(turn.as_mut()?.await) } => permit?,
            };
            turn = None;
            if std::mem::take(&mut queue.hints.lock().everything) {
                self.look_everywhere().await?;
                self.has_looked = true;
                let poll = POLL * (1 + shared.mailboxes.load(Ordering::Relaxed) as u32 / 1000);
                sweep_at = Instant::now()
                    + if self.is_polled { poll } else { SWEEP.mul_f32(0.5 + fastrand::f32()) };
            }
            if self.worker.tracker.imports.is_due() {
                let Worker { tracker, backend, .. } = &mut self.worker;
                tracker.learn_imported(backend, shared.first_scan_limit(tracker, 1).await?).await?;
            }
            self.worker.tracker.do_requested_work(&mut self.worker.backend, &queue).await?;
        }
    }

    fn report(&mut self) {
        let state = match (self.has_looked, self.is_polled) {
            (false, _) => State::Scanning,
            (true, true) => State::Polling,
            (true, false) => State::Watching,
        };
        let Worker { unlisted, unread, .. } = &self.worker;
        self.status.report(state, unlisted.as_ref().or(unread.values().next()));
    }

    /// Starts watching, and hints at the mail that came before the watches were in place.
    async fn start(&mut self) -> Result<()> {
        self.worker.tracker.load_folders().await?;
        self.watch_folders().await?;
        let Worker { tracker, backend, .. } = &self.worker;
        for folder in tracker
            .folders
            .values()
            .filter(|folder| folder.role == Role::Inbox && !tracker.mailbox.scanned)
        {
            let Ok(Some(open)) = backend.maildir.folder(&folder.name) else { continue };
            for (name, detail) in block_in_place(|| open.list_in("new")).unwrap_or_default() {
                if open
                    .times(&name, &detail)
                    .is_ok_and(|times| times.is_some_and(|times| !is_old(times, tracker)))
                {
                    self.queue.hint(|hints| {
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
            let maildir = &self.worker.backend.maildir;
            let paths = directories.iter().flat_map(|found| {
                let path: PathBuf = maildir.path.join(&found.name).components().collect();
                let inner: Vec<_> = found
                    .subfolders
                    .iter()
                    .map(|&(name, identity)| (path.join(name), identity))
                    .collect();
                inner.into_iter().chain([(path, found.identity)])
            });
            let before = self.watched.clone();
            let outcome =
                block_in_place(|| self.shared.events.update(&mut self.watched, paths.collect()));
            self.is_polled = outcome.is_err() || maildir.is_shared();
            if let Err(cause) = &outcome {
                self.shared.warn_of_polling.call_once(|| tracing::warn!("{cause}"));
            }
            if self.watched != before {
                self.worker.listed_at = None;
            }
            if outcome.is_err() || self.watched == before {
                return Ok(directories);
            }
        }
    }

    /// Compares every folder that has changed with the store.
    async fn look_everywhere(&mut self) -> Result<()> {
        let started = now_nanos();
        let stamps: HashMap<_, _> = self
            .watch_folders()
            .await?
            .into_iter()
            .map(|found| (found.name, found.stamp))
            .collect();
        let worker = &mut self.worker;
        let (mut listed, mut candidates) = (Vec::new(), Vec::new());
        for folder in worker.tracker.folders.values().cloned().collect::<Vec<_>>() {
            if let Some(&stamp) =
                stamps.get(&folder.name).filter(|&&stamp| stamp.is_none() || stamp != folder.stamp)
            {
                worker.unread.remove(&folder.id);
                match worker.differences(&folder).await {
                    Ok(found) => candidates.extend(found),
                    Err(cause) => _ = worker.unread.insert(folder.id, cause),
                }
                listed.push((folder, stamp));
            }
        }
        candidates.retain(|candidate| {
            !worker.later.contains_key(&(candidate.folder, candidate.name.clone()))
        });
        let limit = self.shared.first_scan_limit(&worker.tracker, candidates.len()).await?;
        let candidates = block_in_place(|| worker.prioritise(candidates, limit));
        if !self.work_through(&candidates).await? {
            return Ok(());
        }
        let Worker { tracker, unread, later, listed_at, .. } = &mut self.worker;
        // A copy that was being written just then is not older than the listing.
        listed_at.get_or_insert(started - SLOWEST_COPY);
        let is_done = |id: FolderId| {
            !unread.contains_key(&id) && !later.keys().any(|(folder, _)| *folder == id)
        };
        let done = listed
            .into_iter()
            .filter(|(folder, stamp)| *stamp != folder.stamp && is_done(folder.id));
        if tracker
            .finish_look(done.map(|(folder, stamp)| Folder { stamp, ..folder }).collect())
            .await?
        {
            // Mail that came during the scan met a model that knew less.
            self.queue.hint(|hints| hints.rescore = true);
        }
        Ok(())
    }

    /// Handles a backlog, and between its batches whatever has had an event. Returns whether it finished.
    async fn work_through(&mut self, candidates: &[Candidate]) -> Result<bool> {
        let backlog = self.shared.services.metrics().backlog.clone();
        let (mut left, mut outcome) = (candidates, Ok(()));
        backlog.add(left.len() as i64);
        while !left.is_empty() && outcome.is_ok() && !self.stop.is_cancelled() {
            let batch = left.split_off(..BATCH.min(left.len())).unwrap_or_default();
            outcome =
                self.worker.handle(batch).await.and(self.worker.look_at_files(&self.queue).await);
            self.worker.backend.touch();
            self.shared.scanned.fetch_add(batch.len(), Ordering::Relaxed);
            backlog.sub(batch.len() as i64);
        }
        backlog.sub(left.len() as i64);
        outcome.map(|()| left.is_empty())
    }
}
