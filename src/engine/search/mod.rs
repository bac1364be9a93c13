//! Searches and lists the stored mail.

pub mod indexer;
pub mod listing;
pub mod searcher;
