//! Shows each mailbox's state in the metrics, and its problem in `mailweir status`.

use prometheus::IntGauge;

use super::services::Services;
use crate::engine::Part;

/// What this node is doing with a mailbox.
#[derive(Clone, Copy)]
pub(super) enum State {
    /// It is comparing all folders with the store, for the first time since it started.
    Scanning,
    /// It is told of changes as they happen.
    Watching,
    /// It looks for changes at intervals.
    Polling,
    /// It waits to try again.
    Failed,
    /// Another node watches it.
    Standby,
}

impl State {
    /// The metric that counts the mailboxes in this state.
    pub fn gauge(self, services: &Services) -> IntGauge {
        let label = match self {
            Self::Scanning => "scanning",
            Self::Watching => "watching",
            Self::Polling => "polling",
            Self::Failed => "failed",
            Self::Standby => "standby",
        };
        services.metrics().mailboxes.with_label_values(&[label])
    }
}

/// Reports on one mailbox. Dropping it takes the mailbox out of the metrics and the list of problems.
pub(super) struct StatusReporter {
    services: Services,
    mailbox: String,
    state: State,
}

impl StatusReporter {
    pub fn new(services: &Services, mailbox: &str) -> Self {
        State::Scanning.gauge(services).inc();
        Self { services: services.clone(), mailbox: mailbox.to_owned(), state: State::Scanning }
    }

    /// Says what is wrong, if anything, and leaves the state as it is.
    pub fn note(&self, problem: Option<&anyhow::Error>) {
        // A problem with the store is reported once, and not for each mailbox.
        if problem.is_none() || self.services.list.is_healthy() {
            self.services.problems().note(Part::Mailbox(self.mailbox.clone()), problem);
        }
    }

    pub fn report(&mut self, state: State, problem: Option<&anyhow::Error>) {
        self.note(problem);
        state.gauge(&self.services).inc();
        std::mem::replace(&mut self.state, state).gauge(&self.services).dec();
    }
}

impl Drop for StatusReporter {
    fn drop(&mut self) {
        self.state.gauge(&self.services).dec();
        for part in [Part::Mailbox, Part::Moves] {
            self.services.problems().forget(&part(self.mailbox.clone()));
        }
    }
}
