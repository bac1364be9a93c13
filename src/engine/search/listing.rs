//! Loads stored mail in the form in which the console and `search` list it.

use std::sync::Arc;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tokio::task::block_in_place;

use crate::engine::node::shared::Node;
use crate::features::ParsedMessage;
use crate::lessons::Time;
use crate::search::{Highlighter, Piece};
use crate::store::{Mail, MailId, Store};

/// A message as a list shows it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Listed {
    /// What the store knows of it.
    pub mail: Mail,
    /// When it came.
    pub date: Time,
    /// Its `From`.
    pub from: String,
    /// Its `Subject`.
    pub subject: String,
    /// Its `Message-ID`.
    pub message_id: String,
    /// A passage of its text.
    pub passage: Vec<Piece>,
    /// In a search, [`Hit::score`]. In the review queue, its points now.
    pub rating: f64,
}

impl Listed {
    pub fn new(mail: Mail, parsed: &ParsedMessage, words: &Highlighter) -> Self {
        let message = &parsed.message;
        Self {
            date: date_of(&mail, parsed),
            mail,
            from: message.header("from").unwrap_or_default().to_owned(),
            subject: message.subject().to_owned(),
            message_id: message.id().to_owned(),
            passage: words.passage(&message.text),
            rating: 0.0,
        }
    }
}

/// When a message came. If it was only taught and had no verdict, that may be long before it was stored.
pub fn date_of(mail: &Mail, parsed: &ParsedMessage) -> Time {
    let stated = parsed.message.date().filter(|_| mail.verdict.is_none());
    stated.map_or(mail.arrived, |stated| stated.min(mail.arrived))
}

/// Loads the mail that may be shown.
pub struct Listings {
    store: Store,
}

impl Listings {
    pub fn new(node: &Node) -> Arc<Self> {
        Arc::new(Self { store: node.store.clone() })
    }

    /// Loads the content of these messages. Any that has just been deleted or is damaged is left out.
    pub async fn with_parsed_messages(
        &self,
        mail: Vec<Mail>,
    ) -> Result<Vec<(Mail, ParsedMessage)>> {
        let packed = self.store.mail_parsed_messages(&mail).await?;
        let read = |mail: Mail| packed.get(&mail.id)?.unpack().ok().map(|parsed| (mail, parsed));
        Ok(block_in_place(|| mail.into_iter().filter_map(read).collect()))
    }

    pub async fn list(&self, mail: Vec<Mail>) -> Result<Vec<Listed>> {
        let read = self.with_parsed_messages(mail).await?.into_iter();
        Ok(read.map(|(mail, parsed)| Listed::new(mail, &parsed, &Highlighter::default())).collect())
    }

    /// Those of these messages that may be shown, in order and each once.
    pub async fn numbered(&self, ids: &[MailId]) -> Result<Vec<Mail>> {
        let mut mail = self.store.mail(ids).await?;
        Ok(ids.iter().filter_map(|id| mail.remove(id)).collect())
    }

    /// The same, with their content.
    pub async fn read_numbered(&self, ids: &[MailId]) -> Result<Vec<(Mail, ParsedMessage)>> {
        self.with_parsed_messages(self.numbered(ids).await?).await
    }

    /// Lists those of these messages that may be shown.
    pub async fn listed(&self, ids: &[MailId]) -> Result<Vec<Listed>> {
        self.list(self.numbered(ids).await?).await
    }
}
