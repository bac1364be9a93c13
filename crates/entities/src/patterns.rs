//! The entities that have a fixed form. Money and dates have files of their own.

use std::sync::LazyLock;

use linkify::{LinkFinder, LinkKind};
use regex::Captures;

use super::pattern::Pattern;
use super::words::normalised;
use super::{Entity, Kind, dates, money};
use mailweir_message::{host_of, public_suffix};

/// Every match, in no order. Some may overlap.
pub(super) fn find(text: &str) -> Vec<Entity> {
    static PATTERNS: LazyLock<Vec<Pattern>> = LazyLock::new(|| {
        let own =
            [Pattern::new(Kind::Phone, PHONE, phone), Pattern::new(Kind::Address, STREET, street)];
        money::patterns().into_iter().chain(dates::patterns()).chain(own).collect()
    });
    links(text).chain(PATTERNS.iter().flat_map(|pattern| pattern.find(text))).collect()
}

/// Digits alone are a phone number only after a word that says so.
const PHONE: &str = r"
    \+ [1-9] \d{0,2} (?: [-.\x20]{0,2} (?: \(\d{1,4}\) | \d{1,4} ) ){2,7} \b
  | (?: \b 1 [-.\x20]? )? \( [2-9]\d\d \) [-\x20]? \d{3} [-.\x20] \d{4} \b
  | \b (?: 1 [-.\x20] )? [2-9]\d\d [-./\x20] \d{3} [-.\x20] \d{4} \b
  | (?: \( 0[1-9]\d{0,3} \) \x20? | \b 0[1-9]\d{1,3} [-\x20] ) \d{3,4} [-\x20] \d{3,4} \b
  | \b 0[1-9] (?: [.\x20] \d\d ){4} \b
  | \b (?i-u: tel | (?:tele)?phone | fax | mobile | cell | call (?:\x20(?:us|me))? (?:\x20(?:at|on))? | whatsapp )
    [.:]{0,2} \x20? (?<only> \(? \d (?: [-./\x20)]{0,2} \d ){6,14} ) \b";

fn phone(captures: &Captures<'_>) -> Option<String> {
    let written = captures.name("only").unwrap_or(captures.get_match()).as_str();
    // The trunk prefix in `+44 (0)20` is not dialled.
    let mut number = written.replace("(0)", "");
    number.retain(|c| c.is_ascii_digit() || c == '+');
    // E.164 allows 15 digits. North America's numbers come with and without their country code.
    let digits = number.trim_start_matches('+');
    let least = if digits.len() < number.len() { 9 } else { 7 };
    let is_decimal = written
        .split_once('.')
        .is_some_and(|(whole, _)| whole.len() > 5 && number.starts_with(whole));
    ((least..=15).contains(&digits.len()) && !is_decimal).then(|| match digits.as_bytes() {
        [b'1', rest @ ..] if rest.len() == 10 => digits[1..].to_owned(),
        _ => number.clone(),
    })
}

/// The street and the number, in English. The town is left to the tagger.
const STREET: &str = r"
    \b \d{1,5} [A-Za-z]? ,? \x20 (?: [NSEW]{1,2} \.? \x20 )?
    (?: (?: [A-Z][A-Za-z'.-]{1,20} | \d{1,3} (?:st|nd|rd|th) ) \x20 ){1,3}
    (?: (?: Street | STREET | Avenue | AVENUE | Road | ROAD | Boulevard | Drive | Lane | Way | Parkway
          | Highway | Court | Place | Plaza | Square | Terrace | Circle ) \b
      | (?: St | ST | Ave | AVE | Rd | RD | Blvd | BLVD | Dr | Ln | Pkwy | Hwy | Ct | Pl | Sq ) \b \.? )
    (?: ,? \x20 (?: (?: Suite | Ste | Apt | Unit | Floor ) \.? \x20 \#? | \# ) \d{1,5} [A-Z]? \b )?
  | \b (?i-u: P \.? \x20? O \.? \x20 Box ) \x20 \d{1,6} \b";

fn street(captures: &Captures<'_>) -> Option<String> {
    let whole = normalised(&captures[0].replace('.', ""));
    let in_full = |word| match word {
        "st" => "street",
        "ave" => "avenue",
        "rd" => "road",
        "blvd" => "boulevard",
        "dr" => "drive",
        "ln" => "lane",
        "pkwy" => "parkway",
        "hwy" => "highway",
        "ct" => "court",
        "pl" => "place",
        "sq" => "square",
        "ste" => "suite",
        other => other,
    };
    Some(whole.split(' ').map(in_full).collect::<Vec<_>>().join(" "))
}

/// Links and e-mail addresses.
fn links(text: &str) -> impl Iterator<Item = Entity> {
    LinkFinder::new().url_must_have_scheme(false).links(text).filter_map(|found| {
        let (kind, normal) = match found.kind() {
            LinkKind::Email => (Kind::Address, found.as_str().to_lowercase()),
            _ => (Kind::Link, link(found.as_str())?),
        };
        Some(Entity { kind, range: found.start()..found.end(), normal })
    })
}

fn link(written: &str) -> Option<String> {
    let completed = format!("//{written}");
    let stated = host_of(written);
    let (host, path) = stated.or_else(|| host_of(&completed))?;
    let host = host.to_lowercase();
    // `setup.py` and `end.It` also end in a country's code.
    let is_evident = || match public_suffix(&host) {
        Some(suffix) => {
            host.starts_with("www.")
                || path.starts_with('/')
                || suffix.contains('.')
                || matches!(suffix, "com" | "net" | "org" | "edu" | "gov" | "io")
        }
        None => false,
    };
    let path = path.split('#').next().unwrap_or_default().trim_end_matches('/');
    (stated.is_some() || is_evident())
        .then(|| format!("{}{path}", host.strip_prefix("www.").unwrap_or(&host)))
}
