//! Relevance feedback (Arora, Kanjilal and Varshney): an SVM that is trained on the judged messages
//! ranks the others.
//!
//! The index first fetches candidates, by the words that best tell the relevant messages from the
//! rest (Rocchio). A few messages drawn from all the mail stand in as faintly not relevant, so that one
//! relevant message is enough to start, and a margin above zero means something.

use std::hash::BuildHasher;
use std::sync::Arc;

use anyhow::Result;
use foldhash::HashMap;
use foldhash::fast::FixedState;
use tantivy::collector::{DocSetCollector, TopDocs};
use tantivy::query::{BooleanQuery, BoostQuery, Occur, Query as Matcher};
use tantivy::{DocAddress, Searcher};

use super::find::{Clauses, Ranked, filter, id_at, stored, word};
use super::query::Part;
use super::{Id, Index, Query};
use mailweir_learning::kernel::{Kernel, Points};
use mailweir_learning::smo::{self, Labelled};
use mailweir_learning::sparse::Sparse;

/// The kernel that measured best; `docs/search.md` has the others.
pub const KERNEL: Kernel = Kernel::Rbf { gamma: 0.5 };
/// The SVM ranks this many candidates,
pub const CANDIDATES: usize = 1000;
/// which are fetched by this many words.
const WORDS: usize = 60;
/// How much the words of messages that are not relevant count against those of the relevant.
const AGAINST: f32 = 0.5;
/// How rare a word is, is judged from this many messages,
const SAMPLE: usize = 2000;
/// of which this many stand in as not relevant,
const STAND_INS: usize = 100;
/// unless their cosine with a relevant one is above this: a campaign can be much of the mail.
const TOO_ALIKE: f32 = 0.4;
/// The SVM's `C` for a judged message, and for a stand-in.
const COSTS: [f32; 2] = [3.0, 0.1];
/// So many messages are offered for judging,
const TO_JUDGE: usize = 10;
/// from at least this many ranks.
const MIN_JUDGED_RANKS: usize = 50;

/// Stems with their counts. They are read as bytes, which need no check.
type Terms<'a> = Vec<(&'a [u8], u8)>;

pub(super) fn coordinate(stem: &[u8]) -> u32 {
    FixedState::default().hash_one(stem) as u32
}

/// What mail in general is like.
pub(super) struct Background {
    /// How many messages the index had.
    size: u64,
    /// The inverse document frequency of each word in the sample, and of any other.
    rarities: HashMap<u32, f32>,
    unseen: f32,
    stand_ins: Vec<(Id, Sparse)>,
}

impl Background {
    fn sample(index: &Index, searcher: &Searcher) -> Result<Self> {
        let mut addresses = Vec::new();
        for (segment, reader) in (0..).zip(searcher.segment_readers()) {
            addresses.extend(reader.doc_ids_alive().map(|doc| DocAddress::new(segment, doc)));
        }
        fastrand::Rng::with_seed(1).shuffle(&mut addresses);
        addresses.truncate(SAMPLE);
        let mut counts = HashMap::<u32, f32>::default();
        for &address in &addresses {
            let packed = stored(searcher, address, index.fields.terms)?;
            for (stem, _) in postcard::from_bytes::<Terms<'_>>(&packed)? {
                *counts.entry(coordinate(stem)).or_default() += 1.0;
            }
        }
        let rarity = |having: f32| ((addresses.len() as f32 + 2.0) / (having + 1.0)).ln();
        let mut background = Self {
            size: searcher.num_docs(),
            rarities: counts.into_iter().map(|(at, having)| (at, rarity(having))).collect(),
            unseen: rarity(0.0),
            stand_ins: Vec::new(),
        };
        for &address in addresses.iter().take(STAND_INS) {
            let vector = background.vector(&stored(searcher, address, index.fields.terms)?)?;
            background.stand_ins.push((id_at(searcher, address)?, vector));
        }
        Ok(background)
    }

    /// TF-IDF, at length 1.
    fn vector(&self, packed: &[u8]) -> Result<Sparse> {
        let weighted = |(stem, count): (&[u8], u8)| {
            let at = coordinate(stem);
            let frequency = if count == 1 { 1.0 } else { 1.0 + f32::from(count).ln() };
            (at, frequency * self.rarities.get(&at).unwrap_or(&self.unseen))
        };
        let terms = postcard::from_bytes::<Terms<'_>>(packed)?;
        Ok(terms.into_iter().map(weighted).collect::<Sparse>().normalised())
    }
}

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
            None => Arc::new(Background::sample(self, searcher)?),
        };
        Ok(Arc::clone(kept.insert(background)))
    }

    /// Matches the words that tell the relevant messages from the others, each with its weight.
    fn telling_words(&self, searcher: &Searcher, judged: &[Judged]) -> Result<BooleanQuery> {
        let relevant = judged.iter().filter(|one| one.is_relevant).count();
        let shares = [-AGAINST / (judged.len() - relevant) as f32, 1.0 / relevant as f32];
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
        let words = Box::new(self.telling_words(searcher, &judged)?);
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
        // With nothing to tell the relevant from, they are told from a message that shares no word.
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

/// The judged messages, whose numbers are `ids`, and the stand-ins that are unlike the relevant ones.
fn training_set(
    judged: Vec<Judged>,
    background: &Background,
    ids: &[Id],
) -> (Vec<Sparse>, Vec<Labelled>) {
    let cost = |one: &Judged| if one.is_relevant { COSTS[0] } else { -COSTS[0] };
    let labelled = |(point, one)| Labelled { point, signed_cost: cost(one) };
    let mut examples: Vec<_> = judged.iter().enumerate().map(labelled).collect();
    let stand_ins = background.stand_ins.iter().filter(|(id, _)| !ids.contains(id));
    let vectors = judged.into_iter().map(|one| one.vector);
    let vectors: Vec<_> = vectors.chain(stand_ins.map(|(_, vector)| vector.clone())).collect();
    let points = Points::new(&vectors);
    let relevant = examples.iter().filter(|example| example.signed_cost > 0.0);
    let cosines: Vec<_> = relevant.map(|one| points.row(Kernel::Linear, one.point)).collect();
    let is_unlike = |&point: &usize| cosines.iter().all(|row| row[point] <= TOO_ALIKE);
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
