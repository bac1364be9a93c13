//! Says which mail may be filed after all, once the model has changed.
//!
//! | What changed it | What may be filed | Whose move that is |
//! |---|---|---|
//! | A decision in the console | Near-copies of its messages | The decision's |
//! | Another correction to spam | Near-copies of that message | The filter's |
//! | A first scan, or a retrain on many new lessons | Mail whose verdict already reflected every correction | The filter's |
//!
//! So no decision, and no undoing of one, leads to a move that the decision does not list.

use std::sync::Arc;

use anyhow::Result;
use tokio::task::block_in_place;

use super::near_copies::Campaign;
use crate::engine::node::clock::now;
use crate::engine::node::shared::Node;
use crate::engine::pipeline::scorer::Scorer;
use crate::engine::search::listing::Listings;
use crate::engine::verdicts::log::VerdictLog;
use crate::features::ParsedMessage;
use crate::lessons::{MINUTE, Record, Time};
use crate::message::Digest;
use crate::store::{Decided, Involved, Involvement, Mail, Store};

/// If more corrections than this come at once, only the near-copies of the last ones are moved.
const MAX_CORRECTIONS: usize = 200;
/// A model that was finished this soon after a correction may have been begun before it.
const LONGEST_RETRAIN: Time = 10 * MINUTE;

/// Finds the mail that may be filed after all.
pub struct Rescoring {
    store: Store,
    verdicts: Arc<VerdictLog>,
    listings: Arc<Listings>,
    scorer: Arc<Scorer>,
}

impl Rescoring {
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

    /// The recent mail in a decision's mailboxes that follows it to Junk, if it is still unread.
    pub async fn near_copies(&self, messages: &[Decided]) -> Result<Vec<Involved>> {
        let (mut campaign, mut mailboxes) = (Campaign::default(), Vec::new());
        for some in messages.chunks(256) {
            let ids: Vec<_> = some.iter().filter_map(|message| message.mail).collect();
            for (mail, parsed) in self.listings.read_numbered(&ids).await? {
                let is_chosen = |message: &Decided| {
                    message.mail == Some(mail.id) && message.involvement == Involvement::Chosen
                };
                if some.iter().any(is_chosen) {
                    campaign.add_spam(&parsed.message);
                    mailboxes.extend(mail.mailbox);
                } else {
                    campaign.add_spared(&parsed.message);
                }
            }
        }
        mailboxes.dedup();
        self.verdicts.try_to_save().await;
        let mut near_copies = Vec::new();
        for mailbox in mailboxes {
            let recent = self.store.rescorable(&mailbox, Record::rescoring_horizon(now())).await?;
            let read = self
                .listings
                .read_numbered(&Vec::from_iter(recent.into_values().flatten()))
                .await?;
            let follows = |(_, parsed): &(Mail, ParsedMessage)| {
                self.scorer.score(parsed, Some(&mailbox)).score.is_spam()
                    && campaign.includes(&parsed.message)
            };
            let involve = |(mail, parsed): (Mail, ParsedMessage)| Involved {
                mail,
                message_id: parsed.message.id().to_owned(),
                involvement: Involvement::NearCopy,
            };
            block_in_place(|| near_copies.extend(read.into_iter().filter(follows).map(involve)));
        }
        Ok(near_copies)
    }

    /// Gathers these corrections to spam, to look for their near-copies. Corrections made in the console
    /// are left out, since their decision moves their near-copies.
    pub async fn campaign_of(&self, mailbox: &str, corrected: &[Digest]) -> Result<Campaign> {
        let in_console = self.store.chosen_in_console(mailbox, corrected).await?;
        let others = corrected.iter().rev().filter(|digest| !in_console.contains(digest));
        let others: Vec<_> = others.take(MAX_CORRECTIONS).copied().collect();
        let lessons = self.store.lessons_on(Some(mailbox), &others).await?;
        let ids: Vec<_> = lessons.iter().map(|lesson| lesson.id).collect();
        let (parsed_messages, mut campaign) =
            (self.store.parsed_messages(&ids).await?, Campaign::default());
        block_in_place(|| {
            for parsed in parsed_messages.values().filter_map(|packed| packed.unpack().ok()) {
                campaign.add_spam(&parsed.message);
            }
        });
        Ok(campaign)
    }

    /// Mail that came before this time is not moved merely because it now scores as spam. It is either
    /// too old, or it was first scored before a retrain had taken in the latest correction.
    pub async fn horizon(&self) -> Result<Time> {
        let horizon = Record::rescoring_horizon(now());
        let Some(corrected) = self.store.last_corrected(now()).await? else { return Ok(horizon) };
        let trained = self.store.models().await?.into_iter().map(|model| model.trained_at);
        let (later, earlier): (Vec<_>, Vec<_>) =
            trained.partition(|&at| at > corrected + LONGEST_RETRAIN);
        let taken_in =
            later.into_iter().min().unwrap_or(earlier.into_iter().fold(corrected, Time::max));
        Ok(horizon.max(taken_in + 1))
    }
}
