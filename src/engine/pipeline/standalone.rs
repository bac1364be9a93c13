//! The pipeline for a command that has only the model's file. It knows no mailbox, and records nothing.

use std::sync::Arc;

use super::disposition::{Disposition, HeaderChanges};
use super::reader::Reader;
use super::scoring::{Tokenized, explain};
use crate::engine::node::clock::now;
use crate::engine::node::entrance::Entrance;
use crate::engine::settings::current::Settings;
use crate::engine::settings::rules::{Rules, Verdict};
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
        Tokenized::new(parsed, self.model.summary.key, &self.rules).verdict(
            &self.model,
            &self.rules,
            None,
        )
    }

    pub fn explain(&self, parsed: &ParsedMessage) -> Explanation {
        explain(parsed, &self.model, &self.rules, None)
    }

    /// Decides what becomes of a message that is piped through a command.
    pub fn process(&self, bytes: &[u8]) -> Disposition {
        Disposition::new(
            &self.score(&self.read(bytes)),
            Entrance::Pipe,
            HeaderChanges::verdict_names(bytes),
        )
    }
}
