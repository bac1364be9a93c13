//! The `[watch]` section of the configuration.

use serde::Deserialize;

use super::imap::Account;
use crate::lessons::FolderNames;

/// Which mailboxes are watched, and what may be done in them.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Paths of Maildirs, which may hold `*`, `?` and `[...]`.
    pub maildirs: Vec<String>,
    /// IMAP accounts.
    pub imap: Vec<Account>,
    /// Mailboxes in which nothing is moved.
    pub never_move: Vec<NamePattern>,
    /// Mailboxes from which nothing is learned.
    pub never_learn: Vec<NamePattern>,
    /// Mailboxes in which new ham is sorted into folders.
    pub sort: Vec<NamePattern>,
    /// A site's own names for special folders.
    pub folders: FolderNames,
    /// Log moves, and make none.
    #[serde(skip)]
    pub dry_run: bool,
}

/// A mailbox's name, which may hold `*`, `?` and `[...]`.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct NamePattern(glob::Pattern);

impl TryFrom<String> for NamePattern {
    type Error = glob::PatternError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        glob::Pattern::new(&text.to_lowercase()).map(Self)
    }
}

/// Whether any of the patterns matches a mailbox's name, in either case.
pub(super) fn is_listed(patterns: &[NamePattern], mailbox: &str) -> bool {
    patterns.iter().any(|NamePattern(pattern)| pattern.matches(&mailbox.to_lowercase()))
}
