//! The engine's settings.

pub mod current;
pub mod outbound;
pub mod site;
