//! The terms by which mail is sorted: stems, word pairs, people, and the filter's header tokens.

use std::cell::RefCell;

use foldhash::HashMap;
use rust_stemmers::{Algorithm, Stemmer};
use serde::{Deserialize, Serialize};

use mailweir_features::{Field, Key, ParsedMessage};
use mailweir_learning::sparse::Sparse;
use mailweir_message::addresses;

/// Later text gives no terms.
const TEXT_BYTES: usize = 6000;
/// Later recipients give no terms.
const MAX_PEOPLE: usize = 50;
/// A thread remembers the stems of this many words, and then starts again.
const MAX_REMEMBERED: usize = 56_000;

/// A group of terms that is normalised on its own. A term's top three bits are its part.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Part {
    /// The stems of the subject and the text, without stop words.
    Words,
    /// Neighbouring words, as they stand.
    Pairs,
    /// The subject's stems.
    Subject,
    /// The beginnings and endings of long stems.
    Affixes,
    /// The addresses of the sender and the recipients.
    People,
    /// The filter's tokens for the sender.
    Sender,
    /// The filter's tokens for the other headers, and for links.
    Headers,
}

impl Part {
    pub const ALL: [Self; 7] = [
        Self::Words,
        Self::Pairs,
        Self::Subject,
        Self::Affixes,
        Self::People,
        Self::Sender,
        Self::Headers,
    ];

    pub fn of(term: u32) -> Self {
        Self::ALL[(term >> 29) as usize]
    }

    fn term(self, hash: u64) -> u32 {
        (self as u32) << 29 | (hash.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 35) as u32
    }
}

#[rustfmt::skip]
const LANGUAGES: [(&str, &str, Algorithm); 18] = [
    ("english", "en", Algorithm::English), ("arabic", "ar", Algorithm::Arabic), ("danish", "da", Algorithm::Danish),
    ("dutch", "nl", Algorithm::Dutch), ("finnish", "fi", Algorithm::Finnish), ("french", "fr", Algorithm::French),
    ("german", "de", Algorithm::German), ("greek", "el", Algorithm::Greek), ("hungarian", "hu", Algorithm::Hungarian),
    ("italian", "it", Algorithm::Italian), ("norwegian", "no", Algorithm::Norwegian),
    ("portuguese", "pt", Algorithm::Portuguese), ("romanian", "ro", Algorithm::Romanian),
    ("russian", "ru", Algorithm::Russian), ("spanish", "es", Algorithm::Spanish), ("swedish", "sv", Algorithm::Swedish),
    ("tamil", "ta", Algorithm::Tamil), ("turkish", "tr", Algorithm::Turkish),
];

/// The language whose stop words are dropped and whose stemmer is used, if any. English by default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Language(usize);

impl TryFrom<String> for Language {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let wanted = text.trim().to_lowercase();
        let found = LANGUAGES.iter().position(|&(name, code, _)| wanted == name || wanted == code);
        found.or((wanted == "none").then_some(LANGUAGES.len())).map(Self).ok_or_else(|| {
            let names = LANGUAGES.map(|(name, ..)| name).join(", ");
            format!("there is no stemmer for {text:?}; choose none, or one of {names}")
        })
    }
}

impl From<Language> for String {
    fn from(Language(number): Language) -> Self {
        LANGUAGES.get(number).map_or("none", |&(name, ..)| name).into()
    }
}

/// The hashes of a word's stem, and of a long stem's beginning and ending. A stop word has none.
type Stem = Option<(u64, Option<[u32; 2]>)>;

/// Stemming takes far longer than all the rest, so each thread remembers its results.
struct Stems {
    made_for: (Key, Language),
    stemmer: Option<Stemmer>,
    known: HashMap<u64, Stem>,
}

thread_local! {
    static STEMS: RefCell<Option<Stems>> = const { RefCell::new(None) };
}

impl Stems {
    fn new(key: Key, language: Language) -> Self {
        let (spoken, mut known) = (LANGUAGES.get(language.0), HashMap::default());
        let stop_words = spoken.and_then(|&(_, code, _)| stop_words::lookup(code));
        // Replies and forwards belong with what they answer.
        for word in stop_words.unwrap_or_default().iter().chain(&["re", "fw", "fwd"]) {
            mailweir_features::each_word(word, |word| {
                _ = known.insert(key.hash(0, word.as_bytes()), None)
            });
        }
        let stemmer = spoken.map(|&(.., algorithm)| Stemmer::create(algorithm));
        Self { made_for: (key, language), stemmer, known }
    }

    fn of(&mut self, word: &str, hash: u64) -> Stem {
        const HEAD: usize = 5;
        const TAIL: usize = 4;
        let key = self.made_for.0;
        *self.known.entry(hash).or_insert_with(|| {
            let stem = self.stemmer.as_ref().map_or(word.into(), |stemmer| stemmer.stem(word));
            let affix =
                |salt: u64, piece: &str| Part::Affixes.term(key.hash(salt, piece.as_bytes()));
            let cuts = stem.char_indices().nth(HEAD).zip(stem.char_indices().nth_back(TAIL - 1));
            let affixes = cuts
                .map(|((head, _), (tail, _))| [affix(1, &stem[..head]), affix(2, &stem[tail..])]);
            Some((key.hash(0, stem.as_bytes()), affixes))
        })
    }
}

/// Calls `found` with each occurrence of a term, and the word or address that gave it, if any did.
pub(super) fn visit(
    parsed: &ParsedMessage,
    key: Key,
    language: Language,
    mut found: impl FnMut(u32, &str),
) {
    let message = &parsed.message;
    let text = if message.text.is_empty() { &message.calendar } else { &message.text };
    STEMS.with_borrow_mut(|stems| {
        stems.take_if(|stems| {
            stems.made_for != (key, language) || stems.known.len() > MAX_REMEMBERED
        });
        let stems = stems.get_or_insert_with(|| Stems::new(key, language));
        for (text, is_subject) in [(message.subject(), true), (text, false)] {
            let mut previous = None;
            mailweir_features::each_word(&text[..text.floor_char_boundary(TEXT_BYTES)], |word| {
                let hash = key.hash(0, word.as_bytes());
                if let Some(previous) = previous.replace(hash) {
                    found(Part::Pairs.term(key.mix(previous, hash)), "");
                }
                let Some((stem, affixes)) = stems.of(word, hash) else { return };
                found(Part::Words.term(stem), word);
                if is_subject {
                    found(Part::Subject.term(stem), word);
                }
                for _ in 0..=usize::from(is_subject) {
                    affixes.into_iter().flatten().for_each(|affix| found(affix, word));
                }
            });
        }
    });
    let people = ["from", "to", "cc"].into_iter().flat_map(|name| message.headers.all(name));
    for person in people.flat_map(addresses).take(MAX_PEOPLE) {
        let address = person.address.to_lowercase();
        found(Part::People.term(key.hash(0, address.as_bytes())), &address);
    }
    let tokens = parsed.tokens(key);
    for (field, part) in [
        (Field::Sender, Part::Sender),
        (Field::Headers, Part::Headers),
        (Field::Links, Part::Headers),
    ] {
        for &token in tokens.get(field as usize).tokens {
            found(part.term(u64::from(token) << 8 | field as u64), "");
        }
    }
}

/// How often each term occurs in a message.
pub fn count(parsed: &ParsedMessage, key: Key, language: Language) -> Sparse {
    let mut occurrences = Vec::with_capacity(2048);
    visit(parsed, key, language, |term, _| occurrences.push((term, 1.0)));
    occurrences.into_iter().collect()
}
