//! Maildirs: finding them, watching them, reading them and moving messages in them.

mod discovery;
mod disk;
mod events;
mod names;
mod scan;
mod shelf;
mod watcher;
mod worker;

pub use discovery::labelled_files;
pub use watcher::{Watcher, undo};
