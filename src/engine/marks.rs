//! Remembers what we said of mail in transit, so that mail which was filed on our word teaches nothing.
//!
//! A mark is one number in the store's `tagged`: a message's fingerprint, or a keyed hash of that with the
//! mailbox and the folder. No header of the message is trusted for this.

use std::collections::HashSet;

use anyhow::Result;

use super::{Engine, now};

/// Marks beyond this many that wait for the store are not remembered.
const MAX_UNSAVED: usize = 100_000;

/// Something that we said of a message.
#[derive(Clone, Copy, Debug)]
pub enum Mark<'a> {
    /// We told the mail server that it is spam.
    Tagged,
    /// We told this mailbox's owner so, which counts in no other mailbox.
    TaggedIn(&'a str),
    /// We named a folder for it.
    #[allow(missing_docs)]
    Suggested { mailbox: &'a str, folder: &'a str },
}

impl Engine {
    fn mark_number(&self, fingerprint: i64, mark: Mark<'_>) -> i64 {
        let key = self.key();
        let within =
            |mailbox: &str| key.hash(key.hash(0, &fingerprint.to_le_bytes()), mailbox.as_bytes());
        match mark {
            Mark::Tagged => fingerprint,
            Mark::TaggedIn(mailbox) => within(mailbox) as i64,
            Mark::Suggested { mailbox, folder } => {
                key.hash(within(mailbox), folder.as_bytes()) as i64
            }
        }
    }

    pub(super) fn mark(&self, fingerprint: i64, mark: Mark<'_>) {
        let (number, mut unsaved) =
            (self.mark_number(fingerprint, mark), self.unsaved_marks.lock());
        if unsaved.len() < MAX_UNSAVED {
            unsaved.insert(number);
        }
    }

    /// For each fingerprint and mark, whether the message has that mark.
    pub async fn are_marked(&self, asked: &[(i64, Mark<'_>)]) -> Result<Vec<bool>> {
        let numbers: Vec<_> =
            asked.iter().map(|&(fingerprint, mark)| self.mark_number(fingerprint, mark)).collect();
        let mut found: HashSet<i64> = {
            let unsaved = self.unsaved_marks.lock();
            numbers.iter().copied().filter(|number| unsaved.contains(number)).collect()
        };
        found.extend(self.store.tagged_among(&numbers).await?);
        Ok(numbers.iter().map(|number| found.contains(number)).collect())
    }

    /// Those of these fingerprints whose messages we called spam to the mail server.
    pub async fn tagged(&self, fingerprints: &[i64]) -> Result<HashSet<i64>> {
        self.marked_among(fingerprints, &[Mark::Tagged]).await
    }

    /// Those of these fingerprints whose messages we called spam on their way to this mailbox.
    pub async fn tagged_in(&self, mailbox: &str, fingerprints: &[i64]) -> Result<HashSet<i64>> {
        self.marked_among(fingerprints, &[Mark::Tagged, Mark::TaggedIn(mailbox)]).await
    }

    async fn marked_among(&self, fingerprints: &[i64], marks: &[Mark<'_>]) -> Result<HashSet<i64>> {
        let mut asked = Vec::new();
        for &fingerprint in fingerprints {
            asked.extend(marks.iter().map(|&mark| (fingerprint, mark)));
        }
        let answers = self.are_marked(&asked).await?;
        Ok(asked
            .iter()
            .zip(answers)
            .filter_map(|(&(fingerprint, _), has)| has.then_some(fingerprint))
            .collect())
    }

    /// Stores the marks that wait. They stay in memory until the store has them.
    pub(super) async fn save_marks(&self) -> Result<()> {
        let numbers: Vec<i64> = self.unsaved_marks.lock().iter().copied().collect();
        if !numbers.is_empty() {
            self.store.put_tagged(&numbers, now()).await?;
            let mut unsaved = self.unsaved_marks.lock();
            numbers.iter().for_each(|number| _ = unsaved.remove(number));
        }
        Ok(())
    }
}
