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
use crate::store::{Decision, MailId, Spared};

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

pub(super) fn points(score: &Score) -> String {
    format!("{:.1}", score.rounded())
}

pub(super) fn called(score: &Score) -> &'static str {
    score.class().name()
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

/// Numbers of messages, as one field of a form.
pub(super) fn numbers(ids: &[MailId]) -> String {
    ids.iter().map(MailId::to_string).collect::<Vec<_>>().join(" ")
}

pub(super) fn spared(reason: &Spared) -> &'static str {
    match reason {
        Spared::Refused => "judged “Not” or unticked",
        Spared::Rescued => "rescued by its owner",
        Spared::CorrectedToHam => "corrected to ham",
    }
}

/// What a decision did, in words. If the last request for it only repeated an earlier one, it says so.
pub(super) fn outcome(decision: &Decision, is_repeat: bool) -> String {
    let Decision {
        class,
        is_undone,
        messages,
        mailboxes,
        waiting,
        moved,
        followed,
        returned,
        failed,
        ..
    } = *decision;
    let spread = if mailboxes > 1 { format!(" in {mailboxes} mailboxes") } else { String::new() };
    let what = format!("{}{spread} taught as {}", count(messages, "message"), class.name());
    let has_undone = (decision.undid_lessons && !decision.is_pending) || returned > 0;
    let mut parts = vec![match (is_undone, is_repeat) {
        (false, false) => what,
        (false, true) => format!("This had been done already: {what}"),
        (true, true) => format!("Nothing changed, since this had been taken back already: {what}"),
        (true, false) if has_undone => format!("Undone: {what}"),
        (true, false) if !decision.is_finished() || failed > 0 => {
            format!("Not yet taken back: {what}")
        }
        (true, false) => {
            format!("Nothing to take back: {what} had that label before, or had been judged since")
        }
    }];
    let there = match (class, followed) {
        _ if is_undone => "not moved back, having been moved or judged since".to_owned(),
        (Class::Ham, _) => "moved to the Inbox".to_owned(),
        (Class::Spam, 0) => "moved to Junk".to_owned(),
        (Class::Spam, 1) => "moved to Junk, including 1 near-copy that followed".to_owned(),
        (Class::Spam, _) => {
            format!("moved to Junk, including {followed} near-copies that followed")
        }
    };
    for (number, state) in [
        (returned, "moved back"),
        (moved, &there),
        (waiting, "waiting to be moved"),
        (failed, "could not be moved"),
    ] {
        parts.extend((number > 0).then(|| format!("{number} {state}")));
    }
    if decision.is_pending && !is_undone && class == Class::Spam {
        parts.push("more may be waiting to be moved".into());
    }
    let ending =
        if decision.is_finished() { "." } else { ". Not finished yet: load the page again." };
    parts.join("; ") + ending
}
