//! The engine's settings, among them the admin's rules.

pub mod current;
pub mod rules;
pub mod senders;
pub mod site;
