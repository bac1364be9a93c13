//! Puts a mailbox's unread backlog in the order in which to handle it, and chooses a first scan's lessons.

use crate::lessons::{Flags, Role, Sighting, Time, choose_first_lessons};

/// A first scan reads this many of the newest messages in Sent for their recipients.
const MAX_SENT: usize = 5000;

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
enum Priority {
    /// What has left or changed explains what has appeared.
    Known,
    New,
    /// A message in Trash may have been copied elsewhere first.
    NewInTrash,
    /// The lessons' facts depend on whom the owner has written to.
    Sent,
    Lesson,
    /// It teaches nothing yet, and may later.
    Undecided,
    Rest,
}

/// The items in order, newest first within each priority, and whether each may teach at a first scan.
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
        let priority = match waiting {
            None => Priority::Known,
            Some(Waiting { is_old: false, role: Role::Trash, .. }) => Priority::NewInTrash,
            Some(Waiting { is_old: false, .. }) => Priority::New,
            Some(Waiting { role: Role::Sent, .. }) => Priority::Sent,
            Some(_) if is_chosen => Priority::Lesson,
            Some(old) if Sighting::first_lesson(old.role, old.flags).is_none() => {
                Priority::Undecided
            }
            Some(_) => Priority::Rest,
        };
        ((priority, waiting.map_or(0, |waiting| -waiting.arrived)), item)
    };
    let mut ranked: Vec<_> = items.into_iter().zip(described).zip(chosen).map(rank).collect();
    ranked.sort_by_key(|&(rank, _)| rank);
    let mut sent = 0;
    let decide = |((priority, _), item): ((Priority, Time), T)| {
        sent += usize::from(priority == Priority::Sent);
        (
            item,
            limit > 0
                && (matches!(priority, Priority::Lesson | Priority::Undecided)
                    || (priority == Priority::Sent && sent <= MAX_SENT)),
        )
    };
    ranked.into_iter().map(decide).collect()
}
