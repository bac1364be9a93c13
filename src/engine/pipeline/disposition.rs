//! What the pipeline tells an entrance to do with a message.

use serde::{Deserialize, Serialize};

use super::header_changes::{FoundHeaders, HeaderChanges};
use crate::engine::rules::verdict::{Action, Verdict};
use crate::features::Verification;
use crate::model::Score;

/// What is to become of a message. The default lets it pass untouched, with no verdict.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Disposition {
    /// Its score. A dry run gives none, since the mail server would act on it. Nor does outbound mail get one.
    pub score: Option<Score>,
    /// What the mail server should do. It is something that the entrance can do.
    pub action: Action,
    /// What the sender is told of a refusal or a delay, or the admin of a hold.
    pub reply: String,
    /// The changes to its headers.
    pub headers: HeaderChanges,
    /// What the lookups found, if any were made.
    pub verification: Option<Verification>,
    /// The folder to file it in, if one was asked for and the mailbox's sorter is sure.
    pub folder: Option<String>,
    /// Whether it was not scored because its sender has logged in.
    pub is_outbound: bool,
}

impl Disposition {
    /// What is to become of a message that came with these headers. `results` is our `Authentication-Results`.
    pub fn new(verdict: &Verdict, results: Option<String>, found: FoundHeaders) -> Self {
        // Until the model knows enough, another filter's verdict stays.
        let score = (verdict.ready || !found.has_verdict()).then_some(verdict.score);
        Self {
            score: Some(verdict.score),
            action: verdict.action,
            reply: verdict.reply.clone(),
            headers: HeaderChanges::new(score, results, found),
            ..Self::default()
        }
    }

    /// Whether the mail server should treat it as spam.
    pub fn is_spam(&self) -> bool {
        self.score.is_some_and(Score::is_spam)
    }
}
