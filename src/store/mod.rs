//! Keeps lessons, models, and where each message was last seen.
//!
//! A write that returns has reached the disk. The SQL keeps to what SQLite and PostgreSQL share, but
//! for the few statements in `database.rs`.

#[macro_use]
mod codes;

mod backup;
mod blob;

mod connections;
mod counter;
mod counters;
mod database;
mod decided;
mod decisions;
mod downloads;
mod erase;
mod folders;
mod format_1;
mod handles;
mod imports;
mod leases;
mod lessons;
mod location;
mod mailbox_name;
mod mailboxes;
mod maintenance;
mod messages;
mod migrate;
mod models;
mod outcomes;
mod password;
mod renames;
mod reports;
mod rescoring;
mod server_url;
mod settings;

mod shown;
mod sorting;
mod statements;
mod traffic;
mod transit;
mod unreadable;
mod value;
mod verdicts;

pub use backup::is_backup;
pub use blob::PackedMessage;
pub use connections::Store;
pub use counter::Counter;
pub use counters::Counters;
pub use database::Database;
pub use decided::{Decided, Outcome};
pub use decisions::{Decision, DecisionId, Involved, Involvement, Recorded};
pub use downloads::{DownloadUsage, QueuedDownload};
pub use folders::{Folder, FolderId, FoundFolder};
pub use handles::{MailboxId, MailboxList, MailboxRecords};
pub use imports::Imported;
pub use leases::LEASE_SECONDS;
pub use lessons::StoredLesson;
pub use location::Location;
pub use mailbox_name::MailboxName;
pub use mailboxes::{Mailbox, Move, NewMailbox};
pub use messages::{Changes, Known, MessageCopy, SAMPLED_COPIES};
pub use migrate::FORMAT;
pub use models::ModelEntry;
pub use outcomes::{Counted, Disagreement, Opinions, Outcomes};
pub use password::password_in;
pub use reports::{Reported, ReportedChanges};
pub use rescoring::Spared;
pub use server_url::ServerUrl;
pub use settings::Settings;
pub use shown::{Mail, MailId, Progress, Selection};
pub use sorting::FilingProgress;
pub use traffic::Seen;
pub use unreadable::unreadable_problem;
pub use verdicts::NewVerdict;
