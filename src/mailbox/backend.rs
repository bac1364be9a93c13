//! What a Maildir and an IMAP account both offer a tracker, and what they tell it.

use std::ops::Deref;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::dns::Signed;
use crate::features::ParsedMessage;
use crate::lessons::{FileClues, Origin, Sighting, Time};
use crate::message::Digest;
use crate::store::{Folder, FolderId, FoundFolder, MessageCopy};

/// Reads and moves a mailbox's messages.
pub(super) trait MailboxBackend: Send {
    /// What holds a message in memory.
    type Bytes: Deref<Target = [u8]> + Send;

    /// A copy's bytes, or nothing if it is gone or unreadable. An error means that the mailbox is out of reach.
    fn read(
        &mut self,
        folder: &Folder,
        copy: &MessageCopy,
    ) -> impl Future<Output = Result<Option<Self::Bytes>>> + Send;
    /// Moves a copy to another folder. With `only_unread`, one that has been read counts as gone.
    fn relocate(
        &mut self,
        folder: &Folder,
        copy: &MessageCopy,
        target: &Folder,
        only_unread: bool,
    ) -> impl Future<Output = Result<Moved>> + Send;
    /// Whether mail that can wait may be read now. A provider limits what is downloaded in a day.
    fn has_budget(&self) -> bool {
        true
    }
    /// The name of the folder that the server itself calls Junk, if it says.
    fn official_junk(&self) -> Option<&str> {
        None
    }
    /// Makes a Junk folder, unless one has appeared under that name.
    fn create_junk(&mut self) -> impl Future<Output = Result<FoundFolder>> + Send;
}

/// How a move ended.
pub(super) enum Moved {
    /// It was made. The new copy is given if its name is known.
    Done(Option<MessageCopy>),
    /// A mail client got there first.
    Gone,
    /// The folder to move to is no longer there.
    NoTarget,
}

/// A copy that the store does not know.
pub(super) struct Appearance {
    pub copy: MessageCopy,
    pub sighting: Sighting,
    pub clues: FileClues,
    /// When it came to its folder.
    pub moved_at: Time,
    pub parsed: ParsedMessage,
    /// Its signatures, if it has just been delivered and is to be looked up in DNS.
    pub signed: Option<Signed>,
    pub digest: Digest,
    /// What identifies the message if a client has rewritten it.
    pub fingerprint: i64,
    /// Its file has a name that we gave it.
    pub is_our_file: bool,
    /// How long it has been put off.
    pub waited: Duration,
    /// When reading it began.
    pub started: Instant,
}

impl Appearance {
    /// A copy that may be half of a move waits for the other half, but not for long if it looks like
    /// new mail.
    pub fn can_wait(&self) -> bool {
        let Sighting { origin, flags, arrived, .. } = self.sighting;
        let looks_new = origin == Origin::Delivered && !flags.seen && self.moved_at - arrived < 10;
        self.waited < Duration::from_secs(if looks_new { 3 } else { 120 })
    }
}

/// How folders differ from what the store knows.
#[derive(Default)]
pub(super) struct Observed {
    pub left: Vec<(Digest, FolderId, String)>,
    pub reflagged: Vec<(Digest, MessageCopy)>,
    /// Known copies whose files may have been replaced, each with what its file says.
    pub files: Vec<(Digest, MessageCopy, FileClues)>,
    pub appeared: Vec<Appearance>,
}
