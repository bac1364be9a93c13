//! Maildirs: finding them, watching them, reading them and moving messages in them.

mod backend;
mod candidate;
mod discovery;
mod disk;
mod events;
mod examine;
mod keywords;
mod names;
mod open;
mod provenance;
mod roles;
mod sample;
mod scan;
mod subscriptions;
mod task;
mod times;
mod uidlist;
mod worker;

pub(super) use backend::MaildirBackend;
pub(super) use discovery::{Found, find};
pub use discovery::{MaildirMail, labelled_files, named_maildirs};
pub(super) use disk::Maildir;
pub(super) use events::Events;
pub(super) use examine::examine_all;
pub(super) use names::{is_our_name, mailbox_name};
pub(super) use sample::Sampled;
pub(super) use task::watch;
pub(super) use worker::Worker;
