//! Mail as the site's own server would hand it on, with the sender and the DMARC result that a test chooses.

use serde_json::Value;

use super::{Daemon, Kind, Site, invent};

/// The settings under which an [`Author`]'s result is believed.
pub const TRUST: &str = "[trust]\nauthentication_hosts = ['mx.example.test']\n";
pub const GTUBE: &str = "XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X";

/// A sender, and what DMARC says of its mail.
#[derive(Clone, Copy)]
pub struct Author<'a> {
    from: &'a str,
    dmarc: &'a str,
}

/// A sender whose mail comes from the host of its domain, and passes DMARC.
pub const fn real(from: &str) -> Author<'_> {
    Author { from, dmarc: "pass" }
}

/// The same sender, as a stranger's host forges it.
pub const fn forged(from: &str) -> Author<'_> {
    Author { from, dmarc: "fail" }
}

impl Author<'_> {
    /// A message with the subject and the text of a made-up one.
    pub fn sends(self, kind: Kind) -> String {
        let message = invent(kind);
        let subject = message.lines().find_map(|line| line.strip_prefix("Subject: ")).unwrap();
        self.writes(subject, message.split_once("\n\n").unwrap().1)
    }

    pub fn writes(self, subject: &str, text: &str) -> String {
        let Self { from, dmarc } = self;
        let domain = from.rsplit_once('@').unwrap().1.trim_end_matches('>');
        let (host, client) = match dmarc {
            "pass" => (domain, "192.0.2.7"),
            _ => ("rented.example", "203.0.113.9"),
        };
        let serial = &super::message_id(&invent(Kind::Letter))[1..12].to_owned();
        format!(
            "Authentication-Results: mx.example.test; dmarc={dmarc} header.from={domain}\n\
             Received: from out.{host} (out.{host} [{client}]) by mx.example.test\n\
             From: {from}\nSubject: {subject}\nMessage-ID: <{serial}@{domain}>\n\n{text}\n"
        )
    }
}

/// Several messages in one mbox.
pub fn mbox_of(messages: impl IntoIterator<Item = String>) -> String {
    let entry =
        |message| format!("From someone@example.test Sat Jan  2 10:00:00 2027\n{message}\n");
    messages.into_iter().map(entry).collect()
}

impl Daemon {
    /// What the mail server is told to do with a message for these recipients, which commas separate.
    pub fn action(&self, message: &str, recipients: &str) -> String {
        self.check(message, &[&format!("Rcpt: {recipients}")])["action"].as_str().unwrap().into()
    }

    pub fn tags(&self, message: &str, recipients: &str) -> bool {
        self.action(message, recipients) == "add header"
    }
}

impl Site {
    /// Asserts that the running daemon tags a message for a mailbox, and else shows why it did not.
    #[track_caller]
    pub fn assert_tagged(&self, daemon: &Daemon, message: &str, mailbox: &str) {
        let file = self.write("explained.eml", message);
        let explain = || self.run(&["explain", "--mailbox", mailbox, &file]);
        assert!(daemon.tags(message, mailbox), "{message}\n{}", explain());
    }

    /// The statements of a message's signs for a mailbox, one on a line.
    pub fn evidence(&self, message: &str, mailbox: &str) -> String {
        let file = self.write("explained.eml", message);
        let explained: Value =
            serde_json::from_str(&self.run(&["explain", "--json", "--mailbox", mailbox, &file]))
                .unwrap();
        let reasons = explained["reasons"].as_array().unwrap().iter();
        let evidence = reasons.filter(|reason| reason["place"] == "evidence");
        evidence.map(|reason| format!("{}\n", reason["text"].as_str().unwrap())).collect()
    }

    pub fn finds(&self, sign: super::Sign, message: &str, mailbox: &str) -> bool {
        self.evidence(message, mailbox).lines().any(|line| line == sign.statement())
    }
}
