//! Scores with the live model. It records nothing, and never waits for the store.

use std::sync::Arc;

use super::scoring::{Tokenized, explain};
use crate::engine::directory::addresses::Directory;
use crate::engine::node::hash_key::HashKey;
use crate::engine::node::shared::Node;
use crate::engine::settings::current::CurrentSettings;
use crate::engine::settings::rules::Verdict;
use crate::engine::training::live_model::LiveModel;
use crate::features::ParsedMessage;
use crate::model::Explanation;

/// Scores with the live model.
pub struct Scorer {
    settings: CurrentSettings,
    key: HashKey,
    directory: Arc<Directory>,
    model: Arc<LiveModel>,
}

impl Scorer {
    pub fn new(node: &Node, directory: &Arc<Directory>, model: &Arc<LiveModel>) -> Arc<Self> {
        Arc::new(Self {
            settings: node.settings.clone(),
            key: node.key.clone(),
            directory: Arc::clone(directory),
            model: Arc::clone(model),
        })
    }

    /// Scores a message for a mailbox, or for none.
    pub fn score(&self, parsed: &ParsedMessage, mailbox: Option<&str>) -> Verdict {
        let (rules, owner) = (&self.settings.get().rules, self.directory.mailboxes.owner(mailbox));
        // The tokens are made first, so that the model is locked only briefly.
        let tokenized = Tokenized::new(parsed, self.key.get(), rules);
        tokenized.verdict(&self.model.read().model, rules, owner)
    }

    /// Scores a message and says why.
    pub fn explain(&self, parsed: &ParsedMessage, mailbox: Option<&str>) -> Explanation {
        let owner = self.directory.mailboxes.owner(mailbox);
        explain(parsed, &self.model.read().model, &self.settings.get().rules, owner)
    }
}
