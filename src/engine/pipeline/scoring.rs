//! The next two steps: turn a message into tokens, and score those by a model and the admin's rules.
//!
//! They are the same for the live model, for the model's file and for the models of `eval`.

use std::sync::Arc;

use crate::engine::settings::rules::{Rules, Ruling, Verdict};
use crate::features::{Key, ParsedMessage};
use crate::learning::counts::Bags;
use crate::model::{Explanation, Model, Owner};

/// All that a message's score depends on.
#[derive(Clone)]
pub struct Tokenized {
    pub tokens: Arc<Bags>,
    /// The admin's rule that applies to it, if any.
    pub ruling: Option<Ruling>,
}

impl Tokenized {
    /// `key` must be that of the model which is to score it.
    pub fn new(parsed: &ParsedMessage, key: Key, rules: &Rules) -> Self {
        Self { tokens: Arc::new(parsed.tokens(key)), ruling: rules.ruling(parsed) }
    }

    /// The verdict, with the weights of one mailbox or of none.
    pub fn verdict(&self, model: &Model, rules: &Rules, owner: Option<Owner>) -> Verdict {
        rules.verdict(model, model.score_tokens(&self.tokens, owner), self.ruling)
    }
}

/// Says why a message gets its score.
pub fn explain(
    parsed: &ParsedMessage,
    model: &Model,
    rules: &Rules,
    owner: Option<Owner>,
) -> Explanation {
    rules.explain(parsed, model.explain(parsed, owner))
}
