//! Looks at this machine's mail software, and shows what it found. It changes nothing, and looks up no name.

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;

use super::dialog::Dialog;
use super::dovecot::Dovecot;
use super::exim::Exim;
use super::mail::Mail;
use super::postfix::Postfix;
use super::programs::running;

/// Another spam filter.
pub(super) struct OtherFilter {
    pub name: &'static str,
    /// Its name as `earlier_filter`.
    pub key: &'static str,
    /// How the names of its processes start.
    process: &'static str,
}

const FILTERS: [OtherFilter; 5] = [
    OtherFilter { name: "Rspamd", key: "rspamd", process: "rspamd" },
    OtherFilter { name: "SpamAssassin", key: "spamassassin", process: "spamd" },
    OtherFilter { name: "SpamAssassin", key: "spamassassin", process: "spampd" },
    OtherFilter { name: "Amavis", key: "amavis", process: "amavisd" },
    // Amavis puts its path in its process name, which the kernel cuts short.
    OtherFilter { name: "Amavis", key: "amavis", process: "/usr/sbin/amavi" },
];
/// The processes that resolve names themselves. systemd-resolved and dnsmasq only forward.
const RESOLVERS: [&str; 4] = ["unbound", "kresd", "pdns_recursor", "named"];
/// Of the domains, this many are shown.
const SHOWN: usize = 8;

pub(super) struct Machine {
    pub postfix: Option<Postfix>,
    pub exim: Option<Exim>,
    pub dovecot: Option<Dovecot>,
    pub mail: Mail,
    pub domains: Vec<String>,
    pub other_filter: Option<&'static OtherFilter>,
    /// The program that resolves names on 127.0.0.1.
    pub resolver: Option<&'static str>,
    /// Why a program that is installed could not be asked.
    faults: Vec<anyhow::Error>,
}

/// Whether a name in a mail server's list is a domain, and not a pattern, an address or a name for loopback.
fn is_mail_domain(name: &str) -> bool {
    let is_label =
        |label: &str| !label.is_empty() && label.chars().all(|c| c.is_alphanumeric() || c == '-');
    name.contains('.')
        && name.split('.').all(is_label)
        && !name.starts_with("localhost.")
        && !name.ends_with(".localdomain")
}

/// Whether the kernel's table of UDP sockets has one that serves 127.0.0.1:53.
fn serves_dns(sockets: &str) -> bool {
    let loopback = format!("{:08X}:0035", u32::from_ne_bytes([127, 0, 0, 1]));
    let mut addresses = sockets.lines().filter_map(|line| line.split_whitespace().nth(1));
    addresses.any(|address| address == loopback || address == "00000000:0035")
}

fn local_resolver(running: &HashSet<String>) -> Option<&'static str> {
    let sockets = std::fs::read_to_string("/proc/net/udp").ok()?;
    RESOLVERS.into_iter().find(|name| running.contains(*name) && serves_dns(&sockets))
}

/// The patterns that the servers' configurations give.
fn given_patterns(postfix: Option<&Postfix>, dovecot: Option<&Dovecot>) -> Vec<String> {
    let dovecot = dovecot.filter(|dovecot| dovecot.format != "mbox");
    let mut patterns = dovecot.map(|dovecot| dovecot.patterns.clone()).unwrap_or_default();
    if let Some(Postfix { home_maildir, spool, .. }) = postfix {
        let escape = glob::Pattern::escape;
        let in_homes = home_maildir.as_ref().map(|name| format!("/home/*/{}", escape(name)));
        patterns.extend(in_homes.or_else(|| Some(format!("{}/*", escape(spool.as_ref()?)))));
    }
    patterns
}

fn found<T>(outcome: Result<Option<T>>, faults: &mut Vec<anyhow::Error>) -> Option<T> {
    outcome.map_err(|cause| faults.push(cause)).ok()?
}

impl Machine {
    /// If `patterns` are given, it does not look for others.
    pub fn survey(patterns: &[String]) -> Self {
        let mut faults = Vec::new();
        let postfix = found(Postfix::find(), &mut faults);
        let exim = found(Exim::find(), &mut faults);
        let dovecot = found(Dovecot::find(), &mut faults);
        let mail = if !patterns.is_empty() {
            Mail::at(patterns)
        } else if dovecot.as_ref().is_some_and(Dovecot::is_opaque) {
            Mail::default()
        } else {
            let base = postfix.as_ref().and_then(|postfix| postfix.virtual_base.as_deref());
            Mail::find(given_patterns(postfix.as_ref(), dovecot.as_ref()), base)
        };
        let mut candidates = mail.domains();
        candidates.retain(|name| is_mail_domain(name));
        let names = postfix.iter().flat_map(|postfix| postfix.domains(&candidates));
        let names = names.chain(exim.iter().flat_map(|exim| exim.domains.clone()));
        let domains: BTreeSet<_> = names.map(|name| name.to_lowercase()).collect();
        let running = running();
        Self {
            domains: domains.into_iter().filter(|name| is_mail_domain(name)).collect(),
            other_filter: FILTERS
                .iter()
                .find(|filter| running.iter().any(|name| name.starts_with(filter.process))),
            resolver: local_resolver(&running),
            postfix,
            exim,
            dovecot,
            mail,
            faults,
        }
    }

    pub fn show(&self, dialog: &Dialog) {
        let row =
            |topic, text: Option<String>| dialog.row(topic, text.as_deref().unwrap_or("none"));
        dialog.say("Found");
        let postfix = self.postfix.as_ref().map(|postfix| format!("Postfix {}", postfix.version));
        row("mail server", postfix.or(self.exim.as_ref().map(|it| format!("Exim {}", it.version))));
        let dovecot =
            self.dovecot.as_ref().map(|Dovecot { version, format, is_encrypted, .. }| {
                let format = if format.is_empty() { "no format set" } else { format };
                format!(
                    "Dovecot {version}, {format}{}",
                    if *is_encrypted { ", encrypted" } else { "" }
                )
            });
        row("IMAP server", dovecot);
        let Mail { patterns, maildirs } = &self.mail;
        let mail = (!patterns.is_empty()).then(|| {
            let owner = self.mail.sole_owner().unwrap_or("their users".into());
            format!("{} in {}, owned by {owner}", maildirs.len(), patterns.join(" and "))
        });
        row("Maildirs", mail);
        let mut domains: Vec<_> = self.domains.iter().take(SHOWN).cloned().collect();
        domains
            .extend((self.domains.len() > SHOWN).then(|| format!("{} in all", self.domains.len())));
        row("domains", (!domains.is_empty()).then(|| domains.join(", ")));
        row("other filter", self.other_filter.map(|filter| filter.name.into()));
        row("own resolver", self.resolver.map(|name| format!("{name} on 127.0.0.1")));
        self.faults.iter().for_each(|fault| dialog.row("not examined", &format!("{fault:#}")));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_real_domains_count() {
        assert!(["example.org", "bücher.example"].into_iter().all(is_mail_domain));
        let others = "localhost localhost.example.org mx.localdomain .example.org !a.example \
                      ana@example.org *.example.org dsearch;/etc/a.b";
        assert_eq!(others.split(' ').find(|name| is_mail_domain(name)), None);
    }

    #[test]
    #[cfg(target_endian = "little")]
    fn the_stub_of_systemd_resolved_is_no_resolver_of_our_own() {
        assert!(serves_dns("  sl  local_address\n 7: 0100007F:0035 00000000:0000 07"));
        assert!(!serves_dns(" 7: 3500007F:0035 00000000:0000 07\n 8: 0100007F:9C40 0100007F:0035"));
    }
}
