//! Sparse vectors of real numbers.

/// A vector that lists only its coordinates that are not zero, in rising order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sparse(Vec<(u32, f32)>);

impl Sparse {
    /// Each coordinate's number and value.
    pub fn entries(&self) -> &[(u32, f32)] {
        &self.0
    }

    /// `‖x‖²`.
    pub fn norm(&self) -> f32 {
        self.0.iter().map(|(_, value)| value * value).sum()
    }

    /// The same direction at length 1. The zero vector stays as it is.
    pub fn normalised(mut self) -> Self {
        let length = self.norm().sqrt().max(f32::MIN_POSITIVE);
        self.0.iter_mut().for_each(|(_, value)| *value /= length);
        self
    }

    /// One more than the highest coordinate that any of these vectors uses.
    pub fn dimensions<'a>(vectors: impl IntoIterator<Item = &'a Self>) -> usize {
        let highest = vectors.into_iter().filter_map(|vector| vector.0.last());
        highest.map(|&(index, _)| index as usize + 1).max().unwrap_or(0)
    }
}

/// Entries may come in any order. Those of one coordinate are added up.
impl FromIterator<(u32, f32)> for Sparse {
    fn from_iter<I: IntoIterator<Item = (u32, f32)>>(entries: I) -> Self {
        let mut entries: Vec<_> = entries.into_iter().collect();
        entries.sort_unstable_by_key(|&(index, _)| index);
        entries.dedup_by(|next, kept| {
            let is_same = next.0 == kept.0;
            kept.1 += if is_same { next.1 } else { 0.0 };
            is_same
        });
        entries.retain(|&(_, value)| value != 0.0);
        entries.shrink_to_fit();
        Self(entries)
    }
}
