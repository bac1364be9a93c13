//! How values are written in a page.

use std::collections::HashSet;
use std::fmt::{self, Display};

use askama::filters::{Escaper, Html};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::engine::Listed;
use crate::entities::Kind;
use crate::lessons::{Label, Source, Time};
use crate::message::{addresses, printable};
use crate::model::{Class, Score};
use crate::store::Decision;

/// What `askama.toml` passes every value of these pages through: markup, controls and changes of
/// direction all become harmless text.
#[derive(Clone, Copy)]
pub(super) struct AsText;

impl Escaper for AsText {
    fn write_escaped_str<W: fmt::Write>(&self, out: W, text: &str) -> fmt::Result {
        Html.write_escaped_str(out, &printable(text))
    }
}

pub(super) fn in_url(text: &str) -> impl Display {
    utf8_percent_encode(text, NON_ALPHANUMERIC)
}

/// A link to the search for a phrase in a field, such as `from` or `#org`.
pub(super) fn search_link(field: &str, phrase: &str) -> String {
    let phrase = phrase.replace(crate::search::QUOTES, " ");
    format!("/console/search?q={}", in_url(&format!("{field}:\"{phrase}\"")))
}

pub(super) fn entity_link(kind: &Kind, text: &str) -> String {
    search_link(&format!("#{}", kind.name()), text)
}

/// To the minute, in UTC.
pub(super) fn time(time: &Time) -> String {
    let time = jiff::Timestamp::from_second(*time).unwrap_or_default();
    time.strftime("%Y-%m-%d %H:%M").to_string()
}

pub(super) fn points(points: &f64) -> String {
    format!("{:.1}", Score { points: *points, margin: 0.0 }.rounded())
}

pub(super) fn called(points: &f64) -> &'static str {
    Score { points: *points, margin: 0.0 }.class().name()
}

/// The address first, since a name can be made to look like one, or long enough to hide it.
pub(super) fn sender(from: &str) -> (&str, &str) {
    addresses(from).next().map_or((from, ""), |first| (first.address, first.name))
}

pub(super) fn taught(label: &Label) -> String {
    let how = match label.source {
        Source::Correction => "corrected as",
        Source::Tidying => "tidied as",
        Source::Keyword => "flagged as",
        Source::Folder => "learned as",
    };
    format!("{how} {}", label.class.name())
}

/// `1 message`, `2 messages`.
pub(super) fn count(count: impl Display, noun: &str) -> String {
    let count = count.to_string();
    let ending = match (count.as_str(), noun.ends_with('x')) {
        ("1", _) => "",
        (_, true) => "es",
        (_, false) => "s",
    };
    format!("{count} {noun}{ending}")
}

/// `5 messages in 3 mailboxes`.
pub(super) fn spread<'a>(messages: impl Iterator<Item = &'a Listed>) -> String {
    let mailboxes: Vec<_> = messages.map(|listed| &listed.mail.mailbox).collect();
    let distinct = mailboxes.iter().collect::<HashSet<_>>().len();
    format!("{} in {}", count(mailboxes.len(), "message"), count(distinct, "mailbox"))
}

/// What a decision did, in words.
pub(super) fn outcome(decision: &Decision) -> String {
    let Decision {
        class, is_undone, messages, mailboxes, waiting, moved, returned, failed, ..
    } = *decision;
    let spread = if mailboxes > 1 { format!(" in {mailboxes} mailboxes") } else { String::new() };
    let what = format!("{}{spread} taught as {}", count(messages, "message"), class.name());
    let mut parts = vec![if is_undone { format!("Undone: {what}") } else { what }];
    let there = if class == Class::Spam { "moved to Junk" } else { "moved to the Inbox" };
    for (number, state) in [
        (if is_undone { 0 } else { moved }, there),
        (returned, "moved back"),
        (waiting, "waiting to be moved"),
        (failed, "could not be moved"),
    ] {
        parts.extend((number > 0).then(|| format!("{number} {state}")));
    }
    parts.join("; ") + "."
}
