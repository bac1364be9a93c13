//! A regular expression for one kind of entity, with the function that normalises its matches.

use std::ops::Range;

use regex::{Captures, Regex};

use super::entity::{Entity, Kind};

/// Gives the normal form of a match, or refuses it.
type Normaliser = fn(&Captures<'_>) -> Option<String>;

/// One way to write one kind of entity.
pub(super) struct Pattern {
    kind: Kind,
    regex: Regex,
    normalise: Normaliser,
}

impl Pattern {
    /// White space in `source` is ignored, `~` is one space of any kind, and `\b` and `\d` know only
    /// ASCII, which keeps the search in the fast engine whatever the text.
    pub fn new(kind: Kind, source: &str, normalise: Normaliser) -> Self {
        let source = source
            .replace(r"\b", r"(?-u:\b)")
            .replace(r"\d", "[0-9]")
            .replace('~', r"[\x20\n\u{a0}\u{202f}]");
        let regex = Regex::new(&format!("(?x){source}")).expect("the tests use every pattern");
        Self { kind, regex, normalise }
    }

    pub fn find(&self, text: &str) -> impl Iterator<Item = Entity> {
        self.regex.captures_iter(text).filter_map(move |captures| {
            let range = captures.name("only").unwrap_or(captures.get_match()).range();
            let normal = (self.normalise)(&captures).filter(|_| stands_alone(text, &range))?;
            Some(Entity { kind: self.kind, range, normal })
        })
    }
}

/// Whether a match is more than a piece of a longer number, such as a version or a serial number.
fn stands_alone(text: &str, range: &Range<usize>) -> bool {
    let joins = |inside: u8, next: Option<&u8>, beyond: Option<&u8>| {
        inside.is_ascii_digit()
            && (next.is_some_and(u8::is_ascii_digit)
                || matches!(next, Some(b'.' | b'-' | b'/'))
                    && beyond.is_some_and(u8::is_ascii_digit))
    };
    let bytes = text.as_bytes();
    let (mut before, mut after) = (bytes[..range.start].iter().rev(), bytes[range.end..].iter());
    // The first amount of `$5-10` is still one.
    let starts_with_sign =
        !bytes[range.start].is_ascii_alphanumeric() && bytes[range.start] != b'(';
    !joins(bytes[range.start], before.next(), before.next())
        && (starts_with_sign || !joins(bytes[range.end - 1], after.next(), after.next()))
}
