//! Tokens from the headers: the subject, the sender, the route, and the sending program's habits.

use std::fmt::Write;
use std::net::IpAddr;
use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::collector::{Collector, Namer, Words};
use super::marks::headers::SenderHeaders;
use super::reach::Reach;
use super::received::Hop;
use super::starter::Place;
use super::{Arrival, Field, Outcome, ParsedMessage};
use mailweir_message::{addresses, domain_of};

/// Later bytes of a host's name or of an address give no words.
const NAME_BYTES: usize = 100;

static QUEUE_ID: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new(" id "));

/// `plain_subject` is the subject without the tags of other filters.
pub(super) fn collect(
    parsed: &ParsedMessage,
    plain_subject: &str,
    reach: Reach,
    out: &mut Collector<'_, impl Namer>,
) {
    let mut text = String::with_capacity(2 * NAME_BYTES);
    origin(&parsed.arrival, &mut text, out);
    let (mut previous, mut hops) = ("first header", 0);
    let is_doubted = parsed.arrival.is_identity_doubted();
    let sent = SenderHeaders::of(&parsed.message);
    for (position, (name, value)) in parsed.message.headers.iter().enumerate() {
        if name == "received" {
            hops += 1;
            if hops > parsed.arrival.own_hops && hops <= parsed.arrival.own_hops + reach.hops {
                relay(value, reach, &mut text, out);
            }
            continue;
        }
        // These differ with the encoding, which a relay may change.
        let is_encoding =
            matches!(name, "content-type" | "content-transfer-encoding" | "mime-version");
        if is_encoding || !sent.contains(position, name) {
            continue;
        }
        out.token(Field::Headers, "has header", name);
        out.named_token(Field::Headers, [previous, name], || {
            format!("order: {previous}, then {name}")
        });
        previous = name;
        let brief = &value[..value.floor_char_boundary(reach.header)];
        match name {
            "subject" => subject(plain_subject, out),
            "from" | "reply-to" | "sender" => party(name, value, is_doubted, out),
            "list-id" => out.token(Field::Sender, name, &brief.to_lowercase()),
            // Outlook repeats the subject here, tags and all.
            "thread-topic" => {}
            "date" => out.token(Field::Headers, "time zone", zone(value)),
            "dkim-signature" => signature(value, &parsed.arrival, out),
            "message-id" => identifier(brief, &mut text, out),
            "in-reply-to" | "references" => {
                out.token(Field::Headers, name, domain_of(brief.split('>').next().unwrap_or(brief)))
            }
            _ if is_opaque(name) => {}
            _ => drop(out.words(Words::machine(Field::Headers, name), brief)),
        }
    }
    out.amount("relays before ours", hops.saturating_sub(parsed.arrival.own_hops));
    if let Some((_, boundary)) =
        parsed.message.header("content-type").and_then(|v| v.split_once("oundary="))
    {
        out.token(Field::Headers, "boundary shaped like", shape(boundary, &mut text));
    }
}

/// Whether a header's value is a time or a signature.
fn is_opaque(name: &str) -> bool {
    name.starts_with("arc-")
        || ["date", "time", "signature", "received"].iter().any(|end| name.ends_with(end))
}

fn subject(subject: &str, out: &mut Collector<'_, impl Namer>) {
    let disguise = out.words(
        Words::prose(Field::Subject, "subject").paired(Field::Subject).for_starter(Place::Subject),
        subject,
    );
    out.fact_if(
        disguise.look_alikes || disguise.invisibles,
        "letters in the subject were disguised",
    );
}

fn origin(arrival: &Arrival, text: &mut String, out: &mut Collector<'_, impl Namer>) {
    if let Some(address) = arrival.address {
        network(Field::Sender, "client", address, text, out);
        host(Field::Sender, "client", &arrival.host, out);
        host(Field::Sender, "helo", &arrival.helo, out);
    }
    if let Some(sender) = arrival.sender.as_ref().filter(|_| !arrival.is_identity_doubted()) {
        out.token(Field::Sender, "bounces to", domain_of(sender));
        out.words(
            Words::machine(Field::Sender, "bounce address"),
            &sender[..sender.floor_char_boundary(NAME_BYTES)],
        );
    }
}

fn relay(header: &str, reach: Reach, text: &mut String, out: &mut Collector<'_, impl Namer>) {
    if let Some(address) = Hop::parse(header).address {
        network(Field::Headers, "relay", address, text, out);
    }
    // The queue id and the date come last.
    let route = &header[..memchr::memrchr(b';', header.as_bytes()).unwrap_or(header.len())];
    let route = &route[..QUEUE_ID.find(route.as_bytes()).unwrap_or(route.len())];
    out.words(
        Words::machine(Field::Headers, "received"),
        &route[..route.floor_char_boundary(2 * reach.header)],
    );
}

/// An address's network, wide and narrow.
fn network(
    field: Field,
    label: &str,
    address: IpAddr,
    text: &mut String,
    out: &mut Collector<'_, impl Namer>,
) {
    text.clear();
    match address {
        IpAddr::V4(address) => {
            // Written by hand, since formatting a dozen numbers shows in the cost of a message.
            for octet in address.octets() {
                let places = [100, 10, 1].into_iter().filter(|&place| octet >= place || place == 1);
                text.extend(places.map(|place| char::from(b'0' + octet / place % 10)));
                text.push('.');
                out.token(field, label, text);
            }
        }
        IpAddr::V6(address) => {
            for part in &address.segments()[..4] {
                let _ = write!(text, "{part:x}:");
                out.token(field, label, text);
            }
        }
    }
}

fn host(field: Field, label: &str, host: &str, out: &mut Collector<'_, impl Namer>) {
    out.token(field, label, domain_of(host));
    out.words(Words::machine(field, label), &host[..host.floor_char_boundary(NAME_BYTES)]);
}

/// A doubted name and address give tokens of their own, and so gain nothing from the real sender's good mail.
fn party(role: &str, header: &str, is_doubted: bool, out: &mut Collector<'_, impl Namer>) {
    let (role, label) = if is_doubted { ("unverified", "unverified name") } else { (role, "name") };
    let name = addresses(header).next().map_or(header, |party| {
        let address = party.address.to_lowercase();
        out.token(Field::Sender, role, &address);
        host(Field::Sender, role, &address, out);
        party.name
    });
    let disguise = out.words(Words::prose(Field::Sender, label).for_starter(Place::Name), name);
    out.fact_if(
        disguise.look_alikes || disguise.invisibles,
        "letters in the sender's name were disguised",
    );
}

fn signature(header: &str, arrival: &Arrival, out: &mut Collector<'_, impl Namer>) {
    for (tag, value) in super::dkim::tags(header) {
        match tag {
            "d" => {
                let signer = value.to_lowercase();
                let mut checked = arrival.verification.iter().flat_map(|found| &found.dkim);
                let is_broken = checked.clone().any(|it| it.domain == signer)
                    && checked.all(|it| {
                        it.domain != signer
                            || !matches!(it.outcome, Outcome::Pass | Outcome::TempError)
                    });
                let label = if is_broken { "broken signature of" } else { "signed by" };
                out.token(Field::Sender, label, domain_of(&signer));
            }
            "s" | "a" | "c" | "h" => out.token(Field::Headers, "signature", value),
            _ => {}
        }
    }
}

fn identifier(id: &str, text: &mut String, out: &mut Collector<'_, impl Namer>) {
    let (serial, made_by) = id.trim_matches(['<', '>']).rsplit_once('@').unwrap_or((id, ""));
    out.token(Field::Headers, "message-id shaped like", shape(serial, text));
    host(Field::Headers, "message-id", &made_by.to_lowercase(), out);
}

fn zone(date: &str) -> &str {
    let mut after_time = date.split_ascii_whitespace().skip_while(|word| !word.contains(':'));
    after_time.nth(1).unwrap_or("none")
}

/// A serial's punctuation, with each run of letters and digits reduced to its kind.
fn shape<'a>(serial: &str, text: &'a mut String) -> &'a str {
    text.clear();
    for run in serial
        .as_bytes()
        .chunk_by(|a, b| a.is_ascii_alphanumeric() && b.is_ascii_alphanumeric())
        .take(16)
    {
        text.push(match run {
            [mark] if mark.is_ascii_punctuation() => char::from(*mark),
            _ if run.iter().all(u8::is_ascii_digit) => '0',
            _ if run.iter().any(u8::is_ascii_lowercase) => 'a',
            _ => 'A',
        });
    }
    text
}
