//! A small internet on loopback: NSD with the zone in `tests/root.zone`, and senders who sign their mail.

use std::collections::BTreeSet;
use std::process::Command;
use std::sync::Arc;

use hickory_resolver::proto::op::{Message, Query};
use hickory_resolver::proto::rr::{Name, RecordType};
use rustix::process::Signal;

use super::dns_relay::{RELAY, Relay, SERVER, ask_server};
use super::servers::again_under;
use super::{Daemon, Kind, Site, feed, invent, succeeded, text, wait_for};

/// The host that may send for `far.example`.
pub const FAR: &str = "192.0.2.7";
/// A host without a name, that may send for no domain.
pub const STRANGER: &str = "198.51.100.9";
pub const SENDER: &str = "kim@far.example";

pub struct Internet {
    pub relay: Arc<Relay>,
    server: Daemon,
    files: Site,
}

/// Runs the calling test in a network namespace that holds only loopback.
pub fn with_internet(test: impl FnOnce(&Internet)) {
    if std::env::var_os("IN_PRIVATE_NETWORK").is_some() {
        return test(&Internet::start());
    }
    let script = ["--net", "sh", "-c", "ip link set lo up && exec \"$@\"", "sh"];
    again_under(Command::new("unshare").args(script).env("IN_PRIVATE_NETWORK", "1"));
}

fn sender(files: &Site, arguments: &[&str], message: &str) -> String {
    let mut command = Command::new("/usr/bin/python3");
    command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/sender.py")).arg(files.path(""));
    succeeded(feed(command.args(arguments), message.as_bytes()))
}

impl Internet {
    /// The caller must be in a network namespace of its own.
    pub fn start() -> Self {
        let files = Site::new();
        let keys = sender(&files, &["keys"], "");
        let (rsa, ed) = keys.trim().split_once('\n').unwrap();
        let zone = include_str!("../../root.zone").replace("RSA_KEY", rsa).replace("ED_KEY", ed);
        let (zone, folder) = (files.write("root.zone", zone), text(&files.path("")));
        let config = format!(
            "server:\n ip-address: {}\n username: \"\"\n database: \"\"\n pidfile: \"\"\n rrl-ratelimit: 0\n \
             zonelistfile: {folder}list\n xfrdfile: \"\"\n xfrdir: {folder}\n\
             remote-control:\n control-enable: no\nzone:\n name: .\n zonefile: {zone}\n",
            SERVER.replace(':', "@")
        );
        let mut nsd = Command::new("nsd");
        nsd.args(["-d", "-c", &files.write("nsd.conf", config)]);
        let server = Daemon::adopt(&mut nsd, files.path("log"));
        let mut question = Message::query();
        question.add_query(Query::query(Name::root(), RecordType::SOA));
        wait_for("NSD to answer", || ask_server(&question.to_vec().unwrap()).ok());
        assert!(!server.has_logged(&["error"]));
        Self { relay: Relay::start(), server, files }
    }

    /// Adds a DKIM signature. `form` is its canonicalisation.
    pub fn sign(&self, message: &str, domain: &str, selector: &str, form: &str) -> String {
        sender(&self.files, &["dkim", domain, selector, form], message)
    }

    /// A letter that `far.example` has signed.
    pub fn signed_letter(&self) -> String {
        self.sign(&letter_from(SENDER), "far.example", "rsa", "relaxed")
    }

    /// Adds an ARC set, in which a forwarder says what it found.
    pub fn seal(&self, message: &str, domain: &str, results: &str) -> String {
        sender(&self.files, &["arc", domain, results], message)
    }
}

/// NSD ends its child processes only if it is asked to stop.
impl Drop for Internet {
    fn drop(&mut self) {
        self.server.signal(Signal::TERM);
        wait_for("NSD to stop", || std::net::UdpSocket::bind(SERVER).ok());
    }
}

/// A trained site that uses the relay. `config` goes on with the `[dns]` section.
pub fn site_with_dns(config: &str) -> Site {
    let site = Site::trained();
    site.configure(&format!("[dns]\nresolver = '{RELAY}'\n{config}"));
    site
}

pub fn letter_from(address: &str) -> String {
    let letter = invent(Kind::Letter);
    let author = letter.lines().find(|line| line.starts_with("From:")).unwrap();
    letter.replacen(author, &format!("From: {address}"), 1)
}

/// The symbols that `/checkv2` gives.
#[derive(Debug)]
pub struct Symbols(BTreeSet<String>);

impl Symbols {
    pub fn of(daemon: &Daemon, client: &str, sender: &str, message: &str) -> Self {
        let (client, sender) = (format!("IP: {client}"), format!("From: {sender}"));
        let reply = daemon.check(message, &[&client, &sender, "Helo: out.far.example"]);
        Self(reply["symbols"].as_object().unwrap().keys().cloned().collect())
    }

    /// Asks again while a lookup fails, as one can on a busy machine. Then all answers are in the cache.
    pub fn answered(daemon: &Daemon, client: &str, sender: &str, message: &str) -> Self {
        let has_failed = |name: &String| name.ends_with("DNSFAIL") || name.ends_with("TEMPFAIL");
        wait_for("all lookups to be answered", || {
            Some(Self::of(daemon, client, sender, message))
                .filter(|it| !it.0.iter().any(has_failed))
        })
    }

    /// Whether it has all of these, which spaces separate.
    pub fn has(&self, names: &str) -> bool {
        names.split(' ').all(|name| self.0.contains(name))
    }

    #[track_caller]
    pub fn assert(&self, names: &str) {
        assert!(self.has(names), "{names} are not all in {self:?}");
    }

    /// The lists that have an entry, as their symbols spell them.
    pub fn listings(&self) -> Vec<&str> {
        self.0.iter().filter_map(|name| name.strip_prefix("LISTED_")).collect()
    }
}
