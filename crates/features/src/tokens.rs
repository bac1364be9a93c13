//! Gathers all of a message's tokens.

use std::cell::RefCell;

use mailweir_learning::counts::Bags;
use mailweir_message::{domain_of, in_reading_order};

use crate::collector::{Collector, Key, Namer, Names, Scratch};
use crate::field::Field;
use crate::marks::headers::SenderHeaders;
use crate::marks::{banners, subject_tags};
use crate::parsed::ParsedMessage;
use crate::reach::Reach;
use crate::{content, evidence, facts, headers, links, pictures};

thread_local! {
    static SCRATCH: RefCell<Scratch> = RefCell::default();
}

/// A mark of a known kind, which gives no tokens.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum KnownMark {
    /// A header that the receiving side added, with each word of its value.
    Header {
        /// In lower case.
        name: String,
        /// One of its words, or nothing for the header as such.
        word: String,
    },
    /// This tag in the subject, without its numbers.
    SubjectTag(String),
    /// Another filter's report around the message.
    Report,
    /// A warning above or below the text.
    Banner,
    /// Links that lead through a gateway's scanner.
    RewrittenLinks,
}

/// Where the bags of each view of a message start among its tokens. The whole message's come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    /// Those of its [attached](ParsedMessage::attached) message, if it has one.
    pub attached: Option<usize>,
    /// Those of the message without its attached files, if it has any.
    pub without_files: Option<usize>,
    /// Those of the message without its text, if that is only a cover note for the files.
    pub without_note: Option<usize>,
}

impl Layout {
    /// Each view has a bag for each field. At the very end comes an empty bag for each of the last two views.
    pub fn of(tokens: &Bags) -> Self {
        let (bags, fields) = (tokens.iter().len(), Field::ALL.len());
        let (views, partial_views) = (bags / fields, bags % fields);
        let partial = |nth| (nth < partial_views).then(|| (views - partial_views + nth) * fields);
        Self {
            attached: (views - partial_views > 1).then_some(fields),
            without_files: partial(0),
            without_note: partial(1),
        }
    }
}

impl ParsedMessage {
    /// The token counts: one bag for each of [`Field::ALL`], and then more as [`Layout`] says.
    pub fn tokens(&self, key: Key) -> Bags {
        self.tokens_within(key, Reach::DEFAULT)
    }

    /// The token counts, with another reach than the daemon's.
    pub fn tokens_within(&self, key: Key, reach: Reach) -> Bags {
        self.all_views(key, reach, &mut ())
    }

    /// The token counts, and what each token stands for.
    pub fn named_tokens(&self, key: Key) -> (Bags, Names) {
        let mut names = Names::default();
        (self.all_views(key, Reach::DEFAULT, &mut names), names)
    }

    fn all_views(&self, key: Key, reach: Reach, namer: &mut impl Namer) -> Bags {
        let mut tokens = self.collect(key, reach, namer);
        if let Some(attached) = &self.attached {
            tokens.append(&attached.collect(key, reach, &mut ()));
        }
        if !self.message.contents.files.is_empty() {
            let partial = [Some(self.message.without_files()), self.message.without_cover_note()];
            let count = partial.iter().flatten().count();
            for message in partial.into_iter().flatten() {
                let view = Self { message, arrival: self.arrival.clone(), ..Self::default() };
                tokens.append(&view.collect(key, reach, namer));
            }
            (0..count).for_each(|_| tokens.push_present(&[], &mut []));
        }
        tokens
    }

    fn collect(&self, key: Key, reach: Reach, namer: &mut impl Namer) -> Bags {
        SCRATCH.with_borrow_mut(|scratch| {
            let (message, out) = (&self.message, &mut Collector::new(key, scratch, namer));
            let subject = in_reading_order(message.subject());
            let (sender, subject) = (message.sender(), &subject_tags::removed(&subject));
            let address = sender.map(|sender| sender.address.to_lowercase()).unwrap_or_default();
            let home = domain_of(&address);
            headers::collect(self, subject, reach, out);
            content::collect(message, subject, banners::removed(&message.text), reach, out);
            links::collect(message, home, reach, out);
            facts::collect(self, sender, subject, home, out);
            evidence::collect(&self.arrival, out);
            pictures::collect(&message.pictures, out);
            out.finish()
        })
    }

    /// The marks of known kinds that this message has, each once.
    pub fn known_marks(&self) -> Vec<KnownMark> {
        let (message, mut marks) = (&self.message, Vec::new());
        let sent = SenderHeaders::of(message);
        for (position, (name, value)) in message.headers.iter().enumerate() {
            if name != "received" && !sent.contains(position, name) {
                let words = value.split([' ', ';', ',']).chain([""]);
                marks.extend(
                    words.map(|word| KnownMark::Header { name: name.into(), word: word.into() }),
                );
            }
        }
        let tags = subject_tags::find(message.subject()).map(|tag| &message.subject()[tag]);
        marks.extend(tags.map(|tag| KnownMark::SubjectTag(tag.replace(char::is_numeric, ""))));
        let others = [
            (self.arrival.was_wrapped, KnownMark::Report),
            (
                banners::removed(&message.text).len() < message.text.trim_ascii().len(),
                KnownMark::Banner,
            ),
            (message.had_rewritten_links, KnownMark::RewrittenLinks),
        ];
        marks.extend(others.into_iter().filter_map(|(has_it, mark)| has_it.then_some(mark)));
        marks.sort_unstable();
        marks.dedup();
        marks
    }
}
