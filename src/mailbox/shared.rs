//! What the tasks of all mailboxes share, whether they watch a Maildir or an IMAP account.

use std::collections::HashMap;

use std::sync::Once;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::sleep;

use super::maildir::Events;
use super::services::Services;
use super::tracker::Tracker;

use crate::lessons::first_scan_limit;

use crate::store::MailboxId;

/// Another node has this long to take a mailbox that has failed here,
const OFFER_LASTS: Duration = Duration::from_secs(10);
/// and is asked again after this long.
const OFFER_AGAIN: Duration = Duration::from_secs(3600);

/// What all tasks share.
pub(super) struct Shared {
    pub services: Services,
    pub events: Events,
    /// Limits how many first scans run at once. They have their own limit, so that they hold up nothing else.
    pub first_scans: Semaphore,
    /// Limits how many mailboxes do any other work on whole folders at once.
    pub short_turns: Semaphore,
    /// How many mailboxes the settings name.
    pub mailboxes: AtomicUsize,
    /// How many messages scans have been through.
    pub scanned: AtomicUsize,
    pub warn_of_polling: Once,
    /// When each mailbox that has failed here was last offered to the other nodes.
    offered: Mutex<HashMap<MailboxId, Instant>>,
}

impl Shared {
    pub fn new(services: Services) -> Self {
        Self {
            events: Events::new(services.clone()),
            services,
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
        let list = &self.services.list;
        let is_due = list.is_shared()
            && list.is_healthy()
            && self.offered.lock().get(&mailbox).is_none_or(|at| at.elapsed() > OFFER_AGAIN)
            && list.count_nodes().await.is_ok_and(|nodes| nodes > 1);
        if is_due {
            self.offered.lock().insert(mailbox, Instant::now());
        }
        is_due
    }

    pub fn is_offered(&self, mailbox: MailboxId) -> bool {
        self.offered.lock().get(&mailbox).is_some_and(|at| at.elapsed() < OFFER_LASTS)
    }

    /// Waits after a failure: for the store if that is the cause, and otherwise for `pause`.
    pub async fn back_off(&self, pause: Duration) {
        // It takes this long to find out that the store is away.
        let moment = Duration::from_secs(2).min(pause);
        sleep(moment).await;
        self.services.list.wait_to_retry(pause - moment).await;
    }

    /// How many lessons of each class a mailbox's backlog of this length may give.
    pub async fn first_scan_limit(&self, tracker: &Tracker, backlog: usize) -> Result<usize> {
        let is_barred = backlog == 0 || tracker.filter.was_erased().await?;
        Ok(if is_barred { 0 } else { first_scan_limit(self.mailboxes.load(Ordering::Relaxed)) })
    }
}
