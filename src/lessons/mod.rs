//! The rules that turn what was seen in a mailbox into lessons and moves.
//!
//! Nothing here reads a folder, a store or a clock, so Maildir, IMAP and the simulation of months
//! of use all follow the same rules. `docs/learning.md` states them for admins.

mod burst;
mod filing;
mod first_scan;
mod label;
mod path_history;
mod reappearance;
mod record;
mod role;
mod sighting;
mod stub;
#[cfg(test)]
mod tests;
mod time;

pub use burst::Bursts;
pub use filing::{Destination, MAX_FILINGS, choose_filings, destination, is_archive};
pub use first_scan::{choose_first_lessons, first_scan_limit};
pub use label::{Label, Source};
pub use path_history::{Circumstances, CopyPath, FileClues, PathHistory};
pub use reappearance::Reappearance;
pub use record::{Action, Opinion, Record};
pub use role::{FolderNames, INBOX, Role, decoded_name, is_bulk, is_exchange_data, shown_name};
pub use sighting::{Flags, Origin, Relation, Side, Sighting};
pub use stub::is_stub;
pub use time::{DAY, MINUTE, Time};
