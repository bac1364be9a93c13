//! Answers searches. The index finds messages, and the store is then asked which of them may still be shown.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use tokio::task::block_in_place;

use super::indexer::Indexer;
use super::listing::{Listed, Listings};
use crate::engine::directory::addresses::Directory;
use crate::engine::node::clock::now;
use crate::engine::node::shared::Node;
use crate::entities::Kind;
use crate::features::ParsedMessage;
use crate::search::{BadQuery, Found, Highlighter, Hit, Index, Query, Value};
use crate::store::{Mail, MailId, Store};

/// A search is repeated without the messages that turn out to be gone. At this try the whole
/// index is compared with the store first.
const SWEEP_AT_TRY: usize = 3;
const MAX_TRIES: usize = 8;

/// Entities that were found together.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Supported {
    /// One for each type of the query.
    pub values: Vec<Value>,
    /// Higher is better.
    pub score: f32,
    /// The messages that support it, best first.
    pub messages: Vec<Listed>,
}

/// The answer to a search.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Results {
    /// How many messages match. With feedback, how many were ranked.
    pub total: usize,
    /// Those at the ranks that were asked for.
    pub messages: Vec<Listed>,
    /// The entity types that were asked for.
    pub kinds: Vec<Kind>,
    /// The best tuples of them.
    pub tuples: Vec<Supported>,
    /// The messages that were judged relevant, and those that were judged not to be.
    pub judged: [Vec<Listed>; 2],
    /// With feedback: all others that are taken for relevant, best first.
    pub relevant: Vec<Listed>,
    /// With feedback: the messages whose judgement would help most.
    pub to_judge: Vec<Listed>,
    /// If the index is still being built, how many messages were searched.
    pub partial: Option<u64>,
}

/// Answers searches.
pub struct Searcher {
    store: Store,
    directory: Arc<Directory>,
    indexer: Arc<Indexer>,
    listings: Arc<Listings>,
}

impl Searcher {
    pub fn new(
        node: &Node,
        directory: &Arc<Directory>,
        indexer: &Arc<Indexer>,
        listings: &Arc<Listings>,
    ) -> Arc<Self> {
        Arc::new(Self {
            store: node.store.clone(),
            directory: Arc::clone(directory),
            indexer: Arc::clone(indexer),
            listings: Arc::clone(listings),
        })
    }

    /// Finds the messages at these ranks. With `patience`, it waits only so long for the index to be built.
    pub async fn search(
        &self,
        text: &str,
        ranks: Range<usize>,
        patience: Option<Duration>,
    ) -> Result<Results> {
        let query = Query::parse(text, now(), &|name| {
            self.directory.mailbox_for(name).map(String::from).unwrap_or_default()
        })?;
        let indexer = Arc::clone(&self.indexer);
        let feeding = tokio::spawn(async move { indexer.feed().await });
        let (index, is_partial) =
            match tokio::time::timeout(patience.unwrap_or(Duration::MAX), feeding).await {
                Ok(fed) => (fed??, false),
                Err(_) => (
                    self.indexer
                        .index_so_far()
                        .context("the store is slow to answer; try again")?,
                    true,
                ),
            };
        let partial = is_partial.then(|| index.size());
        let (found, mail) = self.find_shown(&index, &query, ranks).await?;

        let words = Highlighter::of_query(&query);
        let is_hit = |id: MailId| found.hits.iter().any(|hit| hit.id == id);
        let list = |(mail, parsed): (Mail, ParsedMessage)| {
            let words = if is_hit(mail.id) { &words } else { &Highlighter::default() };
            (mail.id, Listed::new(mail, &parsed, words))
        };
        let read = self.listings.with_parsed_messages(mail.into_values().collect()).await?;
        let listed: HashMap<_, _> = block_in_place(|| read.into_iter().map(list).collect());
        let numbered =
            |ids: &[MailId]| ids.iter().filter_map(|id| listed.get(id).cloned()).collect();
        let rated = |hits: &[Hit]| {
            let rate = |hit: &Hit| {
                Some(Listed { rating: hit.score.into(), ..listed.get(&hit.id)?.clone() })
            };
            hits.iter().filter_map(rate).collect()
        };
        let tuples = found.tuples.iter().map(|tuple| Supported {
            values: tuple.values.clone(),
            score: tuple.score,
            messages: numbered(&tuple.messages),
        });
        Ok(Results {
            total: found.total,
            messages: rated(&found.hits),
            kinds: query.kinds(),
            tuples: tuples.collect(),
            judged: [numbered(&query.like), numbered(&query.unlike)],
            relevant: rated(&found.relevant),
            to_judge: rated(&found.to_judge),
            partial,
        })
    }

    /// An answer in which every message may be shown, and what the store knows of those.
    async fn find_shown(
        &self,
        index: &Arc<Index>,
        query: &Query,
        ranks: Range<usize>,
    ) -> Result<(Found, HashMap<MailId, Mail>)> {
        let judged = self.store.mail(&[&query.like[..], &query.unlike].concat()).await?;
        let mut query = query.clone();
        if let Some(first) =
            query.like.first().filter(|_| !query.like.iter().any(|id| judged.contains_key(id)))
        {
            bail!(BadQuery(format!(
                "there is no message {first}; it may have expired or been deleted"
            )));
        }
        [&mut query.like, &mut query.unlike]
            .into_iter()
            .for_each(|ids| ids.retain(|id| judged.contains_key(id)));
        let mut gone = Vec::new();
        for tries in 1..=MAX_TRIES {
            let found = block_in_place(|| index.find(&query, ranks.clone(), &gone)).context(
                "cannot use the search index; `mailweir search --rebuild` makes a new one",
            )?;
            let hits = [&found.hits, &found.relevant, &found.to_judge].into_iter().flatten();
            let supports = found.tuples.iter().flat_map(|tuple| &tuple.messages);
            let mut ids: Vec<_> = hits.map(|hit| hit.id).chain(supports.copied()).collect();
            ids.sort_unstable();
            ids.dedup();
            let mut mail = self.store.mail(&ids).await?;
            ids.retain(|id| mail.get(id).is_none_or(|mail| !query.allows(mail.class())));
            if ids.is_empty() {
                mail.extend(judged);
                return Ok((found, mail));
            }
            gone.extend(ids);
            if tries == SWEEP_AT_TRY {
                self.indexer.sweep(index).await?;
            }
        }
        bail!("much of the mail that matches is being deleted just now; try again")
    }
}
