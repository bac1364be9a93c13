//! Recognises the report in which a filter such as SpamAssassin wraps a message that it took for spam.

use mailweir_message::{Message, verdict_headers};

/// Whether a message is a filter's report about the one that is attached to it.
///
/// That may be believed only of a report that was written on the site's own hosts. A sender could otherwise
/// have a harmless attachment read in place of the text that the recipient sees.
pub(crate) fn is_about(report: &Message, original: &Message, is_from_user: bool) -> bool {
    let same = |name| report.header(name).is_some_and(|value| original.header(name) == Some(value));
    // A person who forwards a message gives the new one its own `Message-ID`, `From` and `Date`.
    same("message-id")
        || (same("from") && same("date"))
        || (verdict_headers::flagged_as_spam(report)
            && (same("from") || (same("to") && !is_from_user)))
}
