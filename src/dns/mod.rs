//! Asks DNS about a message: SPF, DKIM, DMARC, ARC, reverse DNS, and the lists that the admin has named.
//!
//! It contacts only the resolver in its settings. A message waits for one deadline at most, and whatever has
//! no answer by then is `temperror`, which is no evidence of either class.

mod authentication;
mod cache;
mod header;
mod lists;
mod presets;
mod resolver;
mod settings;
mod signed;
mod verifier;

pub use header::authentication_results;
pub use settings::Settings;
pub use signed::Signed;
pub use verifier::{Client, Health, Priority, Verifier};
