//! Puts a mailbox's unread backlog in the order in which to handle it, and chooses a first scan's lessons.

use crate::lessons::{Flags, Role, Sighting, Time, choose_first_lessons};

/// A first scan reads this many of the newest letters in Sent for their recipients.
const MAX_LETTERS: usize = 5000;

/// What is known of a new copy before it is read.
#[derive(Clone, Copy)]
pub(super) struct Waiting {
    pub role: Role,
    pub flags: Flags,
    pub arrived: Time,
    /// It was there before the first scan.
    pub is_old: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Turn {
    /// What has left or changed explains what has appeared.
    Known,
    New,
    /// A message in Trash may have been copied elsewhere first.
    NewInTrash,
    /// The lessons' facts depend on whom the owner has written to.
    Letter,
    Lesson,
    /// It teaches nothing yet, and may later.
    Undecided,
    Rest,
}

/// The items in order, newest first within each turn, and whether each may teach at a first scan.
/// `describe` gives nothing for an item that is no new copy. `limit` is for the lessons of each class.
pub(super) fn order<T>(
    items: Vec<T>,
    describe: impl FnMut(&T) -> Option<Waiting>,
    limit: usize,
) -> Vec<(T, bool)> {
    let described: Vec<_> = items.iter().map(describe).collect();
    let candidate = |waiting: &Option<Waiting>| match waiting.filter(|waiting| waiting.is_old) {
        Some(old) => {
            (Sighting::first_lesson(old.role, old.flags).map(|label| label.class), old.arrived)
        }
        None => (None, 0),
    };
    let chosen = choose_first_lessons(&described.iter().map(candidate).collect::<Vec<_>>(), limit);
    let rank = |((item, waiting), is_chosen): ((T, Option<Waiting>), bool)| {
        let turn = match waiting {
            None => Turn::Known,
            Some(Waiting { is_old: false, role: Role::Trash, .. }) => Turn::NewInTrash,
            Some(Waiting { is_old: false, .. }) => Turn::New,
            Some(Waiting { role: Role::Sent, .. }) => Turn::Letter,
            Some(_) if is_chosen => Turn::Lesson,
            Some(old) if Sighting::first_lesson(old.role, old.flags).is_none() => Turn::Undecided,
            Some(_) => Turn::Rest,
        };
        ((turn, waiting.map_or(0, |waiting| -waiting.arrived)), item)
    };
    let mut ranked: Vec<_> = items.into_iter().zip(described).zip(chosen).map(rank).collect();
    ranked.sort_by_key(|&(rank, _)| rank);
    let mut letters = 0;
    let decide = |((turn, _), item): ((Turn, Time), T)| {
        letters += usize::from(turn == Turn::Letter);
        (
            item,
            limit > 0
                && (matches!(turn, Turn::Lesson | Turn::Undecided)
                    || (turn == Turn::Letter && letters <= MAX_LETTERS)),
        )
    };
    ranked.into_iter().map(decide).collect()
}
