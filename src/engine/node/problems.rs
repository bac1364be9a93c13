//! What is going wrong now. Each problem is logged when it starts and when it ends.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tracing::{info, warn};

use crate::message::printable;

/// A problem that has been dealt with is shown for this long, so that monitoring can see it.
const SHOWN_FOR: Duration = Duration::from_secs(600);

/// What can have a problem.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    /// The database.
    Store,
    /// The disk that holds the state folder is full, or the folder is read-only.
    Disk,
    /// Saving the model's file, and other upkeep.
    State,
    /// Loading the live model.
    Model,
    /// Retraining.
    Retrain,
    /// The SMTP filter's next hop.
    Smtp,
    /// The listener with this name has no room for more connections.
    Listener(&'static str),
    /// Reloading the configuration.
    Config,
    /// The DNS resolver.
    Dns,
    /// The DNS list with this name.
    DnsList(String),
    /// The admin's list files.
    ListFiles,
    /// This login sends spam.
    Outbound(String),
    /// Lessons that cannot be read.
    Lessons,
    /// The mail index.
    Search,
    /// File events.
    Events,
    /// Finding the Maildirs.
    Maildirs,
    /// Reading the mailbox with this name.
    Mailbox(String),
    /// Moving messages in it.
    Moves(String),
}

impl Part {
    /// The names of all kinds.
    pub const KINDS: [&str; 18] = [
        "store",
        "disk",
        "state",
        "model",
        "retrain",
        "smtp",
        "listener",
        "config",
        "dns",
        "dns_list",
        "list_files",
        "outbound",
        "lessons",
        "search",
        "events",
        "maildirs",
        "mailbox",
        "moves",
    ];

    /// Its name in `/healthz` and the metrics, which names no mailbox.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Store => "store",
            Self::Disk => "disk",
            Self::State => "state",
            Self::Model => "model",
            Self::Retrain => "retrain",
            Self::Smtp => "smtp",
            Self::Listener(_) => "listener",
            Self::Config => "config",
            Self::Dns => "dns",
            Self::DnsList(_) => "dns_list",
            Self::ListFiles => "list_files",
            Self::Outbound(_) => "outbound",
            Self::Lessons => "lessons",
            Self::Search => "search",
            Self::Events => "events",
            Self::Maildirs => "maildirs",
            Self::Mailbox(_) => "mailbox",
            Self::Moves(_) => "moves",
        }
    }
}

/// One part's problem.
#[derive(Clone, Debug)]
pub struct Problem {
    /// The part.
    pub part: Part,
    /// What is wrong, and how to mend it.
    pub text: String,
    /// When it was dealt with, if it has been.
    mended: Option<Instant>,
}

impl Problem {
    /// Whether it is over.
    pub fn is_mended(&self) -> bool {
        self.mended.is_some()
    }

    /// Whether it stops the filter as a whole from doing some of its work.
    pub fn is_failure(&self) -> bool {
        self.part <= Part::Smtp && self.mended.is_none()
    }
}

/// The current problems.
#[derive(Default)]
pub struct Problems(Mutex<BTreeMap<Part, Problem>>);

impl Problems {
    /// Notes that a part has a problem, or no longer has.
    pub fn note(&self, part: Part, problem: Option<&anyhow::Error>) {
        let mut problems = self.0.lock();
        if let Some(cause) = problem {
            let text = printable(&format!("{cause:#}").replace('\n', " "));
            let new = Problem { part: part.clone(), text: text.clone(), mended: None };
            if problems.insert(part, new).is_none_or(|old| old.text != text) {
                warn!("{text}");
            }
        } else if problems.remove(&part).is_some() {
            match &part {
                Part::Mailbox(mailbox) | Part::Moves(mailbox) => {
                    info!(part = %part.kind(), mailbox, "working again")
                }
                _ => info!(part = %part.kind(), "working again"),
            }
        }
    }

    /// Notes that a part's problem, if it has one, has been dealt with. It is shown a while longer.
    pub fn mend(&self, part: &Part) {
        if let Some(problem) =
            self.0.lock().get_mut(part).filter(|problem| problem.mended.is_none())
        {
            problem.mended = Some(Instant::now());
            info!(part = %part.kind(), "working again");
        }
    }

    /// Notes that a part no longer exists.
    pub fn forget(&self, part: &Part) {
        self.0.lock().remove(part);
    }

    /// The same for all parts that pass a test.
    pub fn forget_all(&self, is_gone: impl Fn(&Part) -> bool) {
        self.0.lock().retain(|part, _| !is_gone(part));
    }

    /// All of them, the gravest first.
    pub fn list(&self) -> Vec<Problem> {
        let mut problems = self.0.lock();
        problems.retain(|_, problem| problem.mended.is_none_or(|at| at.elapsed() < SHOWN_FOR));
        problems.values().cloned().collect()
    }
}
