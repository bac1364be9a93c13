//! Which mailboxes there are, which addresses stand for them, and whom they have written to.

pub mod addresses;
pub mod correspondents;
pub mod host_names;
pub mod mailboxes;
pub mod owners;
pub mod recent;
pub mod traffic;
