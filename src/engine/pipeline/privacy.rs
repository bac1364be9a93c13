//! The one rule on who may act for a mailbox: its owner, the mail server, and whoever has the password.
//!
//! Anyone else gets the site's verdict, whichever mailbox they name, and cannot tell whether it exists.

use super::request::{Addressing, Asker};
use crate::engine::directory::addresses::Directory;
use crate::engine::directory::mailboxes::Mailboxes;
use crate::store::MailboxName;

/// What a request may see and leave behind.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Access {
    /// This mailbox's own verdict, and records in its name.
    Mailbox(MailboxName),
    /// The site's verdict, which is recorded for no mailbox. The message has several recipients, or none.
    Site,
    /// The site's verdict, which is not kept.
    Denied,
}

impl Access {
    pub fn mailbox(&self) -> Option<&str> {
        match self {
            Self::Mailbox(name) => Some(name),
            Self::Site | Self::Denied => None,
        }
    }

    /// What a request with this addressing and this asker may do.
    pub async fn of(directory: &Directory, addressing: &Addressing, asker: &Asker) -> Access {
        for recipient in addressing
            .recipients
            .iter()
            .filter(|recipient| recipient.is_local && asker.is_trusted())
        {
            directory.note_local_address(&recipient.address);
        }
        let named = match (&addressing.mailbox, &addressing.recipients[..], asker) {
            (Some(name), ..) => Some(name),
            (None, [only], _) => Some(&only.address),
            // A person's own pipe, as in maildrop, need not say whose mail it is.
            (None, [], Asker::User { login, .. }) => login.as_ref(),
            _ => None,
        };
        let mailbox = named.and_then(|name| directory.mailbox_for(name));
        match (asker, mailbox) {
            (Asker::Admin | Asker::MailServer, mailbox) => {
                mailbox.map_or(Access::Site, Access::Mailbox)
            }
            (Asker::User { uid, login }, Some(mailbox))
                if is_owner(&directory.mailboxes, &mailbox, *uid, login.as_deref()).await =>
            {
                Access::Mailbox(mailbox)
            }
            _ => Access::Denied,
        }
    }
}

/// A watched mailbox belongs to the owner of its Maildir, and any other to the person of its name.
async fn is_owner(mailboxes: &Mailboxes, mailbox: &str, uid: u32, login: Option<&str>) -> bool {
    if mailboxes.is_watched(mailbox) {
        return mailboxes.owners.of(mailbox).await == Some(uid);
    }
    login.is_some_and(|login| login.eq_ignore_ascii_case(mailbox))
}
