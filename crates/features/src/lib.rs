//! Turns a message into token counts.
//!
//! The same message gives the same tokens in transit and on disk, today and next year: nothing here
//! reads a clock or a network, and what depends on the moment is frozen in the [`Arrival`].

mod arrival;
mod authentication;
mod collector;
mod content;
mod facts;
mod fold;
mod headers;
mod links;
mod pictures;
mod received;

use std::cell::RefCell;

use serde::{Deserialize, Serialize};

pub use arrival::{Arrival, Envelope, Settings};
pub use collector::{Key, Names};

use collector::{Collector, Namer, Scratch};
use mailweir_learning::counts::Bags;
use mailweir_message::Message;

/// Changes whenever a message would give other tokens. Models of another version are retrained.
pub const VERSION: u32 = 1;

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
}

impl Field {
    /// Every field, in the order of a message's bags.
    pub const ALL: [Self; 10] = [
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
    ];

    const fn bits(self) -> u32 {
        match self {
            Self::Facts => 13,
            Self::Subject | Self::Links | Self::Markup | Self::Pictures => 15,
            Self::Sender | Self::Headers => 16,
            Self::Words => 17,
            Self::Pairs | Self::Grams => 18,
        }
    }

    /// How many distinct tokens the field can tell apart.
    pub const fn size(self) -> usize {
        1 << self.bits()
    }

    /// Whether a token's repeats are counted, or only its presence.
    const fn counts_repeats(self) -> bool {
        matches!(self, Self::Subject | Self::Words)
    }
}

/// All that the filter knows of one message. A lesson keeps this, and not only its tokens.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reading {
    /// What it says.
    pub message: Message,
    /// How it came.
    pub arrival: Arrival,
}

thread_local! {
    static SCRATCH: RefCell<Scratch> = RefCell::default();
}

impl Reading {
    /// The token counts: one bag for each of [`Field::ALL`].
    pub fn tokens(&self, key: Key) -> Bags {
        self.collect(key, &mut ())
    }

    /// The token counts, and what each token stands for.
    pub fn named_tokens(&self, key: Key) -> (Bags, Names) {
        let mut names = Names::default();
        (self.collect(key, &mut names), names)
    }

    fn collect(&self, key: Key, namer: &mut impl Namer) -> Bags {
        SCRATCH.with_borrow_mut(|scratch| {
            let mut collector = Collector::new(key, scratch, namer);
            let sender = self.message.sender();
            let address = sender.map(|sender| sender.address.to_lowercase()).unwrap_or_default();
            let home = facts::domain_of(&address);
            headers::collect(self, &mut collector);
            content::collect(&self.message, &mut collector);
            links::collect(&self.message, home, &mut collector);
            facts::collect(self, sender, home, &mut collector);
            pictures::collect(&self.message.pictures, &mut collector);
            collector.finish()
        })
    }
}

/// Calls `visit` with each word of a text, in the one spelling that tokens use.
pub fn each_word(text: &str, mut visit: impl FnMut(&str)) {
    let mut folded = fold::Folded::default();
    folded.fold(text);
    folded.words().for_each(|word| visit(&word.text()));
}
