//! The names of the watched mailboxes, and what is hashed for each.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use parking_lot::RwLock;
use serde::{Deserialize, Serialize};

use super::owners::Owners;
use crate::engine::node::hash_key::HashKey;
use crate::model::Owner;
use crate::store::{MailboxName, Store};

/// The watched mailboxes. They are kept in memory, since scoring never waits for the store.
pub struct Mailboxes {
    key: HashKey,
    names: RwLock<Names>,
    /// Which user of this host owns each.
    pub owners: Owners,
    /// The names have changed since [`Mailboxes::take_news`] was last called.
    has_news: AtomicBool,
}

/// What the store knows of the names.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Names {
    watched: HashSet<String>,
    /// A renamed mailbox goes on being hashed as before, so that its weights and correspondents stay its own.
    /// This gives the text to hash, by the hash of the present name.
    hashed_as: HashMap<i64, String>,
}

impl Mailboxes {
    pub fn new(key: HashKey) -> Self {
        Self { key, names: RwLock::default(), owners: Owners::default(), has_news: false.into() }
    }

    /// Replaces what is in memory with what the store has.
    pub async fn load(&self, store: &Store) -> Result<()> {
        let hashed_as = store.mailbox_keys().await?;
        let stored = store.mailbox_list().mailboxes().await?;
        stored.iter().for_each(|mailbox| self.owners.locate(&mailbox.name, &mailbox.location));
        let watched = stored.into_iter().map(|mailbox| mailbox.name).collect();
        self.restore(Names { watched, hashed_as });
        self.has_news.store(true, Ordering::Relaxed);
        Ok(())
    }

    /// Notes that a mailbox with this name is watched.
    pub fn add(&self, name: &str) {
        if self.names.write().watched.insert(name.to_owned()) {
            self.has_news.store(true, Ordering::Relaxed);
        }
    }

    pub fn is_watched(&self, name: &str) -> bool {
        self.names.read().watched.contains(name)
    }

    pub fn count(&self) -> usize {
        self.names.read().watched.len()
    }

    /// The watched mailbox, if there is exactly one.
    pub fn only(&self) -> Option<MailboxName> {
        let watched = &self.names.read().watched;
        MailboxName::new(watched.iter().next().filter(|_| watched.len() == 1)?)
    }

    /// If no watched mailbox has this name, the one whose name is most like it.
    pub fn nearest(&self, name: &str) -> Option<String> {
        let watched = &self.names.read().watched;
        let others = watched.iter().filter(|_| !watched.contains(name));
        others.min_by_key(|other| (strsim::osa_distance(other, name), *other)).cloned()
    }

    /// The text that is hashed for a mailbox. That is its name, unless a rename involved that name.
    pub fn hashed_name(&self, mailbox: &str) -> String {
        let hashed_as = &self.names.read().hashed_as;
        hashed_as.get(&self.key.mailbox_hash(mailbox)).map_or(mailbox, String::as_str).to_owned()
    }

    /// What selects a mailbox's own weights in the model.
    pub fn owner(&self, mailbox: Option<&str>) -> Option<Owner> {
        Some(Owner::new(self.key.get(), &self.hashed_name(mailbox?)))
    }

    /// Whether the names have changed since this was last called.
    pub(super) fn take_news(&self) -> bool {
        self.has_news.swap(false, Ordering::Relaxed)
    }

    pub(super) fn snapshot(&self) -> Names {
        self.names.read().clone()
    }

    pub(super) fn restore(&self, names: Names) {
        *self.names.write() = names;
    }
}
