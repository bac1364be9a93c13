//! Marks words in a text, however they are spelled there, and picks the passage that shows most of them.

use serde::{Deserialize, Serialize};

use super::Query;
use super::words::{each_stem, stems};

/// A passage has about this many bytes,
const PASSAGE_BYTES: usize = 200;
/// of which about this many come before its first marked word.
const LEAD_BYTES: usize = 40;

/// A stretch of text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Piece {
    /// The text.
    pub text: String,
    /// If it is a marked word, that word's place among those that were given.
    pub word: Option<usize>,
}

/// Finds some words in texts.
#[derive(Default)]
pub struct Highlighter(Vec<String>);

impl Highlighter {
    /// For the words of a query.
    pub fn of_query(query: &Query) -> Self {
        Self(query.keywords().into_iter().map(str::to_owned).collect())
    }

    /// For these words. One that is no single word is never found.
    pub fn of_words<'a>(words: impl Iterator<Item = &'a str>) -> Self {
        Self(words.map(|word| stems(word).join(" ")).collect())
    }

    /// The bytes of each marked word, and which it is.
    fn marks<'a>(&'a self, text: &'a str) -> impl Iterator<Item = (usize, usize, usize)> {
        let text = if self.0.is_empty() { "" } else { text };
        // From U+3000 on, scripts have no spaces, and each character is looked at alone.
        let parts = |c: char| (c.is_ascii() && !c.is_ascii_alphanumeric()) || c >= '\u{3000}';
        let stretches = text.split_inclusive(parts).scan(0, |end, stretch| {
            let start = std::mem::replace(end, *end + stretch.len());
            Some((start, stretch.trim_end_matches(|c: char| !c.is_alphanumeric())))
        });
        stretches.filter(|(_, stretch)| !stretch.is_empty()).filter_map(|(start, stretch)| {
            let mut which = None;
            each_stem(stretch, |stem| which = which.or(self.0.iter().position(|own| own == stem)));
            Some((start, start + stretch.len(), which?))
        })
    }

    /// A text, cut at its marked words.
    pub fn mark(&self, text: &str) -> Vec<Piece> {
        let (mut pieces, mut done) = (Vec::new(), 0);
        for (start, end, word) in self.marks(text) {
            pieces.push(Piece { text: text[done..start].to_owned(), word: None });
            pieces.push(Piece { text: text[start..end].to_owned(), word: Some(word) });
            done = end;
        }
        pieces.push(Piece { text: text[done..].to_owned(), word: None });
        pieces.retain(|piece| !piece.text.is_empty());
        pieces
    }

    /// The first passage with the most different marked words, on one line.
    pub fn passage(&self, text: &str) -> Vec<Piece> {
        let (mut last_at, mut best) = (vec![None; self.0.len()], (0, 0));
        for (at, _, word) in self.marks(text) {
            last_at[word] = Some(at);
            let near =
                last_at.iter().flatten().filter(|&&last| at - last < PASSAGE_BYTES - LEAD_BYTES);
            let count = near.clone().count();
            if count > best.0 {
                best = (count, near.copied().min().unwrap_or(at));
            }
            if best.0 == self.0.len() {
                break;
            }
        }
        let space = |from: usize, to: usize| {
            let [from, to] = [from, to].map(|at| text.floor_char_boundary(at));
            text[from..to].find([' ', '\n']).map_or(to, |at| from + at)
        };
        let start = best.1.checked_sub(LEAD_BYTES).map_or(0, |from| space(from, best.1));
        let end = space(start + PASSAGE_BYTES, start + PASSAGE_BYTES + LEAD_BYTES);
        let dots = |is_cut: bool| if is_cut { "…" } else { "" };
        let passage = text[start..end].trim().replace('\n', " ");
        self.mark(&[dots(start > 0), &passage, dots(end < text.len())].concat())
    }
}
