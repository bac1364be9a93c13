//! Tokens from what the site itself has verified or knows. A sender cannot choose these.
//!
//! What was not checked gives no token, so turning a check on does not make all new mail look unusual.

use crate::arrival::Arrival;
use crate::authentication::Authenticated;
use crate::collector::{Collector, Namer};
use crate::field::Field;

pub(crate) fn collect(arrival: &Arrival, out: &mut Collector<'_, impl Namer>) {
    for result in &arrival.authentication.results {
        out.token(Field::Evidence, "authentication", result);
    }
    let outcome = match arrival.authentication.outcome {
        Authenticated::Passed => Some("passed"),
        Authenticated::Failed => Some("failed"),
        Authenticated::Unknown => None,
    };
    if let Some(outcome) = outcome {
        out.token(Field::Evidence, "authentication of the sender", outcome);
    }
    if arrival.from_correspondent {
        let statement = "the mailbox has written to this sender; authentication";
        out.token(Field::Evidence, statement, outcome.unwrap_or("unknown"));
    }
}
