//! What the site's history suggests to its admin: kinds of mail that need lessons, and a `reject_score`.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tokio::task::block_in_place;

use crate::engine::node::hash_key::HashKey;
use crate::engine::node::shared::Node;
use crate::engine::search::listing::Listings;
use crate::features::ParsedMessage;
use crate::model::{Class, SPAM_POINTS, kinds_of};
use crate::store::{Mail, Selection, Store};

/// Kinds are found in this many of the newest verdicts, and as many of the newest lessons.
const SAMPLE: i64 = 300;
/// A kind is named only if it has this many verdicts.
const MIN_KIND: usize = 20;
/// A kind is described by this many of its senders.
const NAMED_SENDERS: usize = 3;

/// A `reject_score` is suggested from this many of the newest lessons,
const SCORED_LESSONS: i64 = 20_000;
/// if this many of them are ham,
const MIN_HAM: usize = 500;
/// and it lies this many points above every one of those.
const HEADROOM: f64 = 2.0;

/// What `status` suggests.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Suggestions {
    /// The kinds of recent mail that have no lesson, the commonest first.
    pub untaught_kinds: Vec<UntaughtKind>,
    /// A score from which mail could be refused.
    pub reject_score: Option<RejectScore>,
}

/// A kind of mail that has no lesson.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UntaughtKind {
    /// Its share of the recent verdicts.
    pub percent: usize,
    /// Its commonest senders, as their `From` headers have them.
    pub senders: Vec<String>,
}

/// A score that no wanted mail came near before it was taught.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RejectScore {
    /// The score.
    pub points: f64,
    /// How many wanted messages stayed below it.
    pub ham: usize,
    /// How much of the spam reached it.
    pub spam_percent: usize,
}

impl RejectScore {
    /// From the points that lessons had before they were taught. There is none if it would refuse hardly any spam.
    fn above(scored: &[(Class, f64)]) -> Option<Self> {
        let of = |class| scored.iter().filter(move |it| it.0 == class).map(|it| it.1);
        let points = (of(Class::Ham).fold(SPAM_POINTS, f64::max) + HEADROOM).ceil();
        let refused = of(Class::Spam).filter(|&spam| spam >= points).count();
        let spam_percent = (100 * refused).checked_div(of(Class::Spam).count())?;
        let ham = of(Class::Ham).count();
        (ham >= MIN_HAM && spam_percent > 0).then_some(Self { points, ham, spam_percent })
    }
}

/// Looks through the store for what to suggest.
pub struct Suggester {
    store: Store,
    key: HashKey,
    listings: Arc<Listings>,
}

impl Suggester {
    pub fn new(node: &Node, listings: &Arc<Listings>) -> Arc<Self> {
        let (store, key) = (node.store.clone(), node.key.clone());
        Arc::new(Self { store, key, listings: Arc::clone(listings) })
    }

    /// What the stored verdicts and lessons suggest.
    pub async fn suggest(&self) -> Result<Suggestions> {
        let reject_score = RejectScore::above(&self.store.points_before(SCORED_LESSONS).await?);
        Ok(Suggestions { untaught_kinds: self.untaught_kinds().await?, reject_score })
    }

    async fn untaught_kinds(&self) -> Result<Vec<UntaughtKind>> {
        let mut mail = self.store.recent_verdicts(&Selection::default(), SAMPLE).await?;
        let verdicts = mail.len();
        if mail.iter().filter(|it| it.label.is_none()).count() < MIN_KIND {
            return Ok(Vec::new());
        }
        mail.extend(self.store.recent_lessons(SAMPLE).await?);
        let read = self.listings.with_parsed_messages(mail).await?;
        let tokens = |(_, parsed): &(Mail, ParsedMessage)| Arc::new(parsed.tokens(self.key.get()));
        let kinds = block_in_place(|| kinds_of(&read.iter().map(tokens).collect::<Vec<_>>()));
        let mut members = BTreeMap::<_, Vec<_>>::new();
        kinds
            .into_iter()
            .zip(&read)
            .for_each(|(kind, it)| members.entry(kind).or_default().push(it));
        let mut untaught: Vec<_> = members
            .into_values()
            .filter(|kind| kind.len() >= MIN_KIND && kind.iter().all(|it| it.0.label.is_none()))
            .map(|kind| UntaughtKind {
                percent: 100 * kind.len() / verdicts,
                senders: commonest(kind.iter().filter_map(|it| it.1.message.header("from"))),
            })
            .collect();
        untaught.sort_by_key(|kind| Reverse(kind.percent));
        Ok(untaught)
    }
}

fn commonest<'a>(senders: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut counts = BTreeMap::<_, usize>::new();
    senders.for_each(|sender| *counts.entry(sender).or_default() += 1);
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_by_key(|&(_, count)| Reverse(count));
    let shortened = |(sender, _): (&str, _)| sender.chars().take(80).collect();
    counts.into_iter().take(NAMED_SENDERS).map(shortened).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_reject_score_clears_the_highest_ham_and_needs_enough_ham_and_some_spam_above_it() {
        let mut scored = vec![(Class::Ham, -4.0); MIN_HAM - 1];
        scored.extend([6.0, 8.0, 9.5, 12.0].map(|points| (Class::Spam, points)));
        assert_eq!(RejectScore::above(&scored), None);
        let mut with_ham = |points| {
            scored.push((Class::Ham, points));
            RejectScore::above(&scored).map(|it| (it.points, it.spam_percent))
        };
        assert_eq!(with_ham(1.0), Some((7.0, 75)));
        assert_eq!(with_ham(6.2), Some((9.0, 50)));
        assert_eq!(with_ham(10.5), None);
    }
}
