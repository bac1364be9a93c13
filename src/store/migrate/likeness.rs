//! Measures whether two parsed messages are one message, as two versions of the parser read it.

use std::collections::HashSet;

use crate::message::Message;

/// Two parsers find at least this share of the same words in HTML. In plain text they find the same,
/// unless one drops a whole passage.
const SHARED_IN_HTML: f64 = 0.8;

/// What two parsers can be expected to agree on.
pub(super) struct Content {
    words: HashSet<String>,
    pictures: HashSet<u64>,
    is_html: bool,
}

impl Content {
    pub fn of(message: &Message) -> Self {
        let texts = [&message.text, &message.hidden, &message.alternative];
        let words = texts.into_iter().flat_map(|text| text.split(|c: char| !c.is_alphanumeric()));
        Self {
            words: words.filter(|word| !word.is_empty()).map(str::to_owned).collect(),
            pictures: message.pictures.iter().map(|picture| picture.hash).collect(),
            is_html: message.markup.contains("text/html"),
        }
    }

    /// The share of all words that both have, if the two may be one message as two parsers read it.
    pub fn likeness(&self, stored: &Self) -> Option<f64> {
        let shared = self.words.intersection(&stored.words).count() as f64;
        let (own, other) = (self.words.len() as f64, stored.words.len() as f64);
        let needed = if stored.is_html { SHARED_IN_HTML * own.min(other) } else { own };
        let has_other_pictures = !self.pictures.is_empty()
            && !stored.pictures.is_empty()
            && self.pictures.is_disjoint(&stored.pictures);
        (shared >= needed && (shared > 0.0 || own == other) && !has_other_pictures)
            .then(|| shared / (own + other - shared).max(1.0))
    }
}
