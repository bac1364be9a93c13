//! The parts of a message that are modelled apart.

use serde::{Deserialize, Serialize};

/// A part of a message whose tokens are hashed, modelled and normalised on their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Field {
    /// The subject's words and word pairs.
    Subject,
    /// Who sent it: names, addresses, domains, lists and the connecting host.
    Sender,
    /// The other headers, and their order.
    Headers,
    /// The words of the text.
    Words,
    /// Neighbouring words.
    Pairs,
    /// Runs of four characters from the start of the text.
    Grams,
    /// Hosts, domains and paths of links and pictures.
    Links,
    /// MIME structure, attachments, tags and styles, and hidden text.
    Markup,
    /// Statements such as "link text names another domain".
    Facts,
    /// The visual words of the pictures inside it.
    Pictures,
    /// What the site itself has verified or knows, such as authentication results.
    Evidence,
    /// What its attached files are and hold: words, linked domains, names, markup and hashes.
    Files,
}

impl Field {
    /// Every field, in the order of a message's bags.
    pub const ALL: [Self; 12] = [
        Self::Subject,
        Self::Sender,
        Self::Headers,
        Self::Words,
        Self::Pairs,
        Self::Grams,
        Self::Links,
        Self::Markup,
        Self::Facts,
        Self::Pictures,
        Self::Evidence,
        Self::Files,
    ];

    pub(crate) const fn bits(self) -> u32 {
        match self {
            Self::Facts | Self::Evidence => 13,
            Self::Subject | Self::Links | Self::Markup | Self::Pictures => 15,
            Self::Sender | Self::Headers | Self::Files => 16,
            Self::Words => 17,
            Self::Pairs | Self::Grams => 18,
        }
    }

    /// How many distinct tokens the field can tell apart.
    pub const fn size(self) -> usize {
        1 << self.bits()
    }

    /// Whether a token's repeats are counted, or only its presence.
    pub(crate) const fn counts_repeats(self) -> bool {
        matches!(self, Self::Subject | Self::Words)
    }
}
