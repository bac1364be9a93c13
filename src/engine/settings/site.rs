//! The `[site]` section of the configuration.

use anyhow::{Result, ensure};
use serde::Deserialize;

use crate::model::Class;

/// What the admin says of the site.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Site {
    /// The site's own domains.
    pub domains: Vec<Domain>,
    /// The mailboxes to which users forward spam.
    pub spam_reports: Vec<NamedMailbox>,
    /// The mailboxes to which users forward wanted mail that was taken for spam.
    pub ham_reports: Vec<NamedMailbox>,
    /// The mailboxes that nobody has a reason to write to.
    pub traps: Vec<NamedMailbox>,
}

/// What a mailbox is for whose mail teaches by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MailboxUse {
    /// The messages that users forward to it are of this class.
    Reports(Class),
    /// What strangers send to it is spam.
    Trap,
}

impl Site {
    /// The report mailboxes and the traps, as the admin has named them.
    pub fn uses(&self) -> impl Iterator<Item = (&str, MailboxUse)> {
        let lists = [
            (&self.spam_reports, MailboxUse::Reports(Class::Spam)),
            (&self.ham_reports, MailboxUse::Reports(Class::Ham)),
            (&self.traps, MailboxUse::Trap),
        ];
        lists.into_iter().flat_map(|(names, used)| names.iter().map(move |name| (&*name.0, used)))
    }

    /// Says which mailbox has been given two uses, if any.
    pub fn check(&self) -> Result<()> {
        for (name, used) in self.uses() {
            ensure!(
                self.uses().all(|other| other.0 != name || other.1 == used),
                "{name} is in more than one of spam_reports, ham_reports and traps; leave it in one"
            );
        }
        Ok(())
    }
}

/// A mailbox's name or its address, in lower case.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct NamedMailbox(String);

impl TryFrom<String> for NamedMailbox {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let name = text.trim().to_lowercase();
        let (user, domain) =
            name.split_once('@').map_or((&*name, None), |(user, domain)| (user, Some(domain)));
        let is_user = |c: char| c.is_alphanumeric() || ".-_='&#".contains(c);
        if name.contains(['*', '?', '[']) {
            Err(format!("{text:?} is a pattern; list each mailbox by its name or address"))
        } else if user.contains('+') {
            Err(format!(
                "{text:?} has a +detail, and so goes to the same mailbox as the address without it; use a mailbox of its own"
            ))
        } else if user.is_empty()
            || !user.chars().all(is_user)
            || domain.is_some_and(|domain| Domain::try_from(domain.to_owned()).is_err())
        {
            Err(format!("{text:?} is not a mailbox's name or an address like spam@example.org"))
        } else {
            Ok(Self(name))
        }
    }
}

/// A domain, in lower case.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Domain(pub String);

impl TryFrom<String> for Domain {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let name = text.trim().trim_end_matches('.').to_lowercase();
        let is_label = |label: &str| {
            !label.is_empty() && label.chars().all(|c| c.is_alphanumeric() || "-_".contains(c))
        };
        match name.split('.').all(is_label) {
            true => Ok(Self(name)),
            false => Err(format!("{text:?} is not a domain like example.org")),
        }
    }
}
