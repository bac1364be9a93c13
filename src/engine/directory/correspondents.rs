//! Remembers whom each mailbox has written to, and at which domains it gets mail.
//!
//! No address is kept. A pair of a mailbox and an address, or of a mailbox and a domain, is kept as one keyed hash.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use parking_lot::{Mutex, RwLock};

use super::mailboxes::Mailboxes;
use crate::engine::node::clock::now;
use crate::engine::node::hash_key::HashKey;
use crate::lessons::Time;
use crate::store::Store;

/// While this many pairs wait for the store, further ones are not noted.
const MAX_UNSAVED: usize = 100_000;

/// The pairs of all mailboxes.
pub struct Correspondents {
    key: HashKey,
    mailboxes: Arc<Mailboxes>,
    /// When each pair's first letter was sent.
    since: RwLock<HashMap<i64, Time>>,
    /// The mailboxes that have pairs.
    writers: RwLock<HashSet<String>>,
    /// The pairs that the store lacks, each with its mailbox.
    unsaved: Mutex<HashMap<i64, (String, Time)>>,
    /// The stored pairs have changed since [`Correspondents::take_news`] was last called.
    has_news: AtomicBool,
}

impl Correspondents {
    pub fn new(key: HashKey, mailboxes: Arc<Mailboxes>) -> Self {
        Self {
            key,
            mailboxes,
            since: RwLock::default(),
            writers: RwLock::default(),
            unsaved: Mutex::default(),
            has_news: false.into(),
        }
    }

    pub fn clear(&self) {
        self.unsaved.lock().clear();
        self.since.write().clear();
        self.writers.write().clear();
    }

    /// Adds the pairs that were stored after a revision. Given no revision, it loads all pairs anew.
    pub async fn load(&self, store: &Store, after: Option<i64>) -> Result<()> {
        let stored = store.correspondents(after.unwrap_or(0)).await?;
        let writers = store.mailboxes_with_correspondents(after.unwrap_or(0)).await?;
        if after.is_some() {
            self.writers.write().extend(writers);
            self.since.write().extend(stored);
        } else {
            let mut all: HashMap<_, _> = stored.into_iter().collect();
            let unsaved = self.unsaved.lock();
            all.extend(unsaved.iter().map(|(&pair, &(_, since))| (pair, since)));
            *self.since.write() = all;
            let waiting = unsaved.values().map(|(mailbox, _)| mailbox.clone());
            *self.writers.write() = writers.into_iter().chain(waiting).collect();
        }
        self.has_news.store(true, Ordering::Relaxed);
        Ok(())
    }

    pub async fn save(&self, store: &Store) -> Result<()> {
        let rows: Vec<_> = self
            .unsaved
            .lock()
            .iter()
            .map(|(&pair, (mailbox, since))| (mailbox.clone(), pair, *since))
            .collect();
        if !rows.is_empty() {
            store.put_correspondents(&rows).await?;
            self.has_news.store(true, Ordering::Relaxed);
            let mut unsaved = self.unsaved.lock();
            rows.iter().for_each(|(_, pair, _)| _ = unsaved.remove(pair));
        }
        Ok(())
    }

    fn note(&self, mailbox: &str, pair: i64, at: Time) {
        let mut unsaved = self.unsaved.lock();
        if self.since.read().get(&pair).is_none_or(|&known| at < known)
            && unsaved.len() < MAX_UNSAVED
        {
            self.since.write().insert(pair, at);
            self.writers.write().insert(mailbox.to_owned());
            unsaved.insert(pair, (mailbox.to_owned(), at));
        }
    }

    fn pair(&self, mailbox: &str, address: &str) -> i64 {
        let key = self.key.get();
        key.hash(
            key.hash(0, self.mailboxes.hashed_name(mailbox).as_bytes()),
            address.to_lowercase().as_bytes(),
        ) as i64
    }

    /// A domain is kept like a correspondent, under a hash of its own.
    fn domain_pair(&self, mailbox: &str, domain: &str) -> i64 {
        let key = self.key.get();
        key.hash(self.pair(mailbox, "") as u64, domain.as_bytes()) as i64
    }

    /// Whether the mail server is known to deliver to a mailbox at this domain.
    pub fn has_domain(&self, mailbox: &str, domain: &str) -> bool {
        self.since.read().contains_key(&self.domain_pair(mailbox, domain))
    }

    pub fn note_domain(&self, mailbox: &str, domain: &str) {
        if !self.has_domain(mailbox, domain) {
            self.note(mailbox, self.domain_pair(mailbox, domain), now());
        }
    }

    /// Notes that a mailbox wrote to an address at this time.
    pub fn note_recipient(&self, mailbox: &str, address: &str, sent: Time) {
        self.note(mailbox, self.pair(mailbox, address), sent);
    }

    /// Whether a mailbox had written to an address by this time.
    pub fn had_written(&self, mailbox: &str, address: &str, by: Time) -> bool {
        let pair = self.pair(mailbox, address);
        self.since.read().get(&pair).is_some_and(|&since| since <= by)
    }

    /// Whether any mailbox has written to an address. It takes a hash for each mailbox.
    pub fn has_anyone_written(&self, address: &str) -> bool {
        let writers = self.writers.read();
        let pairs: Vec<_> = writers.iter().map(|mailbox| self.pair(mailbox, address)).collect();
        drop(writers);
        let since = self.since.read();
        pairs.iter().any(|pair| since.contains_key(pair))
    }

    /// Whether the stored pairs have changed since this was last called.
    pub(super) fn take_news(&self) -> bool {
        self.has_news.swap(false, Ordering::Relaxed)
    }

    pub(super) fn snapshot(&self) -> HashMap<i64, Time> {
        self.since.read().clone()
    }

    pub(super) fn restore(&self, since: HashMap<i64, Time>) {
        *self.since.write() = since;
    }
}
