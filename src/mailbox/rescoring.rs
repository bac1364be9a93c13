//! Comes back to mail that was let in: when the model has changed, when a near-copy was corrected to
//! spam, and when a message has been kept long enough to count as ham.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::backend::MailboxBackend;
use super::batch::Batch;
use super::tracker::Tracker;
use crate::engine::{Delivered, Filed, now};
use crate::features::ParsedMessage;
use crate::lessons::{Action, Record, Role, Side, Time};
use crate::message::Digest;
use crate::model::Score;
use crate::store::Known;

/// Messages whose time has come are handled this many at a time.
const DUE_PAGE: i64 = 30;

/// A message that was let in, and now scores as spam.
struct Rescored {
    digest: Digest,
    known: Known,
    parsed: ParsedMessage,
    score: Score,
    took: Duration,
}

impl Tracker {
    /// The unread mail in the Inbox that came since a time, may be filed, and now scores as spam.
    async fn now_spam(
        &self,
        backend: &mut impl MailboxBackend,
        since: Time,
    ) -> Result<Vec<Rescored>> {
        let recent = self.filter.rescorable(since).await?;
        let mut found = Vec::new();
        for (digest, known) in self.begin(&recent).await?.known {
            let started = Instant::now();
            if let Some(copy) = self.copy_in(&known, |role| role == Role::Inbox)
                && known.record.wants_rescoring(copy.flags, now())
                && let Some(parsed) = self.reread(backend, copy, known.record.arrived).await?
                && let score = self.filter.score(&parsed).score
                && score.is_spam()
            {
                found.push(Rescored { digest, known, parsed, score, took: started.elapsed() });
            }
        }
        Ok(found)
    }

    async fn file_rescored(
        &mut self,
        backend: &mut impl MailboxBackend,
        spam: Vec<Rescored>,
    ) -> Result<()> {
        let mut batch = Batch::default();
        for Rescored { digest, mut known, parsed, score, took } in spam {
            let (started, arrived) = (Instant::now() - took, known.record.arrived);
            let delivered = Delivered { digest, arrived, filed: Filed::AsWanted };
            self.filter.record_verdict(&parsed, delivered, score, started);
            known.record.called_spam = Some(true);
            batch.known.insert(digest, known);
            batch.act(Some(Action::File), digest, parsed, arrived);
        }
        self.commit(backend, batch).await
    }

    /// Scores recent unread mail again, after the model has learned much, and files what is now spam.
    pub(super) async fn rescore(&mut self, backend: &mut impl MailboxBackend) -> Result<()> {
        let mut spam = self.now_spam(backend, self.filter.rescoring_horizon().await?).await?;
        // A decision in the console may have changed the model meanwhile.
        let horizon = self.filter.rescoring_horizon().await?;
        spam.retain(|one| one.known.record.arrived >= horizon);
        self.file_rescored(backend, spam).await
    }

    /// Files the recent unread near-copies of messages that were corrected to spam.
    pub(super) async fn file_near_copies(
        &mut self,
        backend: &mut impl MailboxBackend,
        corrected: &[Digest],
    ) -> Result<()> {
        let Some(is_near_copy) = self.filter.near_copy_test(corrected).await? else {
            return Ok(());
        };
        let mut spam = self.now_spam(backend, Record::rescoring_horizon(now())).await?;
        spam.retain(|one| is_near_copy(&one.parsed.message));
        self.file_rescored(backend, spam).await
    }

    /// Handles some of the messages whose time has come. Returns whether there may be more.
    pub(super) async fn handle_due(&mut self, backend: &mut impl MailboxBackend) -> Result<bool> {
        let now = self.services.steady_now();
        let digests = self.records.messages_due(now, DUE_PAGE).await?;
        let mut batch = Batch::default();
        for (digest, mut known) in self.begin(&digests).await?.known {
            let (copy, arrived) = (
                self.copy_in(&known, |role| role.side() == Some(Side::Kept)),
                known.record.arrived,
            );
            let parsed = match copy {
                Some(copy) => self.reread(backend, copy, arrived).await?,
                None => None,
            };
            let spam =
                parsed.as_ref().is_some_and(|parsed| self.filter.score(parsed).score.is_spam());
            let place = copy.map(|copy| (self.role(copy.folder), copy.flags));
            let action = known.record.come_due(place, spam, self.mailbox.active_at, now);
            batch.known.insert(digest, known);
            if let Some(parsed) = parsed {
                batch.act(action, digest, parsed, arrived);
            }
        }
        self.commit(backend, batch).await?;
        Ok(digests.len() as i64 == DUE_PAGE)
    }
}
