//! The one rule on who may act for a mailbox: its owner, the mail server, and whoever has the password.
//!
//! For anyone else a request is one for no mailbox, whatever it names and whether or not that exists.

use super::Engine;
use super::request::{Addressing, Asker};

/// What a request may see and leave behind.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Access {
    /// This mailbox's own verdict, and records in its name.
    Mailbox(String),
    /// The verdict for no mailbox, and records for the whole site. The message is for several, or for none.
    Site,
    /// The verdict for no mailbox, and no record.
    Denied,
}

impl Access {
    pub fn mailbox(&self) -> Option<&str> {
        match self {
            Self::Mailbox(name) => Some(name),
            Self::Site | Self::Denied => None,
        }
    }
}

impl Engine {
    pub(super) async fn access(&self, addressing: &Addressing, asker: &Asker) -> Access {
        for recipient in addressing.recipients.iter().filter(|recipient| recipient.is_local) {
            self.note_local_address(&recipient.address, asker);
        }
        let named = match (&addressing.mailbox, &addressing.recipients[..], asker) {
            (Some(name), ..) => Some(name),
            (None, [only], _) => Some(&only.address),
            // A person's own pipe, as in maildrop, need not say whose mail it is.
            (None, [], Asker::User { login, .. }) => login.as_ref(),
            _ => None,
        };
        let mailbox = named.map(|name| self.mailbox_for(name)).filter(|name| !name.is_empty());
        match (asker, mailbox) {
            (Asker::Admin | Asker::MailServer, mailbox) => {
                mailbox.map_or(Access::Site, Access::Mailbox)
            }
            (Asker::User { uid, login }, Some(mailbox))
                if self.is_owner(&mailbox, *uid, login.as_deref()).await =>
            {
                Access::Mailbox(mailbox)
            }
            _ => Access::Denied,
        }
    }

    /// A watched mailbox belongs to the owner of its Maildir, and any other to the person of its name.
    async fn is_owner(&self, mailbox: &str, uid: u32, login: Option<&str>) -> bool {
        if self.correspondents.mailboxes.read().contains(mailbox) {
            return self.correspondents.owners.of(mailbox).await == Some(uid);
        }
        login.is_some_and(|login| login.eq_ignore_ascii_case(mailbox))
    }
}
