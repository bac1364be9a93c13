//! mailweir: a spam filter that learns from where people file their mail.
//!
//! `docs/architecture.md` says what each module is for, and which others it may use.

pub mod cli;
pub mod console;
pub mod engine;
pub mod entities;
pub mod evaluate;
pub mod features;
pub mod learning;
pub mod lessons;
pub mod mailbox;
pub mod message;
pub mod model;
pub mod search;
pub mod server;
pub mod store;
