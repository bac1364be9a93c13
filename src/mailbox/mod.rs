//! Watches mailboxes: learns from how their owners file mail, and files new spam.
//!
//! Moves are inferred by comparing folders with what the store knows, so those made while the daemon
//! was down count too. File events only say where to look now.

mod appearances;
mod backend;
mod backlog;
mod batch;
mod check;
mod checkup;
mod filing;
mod folders;
mod hints;
mod imap;
mod import_detection;
mod imports;
mod maildir;
mod observe;
mod pending_moves;
mod placeholders;
mod register;
mod renames;
mod rescoring;
mod services;
mod settings;
mod shared;
mod sorting;
mod status;
mod tracker;
mod undoing;
mod watcher;

pub use checkup::Checkup;
pub use filing::Undone;

pub use maildir::{MaildirMail, labelled_files, named_maildirs};
pub use settings::Settings;
pub use undoing::{moves_to_undo, undo};
pub use watcher::Watcher;
