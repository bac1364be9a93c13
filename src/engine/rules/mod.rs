//! The admin's own rules, which outrank the model: lists, thresholds and actions, for the site, a domain or a mailbox.

mod attachments;
mod entry;
mod list;
mod list_file;
mod list_syntax;
pub mod policy;
pub mod ruling;
pub mod section;
pub mod verdict;
