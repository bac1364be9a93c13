//! Turns a message's term counts into a vector of length 1, by weights fitted on the lessons.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::terms::Part;
use mailweir_learning::columns::Columns;
use mailweir_learning::contrast::Contrast;
use mailweir_learning::sparse::Sparse;

const PARTS: usize = Part::ALL.len();

/// A vector keeps its heaviest terms. The rest add little but memory and time.
const MAX_TERMS: usize = 256;
/// A rare term's weight, over the mean of those that one lesson has.
const RARE_BONUS: f32 = 1.3;
/// A part's damping, as a share of its mean squared norm.
const DAMPING: f32 = 0.3;

/// A part's share of the kernel.
fn share(part: Part) -> f32 {
    match part {
        Part::Words => 0.5,
        Part::Pairs | Part::Subject => 0.2,
        Part::Affixes => 0.15,
        Part::Sender => 0.06,
        Part::People | Part::Headers => 0.1,
    }
}

/// The small part of the weights.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Scales {
    /// The weight of a term that at most one lesson has.
    rare: f32,
    /// Added to each part's squared norm, so that one with few terms does not get its whole share.
    damping: [f32; PARTS],
}

/// The weights of terms.
#[derive(Default)]
pub struct Weights {
    pub(super) scales: Scales,
    /// One vector, of the terms that several lessons have.
    pub(super) table: Columns,
}

impl Weights {
    /// Fits the weights to lessons: each one's term counts and its class. Gives their vectors too.
    pub fn fit(lessons: &[(&Sparse, usize)]) -> (Self, Vec<Sparse>) {
        let (rare, common): (Vec<_>, Vec<_>) =
            Contrast::of(lessons.iter().copied()).into_iter().partition(|term| term.uses == 1);
        let weight = |term: &Contrast| term.weight(lessons.len());
        let rare = (rare.iter().map(|term| f64::from(weight(term))).sum::<f64>() + 1.0)
            / (rare.len() + 1) as f64;
        let table = Columns::new([&common.iter().map(|term| (term.index, weight(term))).collect()]);
        let mut weights = Self {
            scales: Scales { rare: rare as f32 * RARE_BONUS, damping: [0.0; PARTS] },
            table,
        };
        let weighted: Vec<_> =
            lessons.par_iter().map(|(counts, _)| weights.weigh(counts)).collect();
        for norms in weighted.iter().map(|entries| norms(entries)) {
            for (damping, norm) in weights.scales.damping.iter_mut().zip(norms) {
                *damping += DAMPING * norm / lessons.len() as f32;
            }
        }
        let vectors = weighted.into_par_iter().map(|entries| weights.balance(entries)).collect();
        (weights, vectors)
    }

    /// The vector for a message's term counts.
    pub fn vector(&self, counts: &Sparse) -> Sparse {
        self.balance(self.weigh(counts))
    }

    fn weigh(&self, counts: &Sparse) -> Vec<(u32, f32)> {
        let mut entries = Vec::with_capacity(counts.entries().len());
        for (&(term, count), mut column) in counts.entries().iter().zip(self.table.columns(counts))
        {
            let known = column.next().map(|(_, weight)| weight);
            // Most pairs are met once and never again, and would crowd out the rest.
            let weight = known.or((Part::of(term) != Part::Pairs).then_some(self.scales.rare));
            let repeats = if count > 1.0 { 1.0 + count.ln() } else { 1.0 };
            entries.extend(weight.map(|weight| (term, weight * repeats)));
        }
        entries
    }

    fn balance(&self, mut entries: Vec<(u32, f32)>) -> Sparse {
        let norms = norms(&entries);
        let scale =
            |part: Part| share(part) / (norms[part as usize] + self.scales.damping[part as usize]);
        let scales = Part::ALL.map(|part| scale(part).sqrt());
        entries.iter_mut().for_each(|(term, value)| *value *= scales[Part::of(*term) as usize]);
        if entries.len() > MAX_TERMS {
            entries
                .select_nth_unstable_by(MAX_TERMS, |a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
            entries.truncate(MAX_TERMS);
        }
        entries.into_iter().collect::<Sparse>().normalised()
    }
}

fn norms(entries: &[(u32, f32)]) -> [f32; PARTS] {
    let mut norms = [0.0; PARTS];
    entries.iter().for_each(|&(term, value)| norms[Part::of(term) as usize] += value * value);
    norms
}
