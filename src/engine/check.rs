//! Reads and scores a message, and tells of the verdict. None of that waits for the store.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use tracing::info;

use super::{Engine, Verdict, now};
use crate::features::{Envelope, Reading};
use crate::lessons::Time;
use crate::model::{Explanation, Score};

/// Spam verdicts beyond this many that wait for the store are not remembered.
const MAX_UNSAVED_VERDICTS: usize = 100_000;

/// The way by which a message reached the engine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entrance {
    /// Rspamd's protocol over HTTP.
    Http,
    /// The milter.
    Milter,
    /// spamd's protocol.
    Spamd,
    /// The SMTP content filter.
    Smtp,
    /// `mailweir filter`.
    Pipe,
    /// A watched Maildir.
    Maildir,
    /// A watched IMAP account.
    Imap,
}

impl Entrance {
    /// Every entrance.
    pub const ALL: [Self; 7] =
        [Self::Http, Self::Milter, Self::Spamd, Self::Smtp, Self::Pipe, Self::Maildir, Self::Imap];

    /// Its name in logs and metrics.
    pub fn name(self) -> &'static str {
        ["http", "milter", "spamd", "smtp", "pipe", "maildir", "imap"][self as usize]
    }

    fn is_transit(self) -> bool {
        !matches!(self, Self::Maildir | Self::Imap)
    }
}

impl Engine {
    /// Reads a message that reached a mailbox at a time. An empty name stands for no mailbox.
    pub fn read(&self, bytes: &[u8], envelope: &Envelope, mailbox: &str, arrived: Time) -> Reading {
        let trust = Arc::clone(&self.settings.read());
        let mut reading = trust.trust.read(bytes, envelope);
        self.recognise(&mut reading, mailbox, arrived);
        reading
    }

    /// Scores a message, and leaves no trace.
    pub fn score(&self, reading: &Reading, mailbox: &str) -> Verdict {
        let tokens = reading.tokens(self.key());
        let model = &self.learner.read().model;
        let score = model.score_tokens(&tokens, self.owner(mailbox));
        self.settings.read().rules.verdict(reading, score, model.is_ready())
    }

    /// Scores a message and says why.
    pub fn explain(&self, reading: &Reading, mailbox: &str) -> Explanation {
        let explanation = self.learner.read().model.explain(reading, self.owner(mailbox));
        self.settings.read().rules.explain(reading, explanation)
    }

    /// Gives the verdict on a message in transit. For ham it suggests one of the folders of `suggest_for`,
    /// which is empty for a client that may not learn their names.
    pub fn check(
        &self,
        bytes: &[u8],
        envelope: &Envelope,
        mailbox: &str,
        entrance: Entrance,
        suggest_for: &str,
    ) -> Verdict {
        let started = Instant::now();
        let reading = self.read(bytes, envelope, mailbox, now());
        let mut verdict = self.score(&reading, mailbox);
        if !verdict.score.is_spam() && !suggest_for.is_empty() {
            verdict.suggestion = self.suggest(&reading, suggest_for);
        }
        self.announce(&reading, mailbox, verdict.score, entrance, started);
        self.keep(&reading, mailbox, verdict.score, entrance, None);
        verdict
    }

    /// Logs and counts a verdict whose work began at `started`.
    pub fn announce(
        &self,
        reading: &Reading,
        mailbox: &str,
        score: Score,
        entrance: Entrance,
        started: Instant,
    ) {
        if score.is_spam() && entrance.is_transit() {
            let (alias, mut unsaved) = (reading.message.alias(), self.unsaved_verdicts.lock());
            if unsaved.len() < MAX_UNSAVED_VERDICTS {
                unsaved.insert(alias);
            }
        }
        self.metrics.count_verdict(entrance, score, started.elapsed());
        info!(class = %score.class().name(), score = score.rounded(), mailbox, entrance = %entrance.name(), message_id = reading.message.id(), "verdict");
    }

    /// Those of these aliases whose messages we called spam in transit.
    pub async fn tagged(&self, aliases: &[i64]) -> Result<HashSet<i64>> {
        let mut tagged: HashSet<i64> = {
            let unsaved = self.unsaved_verdicts.lock();
            aliases.iter().copied().filter(|alias| unsaved.contains(alias)).collect()
        };
        tagged.extend(self.store.tagged_among(aliases).await?);
        Ok(tagged)
    }

    /// Stores the verdicts and correspondents that wait. They stay in memory until the store has them.
    pub(super) async fn save_transit(&self) -> Result<()> {
        self.correspondents.save(&self.store).await?;
        let aliases: Vec<i64> = self.unsaved_verdicts.lock().iter().copied().collect();
        if !aliases.is_empty() {
            self.store.put_tagged(&aliases, now()).await?;
            let mut unsaved = self.unsaved_verdicts.lock();
            aliases.iter().for_each(|alias| _ = unsaved.remove(alias));
        }
        Ok(())
    }
}
