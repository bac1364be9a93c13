//! How much of each part of a message gives tokens.

use serde::{Deserialize, Serialize};

/// The lengths that are read. Only a benchmark uses others than [`Reach::DEFAULT`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reach {
    /// Bytes of the text that give words. Reading more was no more accurate.
    pub text: usize,
    /// Characters of the text that give runs of four.
    pub text_grams: usize,
    /// Characters of the subject that give runs of four.
    pub subject_grams: usize,
    /// Bytes of hidden text that give words. Most of it is padding.
    pub hidden_text: usize,
    /// Bytes of an ordinary header. Later ones are mostly identifiers and signatures.
    pub header: usize,
    /// `Received` headers below the site's own.
    pub hops: usize,
    /// Bytes of a link's path and of its text. Later ones are mostly identifiers.
    pub link: usize,
}

impl Reach {
    /// What the daemon reads. A change needs a new [`VERSION`](crate::VERSION).
    pub const DEFAULT: Self = Self {
        text: 8000,
        text_grams: 600,
        subject_grams: 200,
        hidden_text: 300,
        header: 100,
        hops: 8,
        link: 40,
    };
}
