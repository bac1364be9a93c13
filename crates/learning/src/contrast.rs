//! How well each coordinate predicts the class, among any number of classes.
//!
//! Given that a vector uses a coordinate, the chance of each class has a Dirichlet prior of weight 1
//! around the classes' overall shares `π`, so its mean is `p_c = (n_c + π_c) / (n + 1)`. The contrast
//! is the divergence `Σ_c p_c ln(p_c / π_c)`: near 0 for a coordinate that is spread like all others.

use super::sparse::Sparse;

/// What training vectors show of one coordinate.
#[derive(Clone, Copy, Debug)]
pub struct Contrast {
    /// The coordinate.
    pub index: u32,
    /// How many vectors use it.
    pub uses: usize,
    /// The divergence.
    pub divergence: f32,
}

impl Contrast {
    /// The contrast of each coordinate that these vectors use, in rising order. Each has its class.
    pub fn of<'a>(vectors: impl IntoIterator<Item = (&'a Sparse, usize)>) -> Vec<Self> {
        let (mut uses, mut totals) = (Vec::new(), Vec::new());
        for (vector, class) in vectors {
            totals.resize(totals.len().max(class + 1), 0.0);
            totals[class] += vector.entries().len() as f32;
            uses.extend(vector.entries().iter().map(|&(at, _)| u64::from(at) << 32 | class as u64));
        }
        uses.sort_unstable();
        let all = uses.len() as f32;
        let contrast = |uses: &[u64]| {
            let (weight, mut divergence, mut absent) = (uses.len() as f32 + 1.0, 0.0, 1.0);
            for in_class in uses.chunk_by(|a, b| a == b) {
                let share = totals[in_class[0] as u32 as usize] / all;
                let chance = (in_class.len() as f32 + share) / weight;
                divergence += chance * (chance / share).ln();
                absent -= share;
            }
            let divergence = (divergence - absent / weight * weight.ln()).max(0.0);
            Self { index: (uses[0] >> 32) as u32, uses: uses.len(), divergence }
        };
        uses.chunk_by(|a, b| a >> 32 == b >> 32).map(contrast).collect()
    }

    /// The coordinate's weight in a metric: higher if it is rare among `vectors`, and if it predicts the class.
    pub fn weight(self, vectors: usize) -> f32 {
        let rarity = 1.0 + ((vectors as f32 + 1.0) / (self.uses as f32 + 1.0)).ln();
        rarity * (0.05 + self.divergence).sqrt()
    }
}
