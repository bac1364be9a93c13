//! The queue through which file events and the rest of the daemon ask a mailbox's task for work.

use std::collections::HashMap;

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::message::Digest;

/// What a mailbox has been asked to do.
#[derive(Default)]
pub(super) struct Hints {
    /// The details under which each message, by its folder and name, has had an event.
    pub files: HashMap<(String, String), Vec<String>>,
    /// Compare every folder with the store.
    pub everything: bool,
    /// Score recent unread mail again.
    pub rescore: bool,
    /// These were corrected to spam, so their near-copies follow. It counts only along with `pending_moves`.
    pub corrected: Vec<Digest>,
    /// Some message has reached the time in its [`Record::due`](crate::lessons::Record::due).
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
