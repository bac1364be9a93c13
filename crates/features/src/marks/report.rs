//! Recognises the report in which a filter such as SpamAssassin wraps a message that it took for spam.

use mailweir_message::{Message, attached_message, verdict_headers};

/// The one message that is attached to this one, unless this is a bounce.
pub(crate) fn attached(message: &Message, bytes: &[u8]) -> Option<Message> {
    let kinds = || message.markup.split_ascii_whitespace();
    let may_have_one = kinds().next().is_some_and(|top| top.starts_with("multipart/"))
        && (message.markup.contains("message/")
            || message.attachments.iter().any(|(_, name)| name.ends_with(".eml"))
            || verdict_headers::flagged_as_spam(message));
    let is_bounce = || kinds().any(|kind| kind.ends_with("delivery-status"));
    (may_have_one && !is_bounce())
        .then(|| attached_message(bytes))?
        .map(|bytes| Message::read(&bytes))
}

/// Whether a message is a filter's report about the one that is attached to it.
///
/// That may be believed only of a report that was written on the site's own hosts. A sender could otherwise
/// have a harmless attachment read in place of the text that the recipient sees.
pub(crate) fn is_about(report: &Message, original: &Message) -> bool {
    let same = |name| report.header(name).is_some_and(|value| original.header(name) == Some(value));
    // A person who forwards a message gives the new one its own `Message-ID`, `From` and `Date`.
    same("message-id")
        || (same("from") && same("date"))
        || (verdict_headers::flagged_as_spam(report) && (same("from") || same("to")))
}
