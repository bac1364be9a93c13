//! A labelled message, after the steps of the pipeline that do not depend on the model.

use std::sync::Arc;

use crate::engine::Ruling;
use crate::features::{Key, ParsedMessage, Tokens};
use crate::lessons::Time;
use crate::model::{Class, Owner};

/// The key that samples are hashed with. It is fixed, so that a run can be repeated.
pub fn key() -> Key {
    Key::from_seed(1)
}

/// A labelled message.
#[derive(Clone)]
pub struct Sample {
    /// Where it is.
    pub path: String,
    /// Its `From` header.
    pub from: String,
    /// Its subject.
    pub subject: String,
    /// What it is.
    pub class: Class,
    /// Its tokens.
    pub tokens: Arc<Tokens>,
    /// The key that they were hashed with, which is the same for all samples of a run.
    pub key: Key,
    /// The admin's rule that applies to it, if any.
    pub ruling: Option<Ruling>,
    /// The mailbox that it came to, if that is known.
    pub owner: Option<Owner>,
    /// When it came, if that is known.
    pub arrived: Option<Time>,
}

impl Sample {
    /// The sample for a message. It has no ruling, mailbox or time yet.
    pub fn new(path: String, parsed: &ParsedMessage, class: Class) -> Self {
        let (tokens, ruling) = (Arc::new(parsed.tokens(key())), None);
        let (from, subject) = (
            parsed.message.header("from").unwrap_or_default().into(),
            parsed.message.subject().into(),
        );
        Self { path, from, subject, class, tokens, key: key(), ruling, owner: None, arrived: None }
    }
}
