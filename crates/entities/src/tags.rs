//! The tag of a word, and the names that a sequence of tags marks.

use std::ops::Range;

use super::Kind;

/// The kinds that are learned.
pub const NAMES: [Kind; 3] = [Kind::Person, Kind::Organisation, Kind::Place];

/// A name among the words of a sentence.
pub type Name = (Kind, Range<usize>);

/// Outside any name, or the first or a later word of one of [`NAMES`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Tag(pub u8);

impl Tag {
    pub const OUTSIDE: Self = Self(0);
    pub const COUNT: usize = 1 + 2 * NAMES.len();

    pub fn all() -> impl Iterator<Item = Self> {
        (0..Self::COUNT as u8).map(Self)
    }

    pub fn index(self) -> usize {
        self.0.into()
    }

    pub fn is_name(self) -> bool {
        self != Self::OUTSIDE
    }

    fn kind(self) -> Option<Kind> {
        Some(NAMES[self.index().checked_sub(1)? / 2])
    }

    fn continues(self) -> bool {
        self.is_name() && self.0.is_multiple_of(2)
    }

    /// A later word of a name needs an earlier one.
    pub fn may_follow(self, previous: Self) -> bool {
        !self.continues() || previous == self || previous.0 + 1 == self.0
    }
}

/// The tags of a sentence of this many words.
pub(super) fn tags(names: &[Name], words: usize) -> Vec<Tag> {
    let mut tags = vec![Tag::OUTSIDE; words];
    for (first, kind) in (1..).step_by(2).zip(NAMES) {
        for (_, range) in names.iter().filter(|name| name.0 == kind) {
            tags[range.clone()].fill(Tag(first + 1));
            tags[range.start] = Tag(first);
        }
    }
    tags
}

pub(super) fn names(tags: &[Tag]) -> Vec<Name> {
    let (mut names, mut start) = (Vec::new(), 0);
    for run in tags.chunk_by(|_, next| next.continues()) {
        names.extend(run[0].kind().map(|kind| (kind, start..start + run.len())));
        start += run.len();
    }
    names
}
