//! What an admin reviews: recent verdicts, the least sure ones, and single messages.

use std::sync::Arc;

use anyhow::Result;
use tokio::task::block_in_place;

use crate::engine::node::shared::Node;
use crate::engine::pipeline::scorer::Scorer;
use crate::engine::search::listing::{Listed, Listings};
use crate::engine::verdicts::log::VerdictLog;
use crate::features::ParsedMessage;
use crate::lessons::{Role, Time};
use crate::model::Explanation;
use crate::search::Highlighter;
use crate::store::{Mail, MailId, Selection, Store};

/// These points lie midway between plain ham and plain spam. The store has an index on the distance from them.
const LEAST_SURE: f64 = 2.5;
/// The queue is made of this many of the verdicts that were least sure, scored again.
const RECONSIDERED: i64 = 200;
/// At most this many other copies of a message are listed.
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

/// Answers what the console asks about verdicts.
pub struct Review {
    store: Store,
    verdicts: Arc<VerdictLog>,
    listings: Arc<Listings>,
    scorer: Arc<Scorer>,
}

impl Review {
    pub fn new(
        node: &Node,
        verdicts: &Arc<VerdictLog>,
        listings: &Arc<Listings>,
        scorer: &Arc<Scorer>,
    ) -> Arc<Self> {
        Arc::new(Self {
            store: node.store.clone(),
            verdicts: Arc::clone(verdicts),
            listings: Arc::clone(listings),
            scorer: Arc::clone(scorer),
        })
    }

    /// How many verdicts were ham and how many spam, in each of `count` periods of `step` seconds.
    pub async fn verdicts_over_time(
        &self,
        start: Time,
        step: Time,
        count: usize,
    ) -> Result<Vec<[u64; 2]>> {
        self.verdicts.try_to_save().await;
        self.store.verdicts_over_time(start, step, count).await
    }

    /// The newest `most` verdicts of a selection.
    pub async fn recent(&self, selection: &Selection, most: usize) -> Result<Vec<Listed>> {
        self.verdicts.try_to_save().await;
        self.listings.list(self.store.recent_verdicts(selection, most as i64).await?).await
    }

    /// The recent messages that nobody has judged, those of which the live model is least sure first.
    pub async fn queue(&self) -> Result<Vec<Listed>> {
        self.verdicts.try_to_save().await;
        let read = self
            .listings
            .with_parsed_messages(self.store.doubtful_verdicts(RECONSIDERED).await?)
            .await?;
        let score = |(mail, parsed): (Mail, ParsedMessage)| Listed {
            rating: self.scorer.score(&parsed, mail.mailbox.as_deref()).score.points,
            ..Listed::new(mail, &parsed, &Highlighter::default())
        };
        let mut queue: Vec<_> = block_in_place(|| read.into_iter().map(score).collect());
        let sureness = |listed: &Listed| (listed.rating - LEAST_SURE).abs();
        queue.sort_by(|a, b| sureness(a).total_cmp(&sureness(b)));
        Ok(queue)
    }

    /// One message, if it may be shown.
    pub async fn case(&self, id: MailId) -> Result<Option<Case>> {
        let Some((mail, parsed)) = self.listings.read_numbered(&[id]).await?.pop() else {
            return Ok(None);
        };
        let mut copies =
            self.store.verdicts_by_fingerprint(parsed.message.fingerprint(), MAX_COPIES).await?;
        copies.retain(|copy| copy.id != id);
        Ok(Some(Case {
            places: self.store.places_of(&mail).await?,
            explanation: block_in_place(|| self.scorer.explain(&parsed, mail.mailbox.as_deref())),
            listed: Listed::new(mail, &parsed, &Highlighter::default()),
            parsed,
            copies,
        }))
    }
}
