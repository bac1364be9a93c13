//! The header with which 0.1.0 told Sieve a message's folder: `X-Mailweir-Folder: sure; Work`.
//!
//! It is no longer written, since headers travel back to senders. Stored mail still has it.

use super::Message;

/// Whether a message's header suggests this folder.
pub fn suggests(message: &Message, folder: &str) -> bool {
    let named = message.headers.all("x-mailweir-folder").filter_map(|value| value.split_once(';'));
    named.into_iter().any(|(_, name)| name.trim() == folder.trim())
}
