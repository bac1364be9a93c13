//! The mail index: keywords, fields and dates, tuples of entities, and relevance feedback.
//!
//! It knows a message only by its number, holds nothing that cannot be built again, and is
//! synchronous. `docs/search.md` has the query language and the figures.

mod background;
mod document;
mod feedback;
mod find;
mod folder;
mod index;
mod matching;
mod query;
mod snippet;
mod tuples;
mod words;

pub use document::Entry;
pub use feedback::{CANDIDATES, KERNEL};
pub use find::{Found, Hit};
pub use index::Index;
pub use query::{BadQuery, QUOTES, Query};
pub use snippet::{Highlighter, Piece};
pub use tuples::{Tuple, Value};

/// A message's number in the index.
pub type Id = i64;
