//! The starter: a small model of mail in general, which is built in and knows no site.
//!
//! It is a logistic regression on facts and words. Its log-odds of spam are its bias, plus the weights of a
//! message's facts, plus for each [`Place`] the sum of its known words' weights over `√(n + DAMPING)`.
//! `docs/starter.md` says what it was trained on, and how to rebuild it.

use std::sync::LazyLock;

use crate::collector::Key;
use crate::field::Field;
use crate::fold::Folded;

/// Added to a place's number of known words, so that a few words do not count like many.
pub const DAMPING: f32 = 10.0;

/// The weights are public. So the text lowers the log-odds by no more than the first of these, and each other
/// place of words by no more than the second.
const MAX_CREDIT: [f32; 2] = [2.2, 1.0];

/// A line has a place, a weight in hundredths, and a word or a fact, with tabs in between.
const WEIGHTS: &str = include_str!("../starter/weights.tsv");

static STARTER: LazyLock<Starter> = LazyLock::new(|| Starter::read(WEIGHTS));

/// Where in a message the starter looks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum Place {
    Facts,
    Text,
    Subject,
    Name,
    LinkText,
}

impl Place {
    /// Every place.
    pub const ALL: [Self; 5] = [Self::Facts, Self::Text, Self::Subject, Self::Name, Self::LinkText];

    /// The field that has the same words or facts.
    pub fn field(self) -> Field {
        [Field::Facts, Field::Words, Field::Subject, Field::Sender, Field::Links][self as usize]
    }

    /// Its name in the starter's file.
    pub fn name(self) -> &'static str {
        ["fact", "text", "subject", "name", "link"][self as usize]
    }
}

#[derive(Clone, Copy, Default)]
struct Entry {
    /// The upper half of its hash. It is 0 in an empty slot.
    check: u32,
    hundredths: i16,
}

/// A hash table with linear probing, at most a third full. All sites share it, so its key is no secret.
struct Starter {
    entries: Vec<Entry>,
    bias: f32,
}

fn key() -> Key {
    Key::from_seed(0)
}

fn word_hash(place: Place, [low, high]: [u64; 2]) -> u64 {
    key().mix(low.wrapping_add(place as u64), high).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

fn fact_hash(statement: &str, detail: &str) -> u64 {
    key().hash(key().hash(0, statement.as_bytes()), detail.as_bytes())
}

impl Starter {
    fn read(file: &str) -> Self {
        let slots = (3 * file.lines().count()).next_power_of_two();
        let (mut starter, mut folded) =
            (Self { entries: vec![Entry::default(); slots], bias: 0.0 }, Folded::default());
        for line in file.lines().filter(|line| !line.starts_with('#')) {
            let mut columns = line.split('\t');
            let [place, weight, text] = [(); 3].map(|()| columns.next().unwrap_or_default());
            let hundredths: i16 = weight.parse().expect("the starter's weights are numbers");
            let hash = match Place::ALL.into_iter().find(|known| known.name() == place) {
                None => {
                    starter.bias = f32::from(hundredths) / 100.0;
                    continue;
                }
                Some(Place::Facts) => {
                    text.split_once(": ").map_or(fact_hash(text, ""), |(statement, detail)| {
                        fact_hash(statement, detail)
                    })
                }
                Some(place) => {
                    folded.fold(text);
                    word_hash(
                        place,
                        folded.words().next().map_or([0; 2], |word| word.packed(false)),
                    )
                }
            };
            let slot = starter.slot(hash);
            starter.entries[slot] = Entry { check: (hash >> 32) as u32 | 1, hundredths };
        }
        starter
    }

    /// The slot that has this hash, or else the empty one where it would go.
    #[inline]
    fn slot(&self, hash: u64) -> usize {
        let (check, mask) = ((hash >> 32) as u32 | 1, self.entries.len() - 1);
        let mut slot = (hash >> 40) as usize & mask;
        while ![0, check].contains(&self.entries[slot].check) {
            slot = (slot + 1) & mask;
        }
        slot
    }
}

/// The starter's sums over one message, while its tokens are collected.
#[derive(Default)]
pub(crate) struct Tally {
    /// A bit for each slot that has been counted.
    seen: Vec<u64>,
    /// For each place: the sum of the weights in hundredths, and their number.
    sums: [(i32, u32); Place::ALL.len()],
}

impl Tally {
    pub fn clear(&mut self) {
        self.seen.clear();
        self.seen.resize(STARTER.entries.len().div_ceil(64), 0);
        self.sums = Default::default();
    }

    /// Counts each known hash once, and tells `found` its position and its weight.
    fn add(
        &mut self,
        place: Place,
        hashes: impl Iterator<Item = u64>,
        mut found: impl FnMut(usize, f32),
    ) {
        let (starter, (sum, count)) = (&*STARTER, &mut self.sums[place as usize]);
        for (position, hash) in hashes.enumerate() {
            let slot = starter.slot(hash);
            let (Entry { check, hundredths }, bit) = (starter.entries[slot], 1 << (slot % 64));
            let is_new = check != 0 && self.seen[slot / 64] & bit == 0;
            self.seen[slot / 64] |= bit;
            (*sum, *count) =
                (*sum + i32::from(is_new) * i32::from(hundredths), *count + u32::from(is_new));
            if is_new {
                found(position, f32::from(hundredths) / 100.0);
            }
        }
    }

    pub fn add_words(
        &mut self,
        place: Place,
        packed: impl Iterator<Item = [u64; 2]>,
        found: impl FnMut(usize, f32),
    ) {
        self.add(place, packed.map(|word| word_hash(place, word)), found);
    }

    pub fn add_fact(&mut self, statement: &str, detail: &str, found: impl FnMut(usize, f32)) {
        self.add(Place::Facts, [fact_hash(statement, detail)].into_iter(), found);
    }

    /// What each weight in a place is multiplied by.
    pub fn scale(&self, place: Place) -> f32 {
        let (hundredths, count) = self.sums[place as usize];
        let most_credit = match place {
            Place::Facts => return 1.0,
            Place::Text => MAX_CREDIT[0],
            _ => MAX_CREDIT[1],
        };
        let norm = (count as f32 + DAMPING).sqrt();
        norm.max(-hundredths as f32 / 100.0 / most_credit).recip()
    }

    pub fn opinion(&self) -> Opinion {
        let parts =
            Place::ALL.map(|place| self.sums[place as usize].0 as f32 / 100.0 * self.scale(place));
        Opinion { log_odds: STARTER.bias + parts.iter().sum::<f32>(), view: 0 }
    }
}

/// What the starter makes of a message.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Opinion {
    /// The logarithm of the odds that it is spam, where spam is as common as ham.
    pub log_odds: f32,
    /// Which of the views in [`Names::starter`](crate::Names::starter) this is of.
    pub view: usize,
}
