//! Says which mailbox an address stands for.
//!
//! A mailbox may be named by a user alone, as `/home/ana/Maildir` is. An address such as `ana@example.org`
//! then stands for it only if the domain is one of the site's own. If the admin has named none, those are
//! this host's names, and the domains at which the mail server is known to deliver to that mailbox.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;

use super::correspondents::Correspondents;
use super::host_names::HOST_NAMES;
use super::mailboxes::Mailboxes;
use super::traffic::TrafficLog;
use crate::engine::node::hash_key::HashKey;
use crate::engine::node::state::StateDir;
use crate::engine::settings::current::CurrentSettings;
use crate::engine::settings::site::{Domain, MailboxUse};
use crate::lessons::Time;
use crate::message::Message;
use crate::message::addresses;
use crate::store::{MailboxName, Store};

/// A letter to more people than this says nothing of any one of them.
const MAX_RECIPIENTS: usize = 50;

/// The layout of the copy in the state folder. A copy with another layout is ignored.
const COPY_FORMAT: u32 = 2;

/// The user and the domain of an address, in lower case and without a `+detail`.
fn split(address: &str) -> Option<(String, String)> {
    let (local, domain) = address.trim_matches(['<', '>', ' ']).rsplit_once('@')?;
    let user = local.split('+').next().unwrap_or(local);
    Some((user.to_lowercase(), domain.trim_end_matches('.').to_lowercase()))
}

/// The address to which our own server delivered a stored message. Only the headers down to its newest
/// `Received` are that server's. The others may be the sender's.
fn delivered_to(message: &Message) -> Option<&str> {
    let mut is_delivered = false;
    for (name, value) in message.headers.iter() {
        match name {
            "delivered-to" | "envelope-to" => return Some(value),
            "return-path" => is_delivered = true,
            "received" if is_delivered => {
                let mut words = value.split_whitespace().skip_while(|&word| word != "for");
                return words.nth(1).map(|address| address.trim_end_matches(';'));
            }
            "received" | "from" => break,
            _ => {}
        }
    }
    None
}

/// The mailboxes, their correspondents and their recent traffic. It is all in memory, and so also serves `eval`, which has no store.
pub struct Directory {
    settings: CurrentSettings,
    pub mailboxes: Arc<Mailboxes>,
    pub correspondents: Correspondents,
    pub traffic: TrafficLog,
    /// The last attempt to write the copy in the state folder failed.
    is_copy_behind: AtomicBool,
}

impl Directory {
    /// A directory that knows no mailbox yet.
    pub fn new(settings: &CurrentSettings, key: &HashKey) -> Arc<Self> {
        let mailboxes = Arc::new(Mailboxes::new(key.clone()));
        let correspondents = Correspondents::new(key.clone(), Arc::clone(&mailboxes));
        Arc::new(Self {
            settings: settings.clone(),
            traffic: TrafficLog::new(key.clone(), Arc::clone(&mailboxes)),
            mailboxes,
            correspondents,
            is_copy_behind: false.into(),
        })
    }

    /// The mailbox that mail for this address or name goes to: `Ana+shop@example.org` is
    /// `ana@example.org`, or `ana` if only a mailbox of that name is watched and the domain is ours.
    /// A blank recipient names no mailbox.
    pub fn mailbox_for(&self, recipient: &str) -> Option<MailboxName> {
        let is_watched = |name: &str| self.mailboxes.is_watched(name);
        let recipient = recipient.trim_matches(['<', '>', ' ']);
        if is_watched(recipient) {
            return MailboxName::new(recipient);
        }
        let Some((user, domain)) = split(recipient) else {
            return MailboxName::new(&recipient.to_lowercase());
        };
        let address = format!("{user}@{domain}");
        let is_users =
            is_watched(&user) && !is_watched(&address) && self.receives_at(&user, &domain);
        MailboxName::new(if is_users { &user } else { &address })
    }

    /// The names and addresses by which rules can mean a recipient, the most exact first. A mailbox whose name
    /// has no domain gets that from a message that was delivered to it, or else the site's first.
    pub fn names_of(&self, recipient: &str, message: &Message) -> Vec<String> {
        let mailbox = self.mailbox_for(recipient).map(String::from).unwrap_or_default();
        let delivered =
            || delivered_to(message).and_then(split).filter(|(user, _)| *user == mailbox);
        let assumed =
            || Some((mailbox.clone(), self.settings.get().site.domains.first()?.0.clone()));
        let address = split(recipient).or_else(delivered).or_else(assumed);
        [recipient.into(), mailbox]
            .into_iter()
            .chain(address.map(|(user, domain)| format!("{user}@{domain}")))
            .collect()
    }

    /// What a mailbox is for, if the admin has named it as a report mailbox or a trap.
    pub fn use_of(&self, mailbox: &str) -> Option<MailboxUse> {
        let user = |name: &str| name.split('@').next().unwrap_or_default().to_lowercase();
        let is_it = |named: &str| {
            user(named) == user(mailbox)
                && self.mailbox_for(named).is_some_and(|name| name.eq_ignore_ascii_case(mailbox))
        };
        self.settings.get().site.uses().find(|(named, _)| is_it(named)).map(|(_, used)| used)
    }

    /// Whether an address is known to reach one of the site's mailboxes that is no trap.
    pub fn is_real_mailbox(&self, address: &str) -> bool {
        let Some(mailbox) = self.mailbox_for(address) else { return false };
        let is_own = |(_, domain): (String, String)| {
            self.settings.get().site.domains.contains(&Domain(domain))
        };
        (self.mailboxes.is_watched(&mailbox) || split(address).is_some_and(is_own))
            && self.use_of(&mailbox) != Some(MailboxUse::Trap)
    }

    fn receives_at(&self, mailbox: &str, domain: &str) -> bool {
        let is_among = |domains: &[Domain]| domains.iter().any(|Domain(own)| own == domain);
        match &self.settings.get().site.domains[..] {
            [] => is_among(&HOST_NAMES) || self.correspondents.has_domain(mailbox, domain),
            named => is_among(named),
        }
    }

    /// Notes that the mail server delivers this address to a local user. Only the mail server or an admin may say so.
    pub fn note_local_address(&self, address: &str) {
        if let Some((user, domain)) = split(address)
            && self.mailboxes.is_watched(&user)
        {
            self.correspondents.note_domain(&user, &domain);
        }
    }

    /// Learns a mailbox's domain from a message that was delivered to it.
    pub fn note_delivery(&self, mailbox: &str, message: &Message) {
        if !mailbox.contains('@')
            && let Some((user, domain)) = delivered_to(message).and_then(split)
            && user == mailbox
        {
            self.correspondents.note_domain(mailbox, &domain);
        }
    }

    /// Makes correspondents of those in the `To`, `Cc` and `Bcc` of a letter from a mailbox's Sent folder.
    pub fn note_sent(&self, mailbox: &str, letter: &Message, sent: Time) {
        let listed = ["to", "cc", "bcc"].into_iter().flat_map(|name| letter.headers.all(name));
        let recipients: Vec<_> = listed.flat_map(addresses).map(|to| to.address).collect();
        self.note_letter(mailbox, letter, &recipients, sent);
    }

    /// Notes whom a mailbox's letter goes to, without waiting for the store.
    ///
    /// Spam often forges its recipient's own address, and auto-replies answer spam, so neither counts.
    pub fn note_letter(
        &self,
        mailbox: &str,
        letter: &Message,
        recipients: &[impl AsRef<str>],
        sent: Time,
    ) {
        if letter.is_automatic() {
            return;
        }
        self.traffic.note_letter(mailbox, letter, sent);
        if recipients.len() > MAX_RECIPIENTS {
            return;
        }
        let from = letter.sender().map(|sender| sender.address);
        let is_other = |address: &&str| {
            from.is_none_or(|from| !address.eq_ignore_ascii_case(from))
                && self.mailbox_for(address).as_deref() != Some(mailbox)
        };
        for address in recipients.iter().map(AsRef::as_ref).filter(is_other) {
            self.correspondents.note_recipient(mailbox, address, sent);
        }
    }

    /// Stores the correspondents and the traffic that are only in memory.
    pub async fn save(&self, store: &Store) -> Result<()> {
        self.correspondents.save(store).await?;
        self.traffic.recent.save(store).await
    }

    /// Loads the copy in the state folder, for a node that starts while its store cannot be reached.
    pub fn load_copy(&self, state: &StateDir) {
        if let Ok(Some(bytes)) = state.read_correspondents()
            && let Ok((COPY_FORMAT, names, since)) = postcard::from_bytes(&bytes)
        {
            self.mailboxes.restore(names);
            self.correspondents.restore(since);
        }
    }

    /// Writes that copy, if anything has changed.
    pub fn save_copy(&self, state: &StateDir) -> Result<()> {
        let is_behind = self.is_copy_behind.swap(false, Ordering::Relaxed);
        if !(is_behind | self.mailboxes.take_news() | self.correspondents.take_news()) {
            return Ok(());
        }
        let copy = (COPY_FORMAT, self.mailboxes.snapshot(), self.correspondents.snapshot());
        let written = state.write_correspondents(&postcard::to_vec(&copy)?);
        written.inspect_err(|_| self.is_copy_behind.store(true, Ordering::Relaxed))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_our_own_servers_headers_say_where_mail_was_delivered() {
        for (headers, address) in [
            ("Return-Path: <>\nDelivered-To: ana@a.example\nReceived: x", Some("ana@a.example")),
            ("Return-Path: <>\nReceived: by mx for <ana@b.example>; Sat", Some("<ana@b.example>")),
            ("Return-Path: <>\nReceived: by mx; Sat\nDelivered-To: ana@forged.example", None),
            ("Received: by out for <ana@far.example>; Sat", None),
        ] {
            assert_eq!(delivered_to(&Message::read(format!("{headers}\n\n").as_bytes())), address);
        }
    }
}
