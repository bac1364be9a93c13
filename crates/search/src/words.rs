//! The words of the index: the filter's own, so that disguised letters are found, without their
//! accents and English endings.

use std::cell::RefCell;
use std::hash::BuildHasher;

use foldhash::HashMap;
use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;

use mailweir_features::each_word;

/// A thread remembers this many stems, and then starts afresh.
const MAX_REMEMBERED: usize = 50_000;

thread_local! {
    static STEMS: RefCell<HashMap<Box<str>, Box<str>>> = RefCell::default();
}

fn stem(word: &str) -> Box<str> {
    let is_kept = |c: &char| !matches!(c, '$' | '\u{300}'..='\u{36f}');
    let plain: String = word.nfd().filter(is_kept).nfc().collect();
    Stemmer::create(Algorithm::English).stem(&plain).into()
}

/// A stem's coordinate in the vectors of relevance feedback.
pub(super) fn coordinate(stem: &[u8]) -> u32 {
    foldhash::fast::FixedState::default().hash_one(stem) as u32
}

/// Visits the stem of each word of a text. None is empty or holds a space.
pub(super) fn each_stem(text: &str, mut visit: impl FnMut(&str)) {
    STEMS.with_borrow_mut(|known| {
        if known.len() > MAX_REMEMBERED {
            known.clear();
        }
        each_word(text, |word| {
            let found = match known.get(word) {
                Some(found) => found,
                None => known.entry(word.into()).or_insert(stem(word)),
            };
            if !found.is_empty() {
                visit(found);
            }
        });
    });
}

pub(super) fn stems(text: &str) -> Vec<String> {
    let mut stems = Vec::new();
    each_stem(text, |stem| stems.push(stem.to_owned()));
    stems
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_a_word_share_a_stem() {
        assert_eq!(stems("INVOICES Café P\u{430}yPal $250"), stems("invoice cafe paypal 250"));
        assert_eq!(stems("发票 $"), ["发", "票"]);
    }
}
