//! Finds tuples of entities near a query's words, and ranks them (after Malani and Kumar).
//!
//! In one message a tuple scores by how near its entities are to the words and to each other. Its
//! score in all is the sum over messages, the `n`th best divided by `√n`, so that neither one close
//! mention nor a flood of copies decides alone.

use anyhow::Result;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use tantivy::postings::Postings;
use tantivy::schema::IndexRecordOption;
use tantivy::{DocAddress, DocSet, Searcher, Term};

use super::document::{Fields, Mention};
use super::matching::{id_at, stored};
use super::query::{MAX_KINDS, Part, Slot};
use super::{Id, Query};
use mailweir_entities::Kind;

/// Tuples are taken from this many of the best messages.
pub(super) const SOURCES: usize = 200;
/// Only this many of the best tuples are returned.
const MAX_TUPLES: usize = 20;
/// An entity is near if at most this many words separate it from a keyword, and from the tuple's others.
const NEAR: u32 = 60;
/// A score is halved at this distance.
const HALVED_AT: f32 = 10.0;
/// What is left of a score if the entities are not in one sentence.
const ACROSS_SENTENCES: f32 = 0.4;
/// By the number of types: how many of a message's nearest mentions are tried for each.
const TRIED: [usize; MAX_KINDS] = [40, 12, 6, 4];

/// One entity of a tuple.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Value {
    /// What it is.
    #[serde(rename = "type")]
    pub kind: Kind,
    /// As the best message spells it.
    pub text: String,
    /// The form that all its spellings share.
    pub normal: String,
}

/// Entities that were found together.
#[derive(Clone, Debug)]
pub struct Tuple {
    /// One for each type of the query.
    pub values: Vec<Value>,
    /// Higher is better.
    pub score: f32,
    /// The messages that support it, best first.
    pub messages: Vec<Id>,
}

/// A tuple in one message: its score there, the message's rank, and the numbers of its mentions.
type Support = (f32, usize, Vec<usize>);

fn nearness(words: u32) -> f32 {
    1.0 / (1.0 + words as f32 / HALVED_AT)
}

/// For each message, the positions of each keyword that it has.
fn positions(
    searcher: &Searcher,
    fields: &Fields,
    keywords: &[&str],
    addresses: &[DocAddress],
) -> Result<Vec<Vec<Vec<u32>>>> {
    let (field, mut found) = (fields.part(Part::Anywhere), vec![Vec::new(); addresses.len()]);
    let mut order: Vec<usize> = (0..addresses.len()).collect();
    order.sort_by_key(|&at| addresses[at]);
    for together in order.chunk_by(|&a, &b| addresses[a].segment_ord == addresses[b].segment_ord) {
        let segment = searcher.segment_reader(addresses[together[0]].segment_ord);
        let inverted = segment.inverted_index(field)?;
        for keyword in keywords {
            let term = Term::from_field_text(field, keyword);
            let postings =
                inverted.read_postings(&term, IndexRecordOption::WithFreqsAndPositions)?;
            let Some(mut postings) = postings else { continue };
            for &at in together {
                let doc = addresses[at].doc_id;
                if postings.doc() <= doc && postings.seek(doc) == doc {
                    let mut positions = Vec::new();
                    postings.positions(&mut positions);
                    found[at].push(positions);
                }
            }
        }
    }
    Ok(found)
}

/// How near a mention is to the keywords, on average, unless it is near none.
fn near_keywords(mention: &Mention<'_>, keywords: &[Vec<u32>]) -> Option<f32> {
    if keywords.is_empty() {
        return Some(1.0);
    }
    let [start, end] = mention.words;
    let distance = |positions: &Vec<u32>| {
        let (before, after) = positions.split_at(positions.partition_point(|&at| at < start));
        let before = before.last().map(|at| start - at - 1);
        let after = after.first().map(|at| at.saturating_sub(end));
        before.into_iter().chain(after).min().unwrap_or(u32::MAX)
    };
    let distances = || keywords.iter().map(distance);
    distances()
        .any(|distance| distance <= NEAR)
        .then(|| distances().map(nearness).sum::<f32>() / keywords.len() as f32)
}

/// How well these mentions belong together, unless they are too far apart.
fn cohesion(tuple: &[&Mention<'_>]) -> Option<f32> {
    let start = tuple.iter().map(|mention| mention.words[0]).min()?;
    let end = tuple.iter().map(|mention| mention.words[1]).max()?;
    let own: u32 = tuple.iter().map(|mention| mention.words[1] - mention.words[0]).sum();
    let between = (end - start).saturating_sub(own);
    let is_one_sentence = tuple.iter().all(|mention| mention.sentence == tuple[0].sentence);
    (between <= NEAR)
        .then(|| nearness(between) * if is_one_sentence { 1.0 } else { ACROSS_SENTENCES })
}

/// One message's tuples, best first, each as its score and the numbers of its mentions.
fn within(
    mentions: &[Mention<'_>],
    slots: &[Slot],
    keywords: &[Vec<u32>],
) -> Vec<(f32, Vec<usize>)> {
    let mut tuples = vec![(0.0, Vec::<usize>::new())];
    for (place, slot) in slots.iter().enumerate() {
        let fits = |mention: &Mention<'_>| {
            let has = |stem: &String| mention.stems().contains(stem);
            mention.kind == slot.kind && slot.stems.iter().all(has)
        };
        let fitting = mentions.iter().enumerate().filter(|(_, mention)| fits(mention));
        let mut tried: Vec<_> =
            fitting.filter_map(|(at, one)| Some((near_keywords(one, keywords)?, at))).collect();
        tried.sort_by(|a, b| b.0.total_cmp(&a.0));
        tried.truncate(TRIED[slots.len() - 1]);
        let mut longer = Vec::new();
        for (sum, chosen) in &tuples {
            // `#person #person` asks for two people, and gives each pair in one order.
            let is_repeat = |at: usize| {
                slots[..place].iter().zip(chosen).any(|(earlier, &other)| {
                    let [new, old] = [at, other].map(|at| mentions[at].normal);
                    earlier.kind == slot.kind && (new == old || (earlier == slot && new < old))
                })
            };
            let new = tried.iter().filter(|&&(_, at)| !is_repeat(at));
            longer.extend(new.map(|&(near, at)| (sum + near, [&chosen[..], &[at]].concat())));
        }
        tuples = longer;
    }
    tuples.retain_mut(|(score, chosen)| {
        let together = cohesion(&chosen.iter().map(|&at| &mentions[at]).collect::<Vec<_>>());
        together.inspect(|together| *score *= together / slots.len() as f32).is_some()
    });
    tuples.sort_by(|a, b| b.0.total_cmp(&a.0));
    // A tuple is dropped if better ones use all its mentions. In "A owes 5, B owes 7", that drops (A, 7).
    let mut used = vec![false; mentions.len()];
    tuples.retain(|(_, chosen)| {
        chosen.iter().filter(|&&at| !std::mem::replace(&mut used[at], true)).count() > 0
    });
    tuples
}

/// The best tuples of these messages, which come best first.
pub(super) fn find(
    searcher: &Searcher,
    fields: &Fields,
    query: &Query,
    ranked: &[(f32, DocAddress)],
) -> Result<Vec<Tuple>> {
    let addresses: Vec<_> = ranked.iter().take(SOURCES).map(|&(_, address)| address).collect();
    let keywords = positions(searcher, fields, &query.keywords(), &addresses)?;
    let packed = addresses.iter().map(|&address| stored(searcher, address, fields.mentions));
    let packed = packed.collect::<Result<Vec<_>>>()?;
    let mentions = packed.iter().map(|bytes| postcard::from_bytes(bytes));
    let mentions = mentions.collect::<Result<Vec<Vec<Mention<'_>>>, _>>()?;

    let mut supports = HashMap::<Vec<&str>, Vec<Support>>::default();
    for (source, (mentions, keywords)) in mentions.iter().zip(&keywords).enumerate() {
        for (score, chosen) in within(mentions, &query.slots, keywords) {
            let key = chosen.iter().map(|&at| mentions[at].normal).collect();
            let support = supports.entry(key).or_default();
            if support.last().is_none_or(|&(_, last, _)| last != source) {
                support.push((score, source, chosen));
            }
        }
    }
    // Ties go to the newer message, and not by the order of the index's files, which changes.
    let ids =
        addresses.iter().map(|&address| id_at(searcher, address)).collect::<Result<Vec<_>>>()?;
    let mut scored = Vec::new();
    for (key, mut support) in supports {
        support.sort_by(|a, b| b.0.total_cmp(&a.0).then(ids[b.1].cmp(&ids[a.1])));
        let shares = support.iter().zip(1u16..).map(|(one, n)| one.0 / f32::from(n).sqrt());
        scored.push((shares.sum::<f32>(), key, support));
    }
    scored.sort_by(|a, b| {
        b.0.total_cmp(&a.0).then_with(|| (ids[b.2[0].1], &a.1).cmp(&(ids[a.2[0].1], &b.1)))
    });
    let tuple = |(score, _, support): &(f32, _, Vec<Support>)| {
        let (_, best, chosen) = &support[0];
        let value = |&at: &usize| {
            let Mention { kind, text, normal, .. } = mentions[*best][at];
            Value { kind, text: text.replace('\n', " "), normal: normal.to_owned() }
        };
        let messages = support.iter().map(|&(_, source, _)| ids[source]).collect();
        Tuple { values: chosen.iter().map(value).collect(), score: *score, messages }
    };
    Ok(scored.iter().take(MAX_TUPLES).map(tuple).collect())
}
