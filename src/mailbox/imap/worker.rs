//! Keeps the store in line with one IMAP account, over one connection.
//!
//! It waits on the Inbox, and compares the folders whose STATUS has changed with the store whenever
//! the Inbox changes, and otherwise at intervals. Each round also renews IDLE and tests the connection.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::ImapBackend;
use super::folders::{Folders, cannot_read};
use super::listing::Snapshot;
use super::queue::Progress;
use super::refusal::Refused;
use crate::engine::now;
use crate::lessons::{DAY, MINUTE, Role, Time};
use crate::mailbox::backend::{MailboxBackend, Observed};
use crate::mailbox::hints::HintQueue;
use crate::mailbox::shared::Shared;
use crate::mailbox::status::{State, StatusReporter};
use crate::mailbox::tracker::Tracker;
use crate::store::{Folder, FolderId};

/// Other folders than the Inbox are asked about this often,
pub(super) const POLL: Duration = Duration::from_secs(30);
/// and the Inbox this often if the server has no IDLE, a copy's meaning is unclear, or a long scan is going on.
pub(super) const QUICK_POLL: Duration = Duration::from_secs(5);
/// The server's clock may be this far from ours.
pub(super) const SKEW: Time = 5 * MINUTE;
/// A first scan waits this long for what the server refuses. Mail that comes to light later counts as imported.
const PATIENCE: Time = 60 * MINUTE;

pub(in crate::mailbox) struct Worker {
    pub tracker: Tracker,
    pub backend: ImapBackend,
    /// Since when each copy whose meaning is unclear has waited.
    pub(super) unclear: HashMap<(FolderId, String), Instant>,
    /// A new copy that arrived before this time was not delivered: an earlier look would have seen it.
    pub(super) horizon: Time,
    /// The Inbox's highest UID that has been listed.
    pub(super) newest: Option<u32>,
    /// How each folder was when it last agreed with the store.
    pub(super) agreed: HashMap<FolderId, Snapshot>,
    /// Whether the folders have been matched with the stored ones over this connection.
    pub(super) has_found_folders: bool,
    /// Whether the log has said that today's budget is spent.
    pub(super) has_reported_budget: bool,
}

/// What one round of work has to remember.
pub(super) struct Round {
    /// Why each folder could not be read whole.
    pub refused: BTreeMap<FolderId, anyhow::Error>,
    /// Since when the copies that were unclear before this round have waited.
    pub waited: HashMap<(FolderId, String), Instant>,
    /// When the Inbox was last looked at.
    looked: Instant,
}

impl Round {
    /// Notes a refusal, if there is one. It stops no other folder.
    pub fn note(&mut self, folder: &Folder, refusal: Option<anyhow::Error>) {
        self.refused.extend(refusal.map(|cause| (folder.id, cannot_read(&folder.name, &cause))));
    }

    /// The outcome of some work in a folder, unless that was refused.
    pub fn unless_refused<T>(&mut self, folder: &Folder, outcome: Result<T>) -> Result<Option<T>> {
        match outcome {
            Err(cause) if cause.is::<Refused>() => {
                self.note(folder, Some(cause));
                Ok(None)
            }
            outcome => outcome.map(Some),
        }
    }
}

/// The horizon when nothing is known of the last look.
fn first_horizon(tracker: &Tracker) -> Time {
    (tracker.first_scan_at() / 1_000_000_000).max(now() - 3 * DAY) - SKEW
}

impl Worker {
    pub fn new(tracker: Tracker, backend: ImapBackend) -> Self {
        Self {
            horizon: first_horizon(&tracker),
            tracker,
            backend,
            unclear: HashMap::new(),
            newest: None,
            agreed: HashMap::new(),
            has_found_folders: false,
            has_reported_budget: false,
        }
    }

    /// Brings the stored folders in line with those that the server has now.
    pub async fn find_folders(&mut self) -> Result<()> {
        self.current_folders().await.map(drop)
    }

    async fn current_folders(&mut self) -> Result<Folders> {
        let mut folders = self.backend.0.folders(&self.tracker.settings.folders).await?;
        if folders.found.iter().all(|folder| folder.role != Role::Inbox) {
            return Err(folders
                .trouble
                .take()
                .unwrap_or(anyhow::anyhow!("the server shows no Inbox")));
        }
        let likeness = self.compare_folders(&folders.found).await?;
        self.tracker.match_folders(folders.found.clone(), folders.is_complete, &likeness).await?;
        self.has_found_folders = true;
        Ok(folders)
    }

    pub(super) fn inbox(&self) -> Result<Folder> {
        let inbox = self.tracker.folders.values().find(|folder| folder.role == Role::Inbox);
        inbox.cloned().context("the server shows no Inbox")
    }

    pub(super) fn is_all_mail(&self, folder: FolderId) -> bool {
        let name = self.tracker.folders.get(&folder).map(|folder| &folder.name);
        name.is_some() && name == self.backend.0.all_mail.as_ref()
    }

    /// Opens a folder read-only, provided that its UIDs still mean what they did.
    pub(super) async fn open(&mut self, folder: &Folder) -> Result<()> {
        let validity = self.backend.0.open_folder(&folder.name, false).await?.validity;
        ensure!(i64::from(validity) == folder.identity, Refused("it was rebuilt meanwhile".into()));
        Ok(())
    }

    /// Works until something fails.
    pub(super) async fn serve(
        &mut self,
        shared: &Shared,
        queue: &HintQueue,
        status: &mut StatusReporter,
    ) -> Result<()> {
        self.tracker.load_folders().await?;
        self.backend.0.budget.resume(self.tracker.records.download_usage().await?);
        loop {
            let waited = std::mem::take(&mut self.unclear);
            let mut round = Round { refused: BTreeMap::new(), waited, looked: Instant::now() };
            let unlisted = self.look_everywhere(shared, &mut round).await?;
            let progress = self.work_off_queue(&mut round).await?;
            let trouble = round.refused.into_values().next().or(unlisted);
            if progress == Progress::More {
                status.note(trouble.as_ref());
                continue;
            }
            let is_whole = trouble.is_none()
                || now() - self.tracker.first_scan_at() / 1_000_000_000 > PATIENCE;
            if is_whole && self.tracker.finish_first_scan().await? {
                self.tracker.rescore(&mut self.backend).await?;
            }
            while self.tracker.imports.is_due() && self.backend.has_budget() {
                let limit = shared.first_scan_limit(&self.tracker, 1).await?;
                self.tracker.learn_imported(&mut self.backend, limit).await?;
            }
            while self.tracker.do_requested_work(&mut self.backend, queue).await? {}
            self.save_usage().await?;
            let can_idle = self.backend.0.can("IDLE");
            status
                .report(if can_idle { State::Watching } else { State::Polling }, trouble.as_ref());
            self.wait(queue).await?;
        }
    }

    /// Waits until the next round is due.
    async fn wait(&mut self, queue: &HintQueue) -> Result<()> {
        if self.backend.0.has_news {
            return Ok(());
        }
        // What came while other folders were open has sent no news.
        let newest = self.newest_in_inbox().await?.or(self.newest);
        self.backend.0.has_news = newest > self.newest.or(Some(0));
        self.newest = newest;
        let is_importing = self.tracker.imports.due.is_some() && self.backend.has_budget();
        let is_calm = self.backend.0.can("IDLE") && self.unclear.is_empty() && !is_importing;
        let pause = if is_calm { POLL } else { QUICK_POLL };
        self.backend
            .0
            .wait(async { _ = tokio::time::timeout(pause, queue.wake.notified()).await })
            .await
    }

    /// Stores how much has been downloaded, so that neither a restart nor another node renews the budget.
    pub(super) async fn save_usage(&mut self) -> Result<()> {
        match self.backend.0.budget.take_unsaved() {
            Some(usage) => self.tracker.records.put_download_usage(usage).await,
            None => Ok(()),
        }
    }

    /// Comes between two steps of long work, so that new mail does not wait for its end.
    pub(super) async fn attend_to_new_mail(&mut self, round: &mut Round) -> Result<()> {
        if round.looked.elapsed() > QUICK_POLL {
            let new = self.new_mail().await?;
            self.download_and_observe(new.into_iter().map(|it| (it, None)).collect(), round)
                .await?;
            round.looked = Instant::now();
        }
        self.save_usage().await
    }

    /// Compares every folder that has changed with the store. Returns why one could not be found.
    async fn look_everywhere(
        &mut self,
        shared: &Shared,
        round: &mut Round,
    ) -> Result<Option<anyhow::Error>> {
        let (started, Folders { found, trouble, .. }) = (now(), self.current_folders().await?);
        if self.horizon > started {
            self.horizon = first_horizon(&self.tracker);
        }
        let stamps: HashMap<_, _> = found.into_iter().map(|it| (it.name, it.stamp)).collect();
        let changed = |folder: &Folder| {
            stamps.get(&folder.name).is_some_and(|&stamp| stamp != folder.stamp)
                && folder.role != Role::Inbox
        };
        let mut listed: Vec<_> =
            self.tracker.folders.values().filter(|it| changed(it)).cloned().collect();
        // On Gmail new mail is under its labels and in the Inbox at once. With the Inbox listed last, and
        // along with any other folder, it is never met under a label alone.
        let inbox = self.inbox()?;
        if !listed.is_empty() || stamps.get(&inbox.name) != Some(&inbox.stamp) {
            listed.push(inbox);
        }
        let (mut known, mut new_copies) = (Observed::default(), Vec::new());
        for folder in &listed {
            let outcome = self.differences(folder, &mut known, round).await;
            new_copies.extend(round.unless_refused(folder, outcome)?.into_iter().flatten());
        }
        self.tracker.identify_marked(&mut self.backend, &mut known.reflagged).await?;
        self.tracker.observe(&mut self.backend, known).await?;
        self.take_in(shared, new_copies, round).await?;

        let is_settled = |folder: &FolderId| {
            !round.refused.contains_key(folder) && !self.unclear.keys().any(|(id, _)| id == folder)
        };
        self.agreed.retain(|folder, _| is_settled(folder));
        let stamped = |folder: Folder| {
            let stamp = *stamps.get(&folder.name).filter(|_| is_settled(&folder.id))?;
            (stamp != folder.stamp).then_some(Folder { stamp, ..folder })
        };
        let done = listed.into_iter().filter_map(stamped).collect();
        self.tracker.store_stamps(done).await?;
        (self.horizon, self.backend.0.has_news) = (self.horizon.max(started - SKEW), false);
        Ok(trouble)
    }
}
