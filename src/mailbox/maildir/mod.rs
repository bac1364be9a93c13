//! Maildirs: finding them, watching them, reading them and moving messages in them.

mod backend;
mod discovery;
mod disk;
mod events;
mod examine;
mod keywords;
mod names;
mod provenance;
mod sample;
mod scan;
mod times;
mod uidlist;
mod watch;
mod worker;

pub(super) use backend::MaildirBackend;
pub use discovery::labelled_files;
pub(super) use discovery::{Found, find};
pub(super) use disk::Maildir;
pub(super) use events::Events;
pub(super) use examine::examine;
pub(super) use names::{is_ours as is_our_name, mailbox_name};
pub(super) use sample::Sampled;
pub(super) use watch::watch;
pub(super) use worker::Worker;
