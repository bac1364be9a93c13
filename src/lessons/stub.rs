//! Tells mail from what a server shows in its place.

use crate::message::Message;

/// Whether this is the note that Exchange serves for an appointment, a contact or anything else that it cannot
/// turn into mail. A sender can copy its words, but real mail gets a `Received` header on its way in.
pub fn is_stub(message: &Message) -> bool {
    let is_from_server =
        |from: &str| from.contains("Microsoft Exchange Server") && !from.contains('@');
    message.header("received").is_none()
        && (message.subject().starts_with("Retrieval using the IMAP4 protocol failed")
            || message.header("from").is_some_and(is_from_server))
}
