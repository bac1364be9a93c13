//! A list of text pairs in one allocation.

use serde::{Deserialize, Serialize};

/// Pairs of one-line strings, in order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "String")]
pub struct Pairs {
    /// `first TAB second LF` for each pair.
    lines: String,
    /// Where each pair starts, where its TAB is and where its LF is.
    bounds: Vec<[usize; 3]>,
}

impl Pairs {
    pub(super) fn with_capacity(pairs: usize, bytes: usize) -> Self {
        Self { lines: String::with_capacity(bytes), bounds: Vec::with_capacity(pairs) }
    }

    /// Adds a pair, each half cut to `max_bytes` and with control characters made spaces.
    pub(super) fn push(&mut self, first: &str, second: &str, max_bytes: usize) {
        let start = self.lines.len();
        let [middle, end] = [(first, '\t'), (second, '\n')].map(|(half, end)| {
            let half = &half[..half.floor_char_boundary(max_bytes)];
            if half.bytes().fold(b' ', u8::min) < b' ' {
                self.lines.extend(half.chars().map(|c| c.max(' ')));
            } else {
                self.lines.push_str(half);
            }
            self.lines.push(end);
            self.lines.len() - 1
        });
        self.bounds.push([start, middle, end]);
    }

    /// Keeps only this many pairs.
    pub(super) fn truncate(&mut self, pairs: usize) {
        if let Some(&[start, ..]) = self.bounds.get(pairs) {
            self.lines.truncate(start);
            self.bounds.truncate(pairs);
        }
    }

    /// The pairs, in order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.bounds
            .iter()
            .map(|&[start, middle, end]| (&self.lines[start..middle], &self.lines[middle + 1..end]))
    }

    /// The second halves of the pairs with this first half.
    #[inline]
    pub fn all<'a>(&'a self, first: &str) -> impl Iterator<Item = &'a str> {
        let is_it = move |&&[start, middle, _]: &&[usize; 3]| {
            middle - start == first.len()
                && self.lines.as_bytes()[start..middle] == *first.as_bytes()
        };
        self.bounds.iter().filter(is_it).map(|&[_, middle, end]| &self.lines[middle + 1..end])
    }

    /// How many pairs there are.
    pub fn len(&self) -> usize {
        self.bounds.len()
    }

    /// Whether there is none.
    pub fn is_empty(&self) -> bool {
        self.bounds.is_empty()
    }

    pub(super) fn as_str(&self) -> &str {
        &self.lines
    }
}

impl From<String> for Pairs {
    fn from(lines: String) -> Self {
        let (mut ends, mut next) = (memchr::memchr2_iter(b'\t', b'\n', lines.as_bytes()), 0);
        let bounds = std::iter::from_fn(|| {
            let (middle, end) = (ends.next()?, ends.next()?);
            Some([std::mem::replace(&mut next, end + 1), middle, end])
        });
        Self { bounds: bounds.collect(), lines }
    }
}

impl Serialize for Pairs {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.lines)
    }
}
