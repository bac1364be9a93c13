//! The store's secret key, with which tokens, addresses and the names of mailboxes are hashed.

use std::sync::Arc;

use parking_lot::RwLock;

use crate::features::Key;

/// The key in use. All clones see the same one.
///
/// It changes only if the model's file turns out to have been made for another store.
#[derive(Clone)]
pub struct HashKey(Arc<RwLock<Key>>);

impl HashKey {
    pub fn new(key: Key) -> Self {
        Self(Arc::new(RwLock::new(key)))
    }

    pub fn get(&self) -> Key {
        *self.0.read()
    }

    pub fn replace(&self, key: Key) {
        *self.0.write() = key;
    }

    /// The hash of a mailbox's name. The store lists erased mailboxes by it, and it names the sorter's file.
    pub fn mailbox_hash(&self, mailbox: &str) -> i64 {
        self.get().hash(0, mailbox.as_bytes()) as i64
    }
}
