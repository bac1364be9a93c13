//! The headers in which filters and mail clients leave their opinion of a message.

use super::Message;
use super::file::{BOM, is_separator};

/// The verdict headers of a trusted filter before us are kept, with this before their names.
pub const EARLIER_PREFIX: &str = "X-Mailweir-Earlier-";

/// A lower-case name without [`EARLIER_PREFIX`].
pub fn original_name(name: &str) -> &str {
    let start = name.get(..EARLIER_PREFIX.len());
    let is_kept = start.is_some_and(|start| start.eq_ignore_ascii_case(EARLIER_PREFIX));
    if is_kept { &name[EARLIER_PREFIX.len()..] } else { name }
}

/// Whether a header, named in lower case, carries a spam filter's verdict.
pub fn is_verdict(name: &str) -> bool {
    const PREFIXES: [&str; 8] =
        ["spam", "rspam", "mailweir", "bogosity", "dspam", "crm114", "ham-report", "junk"];
    name.strip_prefix("x-").is_some_and(|name| PREFIXES.iter().any(|start| name.starts_with(start)))
}

/// Whether a header is a verdict, or a mail client's or mail store's bookkeeping.
pub fn is_added_later(name: &str) -> bool {
    const NAMES: [&str; 9] = [
        "status",
        "keywords",
        "uid",
        "uidl",
        "tuid",
        "label",
        "folder",
        "account-key",
        "gmail-labels",
    ];
    const PREFIXES: [&str; 5] = ["mozilla-", "imap", "evolution", "offlineimap", "gm-thrid"];
    match name.strip_prefix("x-") {
        Some(rest) => {
            is_verdict(name)
                || NAMES.contains(&rest)
                || PREFIXES.iter().any(|start| rest.starts_with(start))
        }
        None => matches!(name, "status" | "content-length" | "lines"),
    }
}

/// Whether the message carries a spam verdict of the kind that Sieve rules file by.
pub fn flagged_as_spam(message: &Message) -> bool {
    message.headers.iter().any(|(name, value)| {
        let first_word = value.split(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default();
        let says = |word| first_word.eq_ignore_ascii_case(word);
        // A report begins with "Spam detection software", whatever the verdict.
        is_verdict(name)
            && !name.ends_with("-report")
            && ["yes", "true", "spam"].into_iter().any(says)
    })
}

/// The lines of a message's header block, without the blank line that ends it.
fn header_lines(mut message: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let line = message
            .split_off(..memchr::memchr(b'\n', message).map_or(message.len(), |end| end + 1))?;
        (!matches!(line, b"" | b"\n" | b"\r\n")).then_some(line)
    })
}

/// Whatever any reader could take for a verdict header counts as one.
fn verdict_name(line: &[u8]) -> Option<&str> {
    line.first().filter(|first| first.eq_ignore_ascii_case(&b'x'))?;
    let name = str::from_utf8(line[..memchr::memchr(b':', line)?].trim_ascii_end()).ok()?;
    is_verdict(&name.to_ascii_lowercase()).then_some(name)
}

/// The names of a message's verdict headers, as it spells them.
pub fn names_in(message: &[u8]) -> impl Iterator<Item = &str> {
    header_lines(message).filter_map(verdict_name)
}

/// Each header of a message: its name, and its raw lines. A line that is no header has an empty name.
pub fn fields(message: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    let (mut lines, mut start) = (header_lines(message).peekable(), 0);
    std::iter::from_fn(move || {
        let first = lines.next()?;
        let mut end = start + first.len();
        while let Some(line) = lines.next_if(|line| matches!(line[0], b' ' | b'\t')) {
            end += line.len();
        }
        let name = first[..memchr::memchr(b':', first).unwrap_or(0)].trim_ascii_end();
        Some((name, &message[std::mem::replace(&mut start, end)..end]))
    })
}

/// A message's header block with headers added and dropped, and the length of the block that it replaces.
///
/// `is_dropped` is given the name of each header in turn. A line feed in an added value folds it. Every other
/// byte stays as it is.
pub fn stamp(
    message: &[u8],
    added: &[(String, String)],
    mut is_dropped: impl FnMut(&[u8]) -> bool,
) -> (Vec<u8>, usize) {
    let (mark, message) = message.split_at(if message.starts_with(BOM) { BOM.len() } else { 0 });
    let length: usize = header_lines(message).map(<[u8]>::len).sum();
    let blank =
        message[length..].iter().take(2).position(|&byte| byte == b'\n').map_or(0, |end| end + 1);
    let (block, blank) = message[..length + blank].split_at(length);
    let mut lines = header_lines(block).peekable();
    let mut stamped = Vec::with_capacity(length + 200);
    // An mbox separator has to stay first, and a stray folded line must not continue one of ours.
    while let Some(line) = lines.next_if(|line| {
        line.ends_with(b"\n")
            && (line.starts_with(b" ")
                || line.starts_with(b"\t")
                || (stamped.is_empty() && is_separator(line)))
    }) {
        stamped.extend_from_slice(line);
    }
    let rest = &block[stamped.len()..];
    let end = if lines.peek().unwrap_or(&blank).ends_with(b"\r\n") { "\r\n" } else { "\n" };
    for (name, value) in added {
        stamped.extend([name, ": ", &value.replace('\n', end), end].concat().bytes());
    }
    for (_, field) in fields(rest).filter(|(name, _)| !is_dropped(name)) {
        stamped.extend_from_slice(field);
    }
    ([mark, &stamped, blank].concat(), mark.len() + length + blank.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_verdict_of_spam_flags_a_message_and_not_a_filters_name_or_report() {
        let is_flagged =
            |headers| flagged_as_spam(&Message::read(format!("{headers}\n\n").as_bytes()));
        for headers in
            ["X-Spam: Yes", "X-Spam-Status: Yes, score=7", "X-Bogosity: Spam, tests=bogofilter"]
        {
            assert!(is_flagged(headers), "{headers}");
        }
        assert!(!is_flagged(
            "X-Spam-Checker-Version: SpamAssassin 4.0.0\nX-Spam-Report: Spam detection software\n\
             X-Spam-Status: No, score=-1.9"
        ));
    }
}
