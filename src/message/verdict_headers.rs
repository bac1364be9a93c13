//! The headers in which filters and mail clients leave their opinion of a message.

use super::Message;

/// Whether a header, named in lower case, carries a spam filter's verdict.
pub fn is_verdict(name: &str) -> bool {
    const PREFIXES: [&str; 8] =
        ["spam", "rspam", "mailweir", "bogosity", "dspam", "crm114", "ham-report", "junk"];
    name.strip_prefix("x-").is_some_and(|name| PREFIXES.iter().any(|start| name.starts_with(start)))
}

/// Whether a header is a verdict, or a mail client's or mail store's bookkeeping.
pub fn is_added_later(name: &str) -> bool {
    const NAMES: [&str; 12] = [
        "status",
        "x-status",
        "x-keywords",
        "x-uid",
        "x-uidl",
        "x-tuid",
        "x-label",
        "x-folder",
        "x-account-key",
        "x-gmail-labels",
        "content-length",
        "lines",
    ];
    const PREFIXES: [&str; 5] =
        ["x-mozilla-", "x-imap", "x-evolution", "x-offlineimap", "x-gm-thrid"];
    is_verdict(name)
        || NAMES.contains(&name)
        || PREFIXES.iter().any(|start| name.starts_with(start))
}

/// Whether the message carries a spam verdict of the kind that Sieve rules file by.
pub fn flagged_as_spam(message: &Message) -> bool {
    message.headers.iter().any(|(name, value)| {
        let says =
            |word: &str| value.get(..word.len()).is_some_and(|v| v.eq_ignore_ascii_case(word));
        is_verdict(name) && (says("yes") || says("true") || says("spam"))
    })
}
