//! A list of text pairs in one allocation.

use serde::{Deserialize, Serialize};

/// Pairs of one-line strings, in order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pairs {
    /// `first TAB second LF` for each pair.
    lines: String,
    count: usize,
}

impl Pairs {
    pub(super) fn with_capacity(bytes: usize) -> Self {
        Self { lines: String::with_capacity(bytes), count: 0 }
    }

    /// Adds a pair, each half cut to `max_bytes` and with control characters made spaces.
    pub(super) fn push(&mut self, first: &str, second: &str, max_bytes: usize) {
        for (half, end) in [(first, '\t'), (second, '\n')] {
            let half = &half[..half.floor_char_boundary(max_bytes)];
            if half.bytes().fold(false, |found, byte| found | (byte < b' ')) {
                self.lines.extend(half.chars().map(|c| c.max(' ')));
            } else {
                self.lines.push_str(half);
            }
            self.lines.push(end);
        }
        self.count += 1;
    }

    /// The pairs, in order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        let mut ends = memchr::memchr2_iter(b'\t', b'\n', self.lines.as_bytes());
        let mut start = 0;
        std::iter::from_fn(move || {
            let (middle, end) = (ends.next()?, ends.next()?);
            let pair = (&self.lines[start..middle], &self.lines[middle + 1..end]);
            start = end + 1;
            Some(pair)
        })
    }

    /// How many pairs there are.
    pub fn len(&self) -> usize {
        self.count
    }

    /// Whether there is none.
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub(super) fn as_str(&self) -> &str {
        &self.lines
    }
}
