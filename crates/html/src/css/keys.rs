//! The names, classes and IDs that a page's tags have. They rule most selectors out without any matching.

use std::hash::BuildHasher;

use foldhash::HashSet;
use selectors::parser::Component;

use super::selector::Selectors;
use crate::tree::Document;

/// The hash of a name, a class or an ID. Case does not count, since with quirks it does not count in matching.
pub(super) type Key = u64;

/// A set of keys that may have false members, and lacks none.
#[derive(Clone, Copy, Default)]
pub(crate) struct KeyFilter(u128);

impl KeyFilter {
    pub(super) fn insert(&mut self, key: Key) {
        self.0 |= 1 << (key % 128);
    }

    pub fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub(super) fn may_include(self, other: Self) -> bool {
        other.0 & !self.0 == 0
    }
}

/// In the order of how few tags each is likely to select.
#[derive(Clone, Copy, Hash, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum KeyKind {
    Id,
    Class,
    Name,
}

#[derive(Default)]
pub(super) struct PageKeys {
    all: HashSet<Key>,
    /// Each tag's keys, end to end, and where they end.
    of_tags: Vec<Key>,
    ends: Vec<usize>,
}

impl PageKeys {
    pub fn of(document: &Document) -> Self {
        let tags = document.tags();
        let mut keys = Self {
            all: HashSet::with_capacity_and_hasher(tags.len().min(256), Default::default()),
            of_tags: Vec::with_capacity(2 * tags.len()),
            ends: Vec::with_capacity(tags.len()),
        };
        for tag in tags {
            keys.add(KeyKind::Name, tag.name());
            tag.get("id").into_iter().for_each(|id| keys.add(KeyKind::Id, id));
            let classes = tag.get("class").unwrap_or_default().split_ascii_whitespace();
            classes.for_each(|class| keys.add(KeyKind::Class, class));
            keys.ends.push(keys.of_tags.len());
        }
        keys
    }

    fn add(&mut self, kind: KeyKind, name: &str) {
        let key = self.key(kind, name);
        self.all.insert(key);
        self.of_tags.push(key);
    }

    fn key(&self, kind: KeyKind, name: &str) -> Key {
        match name.bytes().any(|byte| byte.is_ascii_uppercase()) {
            true => self.key(kind, &name.to_ascii_lowercase()),
            false => self.all.hasher().hash_one((kind, name)),
        }
    }

    /// The key that this part of a selector asks for, if it is that simple.
    pub fn required_by(&self, part: &Component<Selectors>) -> Option<(KeyKind, Key)> {
        let (kind, name) = match part {
            Component::ID(id) => (KeyKind::Id, id),
            Component::Class(class) => (KeyKind::Class, class),
            Component::LocalName(name) => (KeyKind::Name, &name.lower_name),
            _ => return None,
        };
        Some((kind, self.key(kind, &name.0)))
    }

    pub fn contains(&self, key: Key) -> bool {
        self.all.contains(&key)
    }

    pub fn of_tag(&self, number: usize) -> &[Key] {
        &self.of_tags
            [number.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[number]]
    }
}
