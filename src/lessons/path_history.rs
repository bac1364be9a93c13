//! Tells a move from a restore, by the names and the files that a message has had.
//!
//! A person's move takes the same file to another folder, or makes a new file under a new name. A
//! restore makes a new file under a name that the folder has had before.

use serde::{Deserialize, Serialize};

use super::{MINUTE, Relation, Side, Time};

/// Past this many paths, the first is kept and the oldest of the other former ones goes.
const MAX_ENTRIES: usize = 12;
/// A restore may delete the newer copy this long after it has brought back the older one.
const RESTORING: Time = 10 * MINUTE;

/// Where a copy is: short hashes of its folder's name and of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CopyPath {
    folder: u32,
    name: u32,
}

/// FNV-1a. The store holds its results, so it must not change.
fn short_hash(bytes: &[u8]) -> u32 {
    let step = |hash: u32, &byte: &u8| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
    bytes.iter().fold(0x811c_9dc5, step)
}

impl CopyPath {
    /// Servers and sync tools add sizes and numbers to a name after a comma, so those do not count.
    pub fn new(folder: &str, name: &str) -> Self {
        let folder = short_hash(folder.as_bytes());
        Self { folder, name: short_hash(name.split(',').next().unwrap_or(name).as_bytes()) }
    }
}

/// What a Maildir's file says of where it came from. An IMAP server says none of this.
#[derive(Clone, Copy, Debug, Default)]
pub struct FileClues {
    /// What stays the same when it is renamed or linked, and not when it is copied.
    pub identity: Option<i64>,
    /// How many names it has, here and elsewhere.
    pub links: usize,
    /// It was in the mailbox under another name before it came here.
    pub was_elsewhere: bool,
    /// Its name was given when the message was delivered or filed, and that was not just now.
    pub has_old_name: bool,
    /// Its name has the `U=` with which mbsync and offlineimap number their files.
    pub has_sync_name: bool,
    /// It was made for this path, and has not been renamed or linked since.
    pub is_made_here: bool,
    /// The server's own files in its folder were copied in at the same time, or say that dsync made it.
    pub came_with_index: bool,
    /// It did not come the way that a delivery does, though its times are recent.
    pub looks_copied: bool,
}

/// What else is known of a copy that has appeared.
#[derive(Clone, Copy, Debug, Default)]
pub struct Circumstances {
    /// Its folder has just been replaced by another of the same name.
    pub is_folder_replaced: bool,
    /// Its file also has a name outside the mailbox, as in a backup made of hard links.
    pub is_linked_outside: bool,
    /// Other messages are coming back to this mailbox.
    pub is_restoring: bool,
    /// It is no new delivery, and its folder holds no other copy.
    pub may_be_renumbered: bool,
    /// The side of its folder, if a copy has ever left that side.
    pub returns_to: Option<Side>,
}

/// A path that the message has or had.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "PackedEntry", into = "PackedEntry")]
struct Entry {
    path: CopyPath,
    side: Option<Side>,
    file: Option<u32>,
    /// The message has been seen elsewhere since it left.
    is_former: bool,
}

/// Every message has entries, so they are stored without the names of their fields.
type PackedEntry = (u32, u32, Option<Side>, Option<u32>, bool);

impl From<PackedEntry> for Entry {
    fn from((folder, name, side, file, is_former): PackedEntry) -> Self {
        Self { path: CopyPath { folder, name }, side, file, is_former }
    }
}

impl From<Entry> for PackedEntry {
    fn from(Entry { path, side, file, is_former }: Entry) -> Self {
        (path.folder, path.name, side, file, is_former)
    }
}

/// The paths that a message has had in one mailbox, the latest last.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PathHistory {
    entries: Vec<Entry>,
    restored_at: Option<Time>,
}

fn short_file(identity: Option<i64>) -> Option<u32> {
    identity.map(|identity| short_hash(&identity.to_le_bytes()))
}

impl PathHistory {
    /// Whether the message has or had this path.
    pub fn includes(&self, path: CopyPath) -> bool {
        self.entries.iter().any(|entry| entry.path == path)
    }

    /// How a copy came to this path.
    pub fn relation(&self, path: CopyPath, clues: FileClues, around: Circumstances) -> Relation {
        let file = short_file(clues.identity);
        // A file with several links has moved on from one that it still had.
        let links = self.entries.iter().filter(|entry| file.is_some() && entry.file == file);
        let same_file = links.max_by_key(|entry| !entry.is_former);
        let is_same_file = same_file.is_some() || clues.was_elsewhere;
        let is_in_folder = |entry: &Entry| entry.path.folder == path.folder;
        let current = || self.entries.iter().filter(|entry| !entry.is_former);
        if let Some(entry) = self.entries.iter().find(|entry| entry.path == path) {
            if !entry.is_former || same_file == Some(entry) {
                return Relation::Returned;
            } else if !is_same_file
                || around.is_folder_replaced
                || around.is_linked_outside
                || (around.is_restoring && clues.links > 1)
            {
                return Relation::Restored;
            }
        }
        // A server that has renumbered the folder shows the same copy under a new name.
        if around.may_be_renumbered
            && current().any(is_in_folder)
            && same_file.is_none_or(is_in_folder)
        {
            return Relation::Returned;
        }
        let has_other_file =
            self.entries.iter().any(|entry| entry.file.is_some() && entry.file != file);
        if is_same_file {
            // If the message has several files, say which side this one came from.
            let from = same_file.filter(|_| has_other_file).and_then(|entry| entry.side);
            return Relation::SameFile { from };
        }
        // A server that moves mail by copying it keeps its name.
        let keeps_name = current().any(|entry| entry.path.name == path.name);
        // The history of a message that 0.1.0 knew lacks the paths that it had before the upgrade.
        let is_forgotten = |side| self.entries.iter().all(|entry| entry.side != Some(side));
        let had_this_path = clues.is_made_here && around.returns_to.is_some_and(is_forgotten);
        let is_from_backup = clues.has_old_name && (!keeps_name || had_this_path);
        if around.is_restoring || clues.came_with_index || is_from_backup {
            Relation::Restored
        } else if clues.has_sync_name && (has_other_file || clues.is_made_here) {
            Relation::Synced
        } else if file.is_some() && (has_other_file || clues.is_made_here) {
            Relation::OtherFile
        } else {
            Relation::Unknown { has_been_here: self.entries.iter().any(is_in_folder) }
        }
    }

    /// Whether another file has taken a known copy's place, as in a restore. Setting a flag only renames a file.
    pub fn is_replaced(&self, path: CopyPath, clues: FileClues) -> bool {
        let file = short_file(clues.identity);
        if self.entries.iter().any(|entry| entry.path == path && entry.file.is_some()) {
            !clues.was_elsewhere && self.entries.iter().all(|entry| entry.file != file)
        } else {
            clues.is_made_here
        }
    }

    /// A copy has appeared at this path, or its file was replaced.
    pub fn note(&mut self, path: CopyPath, side: Option<Side>, file: Option<i64>) {
        self.entries.retain(|entry| entry.path != path);
        if self.entries.len() >= MAX_ENTRIES {
            let former = self.entries.iter().skip(1).position(|entry| entry.is_former);
            self.entries.remove(1 + former.unwrap_or(0));
        }
        self.entries.push(Entry { path, side, file: short_file(file), is_former: false });
    }

    /// These are the message's copies now. With none it has only vanished, and may be back.
    pub fn follow(&mut self, copies: &[(CopyPath, Option<Side>)]) {
        let mut moved_files = Vec::new();
        for entry in self.entries.iter_mut().filter(|_| !copies.is_empty()) {
            let present = copies.iter().find(|(path, _)| *path == entry.path);
            moved_files.extend(entry.file.filter(|_| present.is_none() && !entry.is_former));
            (entry.is_former, entry.side) =
                (present.is_none(), present.map_or(entry.side, |copy| copy.1));
        }
        // A copy that was not seen to appear is one that we have moved, or whose folder was renamed.
        for &(path, side) in copies.iter().rev().take(MAX_ENTRIES / 2) {
            if !self.includes(path) {
                self.note(path, side, None);
                self.entries
                    .last_mut()
                    .into_iter()
                    .for_each(|entry| entry.file = moved_files.pop());
            }
        }
    }

    /// A restore has brought back a copy.
    pub fn note_restored(&mut self, now: Time) {
        self.restored_at = Some(now);
    }

    /// Whether a copy that leaves now is probably being deleted by that restore.
    pub fn is_being_restored(&self, now: Time) -> bool {
        self.restored_at.is_some_and(|at| (now - at).abs() <= RESTORING)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEPT: Option<Side> = Some(Side::Kept);
    const JUNK: Option<Side> = Some(Side::Junk);

    /// File 1 was delivered as `a`, and we moved it to Junk as `b`.
    fn filed() -> PathHistory {
        let mut history = PathHistory::default();
        history.note(CopyPath::new("", "a"), KEPT, Some(1));
        history.follow(&[(CopyPath::new(".Junk", "b"), JUNK)]);
        history
    }

    fn relation(history: &PathHistory, folder: &str, name: &str, file: i64) -> Relation {
        let clues = FileClues { identity: Some(file), ..FileClues::default() };
        history.relation(CopyPath::new(folder, name), clues, Circumstances::default())
    }

    #[test]
    fn a_former_name_is_a_move_for_the_same_file_and_a_restore_for_another() {
        assert_eq!(relation(&filed(), "", "a", 1), Relation::SameFile { from: None });
        assert_eq!(relation(&filed(), "", "a,S=10", 2), Relation::Restored);
        assert_eq!(relation(&filed(), "", "c", 2), Relation::OtherFile);
    }

    #[test]
    fn a_hard_link_that_brings_a_former_name_back_during_a_restore_is_no_move() {
        let clues = FileClues { identity: Some(1), links: 2, ..FileClues::default() };
        let relation = |is_restoring| {
            let around = Circumstances { is_restoring, ..Circumstances::default() };
            filed().relation(CopyPath::new("", "a"), clues, around)
        };
        assert_eq!(
            [false, true].map(relation),
            [Relation::SameFile { from: None }, Relation::Restored]
        );
    }

    #[test]
    fn a_copy_that_vanished_has_only_returned_whatever_its_file() {
        let mut history = filed();
        history.follow(&[]);
        assert_eq!(
            [1, 2].map(|file| relation(&history, ".Junk", "b", file)),
            [Relation::Returned; 2]
        );
    }

    #[test]
    fn of_two_files_each_moves_from_its_own_side() {
        let mut history = filed();
        history.note(CopyPath::new("", "a"), KEPT, Some(2));
        assert_eq!(relation(&history, ".Work", "c", 1), Relation::SameFile { from: JUNK });
        assert_eq!(relation(&history, ".Work", "c", 2), Relation::SameFile { from: KEPT });
    }

    #[test]
    fn a_file_that_was_flagged_before_it_was_expunged_can_move_back() {
        let (inbox, junk) = (CopyPath::new("", "a"), CopyPath::new(".Junk", "a"));
        let mut history = PathHistory::default();
        for (path, side) in [(inbox, KEPT), (junk, JUNK), (inbox, KEPT)] {
            history.note(path, side, Some(1));
        }
        history.follow(&[(junk, JUNK)]);
        assert_eq!(relation(&history, "", "a", 1), Relation::SameFile { from: None });
    }

    #[test]
    fn a_path_from_before_the_history_began_is_restored_only_by_a_new_file() {
        let mut history = PathHistory::default();
        history.follow(&[(CopyPath::new("", "b"), KEPT)]);
        let in_junk = |history: &PathHistory, is_made_here, returns_to| {
            let clues = FileClues {
                identity: Some(2),
                has_old_name: true,
                is_made_here,
                ..FileClues::default()
            };
            let around = Circumstances { returns_to, ..Circumstances::default() };
            history.relation(CopyPath::new(".Junk", "b"), clues, around)
        };
        assert_eq!(in_junk(&history, true, JUNK), Relation::Restored);
        assert_eq!(in_junk(&history, true, None), Relation::OtherFile);
        assert_eq!(in_junk(&history, false, JUNK), Relation::Unknown { has_been_here: false });
        history.note(CopyPath::new("", "b"), KEPT, Some(1));
        assert_eq!(in_junk(&history, true, JUNK), Relation::Restored);
    }

    #[test]
    fn a_file_is_replaced_by_another_and_not_by_being_renamed() {
        let path = CopyPath::new(".Junk", "b");
        let file = |identity| FileClues { identity: Some(identity), ..FileClues::default() };
        assert_eq!([1, 2].map(|identity| filed().is_replaced(path, file(identity))), [false, true]);
        assert!(!filed().is_replaced(path, FileClues { was_elsewhere: true, ..file(2) }));
        let upgraded = PathHistory::default();
        assert!(!upgraded.is_replaced(path, file(2)));
        assert!(upgraded.is_replaced(path, FileClues { is_made_here: true, ..file(2) }));
    }

    #[test]
    fn a_long_history_keeps_the_name_of_the_delivery() {
        let mut history = filed();
        (0..99).for_each(|name| history.follow(&[(CopyPath::new("", &name.to_string()), KEPT)]));
        assert_eq!(
            (history.entries.len(), relation(&history, "", "a", 2)),
            (MAX_ENTRIES, Relation::Restored)
        );
    }
}
