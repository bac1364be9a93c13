//! Asks DNS about a message: SPF, DKIM, DMARC, ARC, reverse DNS, and the lists that the admin has named.
//!
//! It contacts only the resolver in its settings. A message waits for one deadline at most, and whatever has
//! no answer by then is `temperror`, which is no evidence of either class.

mod authentication;
mod cache;
mod checks;
mod dmarc;
mod gathered;
mod header;
mod lists;
mod presets;
mod questions;
mod records;
mod resolver;
mod settings;
mod signed;
mod spf;
mod spf_syntax;
mod verifier;

pub use header::authentication_results;
pub use settings::Settings;
pub use signed::Signed;
pub use verifier::{Client, Health, Priority, Verifier};
