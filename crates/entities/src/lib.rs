//! Finds people, organisations and places in text with a learned tagger, and money, dates, phone
//! numbers, addresses and links by pattern.
//!
//! Nothing is compiled or loaded before the first call, and the same text always gives the same
//! entities. `docs/entities.md` has the method and the figures.

mod dates;
mod entity;
mod features;
mod find;
pub mod labelled;
mod measures;
mod money;
mod names;
mod network;
mod pattern;
mod patterns;
mod svm;
mod tagger;
mod tags;
mod train;
mod training_set;
mod vocabulary;
mod words;

pub use entity::{Entity, Kind};
pub use find::find;
pub use measures::{Measures, Tally};
pub use tagger::{Tagger, TaggerKind};
pub use tags::{NAMES, Name};

/// Changes whenever a text would give other entities, so that an index of them can be rebuilt.
pub const VERSION: u32 = 1;
