//! Fits the feature map to lessons: the DCMs, the class contrast and the mixture.

use std::sync::Arc;

use fastrand::Rng;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Class;
use super::fisher::{FIELD_COUNT, FIELD_ROWS, Fisher, Shape, push_common, rows_of};
use super::private::Private;
use mailweir_features::Field;
use mailweir_learning::block::{Block, Row};
use mailweir_learning::counts::Bags;
use mailweir_learning::dirichlet::{Dirichlet, Tally};
use mailweir_learning::mixture::Mixture;
use mailweir_learning::slab::Slab;

/// The mixture is fitted to at most this many messages.
const MIXTURE_SAMPLE: usize = 1000;
/// The fit starts with this many components.
const MAX_COMPONENTS: usize = 12;
/// Added to a field's squared norm, so that one with few tokens does not get its whole share.
const DAMPING: f32 = 40.0;

/// The kernel that the daemon serves, and those that `eval` compares it with on the same tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kernel {
    /// Shared DCMs by field and a tempered mixture, under the class contrast.
    #[default]
    Mailweir,
    /// The same without the mixture.
    OneComponent,
    /// The mixture alone: hard responsibilities, no contrast, one norm.
    Textbook,
    /// Damped counts times inverse document frequency, under one norm.
    TfIdf,
}

impl Kernel {
    /// Every kernel.
    pub const ALL: [Self; 4] = [Self::Mailweir, Self::OneComponent, Self::Textbook, Self::TfIdf];

    /// Its name in reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Mailweir => "mailweir",
            Self::OneComponent => "one-component",
            Self::Textbook => "textbook",
            Self::TfIdf => "tf-idf",
        }
    }

    /// What to multiply each field's Fisher vector by, given their squared norms.
    pub(super) fn field_scales(self, norms: [f32; FIELD_COUNT]) -> [f32; FIELD_COUNT] {
        match self {
            Self::Textbook => [0.0; FIELD_COUNT],
            Self::TfIdf => [(norms.iter().sum::<f32>() + 1.0).sqrt().recip(); FIELD_COUNT],
            Self::Mailweir | Self::OneComponent => Field::ALL
                .map(|field| (recipe(field).share / (norms[field as usize] + DAMPING)).sqrt()),
        }
    }

    pub(super) fn mixture_share(self) -> f32 {
        if self == Self::Textbook { 1.0 } else { 0.1 }
    }

    /// Log-likelihoods grow with length, so untempered responsibilities are all but 0 or 1.
    pub(super) fn temperature(self, tokens: usize) -> f32 {
        if self == Self::Textbook { 1.0 } else { 1.0 + 0.2 * tokens as f32 }
    }

    pub(super) fn mixes(self, field: Field) -> bool {
        self == Self::Textbook || recipe(field).is_mixed
    }

    fn common_tokens(self) -> usize {
        match self {
            Self::Mailweir => 3000,
            Self::Textbook => 60_000,
            Self::OneComponent | Self::TfIdf => 0,
        }
    }
}

/// How a field enters the kernel.
struct Recipe {
    share: f32,
    /// How much of the Fisher vector's dense part, which subtracts the average message, is kept.
    centring: f32,
    /// Whether rare tokens count for more.
    favours_rare: bool,
    /// Whether the mixture models it. Components of subjects and text only split what the rest can learn.
    is_mixed: bool,
}

fn recipe(field: Field) -> Recipe {
    let text = |share, favours_rare| Recipe { share, centring: 0.3, favours_rare, is_mixed: false };
    let form = |share, is_mixed| Recipe { share, centring: 1.0, favours_rare: false, is_mixed };
    match field {
        Field::Subject => text(0.07, true),
        Field::Words => text(0.2, true),
        Field::Pairs => text(0.1, true),
        Field::Grams => text(0.17, false),
        Field::Sender => form(0.12, true),
        Field::Headers => form(0.2, true),
        Field::Links | Field::Markup => form(0.05, true),
        Field::Facts => form(0.11, false),
        Field::Pictures => Recipe { is_mixed: true, ..text(0.2, false) },
    }
}

/// The token counts of the lessons, by field and class.
#[derive(Clone)]
pub(super) struct Census {
    fields: Vec<[Tally; 2]>,
}

impl Census {
    pub fn new() -> Self {
        Self {
            fields: Field::ALL
                .iter()
                .map(|field| Class::BOTH.map(|_| Tally::new(field.size())))
                .collect(),
        }
    }

    /// Counts messages, each with its class and weight.
    pub fn add<'a>(&mut self, messages: impl Iterator<Item = (&'a Bags, Class, f32)>) {
        let messages: Vec<_> = messages.collect();
        // Field by field, since one field's tallies fit the cache.
        self.fields.par_iter_mut().enumerate().for_each(|(field, tallies)| {
            for &(tokens, class, weight) in &messages {
                tallies[class as usize].add(tokens.get(field), weight);
            }
        });
    }
}

/// The mixture, and the tokens that it models. It is fitted without labels.
#[derive(Default)]
pub(super) struct Topics {
    /// The common tokens' rows.
    rows: Vec<usize>,
    mixture: Mixture,
}

impl Topics {
    pub fn fit(kernel: Kernel, messages: &[Arc<Bags>], rng: &mut Rng) -> Self {
        const MIN_MESSAGES: u16 = 4;
        if kernel.common_tokens() == 0 {
            return Self::default();
        }
        let sample = rng.choose_multiple(messages, MIXTURE_SAMPLE);
        let mut counts = vec![0u16; FIELD_ROWS];
        let mut rows = Vec::new();
        for field in Field::ALL.into_iter().filter(|&field| kernel.mixes(field)) {
            for &token in sample.iter().flat_map(|tokens| tokens.get(field as usize).tokens) {
                let row = rows_of(field).start + token as usize;
                counts[row] += 1;
                if counts[row] == MIN_MESSAGES {
                    rows.push(row);
                }
            }
        }
        if rows.is_empty() {
            return Self::default();
        }
        rows.sort_by_key(|&row| std::cmp::Reverse(counts[row]));
        rows.truncate(kernel.common_tokens());
        let mut topics = Self { rows, mixture: Mixture::default() };
        let (names, mut common) = (topics.names(), Bags::default());
        sample.iter().for_each(|tokens| push_common(&mut common, tokens, kernel, &names));
        topics.mixture = Mixture::fit(&common, topics.rows.len(), MAX_COMPONENTS, rng);
        topics
    }

    fn names(&self) -> Slab<u16> {
        let mut names = Slab::zeroed(FIELD_ROWS);
        for (name, &row) in (1..).zip(&self.rows) {
            names[row] = name;
        }
        names
    }
}

impl Fisher {
    /// The map for these counts, with all weights zero.
    pub fn fit(kernel: Kernel, census: &Census, topics: &Topics) -> Self {
        let (common_tokens, components) = (topics.rows.len(), &topics.mixture.components);
        let mut rows: Slab<Row> = Slab::zeroed(FIELD_ROWS + common_tokens * components.len());
        let (shared, own) = rows.split_at_mut(FIELD_ROWS);
        let fields = Field::ALL.map(|field| {
            fit_field(kernel, field, &census.fields[field as usize], &mut shared[rows_of(field)])
        });
        let blocks = components.iter().zip(own.chunks_mut(common_tokens.max(1))).map(
            |((weight, dcm), own)| {
                let metric = topics.rows.iter().map(|&row| shared[row].metric_squared().sqrt());
                (*weight, Block::new(dcm, metric, own))
            },
        );
        let shape = Shape {
            kernel,
            fields,
            components: blocks.collect(),
            common_tokens,
            logit_weights: Default::default(),
            bias: 0.0,
        };
        let logs = Slab::copied(&topics.mixture.log_table());
        Self { shape, rows, common_names: topics.names(), logs, private: Private::new() }
    }
}

fn fit_field(kernel: Kernel, field: Field, [ham, spam]: &[Tally; 2], rows: &mut [Row]) -> Block {
    const PRIOR: f32 = 1e-4;
    let (both, recipe) = (ham.merged(spam), recipe(field));
    let (hams, spams) = (ham.weight() as f32, spam.weight() as f32);
    let all = hams + spams + 2.0;
    let rarity = |seen: f32| 1.0 + (all / (seen + 1.0)).ln();
    if kernel == Kernel::TfIdf {
        // At α = 2 the count term is close to 1 + ln x, and an endless precision leaves no dense part.
        let dcm = Dirichlet { alpha: vec![2.0; rows.len()], precision: 1e30 };
        return Block::new(&dcm, both.present().iter().map(|&seen| rarity(seen)), rows);
    }
    let mut dcm = both.fit(|_| PRIOR, 3);
    // The dense part is about n / s times α. While one class is scarce the average message is simply
    // the other class, and subtracting it would leave nothing to learn from.
    let scarcer = hams.min(spams);
    dcm.precision /= f64::from(recipe.centring * scarcer / (scarcer + 12.0)).max(1e-20);

    // The class contrast, from how likely a message of each class is to hold the token.
    let metric = |ham: f32, spam: f32| {
        let chance = |seen: f32, messages: f32| {
            (seen + 0.5 * (ham + spam) / all) / (messages + 0.5) + 2.0 / all
        };
        let contrast = 1.75 + (chance(spam, spams) / chance(ham, hams)).ln().abs();
        contrast
            * contrast.sqrt()
            * if recipe.favours_rare { rarity(ham + spam) / 4.0 } else { 1.0 }
    };
    let unseen = metric(0.0, 0.0);
    let metrics = ham.present().iter().zip(spam.present()).map(|(&ham, &spam)| match kernel {
        Kernel::Textbook => 1.0,
        _ if ham + spam == 0.0 => unseen,
        _ => metric(ham, spam),
    });
    Block::new(&dcm, metrics, rows)
}
