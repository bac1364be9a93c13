//! The pipeline for a command that has only the model's file. It knows no mailbox, and records nothing.

use std::sync::Arc;

use super::disposition::Disposition;
use super::header_changes::FoundHeaders;
use super::reader::Reader;
use crate::engine::node::clock::now;
use crate::engine::rules::section::Rules;
use crate::engine::rules::verdict::Verdict;
use crate::engine::settings::current::Settings;
use crate::features::{Envelope, ParsedMessage};
use crate::model::{Explanation, Model};

/// The steps from reading to deciding, with a model that does not change.
pub struct StandalonePipeline {
    pub model: Model,
    reader: Arc<Reader>,
    rules: Rules,
}

impl StandalonePipeline {
    pub fn new(model: Model, settings: Settings) -> Self {
        settings.refresh_lists().iter().for_each(|fault| tracing::warn!("{fault:#}"));
        Self {
            rules: settings.rules.clone(),
            reader: Reader::standalone(settings, model.summary.key),
            model,
        }
    }

    /// Reads a message that has no envelope, and gathers its evidence.
    pub fn read(&self, bytes: &[u8]) -> ParsedMessage {
        let mut parsed = self.reader.read(bytes, &Envelope::default());
        self.reader.gather_evidence(&mut parsed, None, now());
        parsed
    }

    pub fn score(&self, parsed: &ParsedMessage) -> Verdict {
        let assessment = self.model.assess(&parsed.tokens(self.model.summary.key), None);
        self.rules.policy([]).verdict(parsed, &self.model, assessment)
    }

    pub fn explain(&self, parsed: &ParsedMessage) -> Explanation {
        self.rules.policy([]).explain(parsed, self.model.explain(parsed, None))
    }

    /// Decides on the headers of a message that is piped through a command.
    pub fn process(&self, bytes: &[u8]) -> Disposition {
        let parsed = self.read(bytes);
        let found = FoundHeaders::of(bytes, None, parsed.arrival.earlier_verdict.is_some());
        Disposition::new(&self.score(&parsed), None, found)
    }
}
