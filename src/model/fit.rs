//! Fits the feature map to lessons: the DCMs, the class contrast and the mixture.

use std::sync::Arc;

use fastrand::Rng;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Class;
use super::fisher::{FIELD_COUNT, FIELD_ROWS, Fisher, Shape, push_common, rows_of};
use super::private::Private;
use crate::features::Field;
use crate::knob;
use crate::learning::block::{Block, Row};
use crate::learning::counts::Bags;
use crate::learning::dirichlet::{Dirichlet, Tally};
use crate::learning::mixture::Mixture;
use crate::learning::slab::Slab;

/// The mixture is fitted to at most this many messages.
const MIXTURE_SAMPLE: usize = 1000;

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
            Self::Mailweir | Self::OneComponent => Field::ALL.map(|field| {
                let (share, damping) = weight_of(field);
                (share / (norms[field as usize] + damping * knob!(DAMP, 1.0))).sqrt()
            }),
        }
    }

    pub(super) fn mixture_share(self) -> f32 {
        if self == Self::Textbook { 1.0 } else { knob!(MIX, 0.1) }
    }

    /// Log-likelihoods grow with length, so untempered responsibilities are all but 0 or 1.
    pub(super) fn temperature(self, tokens: usize) -> f32 {
        if self == Self::Textbook { 1.0 } else { 1.0 + knob!(TEMP, 0.2) * tokens as f32 }
    }

    pub(super) fn mixes(self, field: Field) -> bool {
        self == Self::Textbook || (knob!(MIXF, 902.0) as u32) >> field as u32 & 1 == 1
    }

    fn common_tokens(self) -> usize {
        match self {
            Self::Mailweir => knob!(VOCAB, 3000.0) as usize,
            Self::Textbook => 60_000,
            Self::OneComponent | Self::TfIdf => 0,
        }
    }
}

/// A field's share of the kernel, and what is added to its squared norm so that a field with
/// few tokens does not get the whole share.
fn weight_of(field: Field) -> (f32, f32) {
    match field {
        Field::Subject => (knob!(SUBJ, 0.05), 20.0),
        Field::Sender => (knob!(SEND, 0.1), 20.0),
        Field::Headers => (knob!(HEAD, 0.12), 20.0),
        Field::Words => (knob!(WORD, 0.15), 20.0),
        Field::Pairs => (knob!(PAIR, 0.12), 20.0),
        Field::Grams => (knob!(GRAM, 0.2), 50.0),
        Field::HeaderGrams => (knob!(HGRAM, 0.08), 50.0),
        Field::Links => (knob!(LINK, 0.05), 20.0),
        Field::Markup => (knob!(MARK, 0.05), 20.0),
        Field::Facts => (knob!(FACT, 0.08), 20.0),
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
        topics.mixture = Mixture::fit(&common, topics.rows.len(), knob!(K, 12.0) as usize, rng);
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
    let both = Tally::blend([(ham, 1.0), (spam, 1.0)]);
    let text = matches!(field, Field::Words | Field::Pairs | Field::Subject);
    let gram = field == Field::Grams;
    if kernel == Kernel::TfIdf {
        // At α = 2 the count term is close to 1 + ln x, and an endless precision leaves no dense part.
        let dcm = Dirichlet { alpha: vec![2.0; rows.len()], precision: 1e30 };
        let messages = both.weight() as f32;
        return Block::new(
            &dcm,
            both.present().iter().map(|seen| 1.0 + ((1.0 + messages) / (1.0 + seen)).ln()),
            rows,
        );
    }
    let (nh, ns) = (ham.weight() as f32, spam.weight() as f32);
    let even = |n: f32| ((nh + ns) / (2.0 * n + 1.0)).powf(knob!(BALC, 0.0));
    let mut dcm = Tally::blend([(ham, even(nh)), (spam, even(ns))]).fit(|_| 1e-4, 3);
    let shrink = if text || gram { knob!(CENTERT, 0.0) } else { knob!(CENTER, 1.0) } * nh.min(ns)
        / (nh.min(ns) + knob!(CENK, 5.0));
    dcm.precision /= f64::from(shrink).max(1e-20);
    if text && knob!(CNT, 0.0) > 0.0 {
        dcm.alpha.iter_mut().for_each(|a| *a = knob!(CNT, 0.0));
    }
    if kernel == Kernel::Textbook {
        return Block::new(&dcm, std::iter::repeat(1.0), rows);
    }
    let idf_power = if gram {
        knob!(IDFG, 0.0)
    } else if text {
        knob!(IDFT, 1.0)
    } else {
        knob!(IDFH, 0.0)
    };
    let power = if gram {
        knob!(POWG, 1.5)
    } else if text {
        knob!(POWT, 1.5)
    } else {
        knob!(POW, 1.5)
    };
    let all = nh + ns + 2.0;
    let (prior, kappa) = (knob!(PRIOR, 1.0) * 2.0 / all, knob!(KAPPA, 0.5));
    let idf =
        |seen: f32| ((1.0 + (all / (seen + knob!(IDF0, 1.0))).ln().max(0.0)) / 4.0).powf(idf_power);
    let unseen = knob!(UNSEEN, 1.0) * idf(0.0);
    let metric = ham.present().iter().zip(spam.present()).map(|(&ham, &spam)| {
        if ham + spam == 0.0 {
            return unseen;
        }
        let pooled = kappa * (ham + spam) / all;
        let contrast = (((spam + pooled) / (ns + kappa) + prior)
            / ((ham + pooled) / (nh + kappa) + prior))
            .ln();
        (knob!(BASE, 1.0) + contrast.abs()).powf(power) * idf(ham + spam)
    });
    Block::new(&dcm, metric, rows)
}
