//! What can be seen of one copy of a message: its flags, its side, and how it came there.

use std::num::NonZeroI64;

use serde::{Deserialize, Serialize};

use super::{Label, Role, Source, Time};
use crate::model::Class;

/// A copy's flags.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Flags {
    /// It was read.
    pub seen: bool,
    /// It was answered.
    pub answered: bool,
    /// It waits to be expunged, and counts as gone.
    pub deleted: bool,
    /// What a keyword such as `$Junk` or `NonJunk` calls it.
    pub keyword: Option<Class>,
}

impl Flags {
    /// What these keywords call a message, if they agree.
    pub fn keyword_among<'a>(keywords: impl Iterator<Item = &'a str>) -> Option<Class> {
        let class = |keyword: &str| match keyword.to_ascii_lowercase().as_str() {
            "$junk" | "junk" => Some(Class::Spam),
            "$notjunk" | "notjunk" | "nonjunk" => Some(Class::Ham),
            _ => None,
        };
        let mut classes = keywords.filter_map(class);
        classes.next().filter(|&first| classes.all(|class| class == first))
    }
}

/// The two groups of folders. An owner's move from one to the other is a lesson.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Side {
    /// The Inbox or a kept folder.
    Kept,
    /// Junk.
    Junk,
}

impl Side {
    pub(super) fn other(self) -> Self {
        if self == Self::Kept { Self::Junk } else { Self::Kept }
    }
}

impl Role {
    /// Which side a folder is on, if any.
    pub fn side(self) -> Option<Side> {
        match self {
            Self::Inbox | Self::Kept => Some(Side::Kept),
            Self::Junk => Some(Side::Junk),
            Self::Sent | Self::Trash => None,
        }
    }
}

/// How a copy came to be where it is, as far as its file or its server can tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// It was there before the mailbox's first scan.
    FirstScan {
        /// Whether it may teach, now or once it has been kept long enough.
        chosen: bool,
    },
    /// It looks like new mail.
    Delivered,
    /// It is older than its time in this folder, so someone imported it or put it there.
    Placed,
}

/// How a copy of a known message relates to its other copies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    /// It is back where the message last was, as after an outage.
    Returned,
    /// It was brought back from a backup.
    Restored,
    /// It is a known file, renamed or linked.
    SameFile {
        /// Where that file was, if the message has had several.
        from: Option<Side>,
    },
    /// It is a new file under a new name: a client has appended it, or it was delivered again.
    OtherFile,
    /// It is a new file that mbsync or offlineimap wrote, which is how they repeat a move made on the server.
    Synced,
    /// There is no file to go by.
    Unknown {
        /// Whether the message has been in this folder before.
        has_been_here: bool,
    },
}

impl Default for Relation {
    fn default() -> Self {
        Self::Unknown { has_been_here: false }
    }
}

/// A copy of a message that was not in its folder before.
#[derive(Clone, Copy, Debug)]
pub struct Sighting {
    /// What the folder is for.
    pub role: Role,
    /// The copy's flags.
    pub flags: Flags,
    /// How it came there.
    pub origin: Origin,
    /// When the message reached the mailbox.
    pub arrived: Time,
    /// The time of its file, or of its arrival at the IMAP server. A server's own copying keeps that,
    /// and a second delivery does not.
    pub stamp: Option<NonZeroI64>,
    /// A hash of its newest `Received` header, which differs for each delivery.
    pub delivery: Option<NonZeroI64>,
    /// How it relates to the other copies, if the message is known.
    pub relation: Relation,
}

impl Sighting {
    /// What the copy would teach at a first scan.
    pub fn first_lesson(role: Role, flags: Flags) -> Option<Label> {
        let (class, source) = match (role, flags.keyword) {
            _ if flags.deleted => return None,
            (Role::Junk, _) => (Class::Spam, Source::Folder),
            (Role::Inbox | Role::Kept, Some(class)) => (class, Source::Keyword),
            (Role::Inbox, None) if flags.seen => (Class::Ham, Source::Folder),
            (Role::Kept, None) => (Class::Ham, Source::Folder),
            _ => return None,
        };
        Some(Label { class, source })
    }
}
