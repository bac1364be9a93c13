//! The name of a mailbox.

use serde::{Deserialize, Serialize};

/// A mailbox's name, which is never empty. Mail that belongs to no mailbox has `None`.
///
/// In the tables "no mailbox" is the empty text, because unique keys treat each NULL as different.
/// Only the store's queries know that.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct MailboxName(String);

impl MailboxName {
    /// The name, unless the text is empty.
    pub fn new(name: &str) -> Option<Self> {
        (!name.is_empty()).then(|| Self(name.to_owned()))
    }
}

impl std::ops::Deref for MailboxName {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl std::fmt::Display for MailboxName {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(out)
    }
}

impl From<MailboxName> for String {
    fn from(name: MailboxName) -> Self {
        name.0
    }
}
