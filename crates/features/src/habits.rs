//! Facts about the habits that tell spam from wanted mail whoever sends it, and so carry over from site to site.

use mailweir_message::{
    Address, Message, addresses, domain_of, host_of, public_suffix, registered_domain,
};
use memchr::memmem;

use crate::collector::{Collector, Namer};
use crate::dkim;
use crate::domains::{has_cheap_ending, is_open_host, looks_random};
use crate::parsed::ParsedMessage;
use crate::sender::providers::is_free_mail;

/// This much of the start and of the end of the text is searched.
const SEARCHED_BYTES: usize = 1200;
/// The hosts of later links are not judged.
const MAX_HOSTS: usize = 8;

/// Programs and people write these, and spammers seldom bother.
#[rustfmt::skip]
const TELLING_HEADERS: [&str; 9] = [
    "auto-submitted", "cc", "feedback-id", "list-id", "list-post", "list-unsubscribe-post", "references",
    "thread-index", "user-agent",
];

/// The firms whose names phishing borrows most, as their own domains spell them.
#[rustfmt::skip]
const BORROWED_FIRMS: &[&str] = &[
    "aarp", "adobe", "aliexpress", "amazon", "americanexpress", "apple", "bankofamerica", "barclays", "binance",
    "booking", "bradesco", "chase", "coinbase", "commerzbank", "correios", "correos", "costco", "cpanel", "dhl",
    "docusign", "dpd", "dropbox", "ebay", "facebook", "fedex", "geeksquad", "gmail", "google", "homedepot",
    "hsbc", "icloud", "instagram", "kraken", "laposte", "ledger", "linkedin", "lowes", "mastercard", "mcafee",
    "mercadolivre", "metamask", "microsoft", "netflix", "norton", "onedrive", "outlook", "paypal", "postnl",
    "rakuten", "royalmail", "santander", "sharepoint", "sparkasse", "spotify", "trustwallet", "ups", "usps",
    "verizon", "visa", "volksbank", "walgreens", "walmart", "wellsfargo", "wetransfer", "whatsapp",
];

fn label(domain: &str) -> &str {
    domain.split('.').next().unwrap_or(domain)
}

/// `home` is the sender's registered domain.
pub(crate) fn collect(
    parsed: &ParsedMessage,
    sender: Option<Address<'_>>,
    subject: &str,
    home: &str,
    out: &mut Collector<'_, impl Namer>,
) {
    let message = &parsed.message;
    let (start, end) = (
        message.text.floor_char_boundary(SEARCHED_BYTES),
        message.text.ceil_char_boundary(message.text.len().saturating_sub(SEARCHED_BYTES)),
    );
    let edges = [&message.text[..start], " ", &message.text[end.max(start)..]]
        .concat()
        .to_ascii_lowercase();
    writing(subject, "the subject", out);
    out.fact_if(subject.contains('!'), "the subject exclaims");
    out.fact_if(subject.contains(['$', '€', '£']), "the subject names a price");
    for (name, _) in message.headers.iter().filter(|(name, _)| TELLING_HEADERS.contains(name)) {
        out.fact("has the header", name);
    }
    text(message, &edges, out);
    let links_home = links(message, home, out);
    let Some(sender) = sender else { return };
    writing(sender.name, "the sender's name", out);
    address(message, sender, home, out);

    let is_home = |name: Option<&str>| name.is_some_and(|it| domain_of(&it.to_lowercase()) == home);
    let name: String = sender.name.chars().filter(char::is_ascii_alphanumeric).collect();
    let (name, own) = (name.to_ascii_lowercase(), label(home).replace('-', ""));
    let is_named =
        own.len() >= 3 && name.len() >= 3 && (name.contains(&own) || own.contains(&name));
    let prose: Vec<_> = edges
        .split_ascii_whitespace()
        .filter(|word| !word.contains("//") && !word.contains('@'))
        .collect();
    let is_in_text =
        own.len() >= 3 && memmem::find(prose.concat().as_bytes(), own.as_bytes()).is_some();
    let is_signed = dkim::signers(message).any(|signer| is_home(Some(&signer)));
    // A reply or a post to a list has other people's links.
    let is_conversation = ["in-reply-to", "list-post", "mailing-list"]
        .into_iter()
        .any(|name| message.header(name).is_some());
    if !is_free_mail(home) && !is_conversation {
        let agreement = match (is_named, is_in_text) {
            (true, true) => "its name and its text",
            (true, false) => "only its name",
            (false, true) => "only its text",
            (false, false) => "neither its name nor its text",
        };
        let kind = if message.links.is_empty() {
            "without links, the sender's domain is in"
        } else {
            "with links, the sender's domain is in"
        };
        out.fact(kind, agreement);
        out.fact_if(
            is_signed && links_home && (is_named || is_in_text),
            "signature, links and name all agree with the sender's domain",
        );
        out.fact_if(
            !is_signed && !links_home && !message.links.is_empty(),
            "neither signature nor links agree with the sender's domain",
        );
    }
    let words: Vec<_> = sender
        .name
        .split(|c: char| !c.is_ascii_alphabetic())
        .map(str::to_ascii_lowercase)
        .collect();
    let is_borrowed = |firm: &&str| {
        !home.contains(firm)
            && (words.iter().any(|word| word == firm) || (firm.len() >= 7 && name.contains(firm)))
    };
    out.fact_if(
        BORROWED_FIRMS.iter().any(is_borrowed),
        "the sender's name is a well-known firm's, and the domain is not",
    );
}

/// How a short line is written.
fn writing(line: &str, place: &str, out: &mut Collector<'_, impl Namer>) {
    let mut state = |holds: bool, habit: &str| {
        if holds {
            out.fact(place, habit);
        }
    };
    let is_symbol =
        |c: char| matches!(c, '\u{2190}'..='\u{2bff}' | '\u{1f000}'..='\u{1faff}' | '\u{fffd}');
    state(line.contains('_'), "has underscores");
    state(line.contains('@'), "has an address");
    state(line.contains(is_symbol), "has symbols");
    state(line.contains(|c| matches!(c, '\u{1d400}'..='\u{1d7ff}')), "has mathematical letters");
    state(
        ["!!", "**", "....", "??", "$$"].iter().any(|run| line.contains(run)),
        "repeats its punctuation",
    );
    let letters = |kind: fn(&u8) -> bool| line.bytes().filter(kind).count();
    state(
        letters(u8::is_ascii_lowercase) == 0 && letters(u8::is_ascii_uppercase) >= 8,
        "is all capitals",
    );
    state(
        letters(u8::is_ascii_uppercase) == 0 && letters(u8::is_ascii_lowercase) >= 6,
        "has no capitals",
    );
}

fn address(
    message: &Message,
    sender: Address<'_>,
    home: &str,
    out: &mut Collector<'_, impl Namer>,
) {
    let (address, is_free) = (sender.address.to_lowercase(), is_free_mail(home));
    let (user, host) = address.rsplit_once('@').unwrap_or_default();
    out.fact_if(is_free, "the sender is at a free-mail provider");
    out.fact_if(has_cheap_ending(home), "the sender's domain has a cheap ending");
    out.fact_if(
        public_suffix(home).is_some() && looks_random(host),
        "the sender's domain looks random",
    );
    out.fact_if(looks_random(user), "the sender's user name looks random");
    let reply_to = message.header("reply-to").and_then(|header| addresses(header).next());
    let reply_to = reply_to.map(|it| it.address.to_lowercase()).filter(|it| *it != address);
    out.fact_if(
        reply_to.is_some_and(|it| is_free_mail(domain_of(&it))),
        "replies go to another address at a free-mail provider",
    );
    let is_hidden =
        message.header("to").is_some_and(|to| to.to_ascii_lowercase().contains("recipients"));
    out.fact_if(is_hidden, "its recipients are undisclosed");
    out.fact_if(
        is_free && !message.links.is_empty() && message.header("in-reply-to").is_none(),
        "a free-mail sender sends links",
    );
}

/// Returns whether any link leads to the sender's domain.
fn links(message: &Message, home: &str, out: &mut Collector<'_, impl Namer>) -> bool {
    let mut hosts = Vec::new();
    for (host, _) in message.links.iter().filter_map(|(link, _)| host_of(link)) {
        if hosts.len() < MAX_HOSTS && !hosts.contains(&host) {
            hosts.push(host);
        }
    }
    let mut state = |statement: &str, holds: &dyn Fn(&str) -> bool| match hosts
        .iter()
        .filter(|host| holds(host))
        .count()
    {
        0 => {}
        count => out.fact(statement, if count == hosts.len() { "all" } else { "some" }),
    };
    state("links to hosts that anyone can use", &is_open_host);
    state("links to domains with a cheap ending", &|host| {
        has_cheap_ending(registered_domain(host))
    });
    state("links to domains that look random", &|host| {
        looks_random(label(registered_domain(host)))
    });
    let mut all = message.links.iter().map(|(link, _)| link);
    let first = all.next();
    out.fact_if(
        message.links.len() >= 2 && all.all(|link| Some(link) == first),
        "all links are the same",
    );
    out.fact_if(
        message.text.len() < 200 && !message.images.is_empty() && first.is_some(),
        "it is little more than a linked picture",
    );
    let mut passed = hosts.iter().copied().chain(message.redirectors.iter().map(String::as_str));
    passed.any(|host| registered_domain(host) == home)
}

/// `edges` are the start and the end of the text, in lower case.
fn text(message: &Message, edges: &str, out: &mut Collector<'_, impl Namer>) {
    let has = |piece: &str| memmem::find(edges.as_bytes(), piece.as_bytes()).is_some();
    out.fact_if(
        [",000,000", ".000.000", "00,000", "million"].into_iter().any(has),
        "it names a large sum",
    );
    let start = &message.text.as_bytes()[..message.text.len().min(SEARCHED_BYTES)];
    let count = |kind: fn(&u8) -> bool| start.iter().filter(|byte| kind(byte)).count();
    out.fact_if(
        count(u8::is_ascii_uppercase) > count(u8::is_ascii_lowercase) + 40,
        "the text is in capitals",
    );
    let from = message.sender().map(|it| it.address.to_lowercase()).unwrap_or_default();
    let known = [&from, message.header("to").unwrap_or_default()];
    let is_contact = |word: &str| {
        let word = word.trim_matches(|c: char| !c.is_alphanumeric());
        is_free_mail(domain_of(word)) && known.iter().all(|known| !known.contains(word))
    };
    let mut words = edges.split_ascii_whitespace().filter(|word| word.contains('@'));
    let is_answer = message.header("in-reply-to").is_some() || message.is_automatic();
    out.fact_if(
        !is_answer && has("@") && words.any(is_contact),
        "the text gives another address at a free-mail provider",
    );
}
