//! The usual public lists: their zones, what their answers mean, and where their terms are.

use std::net::Ipv4Addr;

use crate::features::ListMeaning::{self, Allowed, Spam, Suspect};
use crate::features::Listed;

/// A list that can be turned on by its name alone.
#[derive(Debug)]
pub struct Preset {
    pub name: &'static str,
    /// `None` if it answers only to those who have a key.
    pub zone: Option<&'static str>,
    /// The zone for those who have one.
    pub keyed_zone: Option<&'static str>,
    pub checks: &'static [Listed],
    /// A domain that it always lists, if that is not RFC 5782's `test`.
    pub test_domain: Option<&'static str>,
    pub read: fn(Ipv4Addr) -> Code,
    pub terms: &'static str,
}

impl PartialEq for Preset {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

/// What one address in a list's answer says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    Entry(ListMeaning),
    /// An entry that says too little to count.
    Ignored,
    /// The list will not answer us.
    Refusal,
}

const CLIENT: &[Listed] = &[Listed::Client];
const DOMAINS: &[Listed] = &[Listed::Greeting, Listed::Sender, Listed::Links];
const SPAMHAUS_TERMS: &str = "https://www.spamhaus.org/blocklists/dnsbl-fair-use-policy/";
const ABUSIX_TERMS: &str = "https://abusix.com/";

/// The meaning of a last byte whose bits each stand for one part of a list. Bit 0 is a refusal.
fn by_bits(code: Ipv4Addr, spam: u8, suspect: u8) -> Code {
    match code.octets()[3] {
        bits if bits & 1 != 0 => Code::Refusal,
        bits if bits & spam != 0 => Code::Entry(Spam),
        bits if bits & suspect != 0 => Code::Entry(Suspect),
        _ => Code::Ignored,
    }
}

pub static PRESETS: [Preset; 10] = [
    Preset {
        name: "spamhaus-zen",
        zone: Some("zen.spamhaus.org"),
        keyed_zone: Some("{key}.zen.dq.spamhaus.net"),
        checks: CLIENT,
        test_domain: None,
        read: |code| match code.octets() {
            // SBL, CSS, XBL and DROP.
            [_, 0, 0, 2..=9] => Code::Entry(Spam),
            // PBL: home connections.
            [_, 0, 0, 10 | 11] => Code::Entry(Suspect),
            _ => Code::Ignored,
        },
        terms: SPAMHAUS_TERMS,
    },
    Preset {
        name: "spamhaus-dbl",
        zone: Some("dbl.spamhaus.org"),
        keyed_zone: Some("{key}.dbl.dq.spamhaus.net"),
        checks: DOMAINS,
        test_domain: Some("dbltest.com"),
        read: |code| match code.octets() {
            [_, 0, 1, 2..=99] => Code::Entry(Spam),
            // Honest domains that were abused.
            [_, 0, 1, 102..=199] => Code::Entry(Suspect),
            [_, 0, 1, 255] => Code::Refusal,
            _ => Code::Ignored,
        },
        terms: SPAMHAUS_TERMS,
    },
    Preset {
        name: "abusix",
        zone: None,
        keyed_zone: Some("{key}.combined.mail.abusix.zone"),
        checks: CLIENT,
        test_domain: None,
        read: |code| match code.octets() {
            [_, 0, 0, 2..=4 | 200] => Code::Entry(Spam),
            // Hosts with a generic name, or none.
            [_, 0, 0, 11 | 12] => Code::Entry(Suspect),
            _ => Code::Ignored,
        },
        terms: ABUSIX_TERMS,
    },
    Preset {
        name: "abusix-domains",
        zone: None,
        keyed_zone: Some("{key}.dblack.mail.abusix.zone"),
        checks: DOMAINS,
        test_domain: Some("example.test"),
        read: |code| match code.octets() {
            [_, 0, 1, 1 | 3] => Code::Entry(Spam),
            // Domains that were seen for the first time.
            [_, 0, 1, 2] => Code::Entry(Suspect),
            _ => Code::Ignored,
        },
        terms: ABUSIX_TERMS,
    },
    // The next two often list the shared hosts of large providers.
    Preset {
        name: "spamcop",
        zone: Some("bl.spamcop.net"),
        keyed_zone: None,
        checks: CLIENT,
        test_domain: None,
        read: |code| if code.octets()[3] == 2 { Code::Entry(Suspect) } else { Code::Ignored },
        terms: "https://www.spamcop.net/bl.shtml",
    },
    Preset {
        name: "barracuda",
        zone: Some("b.barracudacentral.org"),
        keyed_zone: None,
        checks: CLIENT,
        test_domain: None,
        read: |code| if code.octets()[3] == 2 { Code::Entry(Suspect) } else { Code::Ignored },
        terms: "https://www.barracudacentral.org/rbl",
    },
    Preset {
        name: "mailspike",
        zone: Some("bl.mailspike.net"),
        keyed_zone: None,
        checks: CLIENT,
        test_domain: None,
        read: |code| match code.octets()[3] {
            2 | 10..=12 => Code::Entry(Suspect),
            _ => Code::Ignored,
        },
        terms: "https://mailspike.io/",
    },
    Preset {
        name: "surbl",
        zone: Some("multi.surbl.org"),
        keyed_zone: None,
        checks: DOMAINS,
        test_domain: Some("test.surbl.org"),
        // Phishing, malware and abuse; and sites that were broken into.
        read: |code| by_bits(code, 8 | 16 | 64, 128),
        terms: "https://surbl.org/usage-policy",
    },
    Preset {
        name: "uribl",
        zone: Some("multi.uribl.com"),
        keyed_zone: None,
        checks: DOMAINS,
        test_domain: Some("test.uribl.com"),
        // Black; and red. Grey holds honest bulk senders.
        read: |code| by_bits(code, 2, 8),
        terms: "https://uribl.com/about.shtml",
    },
    Preset {
        name: "dnswl",
        zone: Some("list.dnswl.org"),
        keyed_zone: None,
        checks: CLIENT,
        test_domain: None,
        // The third byte is a category, and the last is the level of trust. Category 10 is the test entry,
        // or with trust the answer to a site that asks too often.
        read: |code| match code.octets() {
            [.., 255] | [_, _, 10, 1..=254] => Code::Refusal,
            [.., 2 | 3] => Code::Entry(Allowed),
            _ => Code::Ignored,
        },
        terms: "https://www.dnswl.org/?page_id=9",
    },
];
