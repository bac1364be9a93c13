//! Hashes tokens into their fields and counts them, without allocating for any one of them.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::Field;
use super::fold::{Disguise, Folded};
use super::starter::{Opinion, Place, Tally};
use mailweir_learning::counts::Bags;

/// An installation's secret hash key. Without it nobody can craft a token that collides with another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Key([u64; 2]);

impl Key {
    /// The key that a seed stands for.
    pub fn from_seed(seed: u64) -> Self {
        let word = |odd: u64| fold_multiply(seed ^ odd, 0x9e37_79b9_7f4a_7c15) | 1;
        Self([word(0x243f_6a88_85a3_08d3), word(0x1319_8a2e_0370_7345)])
    }

    /// Hashes two words into one. Models depend on it, so it cannot be left to a library's next release.
    pub fn mix(self, first: u64, second: u64) -> u64 {
        fold_multiply(first ^ self.0[0], second ^ self.0[1])
    }

    /// Hashes bytes, continuing from `hash`.
    #[inline]
    pub fn hash(self, hash: u64, bytes: &[u8]) -> u64 {
        let (words, rest) = bytes.as_chunks::<8>();
        let last = match bytes.last_chunk::<8>() {
            Some(last) => u64::from_le_bytes(*last),
            // Pieces that overlap cover every byte without a loop.
            None => match (rest.first_chunk(), rest.last_chunk(), rest) {
                (Some(&head), Some(&tail), _) => {
                    u64::from(u32::from_le_bytes(head)) << 32 | u64::from(u32::from_le_bytes(tail))
                }
                (.., [first, ..]) => u64::from_le_bytes([
                    *first,
                    rest[rest.len() / 2],
                    rest[rest.len() - 1],
                    0,
                    0,
                    0,
                    0,
                    0,
                ]),
                _ => 0,
            },
        };
        let start = hash.wrapping_add(bytes.len() as u64);
        self.mix(
            words.iter().fold(start, |hash, word| self.mix(hash, u64::from_le_bytes(*word))),
            last,
        )
    }
}

fn fold_multiply(first: u64, second: u64) -> u64 {
    let product = u128::from(first) * u128::from(second);
    product as u64 ^ (product >> 64) as u64
}

/// Takes note of what tokens stand for. Scoring uses `()`, and then the notes cost nothing.
pub(super) trait Namer {
    const LISTENS: bool;

    fn name(&mut self, field: Field, token: u32, name: impl FnOnce() -> String);

    /// Notes a word or a fact that the starter knows, with its weight.
    fn weigh(&mut self, _: Place, _: f32, _: impl FnOnce() -> String) {}

    /// Notes that a view of the message is complete, and what its weights are multiplied by.
    fn close_view(&mut self, _: &Tally) {}
}

impl Namer for () {
    const LISTENS: bool = false;

    fn name(&mut self, _: Field, _: u32, _: impl FnOnce() -> String) {}
}

/// What each token of one message stands for, in the message's own words.
#[derive(Debug, Default)]
pub struct Names {
    tokens: HashMap<(Field, u32), String>,
    weighed: Vec<(Place, String, f32)>,
    /// For each view: the words and facts that the starter knows, and their parts of its log-odds.
    pub starter: Vec<Vec<(Place, String, f32)>>,
}

impl Names {
    /// The words behind a token.
    pub fn get(&self, field: Field, token: u32) -> &str {
        self.tokens.get(&(field, token)).map_or("", String::as_str)
    }
}

impl Namer for Names {
    const LISTENS: bool = true;

    fn name(&mut self, field: Field, token: u32, name: impl FnOnce() -> String) {
        self.tokens.entry((field, token)).or_insert_with(name);
    }

    fn weigh(&mut self, place: Place, weight: f32, name: impl FnOnce() -> String) {
        self.weighed.push((place, name(), weight));
    }

    fn close_view(&mut self, tally: &Tally) {
        let scaled = |(place, name, weight)| (place, name, weight * tally.scale(place));
        self.starter.push(self.weighed.drain(..).map(scaled).collect());
    }
}

/// Buffers that one thread uses for message after message.
#[derive(Default)]
pub(super) struct Scratch {
    occurrences: [Vec<u32>; Field::ALL.len()],
    tally: Vec<u8>,
    folded: Folded,
    hashes: Vec<u64>,
    bags: Bags,
    starter: Tally,
}

/// How the words of a text become tokens.
#[derive(Clone, Copy)]
pub(super) struct Words<'a> {
    pub field: Field,
    /// Keeps these words apart from the same words elsewhere in the field.
    pub label: &'a str,
    /// Where pairs of neighbours go, if anywhere.
    pub pairs: Option<Field>,
    /// Whether any word with a digit is taken for a serial number, of which only the shape counts.
    pub serials: bool,
    /// What the starter takes these words for, if it reads them.
    pub place: Option<Place>,
}

impl<'a> Words<'a> {
    pub fn prose(field: Field, label: &'a str) -> Self {
        Self { field, label, pairs: None, serials: false, place: None }
    }

    pub fn machine(field: Field, label: &'a str) -> Self {
        Self { serials: true, ..Self::prose(field, label) }
    }

    pub fn for_starter(self, place: Place) -> Self {
        Self { place: Some(place), ..self }
    }

    pub fn paired(self, field: Field) -> Self {
        Self { pairs: Some(field), ..self }
    }
}

pub(super) struct Collector<'a, N> {
    key: Key,
    scratch: &'a mut Scratch,
    namer: &'a mut N,
}

fn token_of(field: Field, hash: u64) -> u32 {
    (hash.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - field.bits())) as u32
}

fn labelled(label: &str, text: &str) -> String {
    if label.is_empty() || text.is_empty() {
        format!("{label}{text}")
    } else {
        format!("{label}: {text}")
    }
}

impl<'a, N: Namer> Collector<'a, N> {
    pub fn new(key: Key, scratch: &'a mut Scratch, namer: &'a mut N) -> Self {
        scratch.occurrences.iter_mut().for_each(Vec::clear);
        scratch.starter.clear();
        Self { key, scratch, namer }
    }

    /// Adds one token, exactly as given.
    #[inline]
    pub fn token(&mut self, field: Field, label: &str, value: &str) {
        self.named_token(field, [label, value], || labelled(label, value));
    }

    /// Adds the token for two strings, which an explanation calls by `name`.
    #[inline]
    pub fn named_token(
        &mut self,
        field: Field,
        [first, second]: [&str; 2],
        name: impl FnOnce() -> String,
    ) {
        self.add(field, self.key.hash(self.key.hash(0, first.as_bytes()), second.as_bytes()), name);
    }

    /// Adds the token for two numbers.
    pub fn numbered_token(
        &mut self,
        field: Field,
        [first, second]: [u64; 2],
        name: impl FnOnce() -> String,
    ) {
        self.add(field, self.key.mix(self.key.mix(first, 0), second), name);
    }

    #[inline]
    fn add(&mut self, field: Field, hash: u64, name: impl FnOnce() -> String) {
        let token = token_of(field, hash);
        self.scratch.occurrences[field as usize].push(token);
        self.namer.name(field, token, name);
    }

    /// States a fact.
    pub fn fact(&mut self, statement: &str, detail: &str) {
        self.token(Field::Facts, statement, detail);
        let found =
            |_, weight| self.namer.weigh(Place::Facts, weight, || labelled(statement, detail));
        self.scratch.starter.add_fact(statement, detail, found);
    }

    /// States a fact if it holds.
    pub fn fact_if(&mut self, holds: bool, statement: &str) {
        if holds {
            self.fact(statement, "");
        }
    }

    /// States roughly how many of something there are.
    pub fn amount(&mut self, of: &str, amount: usize) {
        const STEPS: [&str; 10] = [
            "none",
            "1",
            "2-3",
            "4-7",
            "8-15",
            "16-31",
            "32-63",
            "64-127",
            "128-255",
            "256 or more",
        ];
        self.fact(of, STEPS[(amount.checked_ilog2().map_or(0, |log| log as usize + 1)).min(9)]);
    }

    /// Adds the words of a text, and says how they were disguised.
    pub fn words(&mut self, how: Words<'_>, text: &str) -> Disguise {
        let Scratch { occurrences, folded, hashes, starter, .. } = &mut *self.scratch;
        let (key, namer) = (self.key, &mut *self.namer);
        let disguise = folded.fold(text);
        let salt = key.hash(0, how.label.as_bytes());
        hashes.clear();
        let hash = |[low, high]: [u64; 2]| key.mix(low.wrapping_add(salt), high);
        if how.serials {
            hashes.extend(folded.words().map(|word| hash(word.packed(true))));
        } else {
            hashes.extend(folded.words().map(|word| hash(word.packed(false))));
        }
        let single = |hash: &u64| token_of(how.field, *hash);
        occurrences[how.field as usize].extend(hashes.iter().map(single));
        let words: Vec<_> =
            if N::LISTENS { folded.words().map(|word| word.text()).collect() } else { Vec::new() };
        for (hash, word) in hashes.iter().zip(&words) {
            namer.name(how.field, single(hash), || labelled(how.label, word));
        }
        if let Some(place) = how.place {
            let found =
                |at: usize, weight| namer.weigh(place, weight, || labelled(how.label, &words[at]));
            starter.add_words(place, folded.words().map(|word| word.packed(false)), found);
        }
        if let Some(field) = how.pairs {
            let pair =
                |two: &[u64]| token_of(field, two[1] ^ two[0].rotate_left(21).wrapping_add(1));
            occurrences[field as usize].extend(hashes.windows(2).map(pair));
            for (hashes, words) in hashes.windows(2).zip(words.windows(2)) {
                namer.name(field, pair(hashes), || labelled(how.label, &words.join(" ")));
            }
        }
        disguise
    }

    /// Adds each run of four characters among a text's first `most`. An ideograph counts as two.
    pub fn grams(&mut self, field: Field, text: &str, most: usize) {
        let ([salt, multiplier], shift) = (self.key.0, 64 - field.bits());
        let token = |window: u64| (fold_multiply(window ^ salt, multiplier) >> shift) as u32;
        let out = &mut self.scratch.occurrences[field as usize];
        let (mut window, mut at, mut left) = (0x0020_0020_0020_0020u64, 0, most);
        let bytes = text.as_bytes();
        while left > 0 && at < bytes.len() {
            let ahead = &bytes[at..bytes.len().min(at + left)];
            let plain = &ahead[..encoding_rs::Encoding::ascii_valid_up_to(ahead)];
            out.extend(plain.iter().enumerate().map(|(offset, &byte)| {
                window = window << 16 | u64::from(byte.max(b' '));
                self.namer.name(field, token(window), || word_around(text, at + offset));
                token(window)
            }));
            (at, left) = (at + plain.len(), left - plain.len());
            for c in text[at..].chars().take_while(|c| !c.is_ascii()).take(left) {
                let code = u64::from(c);
                window = if code < 0x2e80 {
                    window << 16 | code
                } else {
                    window << 32 | (code * 0x1_0001) & 0xffff_ffff
                };
                out.push(token(window));
                self.namer.name(field, token(window), || word_around(text, at));
                (at, left) = (at + c.len_utf8(), left - 1);
            }
        }
    }

    pub fn finish(&mut self) -> (Bags, Opinion) {
        let Scratch { occurrences, tally, bags, starter, .. } = &mut *self.scratch;
        tally.resize(Field::Words.size(), 0);
        bags.clear();
        for (field, occurrences) in Field::ALL.into_iter().zip(occurrences) {
            if field.counts_repeats() {
                bags.push_counted(occurrences, tally);
            } else {
                bags.push_present(occurrences, tally);
            }
        }
        self.namer.close_view(starter);
        (bags.clone(), starter.opinion())
    }
}

/// The word in which a run of characters ends, since four letters alone explain little.
fn word_around(text: &str, at: usize) -> String {
    const REACH: usize = 24;
    let through = text[..text.ceil_char_boundary(at + 1)].trim_end().len();
    let start = text[..through].trim_end_matches(|c: char| !c.is_whitespace()).len();
    let end = text.len() - text[through..].trim_start_matches(|c: char| !c.is_whitespace()).len();
    let (start, end) = if end - start <= 2 * REACH {
        (start, end)
    } else {
        (start.max(through.saturating_sub(6)), through)
    };
    text[text.floor_char_boundary(start)..end]
        .trim_matches(|c: char| matches!(c, ',' | '.' | ';' | ':'))
        .to_lowercase()
}
