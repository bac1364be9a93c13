//! Remembers what we said of mail in transit, so that mail which was filed on our advice teaches nothing.
//!
//! Each piece of advice is one number in the store's table `tagged`: a message's fingerprint, or a keyed hash of that with the
//! mailbox and the folder. No header of the message is trusted for this.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;

use crate::engine::node::clock::now;
use crate::engine::node::hash_key::HashKey;
use crate::engine::node::shared::Node;
use crate::store::Store;

/// While this many numbers wait for the store, further advice is not remembered.
const MAX_UNSAVED: usize = 100_000;

/// Something that we said of a message.
#[derive(Clone, Copy, Debug)]
pub enum Advice<'a> {
    /// We told the mail server that it is spam.
    Spam,
    /// We told this mailbox's owner that it is spam. That counts only in this mailbox.
    SpamIn(&'a str),
    /// We named a folder for it.
    Folder { mailbox: &'a str, folder: &'a str },
    /// It went to a trap, and also to a real mailbox, which the trap's own copy may not show.
    NotOnlyTrapped,
}

/// The advice that was given.
pub struct AdviceLog {
    store: Store,
    key: HashKey,
    /// The numbers that the store lacks.
    unsaved: Mutex<HashSet<i64>>,
}

impl AdviceLog {
    pub fn new(node: &Node) -> Arc<Self> {
        Arc::new(Self {
            store: node.store.clone(),
            key: node.key.clone(),
            unsaved: Default::default(),
        })
    }

    fn number(&self, fingerprint: i64, advice: Advice<'_>) -> i64 {
        let key = self.key.get();
        let within =
            |mailbox: &str| key.hash(key.hash(0, &fingerprint.to_le_bytes()), mailbox.as_bytes());
        match advice {
            Advice::Spam => fingerprint,
            // No mailbox has an empty name.
            Advice::NotOnlyTrapped => within("") as i64,
            Advice::SpamIn(mailbox) => within(mailbox) as i64,
            Advice::Folder { mailbox, folder } => {
                key.hash(within(mailbox), folder.as_bytes()) as i64
            }
        }
    }

    pub fn note(&self, fingerprint: i64, advice: Advice<'_>) {
        let (number, mut unsaved) = (self.number(fingerprint, advice), self.unsaved.lock());
        if unsaved.len() < MAX_UNSAVED {
            unsaved.insert(number);
        }
    }

    /// For each fingerprint and piece of advice, whether we gave that advice on the message.
    pub async fn were_given(&self, asked: &[(i64, Advice<'_>)]) -> Result<Vec<bool>> {
        let numbers: Vec<_> =
            asked.iter().map(|&(fingerprint, advice)| self.number(fingerprint, advice)).collect();
        let mut found: HashSet<i64> = {
            let unsaved = self.unsaved.lock();
            numbers.iter().copied().filter(|number| unsaved.contains(number)).collect()
        };
        found.extend(self.store.tagged_among(&numbers).await?);
        Ok(numbers.iter().map(|number| found.contains(number)).collect())
    }

    /// Those of these fingerprints whose messages we called spam to the mail server.
    pub async fn tagged(&self, fingerprints: &[i64]) -> Result<HashSet<i64>> {
        self.given_among(fingerprints, &[Advice::Spam]).await
    }

    /// Those of these fingerprints whose messages we called spam on their way to this mailbox.
    pub async fn tagged_in(&self, mailbox: &str, fingerprints: &[i64]) -> Result<HashSet<i64>> {
        self.given_among(fingerprints, &[Advice::Spam, Advice::SpamIn(mailbox)]).await
    }

    async fn given_among(
        &self,
        fingerprints: &[i64],
        kinds: &[Advice<'_>],
    ) -> Result<HashSet<i64>> {
        let mut asked = Vec::new();
        for &fingerprint in fingerprints {
            asked.extend(kinds.iter().map(|&advice| (fingerprint, advice)));
        }
        let answers = self.were_given(&asked).await?;
        Ok(asked
            .iter()
            .zip(answers)
            .filter_map(|(&(fingerprint, _), has)| has.then_some(fingerprint))
            .collect())
    }

    /// Stores the numbers that wait. They stay in memory until the store has them.
    pub async fn save(&self) -> Result<()> {
        let numbers: Vec<i64> = self.unsaved.lock().iter().copied().collect();
        if !numbers.is_empty() {
            self.store.put_tagged(&numbers, now()).await?;
            let mut unsaved = self.unsaved.lock();
            numbers.iter().for_each(|number| _ = unsaved.remove(number));
        }
        Ok(())
    }
}
