//! What the pipeline tells an entrance to do with a message.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::engine::node::entrance::Entrance;
use crate::engine::settings::rules::Verdict;
use crate::message::verdict_headers;
use crate::model::{SPAM_POINTS, Score};

/// `X-Spam-Level` has at most this many stars, as SpamAssassin's does.
const MAX_STARS: usize = 50;

/// What is to become of a message. The default lets it pass untouched, with no verdict.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Disposition {
    /// Its score. A dry run gives none, since the mail server would act on it.
    pub score: Option<Score>,
    /// What the mail server should do.
    pub action: Action,
    /// The changes to its headers.
    pub headers: HeaderChanges,
    /// The folder to file it in, if one was asked for and the mailbox's sorter is sure.
    pub folder: Option<String>,
}

/// What the mail server should do with a message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Action {
    /// Deliver it.
    #[default]
    Accept,
    /// Deliver it as spam.
    Tag,
    /// Refuse it.
    Reject,
}

/// Changes to a message's headers.
///
/// Headers travel back to senders in receipts and bounces. So all that this can add is a score.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct HeaderChanges {
    /// The score to write into the message.
    score: Option<Score>,
    /// The names of the headers to remove, as the message spells them.
    pub removed: BTreeSet<String>,
}

impl Disposition {
    /// What is to become of a message that came with verdict headers of these names.
    pub fn new(verdict: &Verdict, entrance: Entrance, found: BTreeSet<String>) -> Self {
        let action = match verdict.score.is_spam() {
            _ if verdict.reject && entrance.can_reject() => Action::Reject,
            true => Action::Tag,
            false => Action::Accept,
        };
        // Until the model knows enough, another filter's verdict stays.
        let score = (verdict.ready || found.is_empty()).then_some(verdict.score);
        let mut headers = HeaderChanges { score, removed: found };
        if !headers.removed.is_empty() {
            let added = headers.added();
            headers.removed.retain(|name| verdict_headers::is_replaced(name, &added));
        }
        Self { score: Some(verdict.score), action, headers, folder: None }
    }

    /// Whether the mail server should treat it as spam.
    pub fn is_spam(&self) -> bool {
        self.action != Action::Accept
    }
}

impl HeaderChanges {
    /// The names of a message's verdict headers, for [`Disposition::new`].
    pub fn verdict_names(message: &[u8]) -> BTreeSet<String> {
        verdict_headers::names_in(message).map(Into::into).collect()
    }

    /// Whether the message stays as it is.
    pub fn is_empty(&self) -> bool {
        self.score.is_none() && self.removed.is_empty()
    }

    /// The headers to put on top. None quotes the message, since some delivery rules match "yes" anywhere in a header.
    pub fn added(&self) -> Vec<(&'static str, String)> {
        let mut headers = Vec::new();
        let Some(score) = self.score else { return headers };
        let (answer, points) = (if score.is_spam() { "Yes" } else { "No" }, score.rounded());
        if score.is_spam() {
            headers.extend([("X-Spam-Flag", "YES".into()), ("X-Spam", "Yes".into())]);
        }
        let status = format!("{answer}, score={points:.1} required={SPAM_POINTS:.1}");
        headers.push(("X-Spam-Status", status));
        if points >= 1.0 {
            headers.push(("X-Spam-Level", "*".repeat(MAX_STARS.min(points as usize))));
        }
        headers
    }

    /// The changed header block of a message, and the length of the block that it replaces.
    pub fn apply(&self, message: &[u8]) -> (Vec<u8>, usize) {
        verdict_headers::stamp(message, |_| (!self.is_empty()).then(|| self.added()))
    }
}
