//! Gives each Maildir and IMAP account its mailbox in the store.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result};

use super::imap::Account;
use super::maildir::{Maildir, mailbox_name};
use super::services::Services;
use crate::engine::now_nanos;
use crate::store::{Location, Mailbox, NewMailbox};

/// A Maildir or an IMAP account that the settings name.
#[derive(Clone, PartialEq)]
pub(super) enum Source {
    Maildir(Maildir),
    Imap(Box<Account>),
}

impl Source {
    pub fn location(&self) -> Location {
        match self {
            Self::Maildir(maildir) => Location::of_maildir(&maildir.path),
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
    /// `may_be_watched_elsewhere` says that another node may be watching it there.
    fn has_moved_from(
        &self,
        old: &Mailbox,
        accounts: &[Account],
        may_be_watched_elsewhere: bool,
    ) -> bool {
        match (self, &old.location) {
            (Self::Maildir(maildir), Location::Maildir(path)) => Maildir::at(path.as_ref())
                .is_ok_and(|old| old.is_none_or(|old| old.identity == maildir.identity)),
            (Self::Imap(_), Location::Imap(_)) => {
                !may_be_watched_elsewhere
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
    let by_location: HashMap<_, _> =
        stored.iter().map(|mailbox| (&mailbox.location, mailbox)).collect();
    let by_name: HashMap<_, _> = stored.iter().map(|mailbox| (&*mailbox.name, mailbox)).collect();
    let (mut names, mut new, now) = (Vec::<String>::new(), Vec::new(), now_nanos());
    let mut taken = HashSet::new();
    for source in sources {
        let (location, name) = (source.location(), source.name());
        let has_moved_here = |old: &&&Mailbox| {
            let may_be_watched_elsewhere = old.scanned && services.list.is_shared();
            !taken.contains(&name) && source.has_moved_from(old, accounts, may_be_watched_elsewhere)
        };
        let known =
            by_location.get(&location).or_else(|| by_name.get(&*name).filter(has_moved_here));
        let name = match known {
            Some(known) => known.name.to_string(),
            None => {
                // Two mailboxes would have one name, so the second goes by its location.
                let is_taken = by_name.contains_key(&*name) || taken.contains(&name);
                let name = if is_taken { location.to_string() } else { name };
                let is_just_made =
                    || matches!(source, Source::Maildir(maildir) if maildir.is_just_made());
                let since = looked_at.filter(|_| is_just_made()).unwrap_or(now);
                new.push(NewMailbox { name: name.clone(), location: location.clone(), since });
                name
            }
        };
        services.introduce_mailbox(&name, &location);
        taken.insert(name.clone());
        names.push(name);
    }
    let stored = if new.is_empty() {
        stored
    } else {
        services.list.add_mailboxes(&new).await?;
        services.list.mailboxes().await?
    };
    let by_name: HashMap<_, _> = stored.iter().map(|mailbox| (&*mailbox.name, mailbox)).collect();
    let find = |name: &String| {
        by_name
            .get(&**name)
            .copied()
            .cloned()
            .context("a mailbox was erased while it was being added")
    };
    names.iter().map(find).collect()
}
