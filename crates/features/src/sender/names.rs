//! Reduces a sender's name to what a reader would recognise, so that `Kö, Dr. Ben (CEO)` is `Ben Ko`.

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use crate::collector::Key;
use crate::fold::each_word;

/// Later bytes of a name are not read.
const MAX_BYTES: usize = 120;
/// A person's name is sought among this many words.
const MAX_WORDS: usize = 5;

/// Titles, and the words of names that stand for a job. Every site has a "Support Team".
#[rustfmt::skip]
const NOT_PERSONAL: [&str; 56] = [
    "account", "accounting", "accounts", "admin", "administrator", "alert", "alerts", "and", "billing", "care",
    "ceo", "cfo", "contact", "cron", "customer", "daemon", "delivery", "department", "desk", "do", "dr",
    "finance", "frau", "help", "helpdesk", "herr", "hr", "human", "info", "it", "jr", "mail", "mailer",
    "marketing", "mr", "mrs", "ms", "news", "newsletter", "no", "noreply", "not", "notifications", "office",
    "phd", "prof", "reply", "resources", "sales", "security", "service", "subsystem", "support", "system",
    "team", "the",
];

/// The words of a name, in lower case and without accents, titles and initials.
pub(super) struct Name {
    words: Vec<String>,
    /// How many of them stand before any remark, such as a firm or a job in brackets.
    before_remark: usize,
}

fn push_words(text: &str, words: &mut Vec<String>) {
    each_word(text, |word| {
        let word: String = match word.is_ascii() {
            true => word.into(),
            false => word.nfd().filter(|&c| !is_combining_mark(c)).collect(),
        };
        if word.len() > 1 && NOT_PERSONAL.binary_search(&word.as_str()).is_err() {
            words.push(word);
        }
    });
}

impl Name {
    pub fn new(name: &str) -> Self {
        let name = &name[..name.floor_char_boundary(MAX_BYTES)];
        let remark = [name.find(['(', '[', '|', '<', '/']), name.find(" - "), name.find(" via ")];
        let (plain, remark) =
            name.split_at(remark.into_iter().flatten().min().unwrap_or(name.len()));
        let mut words = Vec::new();
        push_words(plain, &mut words);
        let before_remark = words.len();
        push_words(remark, &mut words);
        Self { words, before_remark }
    }

    /// Scripts without spaces give a word for each character, and all of them make the name.
    fn is_ideographic(&self) -> bool {
        self.words.iter().all(|word| word.chars().all(|c| c >= '\u{1100}'))
    }

    fn pair(key: Key, first: &str, second: &str) -> u64 {
        key.hash(key.hash(1, first.min(second).as_bytes()), first.max(second).as_bytes())
    }

    /// The hash of the person that it names: of the first and the last word, in either order.
    pub fn person(&self, key: Key) -> Option<u64> {
        match &self.words[..self.before_remark] {
            all @ [_, _, ..] if self.is_ideographic() => Some(key.hash(1, all.concat().as_bytes())),
            [first, .., last] => Some(Self::pair(key, first, last)),
            _ => None,
        }
    }

    /// The hashes of all persons that a reader could take it for.
    pub fn possible_persons(&self, key: Key) -> Vec<u64> {
        let words = &self.words[..self.words.len().min(MAX_WORDS)];
        let mut persons = Vec::from_iter(self.person(key));
        for (at, first) in words.iter().enumerate().filter(|_| !self.is_ideographic()) {
            persons.extend(words[at + 1..].iter().map(|second| Self::pair(key, first, second)));
        }
        persons
    }

    /// Its first word, if that is long enough to be a firm's name.
    pub fn firm(&self) -> Option<&str> {
        self.words.first().map(String::as_str).filter(|word| word.len() >= 4)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passes_for(name: &str, real: &str) -> bool {
        let key = Key::from_seed(1);
        let person = Name::new(real).person(key);
        person.is_some_and(|person| Name::new(name).possible_persons(key).contains(&person))
    }

    #[test]
    fn a_name_is_recognised_in_any_order_and_disguise() {
        assert!(NOT_PERSONAL.is_sorted());
        for name in ["BEN KÖNIG", "Konig, Dr. Ben", "B\u{435}n K. König (CEO)", "Acme | Ben König"]
        {
            assert!(passes_for(name, "Ben König (Acme)"), "{name}");
        }
        assert!(passes_for("王小明", "王 小明"));
    }

    #[test]
    fn a_first_name_a_job_or_another_person_is_not_the_name() {
        for (name, real) in [
            ("Ben", "Ben"),
            ("Support Team", "Support Team"),
            ("Mail Delivery System", "Mail Delivery System"),
            ("Ben Kaiser", "Ben König"),
            ("王大明", "王小明"),
        ] {
            assert!(!passes_for(name, real), "{name}");
        }
    }
}
