//! A random sample of the indexed mail. Relevance feedback takes its word frequencies and its
//! presumed negative examples from it.

use anyhow::Result;
use foldhash::HashMap;
use tantivy::{DocAddress, Searcher};

use super::Id;
use super::document::Fields;
use super::matching::{id_at, stored};
use super::words::coordinate;
use mailweir_learning::sparse::Sparse;

/// Document frequencies are estimated from this many messages.
const SAMPLE: usize = 2000;
/// This many of them are presumed not to be relevant.
const PRESUMED_NEGATIVES: usize = 100;

/// Stems with their counts. They are read as bytes, which saves validating UTF-8.
pub(super) type Terms<'a> = Vec<(&'a [u8], u8)>;

/// The statistics of the sample.
pub(super) struct Background {
    /// How many messages the index had.
    pub size: u64,
    /// The inverse document frequency of each word in the sample, and of any other.
    idfs: HashMap<u32, f32>,
    unseen_idf: f32,
    pub presumed_negatives: Vec<(Id, Sparse)>,
}

impl Background {
    pub fn sample(fields: &Fields, searcher: &Searcher) -> Result<Self> {
        let mut addresses = Vec::new();
        for (segment, reader) in (0..).zip(searcher.segment_readers()) {
            addresses.extend(reader.doc_ids_alive().map(|doc| DocAddress::new(segment, doc)));
        }
        fastrand::Rng::with_seed(1).shuffle(&mut addresses);
        addresses.truncate(SAMPLE);
        let mut counts = HashMap::<u32, f32>::default();
        for &address in &addresses {
            let packed = stored(searcher, address, fields.terms)?;
            for (stem, _) in postcard::from_bytes::<Terms<'_>>(&packed)? {
                *counts.entry(coordinate(stem)).or_default() += 1.0;
            }
        }
        let idf = |having: f32| ((addresses.len() as f32 + 2.0) / (having + 1.0)).ln();
        let mut background = Self {
            size: searcher.num_docs(),
            idfs: counts.into_iter().map(|(at, having)| (at, idf(having))).collect(),
            unseen_idf: idf(0.0),
            presumed_negatives: Vec::new(),
        };
        for &address in addresses.iter().take(PRESUMED_NEGATIVES) {
            let vector = background.vector(&stored(searcher, address, fields.terms)?)?;
            background.presumed_negatives.push((id_at(searcher, address)?, vector));
        }
        Ok(background)
    }

    /// TF-IDF, at length 1.
    pub fn vector(&self, packed: &[u8]) -> Result<Sparse> {
        let weighted = |(stem, count): (&[u8], u8)| {
            let at = coordinate(stem);
            let frequency = if count == 1 { 1.0 } else { 1.0 + f32::from(count).ln() };
            (at, frequency * self.idfs.get(&at).unwrap_or(&self.unseen_idf))
        };
        let terms = postcard::from_bytes::<Terms<'_>>(packed)?;
        Ok(terms.into_iter().map(weighted).collect::<Sparse>().normalised())
    }
}
