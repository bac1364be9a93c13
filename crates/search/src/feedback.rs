//! Relevance feedback (Arora, Kanjilal and Varshney): an SVM that is trained on the judged messages
//! ranks the others.
//!
//! The index first fetches candidates, by the words that best tell the relevant messages from the
//! rest (Rocchio). A few messages drawn from all the mail serve as weak negative examples, so that one
//! relevant message is enough to start, and a margin above zero means something.

use std::sync::Arc;

use anyhow::Result;
use foldhash::HashMap;
use tantivy::Searcher;
use tantivy::collector::{DocSetCollector, TopDocs};
use tantivy::query::{BooleanQuery, BoostQuery, Occur, Query as Matcher};

use super::background::{Background, Terms};
use super::matching::{Clauses, Ranked, filter, id_at, stored, word};
use super::query::Part;
use super::words::coordinate;
use super::{Id, Index, Query};
use mailweir_learning::kernel::{Kernel, Points};
use mailweir_learning::smo::{self, Labelled};
use mailweir_learning::sparse::Sparse;

/// The kernel that measured best; `docs/search.md` has the others.
pub const KERNEL: Kernel = Kernel::Rbf { gamma: 0.5 };
/// The SVM ranks this many candidates.
pub const CANDIDATES: usize = 1000;
/// Candidates are fetched by this many words.
const WORDS: usize = 60;
/// How much the words of messages that are not relevant count against those of the relevant.
const NEGATIVE_WEIGHT: f32 = 0.5;
/// A random message is not used as a negative example if its cosine with a relevant one is above
/// this. One campaign can be much of the mail.
const MAX_NEGATIVE_COSINE: f32 = 0.4;
/// The SVM's `C` for a judged message, and for a presumed negative.
const COSTS: [f32; 2] = [3.0, 0.1];
/// This many messages are offered for judging.
const TO_JUDGE: usize = 10;
/// They are chosen from at least this many of the top results.
const MIN_JUDGED_RANKS: usize = 50;

/// A message that was judged.
struct Judged {
    is_relevant: bool,
    terms: Vec<u8>,
    vector: Sparse,
}

impl Index {
    fn background(&self, searcher: &Searcher) -> Result<Arc<Background>> {
        let mut kept = self.background.lock();
        let is_fresh =
            |kept: &Arc<Background>| kept.size.abs_diff(searcher.num_docs()) * 10 < kept.size;
        let background = match kept.take().filter(is_fresh) {
            Some(background) => background,
            None => Arc::new(Background::sample(&self.fields, searcher)?),
        };
        Ok(Arc::clone(kept.insert(background)))
    }

    /// Matches the words that tell the relevant messages from the others, each with its weight.
    fn distinctive_words(&self, searcher: &Searcher, judged: &[Judged]) -> Result<BooleanQuery> {
        let relevant = judged.iter().filter(|one| one.is_relevant).count();
        let shares = [-NEGATIVE_WEIGHT / (judged.len() - relevant) as f32, 1.0 / relevant as f32];
        let mut stems = HashMap::default();
        for one in judged.iter().filter(|one| one.is_relevant) {
            let terms = postcard::from_bytes::<Terms<'_>>(&one.terms)?;
            stems.extend(
                terms
                    .into_iter()
                    .map(|(stem, _)| (coordinate(stem), String::from_utf8_lossy(stem))),
            );
        }
        let centre = judged.iter().flat_map(|one| {
            let share = shares[usize::from(one.is_relevant)];
            one.vector.entries().iter().map(move |&(at, value)| (at, share * value))
        });
        let mut weights = centre.collect::<Sparse>().entries().to_vec();
        weights.sort_by(|a, b| b.1.total_cmp(&a.1));
        let (field, mut words) = (self.fields.part(Part::Anywhere), Vec::<Box<dyn Matcher>>::new());
        for (at, weight) in weights.into_iter().take_while(|&(_, weight)| weight > 0.0) {
            // A word that only one message has, such as the padding of spam, can fetch no other.
            if let Some(stem) = stems.get(&at).filter(|_| words.len() < WORDS)
                && searcher.doc_freq(&tantivy::Term::from_field_text(field, stem))? > 1
            {
                words.push(Box::new(BoostQuery::new(word(field, stem), weight)));
            }
        }
        Ok(BooleanQuery::union(words))
    }

    /// The candidates that meet these clauses, with their margins, best first.
    pub(super) fn rerank(
        &self,
        searcher: &Searcher,
        kernel: Kernel,
        query: &Query,
        clauses: Clauses,
    ) -> Result<Ranked> {
        let (background, ids) =
            (self.background(searcher)?, [&query.like[..], &query.unlike].concat());
        let mut addresses =
            Vec::from_iter(searcher.search(&self.fields.numbered(&ids), &DocSetCollector)?);
        addresses.sort_unstable();
        let mut judged = Vec::new();
        for address in addresses {
            let terms = stored(searcher, address, self.fields.terms)?;
            let is_relevant = query.like.contains(&id_at(searcher, address)?);
            judged.push(Judged { is_relevant, vector: background.vector(&terms)?, terms });
        }
        let is_bounded = clauses.iter().any(|(occur, _)| *occur == Occur::Must);
        let mut clauses: Clauses =
            clauses.into_iter().map(|(occur, one)| (occur, filter(one))).collect();
        let words = Box::new(self.distinctive_words(searcher, &judged)?);
        clauses.push((if is_bounded { Occur::Should } else { Occur::Must }, words));
        let top = TopDocs::with_limit(CANDIDATES).order_by_score();
        let mut ranked = searcher.search(&BooleanQuery::new(clauses), &top)?;
        // The store is read in blocks, which neighbours share.
        ranked.sort_unstable_by_key(|&(_, address)| address);

        let (mut vectors, mut examples) = training_set(judged, &background, &ids);
        let first = vectors.len();
        for &(_, address) in &ranked {
            vectors.push(background.vector(&stored(searcher, address, self.fields.terms)?)?);
        }
        // The SVM needs a negative example. If there is none, it gets a vector that shares no word.
        if examples.iter().all(|example| example.signed_cost > 0.0) {
            examples.push(Labelled { point: vectors.len(), signed_cost: -COSTS[0] });
            vectors.push(Sparse::from_iter([(coordinate(b" "), 1.0)]));
        }
        let margins = smo::margins(&vectors, kernel, &examples);
        ranked.iter_mut().zip(&margins[first..]).for_each(|(hit, &margin)| hit.0 = margin as f32);
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        Ok(ranked)
    }
}

/// The judged messages, whose numbers are `ids`, and the presumed negatives that are unlike the relevant ones.
fn training_set(
    judged: Vec<Judged>,
    background: &Background,
    ids: &[Id],
) -> (Vec<Sparse>, Vec<Labelled>) {
    let cost = |one: &Judged| if one.is_relevant { COSTS[0] } else { -COSTS[0] };
    let labelled = |(point, one)| Labelled { point, signed_cost: cost(one) };
    let mut examples: Vec<_> = judged.iter().enumerate().map(labelled).collect();
    let presumed_negatives =
        background.presumed_negatives.iter().filter(|(id, _)| !ids.contains(id));
    let vectors = judged.into_iter().map(|one| one.vector);
    let vectors: Vec<_> =
        vectors.chain(presumed_negatives.map(|(_, vector)| vector.clone())).collect();
    let points = Points::new(&vectors);
    let relevant = examples.iter().filter(|example| example.signed_cost > 0.0);
    let cosines: Vec<_> = relevant.map(|one| points.row(Kernel::Linear, one.point)).collect();
    let is_unlike = |&point: &usize| cosines.iter().all(|row| row[point] <= MAX_NEGATIVE_COSINE);
    let unlike = (examples.len()..vectors.len()).filter(is_unlike);
    examples.extend(unlike.map(|point| Labelled { point, signed_cost: -COSTS[1] }));
    (vectors, examples)
}

/// The messages to judge next, of which the first `relevant` have a positive margin.
///
/// The very best teach little, since the SVM is sure of them, and those far down are seldom relevant.
/// So they are spread evenly, from the top to well past the last that it takes for relevant.
pub(super) fn to_judge(ranked: &Ranked, relevant: usize) -> Ranked {
    let ranks = (relevant + relevant / 4).max(MIN_JUDGED_RANKS).min(ranked.len());
    let count = TO_JUDGE.min(ranks);
    (0..count).map(|nth| ranked[nth * ranks / count]).collect()
}
