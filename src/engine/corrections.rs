//! Counts the verdicts that people overrule.
//!
//! A lesson is compared with the verdict that was given, and not with the model of the moment, which the
//! first of several rescues has already turned. That is done in the background, so that no lesson waits.

use anyhow::Result;

use super::Engine;
use crate::lessons::{Label, Source};
use crate::model::{Class, SPAM_POINTS};

/// More than this many in a second are a bulk of training, and the rest are not looked up.
const MAX_WAITING: usize = 2000;

/// A message that someone has moved or taught.
pub(super) struct Doubted {
    mailbox: String,
    fingerprint: i64,
    class: Class,
}

impl Engine {
    pub(super) fn note_lesson(&self, mailbox: &str, fingerprint: i64, label: Label) {
        let mut doubted = self.doubted.lock();
        if label.source >= Source::Tidying && doubted.len() < MAX_WAITING {
            doubted.push(Doubted { mailbox: mailbox.to_owned(), fingerprint, class: label.class });
        }
    }

    pub(super) async fn count_corrections(&self) -> Result<()> {
        let doubted = std::mem::take(&mut *self.doubted.lock());
        if doubted.is_empty() {
            return Ok(());
        }
        self.save_journal().await?;
        let fingerprints: Vec<_> = doubted.iter().map(|one| one.fingerprint).collect();
        let (given, tagged) =
            (self.store.points_given(&fingerprints).await?, self.tagged(&fingerprints).await?);
        for Doubted { mailbox, fingerprint, class } in doubted {
            let on_it = given.get(&fingerprint).into_iter().flatten();
            let own = on_it
                .filter(|(other, _)| *other == mailbox || other.is_empty() || mailbox.is_empty());
            let was_spam = own.map(|&(_, points)| points >= SPAM_POINTS).max();
            if was_spam.or(tagged.contains(&fingerprint).then_some(true))
                == Some(class == Class::Ham)
            {
                self.metrics.count_correction(class);
            }
        }
        Ok(())
    }
}
