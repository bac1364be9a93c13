//! Sparse vectors of small counts.

use std::ops::Range;

/// Higher counts are cut to this: a token's later repeats say next to nothing.
pub const MAX_COUNT: usize = 4;

/// One sparse count vector.
///
/// Most tokens occur once, so presence and repetition are separate lists, and the loop over the
/// long one has no branch.
#[derive(Clone, Copy, Debug, Default)]
pub struct Bag<'a> {
    /// Each token that occurs, once.
    pub tokens: &'a [u32],
    /// Each token that occurs more than once, as `token * MAX_COUNT + count - 1`.
    repeats: &'a [u32],
}

impl Bag<'_> {
    /// The tokens that occur more than once, with their counts.
    pub fn repeats(self) -> impl Iterator<Item = (usize, usize)> {
        self.repeats
            .iter()
            .map(|&packed| (packed as usize / MAX_COUNT, packed as usize % MAX_COUNT + 1))
    }

    /// The sum of the counts.
    pub fn total(self) -> usize {
        self.tokens.len() + self.repeats().map(|(_, count)| count - 1).sum::<usize>()
    }
}

/// Several count vectors in one allocation.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Bags {
    items: Vec<u32>,
    /// For each bag, where its tokens end and where its repeats end.
    ends: Vec<(u32, u32)>,
}

impl Bags {
    /// The bag at this position.
    pub fn get(&self, index: usize) -> Bag<'_> {
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before].1);
        let (middle, end) = self.ends[index];
        Bag {
            tokens: &self.items[start as usize..middle as usize],
            repeats: &self.items[middle as usize..end as usize],
        }
    }

    /// The bags, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Bag<'_>> {
        (0..self.ends.len()).map(|index| self.get(index))
    }

    /// A copy of some of the bags, with only the tokens that `keeps` accepts. That is given a bag's
    /// position in the copy, and a token.
    pub fn filtered(&self, bags: Range<usize>, keeps: impl Fn(usize, u32) -> bool) -> Self {
        let mut copy = Self {
            items: Vec::with_capacity(self.items.len()),
            ends: Vec::with_capacity(bags.len()),
        };
        for (index, bag) in bags.map(|index| self.get(index)).enumerate() {
            copy.items.extend(bag.tokens.iter().filter(|&&token| keeps(index, token)));
            let middle = copy.items.len();
            let is_kept = |&&packed: &&u32| keeps(index, packed / MAX_COUNT as u32);
            copy.items.extend(bag.repeats.iter().filter(is_kept));
            copy.close(middle, copy.items.len());
        }
        copy
    }

    /// Adds the bags of another after these.
    pub fn append(&mut self, other: &Self) {
        let start = self.items.len() as u32;
        self.items.extend(&other.items);
        self.ends.extend(other.ends.iter().map(|(middle, end)| (start + middle, start + end)));
    }

    /// Removes every bag, and keeps the memory.
    pub fn clear(&mut self) {
        self.items.clear();
        self.ends.clear();
    }

    /// Adds a bag that counts these occurrences. `tally` has a zero for every token, before and after.
    pub fn push_counted(&mut self, occurrences: &[u32], tally: &mut [u8]) {
        let start = self.items.len();
        self.items.resize(start + occurrences.len() + 1, 0);
        let room = &mut self.items[start..];
        let mut distinct = 0;
        for &token in occurrences {
            let count = &mut tally[token as usize];
            room[distinct] = token;
            distinct += usize::from(*count == 0);
            *count = count.saturating_add(1);
        }
        // Each repeated token spared at least one slot, so the repeats fit.
        let (tokens, repeats) = room.split_at_mut(distinct);
        let mut repeated = 0;
        for &token in &*tokens {
            let count = std::mem::take(&mut tally[token as usize]);
            repeats[repeated] = pack(token, count.into());
            repeated += usize::from(count > 1);
        }
        self.close(start + distinct, start + distinct + repeated);
    }

    /// Adds a bag that holds each of these tokens once. `seen` has a clear bit for every token,
    /// before and after.
    pub fn push_present(&mut self, occurrences: &[u32], seen: &mut [u8]) {
        let start = self.items.len();
        self.items.resize(start + occurrences.len(), 0);
        let room = &mut self.items[start..];
        let mut distinct = 0;
        for &token in occurrences {
            let (byte, bit) = (&mut seen[token as usize / 8], 1 << (token % 8));
            room[distinct] = token;
            distinct += usize::from(*byte & bit == 0);
            *byte |= bit;
        }
        for &token in &room[..distinct] {
            seen[token as usize / 8] = 0;
        }
        self.close(start + distinct, start + distinct);
    }

    /// Adds one bag made of several. Each token is renamed by its bag's table: to `n - 1` by an
    /// entry `n`, and dropped by an entry 0.
    pub fn push_renamed<'a>(
        &mut self,
        sources: impl Iterator<Item = (Bag<'a>, &'a [u16])> + Clone,
    ) {
        let mut end = self.items.len();
        let most: usize =
            sources.clone().map(|(bag, _)| bag.tokens.len() + bag.repeats.len()).sum();
        self.items.resize(end + most, 0);
        for (bag, names) in sources.clone() {
            for &token in bag.tokens {
                let name = u32::from(names[token as usize]);
                self.items[end] = name.wrapping_sub(1);
                end += usize::from(name != 0);
            }
        }
        let middle = end;
        for (bag, names) in sources {
            for (token, count) in bag.repeats() {
                let name = u32::from(names[token]);
                self.items[end] = pack(name.saturating_sub(1), count);
                end += usize::from(name != 0);
            }
        }
        self.close(middle, end);
    }

    fn close(&mut self, middle: usize, end: usize) {
        self.items.truncate(end);
        self.ends.push((middle as u32, end as u32));
    }
}

fn pack(token: u32, count: usize) -> u32 {
    token * MAX_COUNT as u32 + count.min(MAX_COUNT) as u32 - 1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_are_capped_and_the_tally_is_left_clean() {
        let (mut bags, mut tally) = (Bags::default(), [0; 16]);
        bags.push_counted(&[7, 3, 7, 9, 9, 9, 9, 9, 9], &mut tally);
        bags.push_present(&[5, 5, 70], &mut tally);
        assert_eq!(bags.get(0).tokens, [7, 3, 9]);
        assert_eq!(bags.get(0).repeats().collect::<Vec<_>>(), [(7, 2), (9, MAX_COUNT)]);
        assert_eq!((bags.get(1).tokens, bags.get(1).total()), (&[5, 70][..], 2));
        assert_eq!(tally, [0; 16]);
    }
}
