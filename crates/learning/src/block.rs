//! One DCM's Fisher vectors, and a linear function of them, without ever making one dense.
//!
//! The gradient by `ln α_w` is `g_w − c α_w`, with the count term `g_w = Σ_{k<x_w} α_w / (α_w + k)`
//! and `c = ψ(s + n) − ψ(s)`. Under a diagonal metric `m`, the vector is
//! `φ_w = scale · m_w (g_w − c α_w)`: a sparse vector plus a multiple of the fixed vector `m α`.
//!
//! The weights have the same shape, `w_w = v_w / m_w + b m_w α_w`. With `O = Σ m² α g` over the
//! tokens present, and `D = Σ m² α²` and `P = Σ v α` over all of them:
//! - `‖φ‖² = scale² (Σ m² g² − 2 c O + c² D)`
//! - `w · φ = scale (Σ v g + b O − c (P + b D))`
//! - `w += δ φ` is `v += δ scale m² g`, `b −= δ scale c` and `P += δ scale O`.

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

use super::counts::Bag;
use super::dirichlet::{Dirichlet, length_term};

/// All that is known of one token, in eight bytes.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Row {
    /// `v`.
    weight: f32,
    /// The upper halves of two `f32`s: `m²`, then `α`.
    shape: u32,
}

impl Row {
    fn new(metric: f32, alpha: f32) -> Self {
        let half = |value: f32| (value.to_bits() + 0x8000) >> 16;
        Self { weight: 0.0, shape: half(metric * metric) << 16 | half(alpha) }
    }

    /// `m²`.
    pub fn metric_squared(self) -> f32 {
        f32::from_bits(self.shape & 0xffff_0000)
    }

    /// `α`.
    pub fn alpha(self) -> f32 {
        f32::from_bits(self.shape << 16)
    }

    /// `g − 1` for a token that occurs `count` times, from 2 to 4.
    fn excess(self, count: usize) -> f32 {
        let alpha = self.alpha();
        let terms = [1.0, 2.0, 3.0, 4.0]
            .map(|k: f32| if k < count as f32 { alpha / (alpha + k) } else { 0.0 });
        (terms[0] + terms[1]) + (terms[2] + terms[3])
    }
}

/// What a block keeps beside its rows.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Block {
    /// `s`.
    precision: f64,
    /// `D`.
    dense_norm: f64,
    /// `b`.
    dense_weight: f64,
    /// `P`.
    dense_overlap: f64,
    /// The least `α`, which is that of a token that no message had.
    least_alpha: f32,
}

/// With a bag of counts, one Fisher vector.
#[derive(Clone, Copy, Debug, Default)]
pub struct Projection {
    scale: f32,
    /// `c`.
    length_term: f32,
    /// `O`.
    overlap: f32,
    /// `‖φ‖²` at a scale of 1.
    raw_norm: f32,
}

impl Projection {
    /// The same vector times `factor`.
    pub fn times(self, factor: f32) -> Self {
        Self { scale: self.scale * factor, ..self }
    }

    /// `‖φ‖²`.
    pub fn norm(self) -> f32 {
        self.raw_norm * self.scale * self.scale
    }
}

impl Block {
    /// Writes the rows for a DCM under a metric, with all weights zero.
    pub fn new(dcm: &Dirichlet, metric: impl Iterator<Item = f32>, rows: &mut [Row]) -> Self {
        let (mut dense_norm, mut least_alpha) = (0.0, f32::MAX);
        for ((row, &alpha), metric) in rows.iter_mut().zip(&dcm.alpha).zip(metric) {
            *row = Row::new(metric, alpha);
            dense_norm += f64::from(row.metric_squared() * row.alpha() * row.alpha());
            least_alpha = least_alpha.min(row.alpha());
        }
        Self { precision: dcm.precision, dense_norm, least_alpha, ..Self::default() }
    }

    /// `s`.
    pub fn precision(&self) -> f64 {
        self.precision
    }

    /// The Fisher vector of a bag at a scale of 1, and `w · φ` at that scale.
    pub fn project(&self, rows: &[Row], bag: Bag<'_>) -> (Projection, f32) {
        let [mut dot, mut squares, mut overlap] = sums(rows, bag.tokens, |row| {
            [row.weight, row.metric_squared(), row.metric_squared() * row.alpha()]
        });
        let mut total = bag.tokens.len();
        for (token, count) in bag.repeats() {
            let (row, excess) = (rows[token], rows[token].excess(count));
            dot += row.weight * excess;
            squares += row.metric_squared() * excess * (excess + 2.0);
            overlap += row.metric_squared() * row.alpha() * excess;
            total += count - 1;
        }
        let c = length_term(self.precision, total);
        let norm = f64::from(squares) - 2.0 * c * f64::from(overlap) + c * c * self.dense_norm;
        let projection = Projection {
            scale: 1.0,
            length_term: c as f32,
            overlap,
            raw_norm: norm.max(0.0) as f32,
        };
        (projection, dot + self.dense_dot(projection))
    }

    /// How many of a bag's tokens were in the messages that the DCM was fitted to, or have a weight since.
    pub fn count_known(&self, rows: &[Row], bag: Bag<'_>) -> usize {
        /// Withdrawing an example leaves less than this of its weights.
        const ROUNDING: f32 = 1e-5;
        let is_known =
            |row: Row| (row.alpha() > 3.0 * self.least_alpha) | (row.weight.abs() > ROUNDING);
        bag.tokens.iter().filter(|&&token| is_known(rows[token as usize])).count()
    }

    fn dense_dot(&self, of: Projection) -> f32 {
        let along = self.dense_overlap + self.dense_weight * self.dense_norm;
        (self.dense_weight * f64::from(of.overlap) - f64::from(of.length_term) * along) as f32
    }

    /// `w · φ`.
    pub fn dot(&self, rows: &[Row], bag: Bag<'_>, of: Projection) -> f32 {
        let [present] = sums(rows, bag.tokens, |row| [row.weight]);
        let repeats =
            bag.repeats().map(|(token, count)| rows[token].weight * rows[token].excess(count));
        of.scale * (present + repeats.sum::<f32>() + self.dense_dot(of))
    }

    /// `w += δ φ`.
    pub fn add(&mut self, rows: &mut [Row], bag: Bag<'_>, of: Projection, delta: f32) {
        let step = delta * of.scale;
        for &token in bag.tokens {
            let row = &mut rows[token as usize];
            row.weight += step * row.metric_squared();
        }
        for (token, count) in bag.repeats() {
            let row = &mut rows[token];
            row.weight += step * row.metric_squared() * row.excess(count);
        }
        self.dense_weight -= f64::from(step * of.length_term);
        self.dense_overlap += f64::from(step * of.overlap);
    }

    /// `w`, dense.
    #[cfg(test)]
    pub fn dense_weights(&self, rows: &[Row]) -> Vec<f64> {
        let weight = |row: &Row| {
            let metric = f64::from(row.metric_squared()).sqrt();
            f64::from(row.weight) / metric + self.dense_weight * metric * f64::from(row.alpha())
        };
        rows.iter().map(weight).collect()
    }

    /// Each token's part of `w · φ`; a repeated token has two. The rest depends only on the length.
    pub fn parts(
        &self,
        rows: &[Row],
        bag: Bag<'_>,
        of: Projection,
    ) -> impl Iterator<Item = (usize, f32)> {
        let once = bag.tokens.iter().map(|&token| (token as usize, 1.0));
        let again = bag.repeats().map(|(token, count)| (token, rows[token].excess(count)));
        once.chain(again).map(move |(token, g)| {
            let row = rows[token];
            (
                token,
                of.scale
                    * g
                    * (row.weight + self.dense_weight as f32 * row.metric_squared() * row.alpha()),
            )
        })
    }
}

/// Sums terms of the tokens' rows, four tokens at a time so that the additions overlap.
fn sums<const N: usize>(rows: &[Row], tokens: &[u32], terms: impl Fn(Row) -> [f32; N]) -> [f32; N] {
    let mut lanes = [[0.0; 4]; N];
    let (fours, rest) = tokens.as_chunks::<4>();
    let mut add = |lane: usize, row: Row| {
        lanes.iter_mut().zip(terms(row)).for_each(|(sums, term)| sums[lane] += term);
    };
    for four in fours {
        let four = four.map(|token| rows[token as usize]);
        (0..4).for_each(|lane| add(lane, four[lane]));
    }
    rest.iter().for_each(|&token| add(0, rows[token as usize]));
    lanes.map(|sums| sums.iter().sum())
}
