//! Faults in the structure of a message, which the parser notes and works around.

use serde::{Deserialize, Serialize};

/// Something unusual about how a message is built.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Oddity {
    /// One of the [`limits`](crate::limits) was reached, and the rest was not read.
    PastLimit,
    /// A line among the headers is no header, or the blank line after them is missing.
    BrokenHeaders,
    /// A multipart's boundary never appears.
    MissingBoundary,
    /// A tag or comment sits inside a word.
    SplitWord,
    /// A part has two `Content-Type` headers that differ, so clients show different things.
    TwoTypes,
}
