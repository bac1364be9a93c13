//! The one path for a message: read, gather evidence, tokens, score, decide, record.

pub mod disposition;
pub mod privacy;
pub mod process;
pub mod reader;
pub mod request;
pub mod scorer;
pub mod scoring;
pub mod standalone;
pub mod threads;
