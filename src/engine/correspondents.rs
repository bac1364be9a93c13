//! Remembers the mailboxes' names, and as keyed hashes whom each has written to and at which domains it gets mail.
//!
//! Scoring needs all that in memory, so a node of a shared store keeps a copy for starting without it.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use parking_lot::{Mutex, RwLock};

use super::owners::Owners;
use super::{Engine, StateDir, now};
use crate::features::ParsedMessage;
use crate::lessons::Time;
use crate::message::{Message, addresses};
use crate::store::Store;

/// A letter to more people than this says nothing of any one of them.
const MAX_RECIPIENTS: usize = 50;

/// Pairs beyond this many that wait for the store are not noted.
const MAX_UNSAVED: usize = 100_000;

/// The layout of the copy. One of another layout is passed over.
const COPY_FORMAT: u32 = 2;

#[derive(Default)]
pub(super) struct Correspondents {
    /// The names of the watched mailboxes.
    pub mailboxes: RwLock<HashSet<String>>,
    pub owners: Owners,
    /// What is hashed in place of a name that a rename has touched, by the hash of that name.
    pub keys: RwLock<HashMap<i64, String>>,
    /// The store has changed since the copy was written.
    has_news: AtomicBool,
    /// When each pair's first letter was sent.
    since: RwLock<HashMap<i64, Time>>,
    /// The pairs that the store lacks, each with its mailbox.
    unsaved: Mutex<HashMap<i64, (String, Time)>>,
}

impl Correspondents {
    pub fn clear(&self) {
        self.unsaved.lock().clear();
        self.since.write().clear();
    }

    /// Takes in the pairs that were stored after a revision, or with none all, in place of those here.
    pub async fn load(&self, store: &Store, after: Option<i64>) -> Result<()> {
        let stored = store.correspondents(after.unwrap_or(0)).await?;
        if after.is_some() {
            self.since.write().extend(stored);
        } else {
            let mut all: HashMap<_, _> = stored.into_iter().collect();
            let unsaved = self.unsaved.lock();
            all.extend(unsaved.iter().map(|(&pair, &(_, since))| (pair, since)));
            *self.since.write() = all;
        }
        self.has_news.store(true, Ordering::Relaxed);
        Ok(())
    }

    pub async fn load_mailboxes(&self, store: &Store) -> Result<()> {
        let keys = store.mailbox_keys().await?;
        *self.keys.write() = keys;
        let stored = store.mailboxes().await?;
        stored.iter().for_each(|mailbox| self.owners.locate(&mailbox.name, &mailbox.location));
        *self.mailboxes.write() = stored.into_iter().map(|mailbox| mailbox.name).collect();
        self.has_news.store(true, Ordering::Relaxed);
        Ok(())
    }

    pub fn know_mailbox(&self, name: &str) {
        if self.mailboxes.write().insert(name.to_owned()) {
            self.has_news.store(true, Ordering::Relaxed);
        }
    }

    fn note(&self, mailbox: &str, pair: i64, at: Time) {
        let mut unsaved = self.unsaved.lock();
        if self.since.read().get(&pair).is_none_or(|&known| at < known)
            && unsaved.len() < MAX_UNSAVED
        {
            self.since.write().insert(pair, at);
            unsaved.insert(pair, (mailbox.to_owned(), at));
        }
    }

    pub fn load_copy(&self, state: &StateDir) {
        if let Ok(Some(bytes)) = state.read_correspondents()
            && let Ok((COPY_FORMAT, mailboxes, keys, since)) = postcard::from_bytes(&bytes)
        {
            (*self.mailboxes.write(), *self.since.write()) = (mailboxes, since);
            *self.keys.write() = keys;
        }
    }

    pub fn save_copy(&self, state: &StateDir) -> Result<()> {
        if !self.has_news.swap(false, Ordering::Relaxed) {
            return Ok(());
        }
        let (mailboxes, since) = (self.mailboxes.read().clone(), self.since.read().clone());
        let keys = self.keys.read().clone();
        let written = state.write_correspondents(&postcard::to_stdvec(&(
            COPY_FORMAT,
            mailboxes,
            keys,
            since,
        ))?);
        written.inspect_err(|_| self.has_news.store(true, Ordering::Relaxed))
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
}

impl Engine {
    fn pair(&self, mailbox: &str, address: &str) -> i64 {
        let key = self.key();
        key.hash(
            key.hash(0, self.hashed_name(mailbox).as_bytes()),
            address.to_lowercase().as_bytes(),
        ) as i64
    }

    /// A domain is kept like a correspondent, under a hash of its own.
    fn domain_pair(&self, mailbox: &str, domain: &str) -> i64 {
        let key = self.key();
        key.hash(self.pair(mailbox, "") as u64, domain.as_bytes()) as i64
    }

    /// Whether the mail server is known to deliver to a mailbox at this domain.
    pub(super) fn has_domain(&self, mailbox: &str, domain: &str) -> bool {
        self.correspondents.since.read().contains_key(&self.domain_pair(mailbox, domain))
    }

    pub(super) fn note_domain(&self, mailbox: &str, domain: &str) {
        if !self.has_domain(mailbox, domain) {
            self.correspondents.note(mailbox, self.domain_pair(mailbox, domain), now());
        }
    }

    /// Notes in a parsed message whether the mailbox had written to its sender by the time it came.
    pub(super) fn recognise(&self, parsed: &mut ParsedMessage, mailbox: &str, arrived: Time) {
        if let Some(sender) = (!mailbox.is_empty()).then(|| parsed.message.sender()).flatten() {
            let pair = self.pair(mailbox, sender.address);
            let since = self.correspondents.since.read().get(&pair).copied();
            parsed.arrival.from_correspondent = since.is_some_and(|since| since <= arrived);
        }
    }

    /// Notes whom these letters from a mailbox's Sent went to, each with the time that it was sent.
    pub async fn note_sent(&self, mailbox: &str, letters: &[(&Message, Time)]) -> Result<()> {
        for &(letter, sent) in letters {
            let listed = ["to", "cc", "bcc"].into_iter().flat_map(|name| letter.headers.all(name));
            self.note_letter(
                mailbox,
                letter,
                &listed.flat_map(addresses).map(|to| to.address).collect::<Vec<_>>(),
                sent,
            );
        }
        if letters.is_empty() { Ok(()) } else { self.correspondents.save(&self.store).await }
    }

    /// Notes whom a mailbox's letter goes to, without waiting for the store.
    ///
    /// Spam often forges its recipient's own address, and auto-replies answer spam, so neither counts.
    pub fn note_letter(
        &self,
        mailbox: &str,
        letter: &Message,
        recipients: &[impl AsRef<str>],
        sent: Time,
    ) {
        if letter.is_automatic() || recipients.len() > MAX_RECIPIENTS {
            return;
        }
        let from = letter.sender().map_or("", |sender| sender.address);
        let is_other = |address: &&str| {
            !address.eq_ignore_ascii_case(from) && self.mailbox_for(address) != mailbox
        };
        for address in recipients.iter().map(AsRef::as_ref).filter(is_other) {
            self.correspondents.note(mailbox, self.pair(mailbox, address), sent);
        }
    }
}
