//! Works out what a batch of teachings changes in a mailbox's lessons. It touches neither the store nor the model.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use crate::features::ParsedMessage;
use crate::lessons::{Label, Time};
use crate::message::Digest;
use crate::model::{Class, LessonId};
use crate::store::{MailboxName, StoredLesson};

/// A request to label a message in a mailbox, or to forget it.
#[derive(Clone, Debug)]
pub struct Teaching {
    /// Which message.
    pub digest: Digest,
    /// `None` withdraws its lesson.
    pub label: Option<Label>,
    /// The message. Without it, only a lesson that exists can change.
    pub parsed: Option<ParsedMessage>,
    /// When it came.
    pub arrived: Time,
}

/// What became of a teaching.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Learned {
    /// The message had no label.
    New,
    /// It had this label, or one that outranks it.
    Unchanged,
    /// It had another.
    Relabelled,
    /// Its lesson was withdrawn.
    Forgotten,
}

/// One message's lesson, as a batch of teachings leaves it.
pub struct Change<'a> {
    pub lesson: StoredLesson,
    pub parsed: Option<&'a ParsedMessage>,
    /// Its class before the batch.
    pub was: Option<Class>,
}

/// If someone teaches a message whose stored lesson is unreadable, this takes the label off that lesson.
/// The teaching then counts as new, and its message replaces the damaged one.
pub fn reopen_unreadable(
    stored: &mut [StoredLesson],
    teachings: &[Teaching],
    unreadable: &HashSet<LessonId>,
) {
    let is_on_purpose = |teaching: &&Teaching| {
        teaching.parsed.is_some() && teaching.label.is_some_and(|label| !label.is_weak())
    };
    for lesson in stored.iter_mut().filter(|lesson| unreadable.contains(&lesson.id)) {
        if teachings.iter().filter(is_on_purpose).any(|teaching| teaching.digest == lesson.digest) {
            lesson.label = None;
        }
    }
}

/// Applies teachings in order to the stored lessons. Returns each one's outcome, and what changed.
pub fn plan_changes<'a>(
    mailbox: Option<&str>,
    teachings: &'a [Teaching],
    stored: Vec<StoredLesson>,
    now: Time,
) -> (Vec<Learned>, Vec<Change<'a>>) {
    let stored: HashMap<Digest, StoredLesson> =
        stored.into_iter().map(|lesson| (lesson.digest, lesson)).collect();
    let (mut changes, mut positions) = (Vec::<Change<'a>>::new(), HashMap::new());
    let outcomes = teachings.iter().map(|Teaching { digest, label, parsed, arrived }| {
        let current = positions
            .get(digest)
            .map(|&position: &usize| &changes[position].lesson)
            .or(stored.get(digest));
        let outcome =
            match (*label, current.and_then(|lesson| Some((lesson.label?, now - lesson.taught)))) {
                (Some(_), None) if parsed.is_some() => Learned::New,
                (Some(new), Some((old, age))) if new.replaces(old, age) => Learned::Relabelled,
                (None, Some(_)) => Learned::Forgotten,
                _ => return Learned::Unchanged,
            };
        let position = *positions.entry(*digest).or_insert_with(|| {
            let lesson = stored.get(digest).cloned().unwrap_or_else(|| StoredLesson {
                id: 0,
                mailbox: mailbox.and_then(MailboxName::new),
                digest: *digest,
                revision: 0,
                label: None,
                arrived: *arrived,
                taught: now,
                before: None,
                fingerprint: parsed.as_ref().map_or(0, |parsed| parsed.message.fingerprint()),
            });
            changes.push(Change {
                was: lesson.label.map(|label| label.class),
                lesson,
                parsed: parsed.as_ref(),
            });
            changes.len() - 1
        });
        (changes[position].lesson.label, changes[position].lesson.taught) = (*label, now);
        outcome
    });
    (outcomes.collect(), changes)
}
