//! IMAP accounts: the same filter for someone who has only a hosted mailbox.
//!
//! Messages are only peeked at, so none is marked read, and only our own moves expunge anything.

mod account;
mod backend;
mod budget;
mod changes;
mod connect;
mod connection;
mod download;
mod fetch;
mod folders;
mod intake;
mod listing;
mod queue;
mod refusal;
mod renames;
mod task;
mod trust;
mod whole;
mod wire;
mod worker;

pub use account::Account;
pub(super) use backend::ImapBackend;
pub(super) use task::watch;
pub(super) use worker::Worker;
