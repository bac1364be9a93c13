//! Brings each coordinate to a range of 1, so that none outweighs the rest by its unit.

use foldhash::HashMap;

use super::sparse::Sparse;

/// All of `vectors`, scaled by the ranges that the coordinates have in `training`.
///
/// A coordinate runs from 0 to 1, as after `svm-scale -l 0`, except that a zero which was left out
/// stays zero. Vectors that already lie between −1 and 1 have been scaled, and are left as they are.
pub fn scaled(vectors: &[Sparse], training: &[&Sparse]) -> Vec<Sparse> {
    let mut ranges = HashMap::<u32, (f32, f32, usize)>::default();
    for &(index, value) in training.iter().flat_map(|vector| vector.entries()) {
        let (low, high, uses) = ranges.entry(index).or_insert((value, value, 0));
        (*low, *high, *uses) = (low.min(value), high.max(value), *uses + 1);
    }
    if ranges.values().all(|&(low, high, _)| low >= -1.0 && high <= 1.0) {
        return vectors.to_vec();
    }
    let mut shifts = Vec::new();
    for (&index, (low, high, uses)) in &mut ranges {
        if *uses < training.len() {
            (*low, *high) = (low.min(0.0), high.max(0.0));
        } else if high > low {
            shifts.push((index, -*low));
        }
    }
    let scale = |&(index, value): &(u32, f32)| {
        let (low, high, _) = ranges.get(&index).filter(|(low, high, _)| high > low)?;
        Some((index, value / (high - low)))
    };
    let map = |vector: &Sparse| {
        let shifted: Sparse = vector.entries().iter().chain(&shifts).copied().collect();
        shifted.entries().iter().filter_map(scale).collect()
    };
    vectors.iter().map(map).collect()
}
