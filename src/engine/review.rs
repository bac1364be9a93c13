//! What an admin reviews: recent verdicts, the least sure ones, and single messages.

use anyhow::Result;
use tokio::task::block_in_place;

use super::{Engine, Listed};
use crate::features::ParsedMessage;
use crate::lessons::Role;
use crate::model::Explanation;
use crate::search::Highlighter;
use crate::store::{Mail, MailId, Selection};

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
    pub parsed: ParsedMessage,
    /// What the live model makes of it.
    pub explanation: Explanation,
    /// The folders that hold it, if its mailbox is watched.
    pub places: Vec<Role>,
    /// The other verdicts on the same `Message-ID`, sender and date.
    pub copies: Vec<Mail>,
}

impl Engine {
    async fn list(&self, mail: Vec<Mail>) -> Result<Vec<Listed>> {
        let read = self.with_parsed_messages(mail).await?.into_iter();
        Ok(read.map(|(mail, parsed)| Listed::new(mail, &parsed, &Highlighter::default())).collect())
    }

    /// Those of these messages that may be shown, in order and each once.
    pub(super) async fn numbered(&self, ids: &[MailId]) -> Result<Vec<Mail>> {
        let mut mail = self.store.mail(ids).await?;
        Ok(ids.iter().filter_map(|id| mail.remove(id)).collect())
    }

    /// The same, with their parsed messages.
    pub(super) async fn read_numbered(&self, ids: &[MailId]) -> Result<Vec<(Mail, ParsedMessage)>> {
        self.with_parsed_messages(self.numbered(ids).await?).await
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
        let read =
            self.with_parsed_messages(self.store.doubtful_verdicts(RECONSIDERED).await?).await?;
        let score = |(mail, parsed): (Mail, ParsedMessage)| Listed {
            rating: self.score(&parsed, &mail.mailbox).score.points,
            ..Listed::new(mail, &parsed, &Highlighter::default())
        };
        let mut queue: Vec<_> = block_in_place(|| read.into_iter().map(score).collect());
        let sureness = |listed: &Listed| (listed.rating - LEAST_SURE).abs();
        queue.sort_by(|a, b| sureness(a).total_cmp(&sureness(b)));
        Ok(queue)
    }

    /// One message, if it may be shown.
    pub async fn case(&self, id: MailId) -> Result<Option<Case>> {
        let Some((mail, parsed)) = self.read_numbered(&[id]).await?.pop() else {
            return Ok(None);
        };
        let mut copies =
            self.store.verdicts_by_fingerprint(parsed.message.fingerprint(), MAX_COPIES).await?;
        copies.retain(|copy| copy.id != id);
        Ok(Some(Case {
            places: self.store.places_of(&mail).await?,
            explanation: block_in_place(|| self.explain(&parsed, &mail.mailbox)),
            listed: Listed::new(mail, &parsed, &Highlighter::default()),
            parsed,
            copies,
        }))
    }
}
