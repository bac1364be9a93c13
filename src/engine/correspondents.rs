//! Remembers whom each mailbox has written to, as keyed hashes, in memory.

use std::collections::HashMap;

use anyhow::Result;
use parking_lot::{Mutex, RwLock};

use super::Engine;
use crate::features::{Key, Reading};
use crate::lessons::Time;
use crate::message::{Message, addresses};
use crate::store::Store;

/// A letter to more people than this says nothing of any one of them.
const MAX_RECIPIENTS: usize = 50;

/// Pairs beyond this many that wait for the store are not noted.
const MAX_UNSAVED: usize = 100_000;

pub(super) struct Correspondents {
    key: Key,
    /// When each pair's first letter was sent.
    since: RwLock<HashMap<i64, Time>>,
    /// The pairs that the store lacks, each with its mailbox.
    unsaved: Mutex<HashMap<i64, (String, Time)>>,
}

impl Correspondents {
    pub async fn load(store: &Store, key: Key) -> Result<Self> {
        Ok(Self {
            key,
            unsaved: Mutex::default(),
            since: RwLock::new(store.correspondents().await?.into_iter().collect()),
        })
    }

    pub async fn reload(&self, store: &Store) -> Result<()> {
        *self.since.write() = store.correspondents().await?.into_iter().collect();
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
            let mut unsaved = self.unsaved.lock();
            rows.iter().for_each(|(_, pair, _)| _ = unsaved.remove(pair));
        }
        Ok(())
    }

    fn pair(&self, mailbox: &str, address: &str) -> i64 {
        self.key.hash(self.key.hash(0, mailbox.as_bytes()), address.to_lowercase().as_bytes())
            as i64
    }

    /// Notes in a reading whether the mailbox had written to its sender by the time it came.
    pub fn recognise(&self, reading: &mut Reading, mailbox: &str, arrived: Time) {
        if let Some(sender) = (!mailbox.is_empty()).then(|| reading.message.sender()).flatten() {
            let since = self.since.read().get(&self.pair(mailbox, sender.address)).copied();
            reading.arrival.from_correspondent = since.is_some_and(|since| since <= arrived);
        }
    }
}

impl Engine {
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
        let Correspondents { since, unsaved, .. } = &self.correspondents;
        for address in recipients.iter().map(AsRef::as_ref).filter(is_other) {
            let (pair, mut unsaved) = (self.correspondents.pair(mailbox, address), unsaved.lock());
            if since.read().get(&pair).is_none_or(|&known| sent < known)
                && unsaved.len() < MAX_UNSAVED
            {
                since.write().insert(pair, sent);
                unsaved.insert(pair, (mailbox.to_owned(), sent));
            }
        }
    }
}
