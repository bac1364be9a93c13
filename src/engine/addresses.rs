//! Says which mailbox an address stands for.
//!
//! A mailbox may be named by a user alone, as `/home/ana/Maildir` is. Then `ana@` counts as hers only at
//! the site's own domains. Where the admin has named none, those are this host's names, and the domains
//! at which the mail server is known to deliver to her.

use std::sync::LazyLock;

use serde::Deserialize;

use super::Engine;
use super::request::Asker;
use crate::message::Message;

/// What the admin says of the site.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Site {
    /// The site's own domains.
    pub domains: Vec<Domain>,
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

/// This host's names, as far as they can be had without a lookup.
static HOST_NAMES: LazyLock<Vec<Domain>> = LazyLock::new(|| {
    let read = |path: &str| std::fs::read_to_string(path).unwrap_or_default();
    // The packaged unit hides the first.
    let node = Some(read("/proc/sys/kernel/hostname")).filter(|name| !name.is_empty());
    let node = node.unwrap_or_else(|| read("/etc/hostname")).trim().to_owned();
    let mut names = vec!["localhost".to_owned(), read("/etc/mailname")];
    // The host's full name stands beside its short one.
    for line in read("/etc/hosts").lines() {
        let listed = line.split('#').next().unwrap_or_default().split_whitespace().skip(1);
        let is_ours = |name: &&str| name.split('.').next() == Some(&node);
        if listed.clone().any(|name| name == node) {
            names.extend(listed.filter(is_ours).map(Into::into));
        }
    }
    names.into_iter().chain([node]).filter_map(|name| name.try_into().ok()).collect()
});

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

impl Engine {
    /// The mailbox that mail for this address or name goes to: `Ana+shop@example.org` is
    /// `ana@example.org`, or `ana` if only a mailbox of that name is watched and the domain is ours.
    pub fn mailbox_for(&self, recipient: &str) -> String {
        let is_watched = |name: &str| self.correspondents.mailboxes.read().contains(name);
        let recipient = recipient.trim_matches(['<', '>', ' ']);
        if is_watched(recipient) {
            return recipient.to_owned();
        }
        let Some((user, domain)) = split(recipient) else { return recipient.to_lowercase() };
        let address = format!("{user}@{domain}");
        let is_users =
            is_watched(&user) && !is_watched(&address) && self.receives_at(&user, &domain);
        if is_users { user } else { address }
    }

    /// If this names no watched mailbox, the watched one whose name is most like it.
    pub fn nearest_mailbox(&self, name: &str) -> Option<String> {
        let (name, known) = (self.mailbox_for(name), self.correspondents.mailboxes.read());
        let others = known.iter().filter(|_| !known.contains(&name));
        others.min_by_key(|other| (strsim::osa_distance(other, &name), *other)).cloned()
    }

    fn receives_at(&self, mailbox: &str, domain: &str) -> bool {
        let is_among = |domains: &[Domain]| domains.iter().any(|Domain(own)| own == domain);
        match &self.settings.read().site.domains[..] {
            [] => is_among(&HOST_NAMES) || self.has_domain(mailbox, domain),
            named => is_among(named),
        }
    }

    /// Takes the mail server's word that an address is one of its own users'.
    pub(super) fn note_local_address(&self, address: &str, asker: &Asker) {
        if asker.is_trusted()
            && let Some((user, domain)) = split(address)
            && self.correspondents.mailboxes.read().contains(&user)
        {
            self.note_domain(&user, &domain);
        }
    }

    /// Learns a mailbox's domain from a message that was delivered to it.
    pub(super) fn note_delivery(&self, mailbox: &str, message: &Message) {
        if !mailbox.contains('@')
            && let Some((user, domain)) = delivered_to(message).and_then(split)
            && user == mailbox
        {
            self.note_domain(mailbox, &domain);
        }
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
