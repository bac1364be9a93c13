//! The kernel's feature map, and the SVM's weights on it.
//!
//! A message's vector is the concatenation of:
//! - for each field, the normalised Fisher vector of a DCM that all messages share;
//! - for the two mixture components that explain it best, the Fisher vector of that component over
//!   the common tokens, times the square root of its tempered responsibility;
//! - the gradient by the mixture's logits, `z − π`, and a constant;
//! - its mailbox's [`Private`] block.

use std::ops::Range;
use std::sync::Arc;

use mailweir_features::{Field, Tokens};
use mailweir_learning::block::{Block, Projection, Row};
use mailweir_learning::counts::Bags;
use mailweir_learning::mixture::{self, Lanes};
use mailweir_learning::slab::Slab;
use mailweir_learning::svm::Weights;
use serde::{Deserialize, Serialize};

use crate::blend::TEXT;
use crate::kernel::Kernel;
use crate::layout::{FIELD_COUNT, FIELD_ROWS, rows_of};
use crate::lesson::Owner;
use crate::private::{Private, PrivateVector};
use crate::tuning::Tuning;

/// The small part of the map and the weights.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Shape {
    pub kernel: Kernel,
    pub tuning: Tuning,
    pub fields: [Block; FIELD_COUNT],
    /// Each component's `π` and block.
    pub components: Vec<(f64, Block)>,
    /// How many tokens the mixture models.
    pub common_tokens: usize,
    pub logit_weights: Lanes,
    pub bias: f32,
}

pub(crate) struct Fisher {
    pub shape: Shape,
    pub rows: Slab<Row>,
    /// For each field's row: one more than its number among the common tokens, or 0.
    pub common_names: Slab<u16>,
    /// The mixture's table of logarithms.
    pub logs: Slab<Lanes>,
    pub private: Private,
}

/// With a message's tokens, its vector in the part of the space that all mailboxes share.
#[derive(Clone, Debug, Default)]
pub(crate) struct Image {
    pub fields: [Projection; FIELD_COUNT],
    /// One bag, of the common tokens.
    pub common: Bags,
    pub nearest: Vec<(usize, Projection)>,
    /// The text's part of the margin, at the time of the projection.
    pub text_margin: f32,
    logits: Lanes,
    norm: f32,
}

/// A lesson's vector.
#[derive(Clone, Debug)]
pub(crate) struct Vector {
    pub tokens: Arc<Tokens>,
    pub image: Image,
    pub owner: Option<Owner>,
    /// The mailbox's trust weight, from 0 to 1. Its own block is stretched by the inverse
    /// and its cost shrunk by this, so what it may not teach everyone it still teaches itself.
    pub trust: f32,
}

impl Fisher {
    pub fn component_rows(&self, component: usize) -> Range<usize> {
        let start = FIELD_ROWS + component * self.shape.common_tokens;
        start..start + self.shape.common_tokens
    }

    /// A message's image, and its margin in the shared model.
    pub fn project(&self, tokens: &Bags) -> (Image, f32) {
        let Shape { kernel, tuning, .. } = &self.shape;
        let (mut image, mut dots) = (Image::default(), [0.0; FIELD_COUNT]);
        for (index, field) in Field::ALL.into_iter().enumerate() {
            (image.fields[index], dots[index]) =
                self.shape.fields[index].project(&self.rows[rows_of(field)], tokens.get(index));
        }
        let mut margin = self.shape.bias;
        for (index, scale) in
            kernel.field_scales(image.fields.map(Projection::norm), tuning).into_iter().enumerate()
        {
            image.fields[index] = image.fields[index].times(scale);
            margin += scale * dots[index];
            if TEXT.contains(&Field::ALL[index]) {
                image.text_margin += scale * dots[index];
            }
        }
        if !self.shape.components.is_empty() {
            margin += self.project_on_mixture(tokens, &mut image);
        }
        let blocks =
            image.fields.iter().chain(image.nearest.iter().map(|(_, projection)| projection));
        image.norm = tuning.kernel.bias_share
            + inner(&image.logits, &image.logits)
            + blocks.map(|p| p.norm()).sum::<f32>();
        (image, margin)
    }

    fn project_on_mixture(&self, tokens: &Bags, image: &mut Image) -> f32 {
        let Shape { kernel, tuning, components, .. } = &self.shape;
        push_common(&mut image.common, tokens, *kernel, tuning, &self.common_names);
        let bag = image.common.get(0);
        let parameters = components.iter().map(|(weight, block)| (*weight, block.precision()));
        let joint = mixture::log_joint(bag, &self.logs, parameters);
        let mut shares = mixture::responsibilities(joint, kernel.temperature(bag.total(), tuning));
        for (lane, (weight, _)) in components.iter().enumerate() {
            image.logits[lane] = (shares[lane] - *weight as f32) * tuning.mixture.logit_scale;
        }
        let mut take_largest = || {
            let lane =
                (0..components.len()).max_by(|&a, &b| shares[a].total_cmp(&shares[b])).unwrap_or(0);
            (lane, std::mem::take(&mut shares[lane]))
        };
        let nearest = [take_largest(), take_largest()];
        let mut margin = inner(&image.logits, &self.shape.logit_weights);
        for (lane, share) in nearest.into_iter().filter(|&(_, share)| share > 0.0) {
            let (projection, dot) =
                components[lane].1.project(&self.rows[self.component_rows(lane)], bag);
            let share = kernel.mixture_share(tuning) * share / (nearest[0].1 + nearest[1].1);
            let scale = (share / (projection.norm() + 1.0)).sqrt();
            image.nearest.push((lane, projection.times(scale)));
            margin += scale * dot;
        }
        margin
    }

    pub fn vector(&self, tokens: Arc<Tokens>, owner: Option<Owner>, trust: f32) -> Vector {
        Vector { image: self.project(&tokens).0, tokens, owner, trust }
    }

    /// A message as its mailbox's own block sees it.
    pub fn private_vector<'a>(
        &'a self,
        tokens: &'a Bags,
        owner: Option<Owner>,
    ) -> PrivateVector<'a> {
        PrivateVector { tokens, owner, tuning: &self.shape.tuning }
    }

    /// What a mailbox's own block adds to a message's margin.
    pub fn private_margin(&self, tokens: &Bags, owner: Option<Owner>) -> f32 {
        self.private.margin(self.private_vector(tokens, owner))
    }

    /// `w · x` without the mailbox's block.
    pub fn common_dot(&self, x: &Vector) -> f32 {
        let Vector { tokens, image, .. } = x;
        let fields = Field::ALL.into_iter().enumerate().map(|(index, field)| {
            self.shape.fields[index].dot(
                &self.rows[rows_of(field)],
                tokens.get(index),
                image.fields[index],
            )
        });
        let components = image.nearest.iter().map(|&(lane, projection)| {
            self.shape.components[lane].1.dot(
                &self.rows[self.component_rows(lane)],
                image.common.get(0),
                projection,
            )
        });
        self.shape.bias
            + inner(&image.logits, &self.shape.logit_weights)
            + fields.chain(components).sum::<f32>()
    }
}

/// Adds a bag of the message's common tokens, by their numbers in the mixture.
pub(crate) fn push_common(
    bags: &mut Bags,
    tokens: &Bags,
    kernel: Kernel,
    tuning: &Tuning,
    names: &[u16],
) {
    let fields = Field::ALL.into_iter().filter(|&field| kernel.mixes(field, tuning));
    bags.push_renamed(fields.map(|field| (tokens.get(field as usize), &names[rows_of(field)])));
}

fn inner(first: &Lanes, second: &Lanes) -> f32 {
    first.iter().zip(second).map(|(a, b)| a * b).sum()
}

impl Weights<Vector> for Fisher {
    fn dot(&self, x: &Vector) -> f32 {
        self.common_dot(x) + self.private_margin(&x.tokens, x.owner)
    }

    fn add(&mut self, x: &Vector, delta: f32) {
        let Vector { tokens, image, .. } = x;
        for (index, field) in Field::ALL.into_iter().enumerate() {
            let rows = &mut self.rows[rows_of(field)];
            self.shape.fields[index].add(rows, tokens.get(index), image.fields[index], delta);
        }
        for &(lane, projection) in &image.nearest {
            let rows = self.component_rows(lane);
            self.shape.components[lane].1.add(
                &mut self.rows[rows],
                image.common.get(0),
                projection,
                delta,
            );
        }
        for (weight, logit) in self.shape.logit_weights.iter_mut().zip(image.logits) {
            *weight += delta * logit;
        }
        self.shape.bias += delta * self.shape.tuning.kernel.bias_share;
        let own = PrivateVector { tokens, owner: x.owner, tuning: &self.shape.tuning };
        self.private.add(own, delta / x.trust);
    }

    fn norm(&self, x: &Vector) -> f32 {
        x.image.norm + self.private_vector(&x.tokens, x.owner).norm() / x.trust
    }
}
