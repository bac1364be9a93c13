//! The steps of the pipeline that the watcher and the console also take. None waits for the store.

use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use tracing::info;

use super::{Engine, Entrance, Verdict};
use crate::features::{Envelope, ParsedMessage};
use crate::learning::counts::Bags;
use crate::lessons::Time;
use crate::model::{Explanation, Score};

impl Engine {
    /// Reads a message that is stored in a mailbox, and reached it at a time.
    pub fn read(
        &self,
        bytes: &[u8],
        envelope: &Envelope,
        mailbox: &str,
        arrived: Time,
    ) -> ParsedMessage {
        let trust = Arc::clone(&self.settings.read());
        let mut parsed = trust
            .trust
            .read(bytes, &Envelope { recipients: vec![mailbox.into()], ..envelope.clone() });
        self.note_delivery(mailbox, &parsed.message);
        self.recognise(&mut parsed, mailbox, arrived);
        parsed
    }

    /// Scores a message, and leaves no trace.
    pub fn score(&self, parsed: &ParsedMessage, mailbox: &str) -> Verdict {
        self.score_tokens(parsed, &parsed.tokens(self.key()), Some(mailbox))
    }

    pub(super) fn score_tokens(
        &self,
        parsed: &ParsedMessage,
        tokens: &Bags,
        mailbox: Option<&str>,
    ) -> Verdict {
        let model = &self.learner.read().model;
        let score = model.score_tokens(tokens, mailbox.and_then(|name| self.owner(name)));
        self.settings.read().rules.verdict(parsed, score, model.is_ready())
    }

    /// Scores a message and says why.
    pub fn explain(&self, parsed: &ParsedMessage, mailbox: &str) -> Explanation {
        let explanation = self.learner.read().model.explain(parsed, self.owner(mailbox));
        self.settings.read().rules.explain(parsed, explanation)
    }

    /// Logs and counts a verdict whose work began at `started`.
    pub fn announce(
        &self,
        parsed: &ParsedMessage,
        mailbox: &str,
        score: Score,
        entrance: Entrance,
        started: Instant,
    ) {
        self.metrics.count_verdict(entrance, score, started.elapsed());
        info!(class = %score.class().name(), score = score.rounded(), mailbox, entrance = %entrance.name(), message_id = parsed.message.id(), "verdict");
    }

    /// Stores the marks and correspondents that wait.
    pub(super) async fn save_transit(&self) -> Result<()> {
        self.correspondents.save(&self.store).await?;
        self.save_marks().await
    }
}
