//! What an admin reviews, and the corrections that follow.
//!
//! A decision is stored before it teaches, so whatever a crash leaves of it can be undone. Its moves
//! are made by the mailboxes' watchers.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use tokio::task::block_in_place;
use tracing::info;

use super::{Engine, Event, Listed, Teaching, now};
use crate::features::Reading;
use crate::lessons::{Label, Role};
use crate::model::{Class, Explanation};
use crate::search::Highlighter;
use crate::store::{Decided, Decision, DecisionId, Mail, MailId, Selection};

/// These points lie midway between plain ham and plain spam. `schema.sql` has an index on them.
const LEAST_SURE: f64 = 2.5;
/// The queue is made of this many of the verdicts that were least sure, scored again.
const RECONSIDERED: i64 = 200;
/// No more other copies of a message are listed.
const MAX_COPIES: i64 = 200;

/// One message, with all that is known of it.
pub struct Case {
    /// As a list shows it.
    pub listed: Listed,
    /// What it says, and how it came.
    pub reading: Reading,
    /// What the live model makes of it.
    pub explanation: Explanation,
    /// The folders that hold it, if its mailbox is watched.
    pub places: Vec<Role>,
    /// The other verdicts on the same `Message-ID`, sender and date.
    pub copies: Vec<Mail>,
}

impl Engine {
    async fn list(&self, mail: Vec<Mail>) -> Result<Vec<Listed>> {
        let read = self.with_readings(mail).await?.into_iter();
        Ok(read
            .map(|(mail, reading)| Listed::new(mail, &reading, &Highlighter::default()))
            .collect())
    }

    /// Those of these messages that may be shown, in order and each once.
    async fn numbered(&self, ids: &[MailId]) -> Result<Vec<Mail>> {
        let mut mail = self.store.mail(ids).await?;
        Ok(ids.iter().filter_map(|id| mail.remove(id)).collect())
    }

    /// Lists those of these messages that may be shown.
    pub async fn listed(&self, ids: &[MailId]) -> Result<Vec<Listed>> {
        self.list(self.numbered(ids).await?).await
    }

    /// The newest `most` verdicts of a selection.
    pub async fn recent(&self, selection: &Selection, most: usize) -> Result<Vec<Listed>> {
        self.show_journal().await;
        self.list(self.store.recent_verdicts(selection, most as i64).await?).await
    }

    /// The recent messages that nobody has judged, those of which the live model is least sure first.
    pub async fn review_queue(&self) -> Result<Vec<Listed>> {
        self.show_journal().await;
        let read = self.with_readings(self.store.doubtful_verdicts(RECONSIDERED).await?).await?;
        let score = |(mail, reading): (Mail, Reading)| Listed {
            rating: self.score(&reading, &mail.mailbox).score.points,
            ..Listed::new(mail, &reading, &Highlighter::default())
        };
        let mut queue: Vec<_> = block_in_place(|| read.into_iter().map(score).collect());
        let sureness = |listed: &Listed| (listed.rating - LEAST_SURE).abs();
        queue.sort_by(|a, b| sureness(a).total_cmp(&sureness(b)));
        Ok(queue)
    }

    /// One message, if it may be shown.
    pub async fn case(&self, id: MailId) -> Result<Option<Case>> {
        let Some((mail, reading)) = self.with_readings(self.numbered(&[id]).await?).await?.pop()
        else {
            return Ok(None);
        };
        let mut copies = self.store.verdicts_aliased(reading.message.alias(), MAX_COPIES).await?;
        copies.retain(|copy| copy.id != id);
        Ok(Some(Case {
            places: self.store.places_of(&mail).await?,
            explanation: block_in_place(|| self.explain(&reading, &mail.mailbox)),
            listed: Listed::new(mail, &reading, &Highlighter::default()),
            reading,
            copies,
        }))
    }

    /// Teaches these messages as a class, and has those in watched mailboxes moved to match.
    /// Returns nothing if none of them is still there.
    pub async fn decide(
        self: &Arc<Self>,
        class: Class,
        ids: &[MailId],
    ) -> Result<Option<DecisionId>> {
        let read = self.with_readings(self.numbered(ids).await?).await?;
        if read.is_empty() {
            return Ok(None);
        }
        let named: Vec<_> =
            read.iter().map(|(mail, reading)| (mail, reading.message.id())).collect();
        let decision = self.store.put_decision(class, &named, now()).await?;
        info!(decision, class = %class.name(), messages = read.len(), "decided");
        // Before the lessons, which would have the same messages filed as mere spam.
        let _ = self.events.send(Event::Errands);
        let mut teachings = BTreeMap::<String, Vec<Teaching>>::new();
        for (Mail { mailbox, digest, arrived, .. }, reading) in read {
            let (label, reading) = (Some(Label::correction(class)), Some(reading));
            teachings.entry(mailbox).or_default().push(Teaching {
                digest,
                label,
                reading,
                arrived,
            });
        }
        for (mailbox, teachings) in teachings {
            self.learn(&mailbox, teachings).await?;
        }
        Ok(Some(decision))
    }

    /// Learns what a mailbox's owner was seen to do. A correction of theirs outlasts the undoing of a
    /// decision that said the same.
    pub async fn learn_from_owner(
        self: &Arc<Self>,
        mailbox: &str,
        teachings: Vec<Teaching>,
    ) -> Result<()> {
        for label in Class::BOTH.map(Label::correction) {
            let given = teachings.iter().filter(|teaching| teaching.label == Some(label));
            let digests: Vec<_> = given.map(|teaching| teaching.digest).collect();
            self.store.put_owners_label(mailbox, &digests, label).await?;
        }
        self.learn(mailbox, teachings).await.map(drop)
    }

    /// A decision, unless it has expired.
    pub async fn decision(&self, id: DecisionId) -> Result<Option<Decision>> {
        Ok(self.store.decisions(id, 1).await?.pop().filter(|decision| decision.id == id))
    }

    /// Gives a decision's messages their earlier labels, and has them moved back. One that its owner
    /// or a later decision has judged otherwise since is left alone.
    pub async fn undo_decision(self: &Arc<Self>, decision: &Decision) -> Result<()> {
        // A move that failed may be tried again.
        if decision.is_undone && decision.failed == 0 {
            return Ok(());
        }
        let id = decision.id;
        let messages = self.store.decided(id).await?;
        for in_mailbox in
            messages.chunk_by(|a, b| a.mailbox == b.mailbox).filter(|_| !decision.is_undone)
        {
            self.learn(&in_mailbox[0].mailbox, self.earlier_labels(in_mailbox).await?).await?;
        }
        self.store.put_undoing(id, &messages).await?;
        info!(decision = id, "undone");
        let _ = self.events.send(Event::Errands);
        Ok(())
    }

    /// What takes back the lessons on these messages, which are in one mailbox.
    async fn earlier_labels(&self, messages: &[Decided]) -> Result<Vec<Teaching>> {
        let digests: Vec<_> = messages.iter().map(|message| message.digest).collect();
        let lessons = self.store.lessons_on(&messages[0].mailbox, &digests).await?;
        let readings =
            self.store.readings(&Vec::from_iter(lessons.iter().map(|one| one.id))).await?;
        let mut teachings = Vec::new();
        for Decided { digest, class, was, .. } in messages {
            let ours = Some(Label::correction(*class));
            let lesson =
                lessons.iter().find(|lesson| lesson.digest == *digest && lesson.label == ours);
            let Some(lesson) = lesson.filter(|_| *was != ours) else { continue };
            // A weak label takes the place of a correction only once that is withdrawn.
            let withdrawal =
                Teaching { digest: *digest, label: None, reading: None, arrived: lesson.arrived };
            teachings.push(withdrawal.clone());
            if was.is_some() {
                let reading = readings.get(&lesson.id).map(|packed| packed.unpack()).transpose()?;
                teachings.push(Teaching { label: *was, reading, ..withdrawal });
            }
        }
        Ok(teachings)
    }
}
