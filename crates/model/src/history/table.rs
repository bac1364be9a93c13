//! Counts ham and spam lessons by a hash, in a table that can be mapped from the model's file.

use mailweir_learning::slab::Slab;

use crate::class::Class;

/// An entry is the upper bits of its hash, and then the two counts.
const COUNT_BITS: u32 = 10;
/// A count that has reached this stays there until the next retrain.
const MAX_COUNT: u64 = (1 << COUNT_BITS) - 1;
const MIN_SLOTS: usize = 1 << 10;

/// A hash table with linear probing. It is never more than two thirds full, and an empty slot is 0.
pub(crate) struct CountTable {
    pub slots: Slab<u64>,
    pub used: usize,
}

fn tag(hash: u64) -> u64 {
    (hash.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (2 * COUNT_BITS)).max(1)
}

fn shift(class: Class) -> u32 {
    COUNT_BITS * class as u32
}

impl CountTable {
    pub fn new() -> Self {
        Self { slots: Slab::zeroed(MIN_SLOTS), used: 0 }
    }

    /// The slot that has this tag, or else the empty one where it would go.
    fn slot(&self, tag: u64) -> usize {
        let (slots, mask) = (&*self.slots, self.slots.len() - 1);
        let mut probed = (0..slots.len()).map(|step| (tag as usize + step) & mask);
        probed.find(|&at| slots[at] == 0 || slots[at] >> (2 * COUNT_BITS) == tag).unwrap_or(0)
    }

    /// The ham and the spam lessons with this hash.
    pub fn get(&self, hash: Option<u64>) -> [u32; 2] {
        let entry = hash.map_or(0, |hash| self.slots[self.slot(tag(hash))]);
        Class::BOTH.map(|class| (entry >> shift(class) & MAX_COUNT) as u32)
    }

    /// Counts one lesson more, or one fewer.
    pub fn count(&mut self, hash: u64, class: Class, change: i32) {
        let count = u64::from(self.get(Some(hash))[class as usize]);
        if count < MAX_COUNT {
            self.set(hash, class, count.saturating_add_signed(change.into()));
        }
    }

    /// Forgets the lessons of one class.
    pub fn reset(&mut self, hash: u64, class: Class) {
        self.set(hash, class, 0);
    }

    fn set(&mut self, hash: u64, class: Class, count: u64) {
        if 3 * self.used >= 2 * self.slots.len() {
            self.grow();
        }
        let (tag, at) = (tag(hash), self.slot(tag(hash)));
        self.used += usize::from(self.slots[at] == 0);
        let others = self.slots[at] & !(MAX_COUNT << shift(class));
        self.slots[at] = others | tag << (2 * COUNT_BITS) | count << shift(class);
    }

    fn grow(&mut self) {
        let larger = Slab::zeroed(2 * self.slots.len());
        for &entry in std::mem::replace(&mut self.slots, larger).iter().filter(|&&it| it != 0) {
            let at = self.slot(entry >> (2 * COUNT_BITS));
            self.slots[at] = entry;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[test]
    fn it_agrees_with_a_plain_map_while_it_grows() {
        let (mut table, mut map) = (CountTable::new(), HashMap::<u64, [u32; 2]>::new());
        let mut rng = fastrand::Rng::with_seed(1);
        let hashes: Vec<_> = (0..5000).map(|_| rng.u64(..)).collect();
        for _ in 0..30_000 {
            let (hash, class) = (hashes[rng.usize(..5000)], Class::BOTH[rng.usize(..2)]);
            let change = if rng.u8(..4) == 0 { -1 } else { 1 };
            table.count(hash, class, change);
            let count = &mut map.entry(hash).or_default()[class as usize];
            *count = count.saturating_add_signed(change);
        }
        assert!(map.into_iter().all(|(hash, counts)| table.get(Some(hash)) == counts));
        assert_eq!(table.get(Some(7)), [0, 0]);
    }
}
