//! Fits the feature map to lessons: the DCMs, the class contrast and the mixture.

use std::sync::Arc;

use fastrand::Rng;
use mailweir_features::{Field, Tokens};
use mailweir_learning::block::{Block, Row};
use mailweir_learning::counts::Bags;
use mailweir_learning::dirichlet::{Dirichlet, Tally};
use mailweir_learning::mixture::Mixture;
use mailweir_learning::slab::Slab;
use rayon::prelude::*;

use crate::class::Class;
use crate::fisher::{Fisher, Shape, push_common};
use crate::kernel::Kernel;
use crate::layout::{FIELD_ROWS, rows_of};
use crate::lesson::Examples;
use crate::private::Private;
use crate::trust::Trust;
use crate::tuning::{KernelTuning, Tuning};

/// The token counts of the lessons, by field and class.
#[derive(Clone)]
pub(crate) struct Census {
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

    /// Counts lessons, each by its trust weight.
    pub fn count(&mut self, block: &Examples, trust: &Trust) {
        let pairs = block.lessons.iter().zip(&block.tokens);
        let messages: Vec<_> =
            pairs.map(|(lesson, tokens)| (tokens, lesson.class, trust.weight(lesson))).collect();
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
pub(crate) struct Topics {
    /// The common tokens' rows.
    rows: Vec<usize>,
    pub mixture: Mixture,
}

impl Topics {
    pub fn fit(kernel: Kernel, tuning: &Tuning, messages: &[Arc<Tokens>], rng: &mut Rng) -> Self {
        if kernel.common_tokens(tuning) == 0 {
            return Self::default();
        }
        let sample = rng.choose_multiple(messages, tuning.mixture.sample);
        let mut counts = vec![0u16; FIELD_ROWS];
        let mut rows = Vec::new();
        for field in Field::ALL.into_iter().filter(|&field| kernel.mixes(field, tuning)) {
            for &token in sample.iter().flat_map(|tokens| tokens.get(field as usize).tokens) {
                let row = rows_of(field).start + token as usize;
                counts[row] += 1;
                if counts[row] == tuning.mixture.min_messages {
                    rows.push(row);
                }
            }
        }
        if rows.is_empty() {
            return Self::default();
        }
        rows.sort_by_key(|&row| std::cmp::Reverse(counts[row]));
        rows.truncate(kernel.common_tokens(tuning));
        let mut topics = Self { rows, mixture: Mixture::default() };
        let (names, mut common) = (topics.names(), Bags::default());
        sample.iter().for_each(|tokens| push_common(&mut common, tokens, kernel, tuning, &names));
        topics.mixture = Mixture::fit(&common, topics.rows.len(), tuning.mixture.components, rng);
        topics
    }

    pub fn names(&self) -> Slab<u16> {
        let mut names = Slab::zeroed(FIELD_ROWS);
        for (name, &row) in (1..).zip(&self.rows) {
            names[row] = name;
        }
        names
    }
}

impl Fisher {
    /// The map for these counts, with all weights zero.
    pub fn fit(kernel: Kernel, tuning: &Tuning, census: &Census, topics: &Topics) -> Self {
        let (common_tokens, components) = (topics.rows.len(), &topics.mixture.components);
        let mut rows: Slab<Row> = Slab::zeroed(FIELD_ROWS + common_tokens * components.len());
        let (shared, own) = rows.split_at_mut(FIELD_ROWS);
        let fields = Field::ALL.map(|field| {
            fit_field(
                kernel,
                tuning,
                field,
                &census.fields[field as usize],
                &mut shared[rows_of(field)],
            )
        });
        let blocks = components.iter().zip(own.chunks_mut(common_tokens.max(1))).map(
            |((weight, dcm), own)| {
                let metric = topics.rows.iter().map(|&row| shared[row].metric_squared().sqrt());
                (*weight, Block::new(dcm, metric, own))
            },
        );
        let shape = Shape {
            kernel,
            tuning: *tuning,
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

fn fit_field(
    kernel: Kernel,
    tuning: &Tuning,
    field: Field,
    [ham, spam]: &[Tally; 2],
    rows: &mut [Row],
) -> Block {
    let KernelTuning { contrast_smoothing: smoothing, contrast_floor: floor, .. } = tuning.kernel;
    let (both, recipe) = (ham.merged(spam), tuning[field]);
    let (hams, spams) = (ham.weight() as f32, spam.weight() as f32);
    let all = hams + spams + 2.0;
    let rarity = |seen: f32| 1.0 + (all / (seen + 1.0)).ln();
    if kernel == Kernel::TfIdf {
        // At α = 2 the count term is close to 1 + ln x, and an endless precision leaves no dense part.
        let dcm = Dirichlet { alpha: vec![2.0; rows.len()], precision: 1e30 };
        return Block::new(&dcm, both.present().iter().map(|&seen| rarity(seen)), rows);
    }
    let mut dcm = both.fit(|_| tuning.kernel.token_prior, 3);
    // The dense part is about n / s times α. While one class is scarce the average message is simply
    // the other class, and subtracting it would leave nothing to learn from.
    let scarcer = hams.min(spams);
    dcm.precision /=
        f64::from(recipe.centring * scarcer / (scarcer + tuning.kernel.centring_lessons))
            .max(1e-20);

    // The class contrast, from how likely a message of each class is to hold the token.
    let metric = |ham: f32, spam: f32| {
        let chance = |seen: f32, messages: f32| {
            (seen + smoothing * (ham + spam) / all) / (messages + smoothing) + floor / all
        };
        let contrast =
            tuning.kernel.contrast_base + (chance(spam, spams) / chance(ham, hams)).ln().abs();
        contrast.powf(tuning.kernel.contrast_power)
            * if recipe.favours_rare {
                rarity(ham + spam) / tuning.kernel.usual_rarity
            } else {
                1.0
            }
    };
    let unseen = metric(0.0, 0.0);
    let metrics = ham.present().iter().zip(spam.present()).map(|(&ham, &spam)| match kernel {
        Kernel::Textbook => 1.0,
        _ if ham + spam == 0.0 => unseen,
        _ => metric(ham, spam),
    });
    Block::new(&dcm, metrics, rows)
}
