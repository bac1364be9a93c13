//! Suggests a folder for wanted mail, by what each mailbox's owner has filed.

pub mod builder;
pub mod files;
pub mod sorters;
