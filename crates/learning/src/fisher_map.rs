//! The Fisher vectors of one DCM, written out, for any counts and any number of classes.
//!
//! The vector is `m_w (g_w − c α_w)` as in [`super::block`], at length 1, with the [`Contrast`] for
//! the metric. Values are rounded up to whole counts.

use foldhash::HashMap;

use super::contrast::Contrast;
use super::counts::{Bags, MAX_COUNT};
use super::dirichlet::{Tally, length_term};
use super::sparse::Sparse;

/// The dense part, `c m α`, is kept on this many coordinates: the largest, which hold most of it.
const DENSE: usize = 128;

/// The Fisher vector of each of `vectors`, under a model fitted to the training vectors and their classes.
pub fn fisher_vectors(vectors: &[Sparse], training: &[(&Sparse, usize)]) -> Vec<Sparse> {
    let contrasts = Contrast::of(training.iter().copied());
    let names: HashMap<u32, u32> = contrasts.iter().map(|known| known.index).zip(0..).collect();
    let counts = |vector: &Sparse| {
        let count = |&(index, value): &(u32, f32)| {
            Some((*names.get(&index)?, (value.ceil() as usize).clamp(1, MAX_COUNT)))
        };
        vector.entries().iter().filter_map(count).collect::<Vec<_>>()
    };
    let (mut tally, mut bags, mut scratch) =
        (Tally::new(names.len()), Bags::default(), vec![0; names.len()]);
    for (vector, _) in training {
        let occurrences =
            counts(vector).into_iter().flat_map(|(name, count)| std::iter::repeat_n(name, count));
        bags.clear();
        bags.push_counted(&occurrences.collect::<Vec<_>>(), &mut scratch);
        tally.add(bags.get(0), 1.0);
    }
    let dcm = tally.fit(|_| 1e-4, 3);
    let metric: Vec<_> = contrasts.iter().map(|known| known.weight(training.len())).collect();
    let mut dense: Vec<_> =
        (0..).zip(metric.iter().zip(&dcm.alpha).map(|(m, alpha)| m * alpha)).collect();
    dense.sort_by(|a, b| b.1.total_cmp(&a.1));
    dense.truncate(DENSE);
    let map = |vector: &Sparse| {
        let counts = counts(vector);
        let length = length_term(dcm.precision, counts.iter().map(|(_, count)| count).sum()) as f32;
        let count_term = |&(name, count): &(u32, usize)| {
            let alpha = dcm.alpha[name as usize];
            (
                name,
                metric[name as usize] * (0..count).map(|k| alpha / (alpha + k as f32)).sum::<f32>(),
            )
        };
        let dense = dense.iter().map(|&(name, value)| (name, -length * value));
        counts.iter().map(count_term).chain(dense).collect::<Sparse>().normalised()
    };
    vectors.iter().map(map).collect()
}
