//! Reads labelled text: a `TOKEN<tab>TAG` line for each word, and a blank line after each sentence.
//!
//! Spaces may stand for the tab, and columns between the first and the last are skipped. Tags follow
//! IOB1, IOB2, BIOES or BILOU. Names of other kinds than ours count as plain words.

use anyhow::{Result, bail, ensure};

use super::Kind;
use super::tags::{self, NAMES, Name, Tag};

/// Words, and the names among them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sentence {
    /// Its words.
    pub words: Vec<String>,
    /// Its names, in order.
    pub names: Vec<Name>,
}

impl Sentence {
    /// Its words, as a tagger takes them.
    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.words.iter().map(String::as_str)
    }

    pub(super) fn tags(&self) -> Vec<Tag> {
        tags::tags(&self.names, self.words.len())
    }
}

/// A line's word, the upper-case letter of its tag, and its tag's type.
fn columns(line: &str) -> Option<(&str, u8, &str)> {
    let (word, rest) = line.split_once('\t').or_else(|| line.split_once(' '))?;
    let tag = rest.split_whitespace().next_back()?;
    let (letter, kind) = tag.split_once('-').unwrap_or((tag, ""));
    let &[letter] = letter.as_bytes() else { return None };
    let letter = letter.to_ascii_uppercase();
    let allowed: &[u8] = if kind.is_empty() { b"O" } else { b"BIESLU" };
    allowed.contains(&letter).then_some((word.trim(), letter, kind))
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.split(if text.contains('\n') { '\n' } else { '\r' }).map(str::trim_ascii)
}

/// A line that starts with `#` may also be the word `#`.
fn is_comment(line: &str) -> bool {
    line.starts_with("-DOCSTART-") || line.starts_with('#') && columns(line).is_none()
}

/// Whether most of a file's first lines are labelled words.
pub fn is_labelled(text: &str) -> bool {
    let first = lines(text).filter(|line| !line.is_empty() && !is_comment(line)).take(20);
    first.map(|line| if columns(line).is_some() { 1 } else { -1 }).sum::<i32>() > 0
}

/// The sentences of a file.
pub fn parse(text: &str) -> Result<Vec<Sentence>> {
    let (mut sentences, mut sentence, mut is_open) = (Vec::new(), Sentence::default(), false);
    for (number, line) in (1..).zip(lines(text).chain([""])).filter(|(_, line)| !is_comment(line)) {
        if line.is_empty() {
            sentences.extend(Some(std::mem::take(&mut sentence)).filter(|s| !s.words.is_empty()));
            continue;
        }
        let Some((word, letter, kind)) = columns(line) else {
            bail!(
                "line {number}: expected a word, a tab and a tag such as O or B-PER, found {:?}",
                &line[..line.floor_char_boundary(60)]
            );
        };
        let at = sentence.words.len();
        sentence.words.push(word.into());
        if let Some(kind) = learned_kind(kind) {
            match sentence.names.last_mut() {
                Some((last, range))
                    if is_open && *last == kind && range.end == at && b"IEL".contains(&letter) =>
                {
                    range.end += 1;
                }
                _ => sentence.names.push((kind, at..at + 1)),
            }
        }
        is_open = b"BI".contains(&letter);
    }
    ensure!(
        sentences.iter().any(|sentence| !sentence.names.is_empty()),
        "no word is tagged as a person, an organisation or a place (PER, ORG or LOC)"
    );
    Ok(sentences)
}

fn learned_kind(label: &str) -> Option<Kind> {
    match label.to_ascii_lowercase().as_str() {
        "group" => Some(Kind::Organisation),
        "gpe" => Some(Kind::Place),
        other => Kind::named(other).filter(|kind| NAMES.contains(kind)),
    }
}
