//! The filter as a service: its parts, and the [`Engine`] that builds and holds them.
//!
//! Scoring takes only a read lock on the model, and never waits for the store. A change to the model
//! is made only after the store has it. `docs/architecture.md` lists the parts and their locks.

mod assembly;
mod directory;
mod duties;
mod node;
mod pipeline;
mod reports;
mod review;
mod rules;
mod search;
mod settings;
mod sorting;
mod training;
mod upkeep;
mod verdicts;

pub use assembly::Engine;
pub use directory::traffic::{Noting, Trace};
pub use duties::maintain;
pub use node::clock::{now, now_nanos};
pub use node::entrance::Entrance;
pub use node::events::Event;
pub use node::memory;
pub use node::metrics::{DROPPED_LOG_LINES, Metrics};
pub use node::problems::{Part, Problem, Problems};
pub use node::rate_limiter::RateLimiter;
pub use node::state::{Daemon, StateDir, user_name};
pub use pipeline::disposition::Disposition;
pub use pipeline::header_changes::{HeaderChanges, RESULTS};
pub use pipeline::outbound::Sent;
pub use pipeline::process::{Occasion, StoredMessage};
pub use pipeline::reader::Reader;
pub use pipeline::request::{
    Addressing, Asker, MAX_RECIPIENTS, Purpose, RawMessage, Recipient, Request,
};
pub use pipeline::standalone::StandalonePipeline;
pub use pipeline::teaching::NotAllowed;
pub use reports::intake::Received;
pub use review::decisions::Choice;
pub use review::queue::Case;
pub use review::suggestions::{RejectScore, Suggestions, UntaughtKind};
pub use rules::ruling::Ruling;
pub use rules::section::Rules;
pub use rules::verdict::{Action, Verdict};
pub use search::listing::Listed;
pub use search::searcher::{Results, Supported};
pub use settings::current::Settings;
pub use settings::outbound::OutboundSettings;
pub use settings::site::Site;
pub use sorting::builder::{filings_among, folder_taught};
pub use training::changes::{Learned, Teaching};
pub use training::model_file::local_model;
pub use training::policy;
pub use training::trainer::Retrained;
pub use upkeep::monitor::Status;
pub use verdicts::advice::Advice;
pub use verdicts::log::{Delivered, Filed};
