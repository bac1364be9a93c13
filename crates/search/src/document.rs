//! What the index keeps of a message: its stems by field, its entities, and its counted terms.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use tantivy::TantivyDocument;
use tantivy::schema::{
    FAST, Field, INDEXED, IndexRecordOption, STORED, STRING, Schema, TextFieldIndexing, TextOptions,
};

use super::Id;
use super::query::Part;
use super::words::{coordinate, each_stem, stems};
use mailweir_entities::{Entity, Kind};
use mailweir_message::{Message, host_of};
use mailweir_model::Class;

/// Later entities of a message are not kept.
const MAX_MENTIONS: usize = 300;
/// Feedback uses this many distinct words of a message. All words can be searched for.
const MAX_TERMS: usize = 500;

/// What is known of a message beside its content.
#[derive(Clone, Copy, Debug)]
pub struct Entry<'a> {
    /// Its number.
    pub id: Id,
    /// The mailbox that it belongs to, or an empty string if none.
    pub mailbox: &'a str,
    /// When it arrived.
    pub arrived: i64,
    /// Whether it counts as spam or ham.
    pub class: Class,
    /// Any number that changes if the message or its class does.
    pub stamp: u64,
}

#[derive(Clone, Copy)]
pub(super) struct Fields {
    pub id: Field,
    pub arrived: Field,
    pub class: Field,
    pub stamp: Field,
    pub mailbox: Field,
    pub message_id: Field,
    /// `org` for each kind that is mentioned, and `org:acme` for each of a mention's stems.
    pub entities: Field,
    /// The list of [`Mention`]s.
    pub mentions: Field,
    /// Each stem with its count.
    pub terms: Field,
    parts: [Field; 6],
}

impl Fields {
    pub fn new() -> (Self, Schema) {
        let mut schema = Schema::builder();
        // Words come to tantivy as stems with spaces between.
        let stems = |option| {
            let indexing = TextFieldIndexing::default().set_tokenizer("whitespace");
            TextOptions::default().set_indexing_options(indexing.set_index_option(option))
        };
        let fields = Self {
            id: schema.add_i64_field("id", INDEXED | FAST),
            arrived: schema.add_i64_field("arrived", FAST),
            class: schema.add_u64_field("class", INDEXED),
            stamp: schema.add_u64_field("stamp", FAST),
            mailbox: schema.add_text_field("mailbox", STRING),
            message_id: schema.add_text_field("message_id", STRING),
            entities: schema.add_text_field("entities", stems(IndexRecordOption::Basic)),
            mentions: schema.add_bytes_field("mentions", STORED),
            terms: schema.add_bytes_field("terms", STORED),
            parts: ["text", "from", "to", "subject", "link", "file"].map(|name| {
                schema.add_text_field(name, stems(IndexRecordOption::WithFreqsAndPositions))
            }),
        };
        (fields, schema.build())
    }

    pub fn part(&self, part: Part) -> Field {
        self.parts[part as usize]
    }
}

/// An entity at its place among a message's words.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Mention<'a> {
    pub kind: Kind,
    /// The number of its first word, and of the word after its last.
    pub words: [u32; 2],
    pub sentence: u32,
    pub text: &'a str,
    pub normal: &'a str,
}

impl Mention<'_> {
    /// The stems of its text and of its normal form, so that `1250` finds `$1,250`.
    pub fn stems(&self) -> Vec<String> {
        [stems(self.text), stems(self.normal)].concat()
    }
}

pub(super) fn entity_term(kind: Kind, stem: Option<&str>) -> String {
    stem.map_or(kind.name().to_owned(), |stem| format!("{}:{stem}", kind.name()))
}

/// A `Message-ID` as it is indexed.
pub(super) fn bare_id(id: &str) -> String {
    id.trim_matches(['<', '>', ' ']).to_lowercase()
}

/// Stems with spaces between.
#[derive(Default)]
struct Stems {
    text: String,
    count: u32,
    sentences: u32,
}

impl Stems {
    fn of<'a>(texts: impl IntoIterator<Item = &'a str>) -> Self {
        let mut stems = Self::default();
        for text in texts {
            stems.push(text);
            stems.end_part();
        }
        stems
    }

    fn push(&mut self, text: &str) {
        each_stem(text, |stem| {
            self.text.extend([stem, " "]);
            self.count += 1;
        });
        let is_end = |&at: &usize| text.as_bytes().get(at + 1).is_some_and(u8::is_ascii_whitespace);
        let ends = memchr::memchr3_iter(b'.', b'!', b'?', text.as_bytes()).filter(is_end);
        self.sentences += ends.count() as u32;
    }

    /// No phrase reaches across this.
    fn end_part(&mut self) {
        self.text.push_str(PART_END);
        self.text.push(' ');
        (self.count, self.sentences) = (self.count + 1, self.sentences + 1);
    }
}

const PART_END: &str = "|";

/// A text's entities with their spellings. An HTML link is placed at the position of its text.
fn entities_of<'a>(
    text: &'a str,
    links: impl Iterator<Item = (&'a str, &'a str)>,
) -> Vec<(Entity, &'a str)> {
    let spelled = |entity: Entity| (entity.clone(), &text[entity.range]);
    let mut found: Vec<_> = mailweir_entities::find(text).into_iter().map(spelled).collect();
    for (address, label) in links {
        let link =
            mailweir_entities::find(address).into_iter().find(|entity| entity.kind == Kind::Link);
        let is_new = |link: &Entity| found.iter().all(|(known, _)| known.normal != link.normal);
        if let Some(link) = link.filter(is_new) {
            // In the middle of a word it would split that in two.
            let starts_a_word = |&at: &usize| !text[..at].ends_with(char::is_alphanumeric);
            let mut places =
                text.match_indices(label).map(|(at, _)| at).take_while(|_| !label.is_empty());
            let at = places.find(starts_a_word).unwrap_or(text.len());
            found.push((Entity { range: at..at, ..link }, address));
        }
    }
    found.sort_by_key(|(entity, _)| (entity.range.start, entity.range.end));
    found
}

/// A message, made ready for the index. That is most of the work, and any thread can do it.
pub struct Document {
    pub(super) id: Id,
    pub(super) fields: TantivyDocument,
}

impl Document {
    pub(super) fn new(
        fields: &Fields,
        entry: Entry<'_>,
        message: &Message,
    ) -> anyhow::Result<Self> {
        let from = message.header("from").unwrap_or_default();
        let addresses = || message.links.iter().map(|(address, _)| address);
        let files = || message.attachments.iter().map(|(_, name)| name);
        let headers =
            |names: &'static [&str]| names.iter().flat_map(|name| message.headers.all(name));
        let parts = [
            (from, 0),
            (message.subject(), 0),
            (&message.text, message.links.len()),
            (&message.calendar, 0),
        ]
        .map(|(text, links)| (text, entities_of(text, message.links.iter().take(links))));

        let (mut all, mut mentions) = (Stems::default(), Vec::new());
        for (text, entities) in &parts {
            let mut done = 0;
            for (Entity { kind, range, normal }, spelled) in entities {
                let [start, end] = [range.start, range.end].map(|at| {
                    all.push(&text[done..at.max(done)]);
                    done = done.max(at);
                    (all.count, all.sentences)
                });
                // The full stop of `Acme Inc.` or `J. Doe` ends no sentence.
                all.sentences = start.1;
                let (words, sentence) = ([start.0, end.0], start.1);
                mentions.push(Mention { kind: *kind, words, sentence, text: spelled, normal });
            }
            all.push(&text[done..]);
            all.end_part();
        }
        for file in &message.contents.files {
            all.push(&file.text);
            all.end_part();
        }
        mentions.truncate(MAX_MENTIONS);
        let mut hosts: Vec<_> = addresses().filter_map(|link| Some(host_of(link)?.0)).collect();
        hosts.sort_unstable();
        hosts.dedup();
        let (subject, around) = (Stems::of([message.subject()]), Stems::of(files().chain(hosts)));
        let terms = counted([&subject, &around, &all]);

        let mut document = TantivyDocument::new();
        document.add_i64(fields.id, entry.id);
        document.add_i64(fields.arrived, entry.arrived);
        document.add_u64(fields.class, entry.class as u64);
        document.add_u64(fields.stamp, entry.stamp);
        document.add_text(fields.mailbox, entry.mailbox);
        document.add_text(fields.message_id, bare_id(message.id()));
        document.add_text(fields.entities, entity_terms(&mentions));
        document.add_bytes(fields.mentions, &postcard::to_vec(&mentions)?);
        document.add_bytes(fields.terms, &postcard::to_vec(&terms)?);
        let recipients = Stems::of(headers(&["to", "cc"]));
        for (part, text) in [
            (
                Part::Anywhere,
                [&all, &around, &recipients].map(|stems| stems.text.as_str()).concat(),
            ),
            (Part::From, Stems::of(headers(&["from", "reply-to"])).text),
            (Part::To, recipients.text),
            (Part::Subject, subject.text),
            (Part::Link, Stems::of(addresses()).text),
            (Part::File, Stems::of(files()).text),
        ] {
            document.add_text(fields.part(part), text);
        }
        Ok(Self { id: entry.id, fields: document })
    }
}

/// Each distinct stem with its count, sorted by coordinate so that feedback need not sort them.
fn counted(parts: [&Stems; 3]) -> Vec<(&str, u8)> {
    let (mut terms, mut places) = (Vec::<(&str, u8)>::new(), HashMap::<&str, usize>::default());
    let stems = parts.into_iter().flat_map(|stems| stems.text.split_ascii_whitespace());
    for stem in stems.filter(|&stem| stem != PART_END) {
        if let Some(&place) = places.get(stem) {
            terms[place].1 = terms[place].1.saturating_add(1);
        } else if terms.len() < MAX_TERMS {
            places.insert(stem, terms.len());
            terms.push((stem, 1));
        }
    }
    terms.sort_by_cached_key(|(stem, _)| coordinate(stem.as_bytes()));
    terms
}

fn entity_terms(mentions: &[Mention<'_>]) -> String {
    let mut terms = Vec::new();
    for mention in mentions {
        terms.push(entity_term(mention.kind, None));
        terms.extend(mention.stems().iter().map(|stem| entity_term(mention.kind, Some(stem))));
    }
    terms.join(" ")
}
