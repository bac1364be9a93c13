//! A trained tagger, of either kind, and its file.
//!
//! Each feature has a row of 8-bit weights, and a word's rows are added up. For the SVM the sums are the
//! tags' scores; for the network they are its hidden layer. Since the previous tag is a feature, the best
//! sequence of tags is found by Viterbi's algorithm, over the few paths that are still likely.

use std::sync::LazyLock;

use anyhow::{Context as _, Result, ensure};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use wide::f32x8;

use super::features::{Context, Feature, Word};
use super::tags::{self, Name, Tag};
use super::vocabulary::{TrainingWords, Vocabulary, lower};

/// Changes with the file's layout, the features or the word classes.
const FORMAT: u32 = 1;
/// The network's hidden units.
pub(super) const HIDDEN: usize = 32;
/// A path whose log-probability is this far below the best is dropped.
const BEAM: f32 = 5.0;

/// A number for each tag, padded to eight for SIMD.
pub(super) type Scores = [f32; 8];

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
}

/// What turns the sum of a word's rows into its tags' scores.
#[derive(Serialize, Deserialize)]
pub(super) enum Head {
    /// A row has a weight for each tag, in units of this.
    Linear(f32),
    /// A row has a weight for each hidden unit, and each rectified unit has a weight for each tag.
    Network(Box<[Scores; HIDDEN]>),
}

/// What a tagger's file holds.
#[derive(Serialize, Deserialize)]
pub(super) struct TaggerFile {
    pub words: TrainingWords,
    pub features: Vec<Feature>,
    /// A row for each feature.
    #[serde(with = "serde_bytes")]
    pub rows: Vec<u8>,
    pub head: Head,
}

/// Finds names among words.
pub struct Tagger {
    parts: TaggerFile,
    vocabulary: Vocabulary,
    row_of: HashMap<Feature, u32>,
}

impl Tagger {
    pub(super) fn new(parts: TaggerFile) -> Self {
        let row_of = parts.features.iter().copied().zip(0..).collect();
        Self { vocabulary: Vocabulary::new(&parts.words), row_of, parts }
    }

    /// The one inside the binary. It is unpacked at the first call.
    pub fn built_in() -> &'static Self {
        static TAGGER: LazyLock<Tagger> = LazyLock::new(|| {
            Tagger::from_bytes(include_bytes!("../model/tagger.bin")).expect("the tests load it")
        });
        &TAGGER
    }

    /// Which kind it is.
    pub fn learner(&self) -> TaggerKind {
        match self.parts.head {
            Head::Linear(_) => TaggerKind::Svm,
            Head::Network(_) => TaggerKind::Network,
        }
    }

    /// The contents of its file.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        Ok(zstd::encode_all(postcard::to_vec(&(FORMAT, &self.parts))?.as_slice(), 19)?)
    }

    fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let bytes = zstd::decode_all(bytes).context("it is not a tagger")?;
        let (format, rest) = postcard::take_from_bytes::<u32>(&bytes)?;
        ensure!(
            format == FORMAT,
            "the tagger has format {format}, and this version reads {FORMAT}"
        );
        Ok(Self::new(postcard::from_bytes(rest)?))
    }

    /// Whether a word is a common one that is no name when it has no capital.
    pub(super) fn is_common_word(&self, word: &str) -> bool {
        self.vocabulary.get(lower(word, &mut String::new())).is_common_word
    }

    /// The names in one sentence.
    pub fn names<'a>(&self, words: impl Iterator<Item = &'a str>) -> Vec<Name> {
        let words = Word::all(words, &self.vocabulary);
        let context = Context::new(&words);
        tags::names(&match &self.parts.head {
            Head::Linear(unit) => {
                self.decode(&context, |sums: [i16; 8]| f32x8::from(sums.map(f32::from)) * *unit)
            }
            Head::Network(output) => self.decode(&context, |sums: [i16; HIDDEN]| {
                scores(&sums.map(|sum| f32::from(sum.max(0))), output)
            }),
        })
    }

    fn add<const N: usize, const C: usize>(
        &self,
        features: [Feature; C],
        mut sums: [i16; N],
    ) -> [i16; N] {
        let rows = self.parts.rows.as_chunks::<N>().0;
        // All are looked up before any is added, so that the waits for memory overlap.
        let mut found = [&[0; N]; C];
        for (slot, feature) in found.iter_mut().zip(&features) {
            if let Some(&row) = self.row_of.get(feature) {
                *slot = &rows[row as usize];
            }
        }
        for row in found {
            sums.iter_mut().zip(row).for_each(|(sum, &weight)| *sum += i16::from(weight as i8));
        }
        sums
    }

    fn decode<const N: usize>(
        &self,
        context: &Context<'_>,
        head: impl Fn([i16; N]) -> f32x8,
    ) -> Vec<Tag> {
        // For each tag, the log-probability of the best path that ends in it, less that of the best of all.
        const NONE: [f32; Tag::COUNT] = [f32::NEG_INFINITY; Tag::COUNT];
        let mut outside = NONE;
        outside[Tag::OUTSIDE.index()] = 0.0;
        let leader = |paths: [f32; Tag::COUNT]| {
            Tag::all().find(|tag| paths[tag.index()] == 0.0).unwrap_or_default()
        };
        let (mut paths, mut came_from) =
            (outside, vec![[Tag::OUTSIDE; Tag::COUNT]; context.words.len()]);
        for (at, came_from) in came_from.iter_mut().enumerate() {
            if context.words[at].is_common_word() {
                (came_from[Tag::OUTSIDE.index()], paths) = (leader(paths), outside);
                continue;
            }
            let (sums, mut next) = (self.add(context.features(at), [0; N]), NONE);
            for previous in Tag::all().filter(|tag| paths[tag.index()] > -BEAM) {
                let log_probabilities =
                    log_softmax(head(self.add(context.following(at, previous), sums)));
                for tag in Tag::all().filter(|tag| tag.may_follow(previous)) {
                    let path = paths[previous.index()] + log_probabilities[tag.index()];
                    if path > next[tag.index()] {
                        (next[tag.index()], came_from[tag.index()]) = (path, previous);
                    }
                }
            }
            let best = next.into_iter().fold(f32::NEG_INFINITY, f32::max);
            paths = next.map(|path| path - best);
        }
        let (mut tag, mut tags) = (leader(paths), vec![Tag::OUTSIDE; came_from.len()]);
        for (slot, came_from) in tags.iter_mut().zip(came_from).rev() {
            (*slot, tag) = (tag, came_from[tag.index()]);
        }
        tags
    }
}

/// The network's output layer.
pub(super) fn scores(hidden: &[f32; HIDDEN], output: &[Scores; HIDDEN]) -> f32x8 {
    // Four independent sums, so that the processor can overlap the additions.
    let mut sums = [f32x8::ZERO; 4];
    for (unit, (&activity, &weights)) in hidden.iter().zip(output).enumerate() {
        sums[unit % 4] += f32x8::from(weights) * activity;
    }
    (sums[0] + sums[1]) + (sums[2] + sums[3])
}

/// The tags' log-probabilities.
pub(super) fn log_softmax(scores: f32x8) -> Scores {
    let top = scores.to_array()[..Tag::COUNT].iter().copied().fold(f32::NEG_INFINITY, f32::max);
    let below = scores - top;
    let total: f32 = below.max(f32x8::splat(-30.0)).exp().to_array()[..Tag::COUNT].iter().sum();
    (below - total.ln()).to_array()
}
