//! The two narrow views of the store that the code which watches mailboxes is given.
//!
//! Neither leads back to the [`Store`], so that code cannot reach lessons, verdicts or models. Each
//! view's queries are in the files of the tables that they use.

use std::time::Duration;

use anyhow::Result;

use super::Store;
use super::connections::Write;

/// A mailbox's number in the store.
pub type MailboxId = i64;

/// The list of watched mailboxes, and the leases that say which node watches each.
#[derive(Clone)]
pub struct MailboxList {
    pub(super) store: Store,
}

/// What is stored about one mailbox: its folders, its messages and their copies, our moves, and the
/// filed mail that its sorter learns from.
#[derive(Clone)]
pub struct MailboxRecords {
    pub(super) store: Store,
    pub(super) id: MailboxId,
}

impl Store {
    /// The list of watched mailboxes.
    pub fn mailbox_list(&self) -> MailboxList {
        MailboxList { store: self.clone() }
    }

    /// One mailbox's records.
    pub fn records(&self, id: MailboxId) -> MailboxRecords {
        MailboxRecords { store: self.clone(), id }
    }
}

impl MailboxList {
    /// One mailbox's records.
    pub fn records(&self, id: MailboxId) -> MailboxRecords {
        self.store.records(id)
    }

    /// Whether other nodes may be using the store.
    pub fn is_shared(&self) -> bool {
        self.store.is_shared()
    }

    /// Whether the store is open, and its last statement succeeded.
    pub fn is_healthy(&self) -> bool {
        self.store.trouble().is_none()
    }

    /// How long to wait for an answer: this long for a server, and without limit for a file.
    pub fn timeout(&self, with_a_server: Duration) -> Duration {
        self.store.database.timeout(with_a_server)
    }

    /// Sleeps for `pause` if the store is open, and then waits until it is.
    pub async fn wait_to_retry(&self, pause: Duration) {
        if self.store.is_open() {
            tokio::time::sleep(pause).await;
        }
        self.store.until_open().await;
    }
}

impl MailboxRecords {
    /// Begins a write, if this node holds the mailbox's lease.
    pub(super) async fn write(&self) -> Result<Write<'_>> {
        self.store.write_to(self.id).await
    }
}
