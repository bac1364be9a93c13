//! Remembers whom each mailbox has written to, as keyed hashes, in memory.

use std::collections::HashMap;

use anyhow::Result;
use parking_lot::RwLock;

use super::Engine;
use crate::features::{Key, Reading};
use crate::lessons::Time;
use crate::message::{Message, addresses};
use crate::store::Store;

/// A letter to more people than this says nothing of any one of them.
const MAX_RECIPIENTS: usize = 50;

pub(super) struct Correspondents {
    key: Key,
    /// When each pair's first letter was sent.
    since: RwLock<HashMap<i64, Time>>,
}

impl Correspondents {
    pub async fn load(store: &Store, key: Key) -> Result<Self> {
        Ok(Self { key, since: RwLock::new(store.correspondents().await?.into_iter().collect()) })
    }

    pub async fn reload(&self, store: &Store) -> Result<()> {
        *self.since.write() = store.correspondents().await?.into_iter().collect();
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
    /// Notes whom these letters of a mailbox went to, each with the time that it was sent.
    ///
    /// Spam often forges its recipient's own address, and auto-replies answer spam, so neither counts.
    pub async fn note_sent(&self, mailbox: &str, letters: &[(&Message, Time)]) -> Result<()> {
        let mut new: HashMap<i64, Time> = HashMap::new();
        for &(letter, sent) in letters.iter().filter(|(letter, _)| !letter.is_automatic()) {
            let listed =
                letter.headers.iter().filter(|(name, _)| matches!(*name, "to" | "cc" | "bcc"));
            let recipients: Vec<_> =
                listed.flat_map(|(_, list)| addresses(list)).map(|to| to.address).collect();
            let from = letter.sender().map_or("", |sender| sender.address);
            let is_own = |address: &str| {
                address.eq_ignore_ascii_case(from) || self.mailbox_for(address) == mailbox
            };
            for address in recipients
                .iter()
                .filter(|address| recipients.len() <= MAX_RECIPIENTS && !is_own(address))
            {
                let pair = self.correspondents.pair(mailbox, address);
                let known = new
                    .get(&pair)
                    .copied()
                    .or_else(|| self.correspondents.since.read().get(&pair).copied());
                if known.is_none_or(|since| sent < since) {
                    new.insert(pair, sent);
                }
            }
        }
        if !new.is_empty() {
            let rows: Vec<_> =
                new.iter().map(|(&pair, &since)| (mailbox.to_owned(), pair, since)).collect();
            self.store.put_correspondents(&rows).await?;
            self.correspondents.since.write().extend(new);
        }
        Ok(())
    }
}
