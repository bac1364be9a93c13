//! Merges what the patterns and the name tagger find in a text.

use super::entity::Entity;
use super::{names, patterns};

/// The entities of a text, in order. No two overlap. Time and memory grow linearly with the text.
pub fn find(text: &str) -> Vec<Entity> {
    let mut entities = without_overlaps(patterns::find(text));
    let mut names = names::find(text);
    // Where the two overlap the pattern wins, since it is more reliable.
    names.retain(|name| {
        let next = entities.partition_point(|entity| entity.range.end <= name.range.start);
        entities.get(next).is_none_or(|entity| entity.range.start >= name.range.end)
    });
    entities.append(&mut names);
    entities.sort_by_key(|entity| entity.range.start);
    entities
}

/// Of two entities that overlap, keeps the one that starts first. If both start together, keeps the longer.
fn without_overlaps(mut entities: Vec<Entity>) -> Vec<Entity> {
    entities.sort_by_key(|entity| (entity.range.start, std::cmp::Reverse(entity.range.end)));
    entities.dedup_by(|later, kept| later.range.start < kept.range.end);
    entities
}
