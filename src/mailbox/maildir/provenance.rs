//! Reads from a file's name and times how it came to be in its folder.

use super::disk::OpenFolder;
use super::names;
use super::times::{NANOS, Times};
use crate::engine::now_nanos;
use crate::lessons::{DAY, FileClues, MINUTE, Origin, Time};
use crate::mailbox::tracker::Tracker;

/// Delivery renames a file into `new` within this long of writing it.
const DELIVERY: Time = 10 * MINUTE;
/// A delivery dates its file at most this many seconds before it makes it.
const BACKDATED: Time = 2;

/// A file that the store does not know, or that may have taken the place of one that it knows.
pub(super) struct NewFile<'a> {
    pub name: &'a str,
    pub times: Times,
    pub is_in_new: bool,
    /// It is in `new`, or an event has shown it there.
    pub was_in_new: bool,
    /// It has had an event, so it has only just come.
    pub has_had_event: bool,
}

/// Whether a file was there before the mailbox's first scan. One from the future was, if our clock is slow.
pub(super) fn is_old(times: Times, tracker: &Tracker) -> bool {
    times.changed < tracker.first_scan_at()
        || (!tracker.mailbox.scanned && times.changed > now_nanos() + DELIVERY * NANOS)
}

impl NewFile<'_> {
    /// A file's time of writing is the message's arrival, and a move or an import keeps it.
    ///
    /// A plain copy of an archive has fresh times. The `Date` is the sender's to choose, so it shows
    /// such a copy only in `cur`, or if the file's name is as old.
    pub fn origin(&self, tracker: &Tracker, date: Option<Time>, chosen: bool) -> Origin {
        let (times, scanned) = (self.times, tracker.mailbox.scanned);
        // What is seen to come is new, whatever two clocks say.
        let is_live = scanned && self.has_had_event;
        if !is_live && is_old(times, tracker) {
            return Origin::FirstScan { chosen };
        }
        let (written, lag) =
            (times.written / NANOS, times.changed.saturating_sub(times.written) / NANOS);
        let was_there = !is_live
            && times.written < tracker.first_scan_at() - if scanned { DELIVERY * NANOS } else { 0 };
        let was_named_earlier = names::given_at(self.name)
            .zip(date)
            .is_some_and(|(named, date)| written - named > DELIVERY && (named - date).abs() < DAY);
        let is_older = match self.is_in_new {
            true => lag > DELIVERY,
            false => lag > 2 * DAY || date.is_some_and(|date| written - date > 7 * DAY),
        };
        let is_copy = was_named_earlier || times.age_at_birth() > DELIVERY;
        if was_there || is_older || is_copy { Origin::Placed } else { Origin::Delivered }
    }

    /// `listed_at` is when the folders were last listed afresh.
    pub fn clues(&self, listed_at: Option<i64>, folder: &OpenFolder) -> FileClues {
        let Times { written, changed, born, .. } = self.times;
        let is_untouched = born.is_some_and(|born| changed - born < NANOS);
        let is_of_delivery = |named: Time| {
            (named - written / NANOS).abs() < MINUTE && changed / NANOS - named > DELIVERY
        };
        // When a whole Maildir is copied, its files get identities that the store has not seen.
        let came_with_folder =
            |(born, made): (i64, i64)| (born - made).abs() < (born - written).min(DAY * NANOS);
        let is_synced = self.times.age_at_birth() > 0 && folder.is_synced(self.name);
        FileClues {
            links: self.times.links,
            identity: Some(self.times.identity()),
            was_elsewhere: self.has_had_event
                && !is_synced
                && born.zip(listed_at).is_some_and(|(born, at)| born < at && at < changed)
                && born.zip(folder.made_at()).is_some_and(came_with_folder),
            has_old_name: names::is_our_name(self.name)
                || names::given_at(self.name).is_some_and(is_of_delivery),
            has_sync_name: names::is_sync_name(self.name),
            is_made_here: is_untouched && self.times.links == 1,
            came_with_index: is_synced
                || born
                    .zip(folder.index_copied_at())
                    .is_some_and(|(born, at)| (born - at).abs() < MINUTE * NANOS),
            looks_copied: self.times.age_at_birth() >= BACKDATED
                || (!self.was_in_new && (is_untouched || self.has_had_event)),
        }
    }
}
