//! Where a watched mailbox's mail is.

use std::fmt;
use std::ops::Deref;
use std::path::Path;

/// Where a watched mailbox's mail is. Either kind can be read as the text that the store keeps.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Location {
    /// A Maildir's absolute path.
    Maildir(String),
    /// An IMAP account, as `imap://USER@HOST`.
    Imap(String),
}

impl Location {
    /// The Maildir at an absolute path.
    pub fn of_maildir(path: &Path) -> Self {
        Self::Maildir(path.to_string_lossy().into_owned())
    }

    /// The IMAP account of a user on a host.
    pub fn of_account(user: &str, host: &str) -> Self {
        Self::Imap(format!("imap://{user}@{}", host.to_lowercase()))
    }

    pub(super) fn from_stored(text: String) -> Self {
        if text.starts_with("imap://") { Self::Imap(text) } else { Self::Maildir(text) }
    }

    /// Its path, if it is a Maildir.
    pub fn maildir(&self) -> Option<&Path> {
        match self {
            Self::Maildir(path) => Some(Path::new(path)),
            Self::Imap(_) => None,
        }
    }
}

impl Deref for Location {
    type Target = str;

    fn deref(&self) -> &str {
        let (Self::Maildir(text) | Self::Imap(text)) = self;
        text
    }
}

impl fmt::Display for Location {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(self)
    }
}
