//! Reads `DKIM-Signature` headers (RFC 6376, 3.2). Nothing here verifies them.

use mailweir_message::Message;

/// The tags of one signature.
pub(crate) fn tags(header: &str) -> impl Iterator<Item = (&str, &str)> {
    let pairs = header.split(';').filter_map(|tag| tag.split_once('='));
    pairs.map(|(name, value)| (name.trim_ascii(), value.trim_ascii()))
}

/// The domains, in lower case, that claim to have signed a message.
pub(crate) fn signers(message: &Message) -> impl Iterator<Item = String> {
    let signer = |header| tags(header).find(|&(tag, _)| tag == "d");
    message
        .headers
        .all("dkim-signature")
        .filter_map(signer)
        .map(|(_, domain)| domain.to_lowercase())
}
