//! Facts about who a message claims to be from, and whether its parts agree on that.
//!
//! A fact is only a token. What it is worth is learned, like any word.

use super::ParsedMessage;
use super::collector::{Collector, Namer};
use super::dkim;
use mailweir_message::{Address, Message, addresses, domain_of, known_domain};

/// The registered domain that a short text spells out, if it does.
fn named_domain(text: &str) -> Option<String> {
    memchr::memchr(b'.', text.as_bytes())?;
    let mut words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '.' && c != '-');
    let host = words
        .find(|word| word.trim_matches('.').contains('.'))?
        .trim_matches('.')
        .to_ascii_lowercase();
    known_domain(&host).map(str::to_owned)
}

/// `home` is the sender's registered domain.
pub(super) fn collect(
    parsed: &ParsedMessage,
    sender: Option<Address<'_>>,
    subject: &str,
    home: &str,
    out: &mut Collector<'_, impl Namer>,
) {
    let (message, arrival) = (&parsed.message, &parsed.arrival);
    let mut compare = |statement: &str, other: Option<&str>| {
        out.fact(
            statement,
            match other.filter(|other| !other.is_empty()) {
                None => "none",
                Some(other) if domain_of(&other.to_lowercase()) == home => "the sender's",
                Some(_) => "another",
            },
        );
    };
    compare(
        "domain for replies",
        message.header("reply-to").and_then(|v| addresses(v).next()).map(|a| a.address),
    );
    compare("domain in the message-id", Some(message.id().trim_end_matches('>')));
    if arrival.sender.is_some() {
        compare("domain for bounces", arrival.sender.as_deref());
    }
    if arrival.address.is_some() {
        compare("domain of the client", Some(&arrival.host));
        compare("domain in the greeting", Some(&arrival.helo));
        out.fact_if(
            arrival.host != arrival.helo && domain_of(&arrival.host) != domain_of(&arrival.helo),
            "the client greets under another name",
        );
        out.fact_if(
            !arrival.helo.contains('.') || arrival.helo.starts_with('['),
            "the client greets without a domain",
        );
    }
    signatures(message, home, out);
    out.fact_if(arrival.claims_own_domain, "claims to come from the recipient's domain");
    match sender {
        Some(sender) => identity(sender, home, message, subject, out),
        None => out.fact("has no sender address", ""),
    }
    subject_facts(message, subject, out);
}

fn signatures(message: &Message, home: &str, out: &mut Collector<'_, impl Namer>) {
    let (mut own, mut other) = (false, false);
    for signer in dkim::signers(message) {
        *if domain_of(&signer) == home { &mut own } else { &mut other } = true;
    }
    out.fact(
        "claims a signature by",
        match (own, other) {
            (true, true) => "the sender's domain and another",
            (true, false) => "the sender's domain",
            (false, true) => "another domain",
            (false, false) => "nobody",
        },
    );
}

fn identity(
    sender: Address<'_>,
    home: &str,
    message: &Message,
    subject: &str,
    out: &mut Collector<'_, impl Namer>,
) {
    let (owner, suffix) = home.split_once('.').unwrap_or((home, ""));
    out.fact("the sender's domain ends in", suffix);
    out.amount("letters in the sender's domain", owner.len());
    out.fact_if(owner.contains(|c: char| c.is_ascii_digit()), "the sender's domain has digits");
    out.fact_if(owner.contains('-'), "the sender's domain has a hyphen");
    out.fact_if(sender.domain().len() > home.len(), "the sender uses a subdomain");
    let local = sender.address.split('@').next().unwrap_or_default();
    out.amount(
        "digits in the sender's user name",
        local.bytes().filter(u8::is_ascii_digit).count(),
    );

    let name = sender.name.to_lowercase();
    let words = || name.split(|c: char| !c.is_alphanumeric()).filter(|word| word.len() > 2);
    out.fact(
        "the sender's name",
        if name.is_empty() {
            "is missing"
        } else if named_domain(name.rsplit('@').next().unwrap_or(&name))
            .is_some_and(|named| named != home)
        {
            "names another domain"
        } else if words().any(|word| owner.contains(word)) {
            "matches the domain"
        } else if words().any(|word| local.to_ascii_lowercase().contains(word)) {
            "matches only the user name"
        } else {
            "matches nothing in the address"
        },
    );

    let listed = message.headers.all("to").chain(message.headers.all("cc"));
    let recipients: Vec<_> = listed.flat_map(addresses).collect();
    out.amount("recipients", recipients.len());
    if let Some(first) = recipients.first() {
        out.fact_if(
            first.address.eq_ignore_ascii_case(sender.address),
            "is addressed to its sender",
        );
        out.fact_if(!first.name.is_empty() && !first.name.contains('@'), "the recipient is named");
        let user = first.address.split('@').next().unwrap_or_default();
        out.fact_if(
            user.len() > 3 && subject.contains(user),
            "the subject has the recipient's user name",
        );
    }
}

fn subject_facts(message: &Message, subject: &str, out: &mut Collector<'_, impl Namer>) {
    let count = |kind: fn(&u8) -> bool| subject.bytes().filter(kind).count();
    out.fact_if(subject.is_empty(), "has no subject");
    out.fact_if(
        count(u8::is_ascii_uppercase) > 2 * count(u8::is_ascii_lowercase) + 5,
        "the subject is in capitals",
    );
    out.fact_if(subject.contains("     "), "the subject has a wide gap");
    if subject.get(..3).is_some_and(|start| start.eq_ignore_ascii_case("re:")) {
        let refers =
            message.header("in-reply-to").or_else(|| message.header("references")).is_some();
        out.fact("calls itself a reply", if refers { "to a named message" } else { "to nothing" });
    }
}
