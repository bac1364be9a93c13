//! Trains a tagger: turns labelled sentences into examples, masks words, and packs the weights.
//!
//! A tagger that has seen every word of its training text learns to lean on the word itself, and is
//! lost when a new name comes. The mask method hides a share of the known words, so that it must also
//! learn from shape, affixes and neighbours.

use fastrand::Rng;
use foldhash::HashMap;

use super::cues::{Context, Cue, TEMPLATE_BITS, Word};
use super::labelled::Sentence;
use super::tagger::{Head, Parts, Tagger};
use super::tags::Tag;
use super::vocabulary::{Known, Trained, Vocabulary};
use super::{network, svm};

/// A rarer cue gets no row.
const MIN_CUE_COUNT: u32 = 3;
/// Only this many rows are kept, which holds a tagger's file under 2.5 MB.
const MAX_ROWS: usize = 70_000;

/// Which of the two taggers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TaggerKind {
    /// One linear SVM for each tag against the rest.
    Svm,
    /// A network with one hidden layer.
    Network,
}

impl TaggerKind {
    /// Both.
    pub const BOTH: [Self; 2] = [Self::Svm, Self::Network];

    /// Its name in reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Svm => "svm",
            Self::Network => "network",
        }
    }

    /// Trains a tagger, with the mask method or without. The same sentences give the same tagger.
    pub fn train(self, sentences: &[&Sentence], is_masked: bool) -> Tagger {
        let mut course = Course::new(sentences, is_masked);
        let (cues, rows, head) = match self {
            Self::Svm => {
                let weights = svm::train(&mut course);
                let (cues, rows, unit) = course.pack(&weights);
                (cues, rows, Head::Linear(unit * svm::SHARPNESS))
            }
            Self::Network => {
                let (input, output) = network::train(&mut course);
                let (cues, rows, unit) = course.pack(&input);
                (
                    cues,
                    rows,
                    Head::Network(Box::new(output.map(|weights| weights.map(|w| w * unit)))),
                )
            }
        };
        Tagger::new(Parts { words: course.words, cues, rows, head })
    }
}

/// Labelled text as the learners see it.
pub(super) struct Course {
    sentences: Vec<(Vec<Word>, Vec<Tag>)>,
    words: Trained,
    row_of: HashMap<Cue, u32>,
    pub is_masked: bool,
    pub rng: Rng,
}

impl Course {
    fn new(sentences: &[&Sentence], is_masked: bool) -> Self {
        let words = Trained::new(sentences);
        let vocabulary = Vocabulary::new(&words);
        let describe =
            |sentence: &&Sentence| (Word::all(sentence.words(), &vocabulary), sentence.tags());
        let sentences: Vec<_> = sentences.iter().map(describe).collect();
        let mut counts: HashMap<Cue, u32> = HashMap::default();
        for (words, tags) in &sentences {
            each_word(words, tags, |cues, _| {
                cues.iter().for_each(|&cue| *counts.entry(cue).or_default() += 1)
            });
        }
        counts.retain(|_, count| *count >= MIN_CUE_COUNT);
        let mut cues: Vec<_> = counts.into_keys().collect();
        cues.sort_unstable();
        let row_of = cues.into_iter().zip(0..).collect();
        Self { sentences, words, row_of, is_masked, rng: Rng::with_seed(1) }
    }

    /// How many cues have rows. The first, if there is any, is the one that every word has.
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
            each_word(&words, tags, |cues, tag| {
                rows.clear();
                rows.extend(cues.iter().filter_map(|cue| self.row_of.get(cue)));
                each(&rows, tag);
            });
        }
    }

    /// The cues of the heaviest rows, those rows in 8 bits, and what one unit of them is worth.
    fn pack<const N: usize>(&self, rows: &[[f32; N]]) -> (Vec<Cue>, Vec<u8>, f32) {
        let weighed = |(&cue, &row): (&Cue, &u32)| {
            let row = rows[row as usize];
            (row.iter().map(|weight| weight * weight).sum::<f32>(), cue, row)
        };
        let mut kept: Vec<_> =
            self.row_of.iter().map(weighed).filter(|kept| kept.0 > 0.0).collect();
        kept.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        kept.truncate(MAX_ROWS);
        // By template, so that the few rows of the busiest ones share the cache.
        kept.sort_by_key(|&(_, cue, _)| cue.rotate_right(TEMPLATE_BITS));
        let weights = || kept.iter().flat_map(|&(.., row)| row);
        let unit = weights().fold(1e-9, |most: f32, weight| most.max(weight.abs())) / 127.0;
        let rows = weights().map(|weight| (weight / unit).round() as i8 as u8).collect();
        (kept.iter().map(|&(_, cue, _)| cue).collect(), rows, unit)
    }
}

/// Gives the cues and the tag of each word that is not plain. The previous tag is the labelled one.
fn each_word(words: &[Word], tags: &[Tag], mut each: impl FnMut(&[Cue], Tag)) {
    let context = Context::new(words);
    for at in (0..words.len()).filter(|&at| !words[at].is_plain()) {
        let previous = at.checked_sub(1).map_or(Tag::OUTSIDE, |before| tags[before]);
        each(&[&context.cues(at)[..], &context.following(at, previous)].concat(), tags[at]);
    }
}
