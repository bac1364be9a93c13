//! The one path for a message: read, gather evidence, tokens, score, decide, record.

mod actions;
pub mod disposition;
mod greylist;
pub mod header_changes;
pub mod lookups;
pub mod outbound;
mod prepare;
pub mod privacy;
pub mod process;
pub mod reader;
pub mod request;
pub mod scorer;
mod sending;
pub mod standalone;
pub mod teaching;
pub mod threads;
