//! Sparse vectors indexed by coordinate, so that one pass gives a vector's product with each of them.
//!
//! The index is one flat table, which can be mapped from a file: a directory of buckets, then the
//! entries in order of their coordinates' hashes. A damaged table gives wrong sums, and no panic.

use super::slab::Slab;
use super::sparse::Sparse;

/// The hash of a coordinate, the number of a vector, and the bits of its value.
type Entry = [u32; 3];

const ENTRIES_PER_BUCKET: usize = 2;

/// The index.
pub struct Columns(Slab<u32>);

/// A bijection, so equal hashes are equal coordinates.
fn hash(index: u32) -> u32 {
    index.wrapping_mul(0x9e37_79b1)
}

fn bucket(hash: u32, buckets: usize) -> usize {
    ((u64::from(hash) * buckets as u64) >> 32) as usize
}

impl Default for Columns {
    fn default() -> Self {
        Self(Slab::zeroed(0))
    }
}

impl Columns {
    /// The index of these vectors, numbered from 0.
    pub fn new<'a>(vectors: impl IntoIterator<Item = &'a Sparse>) -> Self {
        Self::default().with((0..).zip(vectors))
    }

    /// The index of its own vectors and these, each with its number.
    pub fn with<'a>(&self, vectors: impl IntoIterator<Item = (u32, &'a Sparse)>) -> Self {
        let mut entries = self.parts().1.to_vec();
        for (number, vector) in vectors {
            let entry = |&(index, value): &(u32, f32)| [hash(index), number, value.to_bits()];
            entries.extend(vector.entries().iter().map(entry));
        }
        entries.sort_by_key(|entry| entry[0]);
        let buckets = entries.len() / ENTRIES_PER_BUCKET + 1;
        let mut table = Slab::zeroed(2 + buckets + 3 * entries.len());
        table[0] = buckets as u32;
        let (starts, rest) = table[1..].split_at_mut(buckets + 1);
        entries.iter().for_each(|entry| starts[bucket(entry[0], buckets) + 1] += 1);
        (0..buckets).for_each(|bucket| starts[bucket + 1] += starts[bucket]);
        rest.copy_from_slice(entries.as_flattened());
        Self(table)
    }

    /// The index in a table that [`Columns::table`] gave.
    pub fn from_table(table: Slab<u32>) -> Self {
        Self(table)
    }

    /// All of it, as it lies in memory.
    pub fn table(&self) -> &[u32] {
        &self.0
    }

    fn parts(&self) -> (&[u32], &[Entry]) {
        let split =
            self.0.split_first().and_then(|(&n, rest)| rest.split_at_checked(n as usize + 1));
        split.map_or((&[], &[]), |(starts, entries)| (starts, entries.as_chunks().0))
    }

    /// For each of `x`'s entries, the number and value of each vector that uses its coordinate.
    pub fn columns(&self, x: &Sparse) -> impl Iterator<Item = impl Iterator<Item = (usize, f32)>> {
        let (starts, entries) = self.parts();
        let find = |&(index, _): &(u32, f32)| {
            let bucket = bucket(hash(index), starts.len().saturating_sub(1));
            let range =
                starts.get(bucket..bucket + 2).map(|ends| ends[0] as usize..ends[1] as usize);
            (hash(index), range.and_then(|range| entries.get(range)).unwrap_or_default())
        };
        // Each lookup misses the cache twice. In loops of their own, the misses overlap.
        let buckets: Vec<(u32, &[Entry])> = x.entries().iter().map(find).collect();
        let touch = |sum: u32, (_, bucket): &(u32, &[Entry])| {
            sum ^ bucket.first().map_or(0, |entry| entry[0])
        };
        std::hint::black_box(buckets.iter().fold(0, touch));
        buckets.into_iter().map(|(hash, bucket)| {
            let own = bucket
                .iter()
                .skip_while(move |entry| entry[0] < hash)
                .take_while(move |entry| entry[0] == hash);
            own.map(|&[_, number, value]| (number as usize, f32::from_bits(value)))
        })
    }

    /// Adds the product of `x` with each vector to that vector's place in `products`.
    pub fn add_products(&self, x: &Sparse, products: &mut [f32]) {
        for (&(_, value), column) in x.entries().iter().zip(self.columns(x)) {
            for (number, theirs) in column {
                if let Some(product) = products.get_mut(number) {
                    *product += value * theirs;
                }
            }
        }
    }
}
