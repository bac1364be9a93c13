//! What the task of every mailbox has, whether that is a Maildir or an IMAP account.

use std::collections::HashMap;
use std::mem::take;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

use anyhow::Result;
use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore};
use tokio::time::sleep;

use super::backend::MailboxBackend;
use super::maildir::Events;
use super::tracker::Tracker;
use crate::engine::{Engine, Part};
use crate::lessons::first_scan_limit;
use crate::message::Digest;
use crate::store::MailboxId;

/// Another node has this long to take a mailbox that has failed here,
const OFFER_STANDS: Duration = Duration::from_secs(10);
/// and is asked again after this long.
const OFFER_AGAIN: Duration = Duration::from_secs(3600);

/// What all tasks share.
pub(super) struct Shared {
    pub engine: Arc<Engine>,
    pub events: Events,
    /// First scans queue apart, so that a large server's do not hold up anything else.
    pub first_scans: Semaphore,
    pub short_turns: Semaphore,
    pub mailboxes: AtomicUsize,
    /// How many messages scans have been through.
    pub scanned: AtomicUsize,
    pub warn_of_polling: Once,
    /// When each mailbox that has failed here was last offered to the other nodes.
    offered: Mutex<HashMap<MailboxId, Instant>>,
}

impl Shared {
    pub fn new(engine: Arc<Engine>) -> Self {
        Self {
            events: Events::new(Arc::clone(&engine)),
            engine,
            first_scans: Semaphore::new(2),
            short_turns: Semaphore::new(3),
            mailboxes: AtomicUsize::new(0),
            scanned: AtomicUsize::new(0),
            warn_of_polling: Once::new(),
            offered: Mutex::default(),
        }
    }

    /// Whether a mailbox's task should end after a failure, so that another node can try.
    pub async fn offer(&self, mailbox: MailboxId) -> bool {
        let store = &self.engine.store;
        let is_due = store.is_shared()
            && store.trouble().is_none()
            && self.offered.lock().get(&mailbox).is_none_or(|at| at.elapsed() > OFFER_AGAIN)
            && store.count_nodes().await.is_ok_and(|nodes| nodes > 1);
        if is_due {
            self.offered.lock().insert(mailbox, Instant::now());
        }
        is_due
    }

    pub fn is_offered(&self, mailbox: MailboxId) -> bool {
        self.offered.lock().get(&mailbox).is_some_and(|at| at.elapsed() < OFFER_STANDS)
    }

    /// Waits after a failure: for the store if that is the cause, and otherwise for `pause`.
    pub async fn back_off(&self, pause: Duration) {
        // It takes this long to find out that the store is away.
        let moment = Duration::from_secs(2).min(pause);
        sleep(moment).await;
        if self.engine.store.is_open() {
            sleep(pause - moment).await;
        }
        self.engine.store.until_open().await;
    }

    /// How many lessons of each class a mailbox's backlog of this length may give.
    pub async fn first_scan_limit(&self, tracker: &Tracker, backlog: usize) -> Result<usize> {
        let is_barred = backlog == 0 || self.engine.was_erased(&tracker.mailbox.name).await?;
        Ok(if is_barred { 0 } else { first_scan_limit(self.mailboxes.load(Ordering::Relaxed)) })
    }
}

/// What a mailbox has been asked to do.
#[derive(Default)]
pub(super) struct Hints {
    /// The details under which each message, by its folder and name, has had an event.
    pub files: HashMap<(String, String), Vec<String>>,
    /// Compare every folder with the store.
    pub everything: bool,
    /// Score recent unread mail again.
    pub rescore: bool,
    /// These were corrected to spam, so their near-copies follow. It counts only along with `pending moves`.
    pub corrected: Vec<Digest>,
    /// Some message's time has come.
    pub due: bool,
    /// The console has asked for moves.
    pub pending_moves: bool,
}

impl Hints {
    /// Notes corrections to spam.
    pub fn add_corrections(&mut self, corrected: &[Digest]) {
        self.corrected.extend(corrected);
        self.pending_moves = true;
    }
}

/// Where hints wait for one mailbox.
#[derive(Default)]
pub(super) struct HintQueue {
    pub hints: Mutex<Hints>,
    pub wake: Notify,
}

impl HintQueue {
    pub fn hint(&self, change: impl FnOnce(&mut Hints)) {
        change(&mut self.hints.lock());
        self.wake.notify_one();
    }
}

impl Tracker {
    /// Rescores, and handles some of what is due, if it has been asked to. Returns whether there is more.
    pub(super) async fn do_chores(
        &mut self,
        backend: &mut impl MailboxBackend,
        queue: &HintQueue,
    ) -> Result<bool> {
        let (has_pending_moves, corrected, is_rescoring, is_due) = {
            let Hints { pending_moves, corrected, rescore, due, .. } = &mut *queue.hints.lock();
            (take(pending_moves), take(corrected), take(rescore), take(due))
        };
        // Pending moves go first. One that a crash has cut short would otherwise come due as a move of our own.
        if has_pending_moves || is_due {
            self.run_pending_moves(backend).await?;
        }
        if !corrected.is_empty() {
            self.file_near_copies(backend, &corrected).await?;
        }
        if is_rescoring {
            self.rescore(backend).await?;
        }
        let has_more = is_due && self.handle_due(backend).await?;
        let has_more = self.prepare_sorting(backend).await? || has_more;
        queue.hints.lock().due |= has_more;
        Ok(has_more)
    }
}

/// A mailbox's place in the metrics and among the problems, for as long as this lives.
pub(super) struct Presence {
    engine: Arc<Engine>,
    mailbox: String,
    state: &'static str,
}

impl Presence {
    pub fn new(tracker: &Tracker) -> Self {
        tracker.engine.metrics.mailboxes.with_label_values(&["scanning"]).inc();
        Self {
            engine: Arc::clone(&tracker.engine),
            mailbox: tracker.mailbox.name.clone(),
            state: "scanning",
        }
    }

    pub fn report(&mut self, state: &'static str, problem: Option<&anyhow::Error>) {
        // The store's trouble is told once, and not for each mailbox.
        if problem.is_none() || self.engine.store.trouble().is_none() {
            self.engine.problems.note(Part::Mailbox(self.mailbox.clone()), problem);
        }
        let gauges = &self.engine.metrics.mailboxes;
        gauges.with_label_values(&[state]).inc();
        gauges.with_label_values(&[std::mem::replace(&mut self.state, state)]).dec();
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        self.engine.metrics.mailboxes.with_label_values(&[self.state]).dec();
        for part in [Part::Mailbox, Part::Moves] {
            self.engine.problems.forget(&part(self.mailbox.clone()));
        }
    }
}
