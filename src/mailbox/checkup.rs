//! Finds out whether the mailboxes can be watched and filed in, with this process's permissions.
//! It changes nothing.

use serde::{Deserialize, Serialize};
use tokio::task::block_in_place;

use super::imap::ImapBackend;
use super::{Settings, maildir};

/// What a look at all mailboxes found.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Checkup {
    /// How many Maildirs there are.
    pub maildirs: usize,
    /// How many IMAP accounts.
    pub accounts: usize,
    /// How many inotify watches the Maildirs take.
    pub watches: usize,
    /// How many Maildirs have no Junk folder yet.
    pub without_junk: usize,
    /// How many are on a shared filesystem, and so are polled.
    pub polled: usize,
    /// What stands in the way, each with its remedy.
    pub faults: Vec<String>,
}

impl Checkup {
    /// Looks at the mailboxes. Accounts are logged in to only with `log_in`: a daemon knows how they fare.
    pub async fn of(settings: &Settings, log_in: bool) -> Self {
        let mut checkup = Self { accounts: settings.imap.len(), ..Self::default() };
        block_in_place(|| maildir::examine(settings, &mut checkup));
        for account in settings.imap.iter().filter(|_| log_in) {
            let open = async { ImapBackend::open(account.check().map(|()| account)?).await };
            if let Err(cause) = open.await {
                checkup.faults.push(format!("cannot watch {}: {cause:#}", account.location()));
            }
        }
        checkup
    }
}
