//! Gives each Maildir and IMAP account its mailbox in the store.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result};

use super::imap::Account;
use super::maildir::{Maildir, mailbox_name};
use super::services::Services;
use crate::engine::now_nanos;
use crate::store::Mailbox;

/// Where a mailbox's mail is.
#[derive(Clone, PartialEq)]
pub(super) enum Source {
    Maildir(Maildir),
    Imap(Box<Account>),
}

impl Source {
    pub fn location(&self) -> String {
        match self {
            Self::Maildir(maildir) => maildir.path.to_string_lossy().into_owned(),
            Self::Imap(account) => account.location(),
        }
    }

    fn name(&self) -> String {
        match self {
            Self::Maildir(maildir) => mailbox_name(&maildir.path),
            Self::Imap(account) => account.user.to_lowercase(),
        }
    }

    /// Whether this is a mailbox that was known under another path, or on a host that is no longer named.
    /// `may_be_anothers` says that another node may be watching it there.
    fn has_moved_from(&self, old: &Mailbox, accounts: &[Account], may_be_anothers: bool) -> bool {
        match (self, old.location.starts_with('/')) {
            (Self::Maildir(maildir), true) => Maildir::at(Path::new(&old.location))
                .is_ok_and(|old| old.is_none_or(|old| old.identity == maildir.identity)),
            (Self::Imap(_), false) => {
                !may_be_anothers
                    && accounts.iter().all(|account| account.location() != old.location)
            }
            _ => false,
        }
    }
}

/// Each source's mailbox, stored if it is new. One that has moved still has its old location.
/// `looked_at` is when they were last seen not to exist.
pub(super) async fn register(
    services: &Services,
    sources: &[Source],
    accounts: &[Account],
    looked_at: Option<i64>,
) -> Result<Vec<Mailbox>> {
    let stored = services.list.mailboxes().await?;
    let by_location: HashMap<&str, &Mailbox> =
        stored.iter().map(|mailbox| (mailbox.location.as_str(), mailbox)).collect();
    let mut by_name: HashMap<String, Mailbox> =
        stored.iter().map(|mailbox| (mailbox.name.clone(), mailbox.clone())).collect();
    let (mut mailboxes, now) = (Vec::new(), now_nanos());
    for source in sources {
        let (location, name) = (source.location(), source.name());
        let since = || {
            looked_at
                .filter(|_| matches!(source, Source::Maildir(maildir) if maildir.is_newborn()))
                .unwrap_or(now)
        };
        let new = |name: String| Mailbox {
            id: 0,
            name,
            location: location.clone(),
            since: since(),
            scanned: false,
            active_at: 0,
        };
        let mailbox = match (by_location.get(location.as_str()), by_name.get(&name)) {
            (Some(&known), _) => known.clone(),
            (None, Some(old))
                if source.has_moved_from(
                    old,
                    accounts,
                    old.scanned && services.list.is_shared(),
                ) =>
            {
                old.clone()
            }
            // Two mailboxes would have one name, so the second goes by its location.
            (None, Some(_)) => new(location.clone()),
            (None, None) => new(name),
        };
        services.introduce_mailbox(&mailbox.name, &location);
        by_name.insert(mailbox.name.clone(), Mailbox { location, ..mailbox.clone() });
        mailboxes.push(mailbox);
    }
    let new: Vec<_> = mailboxes.iter().filter(|mailbox| mailbox.id == 0).cloned().collect();
    if new.is_empty() {
        return Ok(mailboxes);
    }
    services.list.add_mailboxes(&new).await?;
    let stored = services.list.mailboxes().await?;
    let stored: HashMap<_, _> = stored.iter().map(|mailbox| (&mailbox.name, mailbox)).collect();
    let numbered = |mailbox: &Mailbox| {
        stored
            .get(&mailbox.name)
            .copied()
            .cloned()
            .context("a mailbox was erased while it was being added")
    };
    mailboxes.iter().map(numbered).collect()
}
