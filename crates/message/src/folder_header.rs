//! The header that tells Sieve which folder a message belongs in: `X-Mailweir-Folder: sure; Work`.

use encodify::rfc2047;

use super::{Message, printable};

/// Its name.
pub const NAME: &str = "X-Mailweir-Folder";
/// A longer value would need folding, which not every mail server's protocol allows.
const MAX_VALUE_BYTES: usize = 900;

/// Its value. A name that is not plain ASCII goes in encoded words, which Sieve decodes.
pub fn value(folder: &str, is_sure: bool) -> Option<String> {
    let (mut value, folder) =
        (String::from(if is_sure { "sure;" } else { "unsure;" }), printable(folder));
    if folder.is_ascii() && !folder.contains("=?") {
        value.extend([" ", &folder]);
    } else {
        let mut rest = folder.as_str();
        while !rest.is_empty() {
            value.push_str(" =?utf-8?B?");
            rest = &rest[rfc2047::B.encode_payload(rest, 60, &mut value)..];
            value.push_str("?=");
        }
    }
    (value.len() <= MAX_VALUE_BYTES).then_some(value)
}

/// Whether a message's header suggests this folder.
pub fn suggests(message: &Message, folder: &str) -> bool {
    let named = message.headers.all("x-mailweir-folder").filter_map(|value| value.split_once(';'));
    named.into_iter().any(|(_, name)| name.trim() == folder.trim())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_stays_on_one_ascii_line_and_reads_back() {
        for name in ["Work.Plans", "Bücher & Café", "=?utf-8?Q?x?=", &"請求書".repeat(20)] {
            let value = value(name, true).unwrap();
            assert!(value.is_ascii() && value.starts_with("sure; "));
            assert!(
                suggests(&Message::read(format!("{NAME}: {value}\n\n").as_bytes()), name),
                "{value}"
            );
        }
        assert!(!value("a\r\nX-Spam: Yes", false).unwrap().contains(['\r', '\n']));
    }
}
