//! Turns labelled sentences into training examples, masks words in them, and packs the trained weights.
//!
//! A tagger that has seen every word of its training text learns to lean on the word itself, and is
//! lost when a new name comes. The mask method hides a share of the known words, so that it must also
//! learn from shape, affixes and neighbours.

use fastrand::Rng;
use foldhash::HashMap;

use super::features::{Context, Feature, TEMPLATE_BITS, Word};
use super::labelled::Sentence;
use super::tags::Tag;
use super::vocabulary::{Known, TrainingWords, Vocabulary};

/// A rarer feature gets no row.
const MIN_FEATURE_COUNT: u32 = 3;
/// Only this many rows are kept, which holds a tagger's file under 2.5 MB.
const MAX_ROWS: usize = 70_000;

/// Labelled sentences as features, which both kinds of tagger are trained on.
pub(super) struct TrainingSet {
    sentences: Vec<(Vec<Word>, Vec<Tag>)>,
    pub words: TrainingWords,
    row_of: HashMap<Feature, u32>,
    pub is_masked: bool,
    pub rng: Rng,
}

impl TrainingSet {
    pub fn new(sentences: &[&Sentence], is_masked: bool) -> Self {
        let words = TrainingWords::new(sentences);
        let vocabulary = Vocabulary::new(&words);
        let describe =
            |sentence: &&Sentence| (Word::all(sentence.words(), &vocabulary), sentence.tags());
        let sentences: Vec<_> = sentences.iter().map(describe).collect();
        let mut counts: HashMap<Feature, u32> = HashMap::default();
        for (words, tags) in &sentences {
            each_word(words, tags, |features, _| {
                features.iter().for_each(|&feature| *counts.entry(feature).or_default() += 1)
            });
        }
        counts.retain(|_, count| *count >= MIN_FEATURE_COUNT);
        let mut features: Vec<_> = counts.into_keys().collect();
        features.sort_unstable();
        let row_of = features.into_iter().zip(0..).collect();
        Self { sentences, words, row_of, is_masked, rng: Rng::with_seed(1) }
    }

    /// How many features have rows. The first, if there is any, is the one that every word has.
    pub fn rows(&self) -> usize {
        self.row_of.len()
    }

    /// Gives each word's rows and tag, with the sentences in a new order and under a new mask.
    pub fn pass(&mut self, mut each: impl FnMut(&[u32], Tag)) {
        self.rng.shuffle(&mut self.sentences);
        let mut rows = Vec::new();
        for (words, tags) in &self.sentences {
            let mut words = words.clone();
            for Word { known, .. } in words.iter_mut().filter(|_| self.is_masked) {
                // Unseen words are most like rare ones, so those are hidden most. Most keep their classes.
                let count = self.words.count(known.number) as f32;
                if self.rng.f32() < 0.05 + 1.2 / (2.0 + count) {
                    let classes =
                        if self.rng.u8(..3) == 0 { Default::default() } else { known.classes };
                    *known = Known { classes, ..Known::default() };
                }
            }
            each_word(&words, tags, |features, tag| {
                rows.clear();
                rows.extend(features.iter().filter_map(|feature| self.row_of.get(feature)));
                each(&rows, tag);
            });
        }
    }

    /// The features with the largest weights, their rows in 8 bits, and the scale that converts them back.
    pub fn pack<const N: usize>(&self, rows: &[[f32; N]]) -> (Vec<Feature>, Vec<u8>, f32) {
        let weighed = |(&feature, &row): (&Feature, &u32)| {
            let row = rows[row as usize];
            (row.iter().map(|weight| weight * weight).sum::<f32>(), feature, row)
        };
        let mut kept: Vec<_> =
            self.row_of.iter().map(weighed).filter(|kept| kept.0 > 0.0).collect();
        kept.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        kept.truncate(MAX_ROWS);
        // By template, so that the few rows of the most used ones share the cache.
        kept.sort_by_key(|&(_, feature, _)| feature.rotate_right(TEMPLATE_BITS));
        let weights = || kept.iter().flat_map(|&(.., row)| row);
        let unit = weights().fold(1e-9, |most: f32, weight| most.max(weight.abs())) / 127.0;
        let rows = weights().map(|weight| (weight / unit).round() as i8 as u8).collect();
        (kept.iter().map(|&(_, feature, _)| feature).collect(), rows, unit)
    }
}

/// Gives the features and the tag of each word, except common words without a capital.
/// The previous tag is the labelled one.
fn each_word(words: &[Word], tags: &[Tag], mut each: impl FnMut(&[Feature], Tag)) {
    let context = Context::new(words);
    for at in (0..words.len()).filter(|&at| !words[at].is_common_word()) {
        let previous = at.checked_sub(1).map_or(Tag::OUTSIDE, |before| tags[before]);
        each(&[&context.features(at)[..], &context.following(at, previous)].concat(), tags[at]);
    }
}
