//! Report mailboxes and traps, whose mail teaches by itself.

pub mod intake;
pub mod trap;
