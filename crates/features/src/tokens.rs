//! Gathers all of a message's tokens.

use std::cell::RefCell;
use std::ops::Deref;

use mailweir_learning::counts::Bags;
use mailweir_message::{domain_of, in_reading_order};

use crate::collector::{Collector, Key, Namer, Names, Scratch};
use crate::evidence::signs::Signs;
use crate::evidence::traffic::Traffic;
use crate::marks::headers::SenderHeaders;
use crate::marks::{banners, subject_tags};
use crate::parsed::ParsedMessage;
use crate::reach::Reach;
use crate::sender::keys::SenderKeys;
use crate::starter::Opinion;
use crate::{content, evidence, facts, habits, headers, links, pictures};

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
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Layout {
    /// Those of its [attached](ParsedMessage::attached) message, if it has one.
    pub attached: Option<usize>,
    /// Those of the message without its attached files, if it has any.
    pub without_files: Option<usize>,
    /// Those of the message without its text, if that is only a cover note for the files.
    pub without_note: Option<usize>,
}

/// All that the model sees of a message. It dereferences to the token counts.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tokens {
    /// One bag for each of [`Field::ALL`](crate::Field::ALL), and then as many again for each further view.
    pub bags: Bags,
    /// Where those views are.
    pub layout: Layout,
    /// What the starter makes of it. Of several views, the one that is most like spam holds.
    pub starter: Opinion,
    /// The signs that do not depend on the site's lessons.
    pub signs: Signs,
    /// What the site's history knows the sender by.
    pub sender: SenderKeys,
    /// Whether the mailbox had written to the sender.
    pub from_correspondent: bool,
    /// Whether one of the site's users has sent mail under the sender's name.
    pub has_colleagues_name: bool,
}

impl Deref for Tokens {
    type Target = Bags;

    fn deref(&self) -> &Bags {
        &self.bags
    }
}

impl Tokens {
    /// The same evidence with other token counts, which are those of one view.
    pub fn with_bags(&self, bags: Bags) -> Self {
        Self { bags, layout: Layout::default(), sender: self.sender.clone(), ..*self }
    }

    /// Adds what the site's recent mail said of a message that was turned into tokens without that.
    pub fn add_traffic(&mut self, traffic: Traffic) {
        traffic.add_signs(&mut self.signs);
        self.has_colleagues_name = traffic.has_colleagues_name;
    }
}

impl ParsedMessage {
    /// Its tokens.
    pub fn tokens(&self, key: Key) -> Tokens {
        self.tokens_within(key, Reach::DEFAULT)
    }

    /// Its tokens, with another reach than the daemon's.
    pub fn tokens_within(&self, key: Key, reach: Reach) -> Tokens {
        self.all_views(key, reach, &mut ())
    }

    /// Its tokens, and what each stands for.
    pub fn named_tokens(&self, key: Key) -> (Tokens, Names) {
        let mut names = Names::default();
        (self.all_views(key, Reach::DEFAULT, &mut names), names)
    }

    fn all_views(&self, key: Key, reach: Reach, namer: &mut impl Namer) -> Tokens {
        let ((mut bags, mut starter), mut layout) =
            (self.collect(key, reach, namer), Layout::default());
        let mut append = |view: Bags| {
            let first = bags.iter().len();
            bags.append(&view);
            first
        };
        layout.attached =
            self.attached.as_ref().map(|it| append(it.collect(key, reach, &mut ()).0));
        if !self.message.contents.files.is_empty() {
            let mut append_part = |message, number| {
                let view = Self { message, arrival: self.arrival.clone(), ..Self::default() };
                let (bags, opinion) = view.collect(key, reach, namer);
                if opinion.log_odds > starter.log_odds {
                    starter = Opinion { view: number, ..opinion };
                }
                append(bags)
            };
            layout.without_files = Some(append_part(self.message.without_files(), 1));
            layout.without_note = self.message.without_cover_note().map(|it| append_part(it, 2));
        }
        let arrival = &self.arrival;
        let (signs, sender) = match arrival.is_outbound {
            true => Default::default(),
            false => (evidence::tokens::signs(arrival), SenderKeys::of(self, key)),
        };
        Tokens {
            bags,
            layout,
            starter,
            signs,
            sender,
            from_correspondent: arrival.from_correspondent,
            has_colleagues_name: arrival.traffic.has_colleagues_name,
        }
    }

    fn collect(&self, key: Key, reach: Reach, namer: &mut impl Namer) -> (Bags, Opinion) {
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
            habits::collect(self, sender, subject, home, out);
            evidence::tokens::collect(&self.arrival, out);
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
