//! The report on the mailboxes that `mailweir doctor` prints.

use serde::{Deserialize, Serialize};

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
