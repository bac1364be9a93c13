//! Reads the messages that are attached to a message, and says whether it reports them.
//!
//! Only one of the site's own users can report. What a stranger attaches is read too, but nothing in it
//! is believed, and it never becomes a lesson of its own. None of this changes how a message is scored.

use mailweir_message::{Attached, Message, addresses, verdict_headers};
use serde::{Deserialize, Serialize};

use crate::arrival::{Arrival, Envelope};
use crate::authentication::Authentication;
use crate::marks::report;
use crate::origin::Settings;
use crate::parsed::ParsedMessage;

/// This many attached messages are read in all, at every depth together. Later ones teach nothing.
const MAX_ATTACHED: usize = 50;
/// Of those that a stranger has attached, only this many are read.
const MAX_FROM_STRANGER: usize = 3;
/// A report of a report is opened. What is nested deeper is read as one message.
const MAX_NESTING: usize = 2;

/// What mail clients call `From` when they quote a forwarded message's headers.
#[rustfmt::skip]
const FROM_LABELS: [&str; 16] = [
    "from", "von", "de", "da", "van", "från", "fra", "od", "от", "від", "lähettäjä", "feladó", "kimden",
    "发件人", "寄件者", "差出人",
];

/// The messages that are attached to a message, and what is left of it without them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Enclosures {
    /// The message without them.
    pub cover: Message,
    /// Each, read by itself.
    pub messages: Vec<ParsedMessage>,
    /// Whether one of the site's users has forwarded them.
    pub is_report: bool,
    /// Whether it is a feedback report which says that they are not spam (RFC 6430).
    pub denies_spam: bool,
}

/// How much more may be opened while one message is read.
pub(crate) struct Allowance {
    messages: usize,
    levels: usize,
}

impl Default for Allowance {
    fn default() -> Self {
        Self { messages: MAX_ATTACHED, levels: MAX_NESTING }
    }
}

impl ParsedMessage {
    /// Its enclosures, if one of the site's users has forwarded them.
    pub fn report(&self) -> Option<&Enclosures> {
        self.enclosures.as_deref().filter(|enclosures| enclosures.is_report)
    }

    /// Whether it would be a report if its `From` could be believed.
    pub fn is_unverified_forward(&self) -> bool {
        self.arrival.claims_own_domain && self.enclosures.is_some() && self.report().is_none()
    }

    /// The same message, which gives no tokens for the messages that are attached to it.
    pub fn cover_only(&self) -> Self {
        let mut parsed = Self { attached: None, ..self.clone() };
        if let Some(enclosures) = &self.enclosures {
            parsed.message =
                Message { identity: self.message.identity.clone(), ..enclosures.cover.clone() };
        }
        parsed
    }
}

impl Settings {
    /// Reads a message, with what is attached to it.
    pub(crate) fn read_within(
        &self,
        bytes: &[u8],
        envelope: &Envelope,
        left: &mut Allowance,
    ) -> ParsedMessage {
        let parsed = self.read_alone(bytes, envelope);
        let ParsedMessage { message, arrival, .. } = &parsed;
        if left.levels == 0 || left.messages == 0 || !may_have_attached(message) {
            return parsed;
        }
        let is_from_user = self.is_from_user(message, arrival);
        let most = if is_from_user { left.messages } else { left.messages.min(MAX_FROM_STRANGER) };
        let Some(Attached { cover, messages, may_be_wrapper, feedback_type }) =
            Attached::of(bytes, most)
        else {
            return parsed;
        };
        (left.messages, left.levels) = (left.messages - messages.len(), left.levels - 1);
        let is_believed = is_from_user || arrival.address.is_none();
        let delivered = Envelope { recipients: envelope.recipients.clone(), ..Envelope::default() };
        let read = |bytes: Vec<u8>| match is_believed {
            true => self.read_within(&bytes, &delivered, left),
            false => self.read_alone(&bytes, &Envelope::default()),
        };
        let mut messages: Vec<_> = messages.into_iter().map(read).collect();
        left.levels += 1;
        if may_be_wrapper
            && arrival.address.is_none()
            && let Some(inner) =
                messages.pop_if(|inner| report::is_about(message, &inner.message, is_from_user))
        {
            return self.unwrapped(parsed, inner, envelope);
        }

        let attached = messages.first().filter(|_| may_be_wrapper).map(unverified).map(Box::new);
        let cover = Message::read(&cover);
        let is_report = is_from_user
            && match feedback_type.as_deref() {
                Some(kind) => kind != "auth-failure",
                None => !is_from_program(&parsed),
            };
        if is_report {
            messages = reported_among(messages, &cover);
        }
        let denies_spam = feedback_type.as_deref() == Some("not-spam");
        let enclosures = Some(Box::new(Enclosures { cover, messages, is_report, denies_spam }));
        ParsedMessage { attached, enclosures, ..parsed }
    }

    /// The message that one of the site's own filters has wrapped. It is still the same file in its folder.
    fn unwrapped(
        &self,
        wrapper: ParsedMessage,
        inner: ParsedMessage,
        envelope: &Envelope,
    ) -> ParsedMessage {
        let came = self.arrival(&inner.message, envelope);
        let sender = came.sender.or(wrapper.arrival.sender);
        ParsedMessage {
            message: Message { identity: wrapper.message.identity, ..inner.message },
            arrival: Arrival { sender, was_wrapped: true, ..came },
            attached: None,
            enclosures: inner.enclosures,
        }
    }
}

/// Whether it is worth looking for an attached message. That of a bounce does not count.
fn may_have_attached(message: &Message) -> bool {
    (message.markup.contains("message/")
        || !message.attachments.is_empty()
        || verdict_headers::flagged_as_spam(message))
        && !message.markup.split_ascii_whitespace().any(|kind| kind.ends_with("delivery-status"))
}

/// An attached message that its sender may have written all of, so that nothing in it is verified.
fn unverified(inner: &ParsedMessage) -> ParsedMessage {
    let arrival = Arrival {
        authentication: Authentication::default(),
        has_logged_in: false,
        earlier_verdict: None,
        ..inner.arrival.clone()
    };
    ParsedMessage { message: inner.message.clone(), arrival, attached: None, enclosures: None }
}

/// The site's own mail server and list manager attach whatever a stranger has sent them.
fn is_from_program(ParsedMessage { message, arrival, .. }: &ParsedMessage) -> bool {
    message.is_automatic() || message.header("list-id").is_some() || arrival.sender() == Some("")
}

/// The messages that a user means to report. A colleague's report that they pass on stands for what it reports.
///
/// A client that forwards inline quotes the spam in the cover, and carries its attachments over. Those are the
/// spammer's choice, so nothing is reported if the cover quotes a sender who wrote none of the messages.
fn reported_among(messages: Vec<ParsedMessage>, cover: &Message) -> Vec<ParsedMessage> {
    let is_attached = |quoted: &str| {
        let mut senders = messages.iter().filter_map(|inner| inner.message.sender());
        senders.any(|sender| sender.address.eq_ignore_ascii_case(quoted))
    };
    if quoted_sender(&cover.text).is_some_and(|quoted| !is_attached(&quoted)) {
        return Vec::new();
    }
    let opened = |inner: ParsedMessage| match inner.enclosures {
        Some(report) if report.is_report => report.messages,
        // It is past the limits, and may be such a report.
        None if inner.arrival.claims_own_domain
            && inner.message.markup.contains("message/rfc822") =>
        {
            Vec::new()
        }
        _ => vec![inner],
    };
    messages.into_iter().flat_map(opened).collect()
}

/// The address in the first `From:` that a text quotes.
fn quoted_sender(text: &str) -> Option<String> {
    /// The name before the address has fewer words than this.
    const NAME_WORDS: usize = 12;
    let text = text.to_lowercase().replace(" :", ":").replace(['：', ':'], ": ");
    let words: Vec<_> = text.split_whitespace().collect();
    let is_label = |word: &str| {
        let word = word.trim_matches(['*', '>']).strip_suffix(':');
        word.is_some_and(|label| FROM_LABELS.contains(&label))
    };
    (0..words.len()).filter(|&at| is_label(words[at])).find_map(|at| {
        let word = words[at..].iter().take(NAME_WORDS).find(|word| word.contains('@'))?;
        Some(addresses(word.trim_matches(['[', ']'])).next()?.address.to_owned())
    })
}
