//! Tells the headers that the sender wrote from those that the receiving side added.
//!
//! Servers and filters add headers at the top or at the bottom. So a header is the sender's if it has a name
//! that senders use, or if it stands between two of the headers that every mail program writes.

use std::ops::Range;

use mailweir_message::{Message, verdict_headers};

/// Which of one message's headers the sender wrote.
pub(crate) struct SenderHeaders {
    /// The positions from the first of the basic headers to the last.
    block: Range<usize>,
}

impl SenderHeaders {
    pub fn of(message: &Message) -> Self {
        let is_basic = |name| matches!(name, "from" | "to" | "subject" | "date" | "message-id");
        let mut block: Option<Range<usize>> = None;
        // A server adds a missing `Date` or `Message-ID` at the bottom, before its filters add theirs.
        for (at, _) in message.headers.iter().enumerate().filter(|(_, (name, _))| is_basic(name)) {
            block.get_or_insert(at..at).end = at;
        }
        Self { block: block.unwrap_or_default() }
    }

    /// Whether the header at this position, named in lower case, is one of them.
    pub fn contains(&self, position: usize, name: &str) -> bool {
        is_senders_name(name) || (self.block.contains(&position) && !is_receivers_name(name))
    }
}

/// The headers of the standards, of mail programs, of list managers and of bulk mailers.
#[rustfmt::skip]
fn is_senders_name(name: &str) -> bool {
    const PREFIXES: [&str; 14] = [
        "list-", "content-", "resent-", "x-mail", "x-list", "x-campaign", "x-sg-", "x-ses-", "x-mc-", "x-php-",
        "x-egroups-", "x-github-", "x-source", "x-get-message-",
    ];
    matches!(name, "from" | "to" | "cc" | "subject" | "date" | "message-id" | "reply-to" | "sender" | "in-reply-to"
        | "mime-version"
        | "references" | "dkim-signature" | "domainkey-signature" | "user-agent" | "organization" | "precedence"
        | "importance" | "errors-to" | "auto-submitted" | "mailing-list" | "mail-followup-to" | "feedback-id"
        | "thread-index" | "thread-topic" | "accept-language" | "disposition-notification-to" | "return-receipt-to"
        | "x-priority" | "x-msmail-priority" | "x-mimeole" | "x-sender" | "x-beenthere" | "x-loop" | "x-url"
        | "x-accept-language" | "x-originating-ip" | "x-originalarrivaltime" | "x-feedback-id" | "x-report-abuse"
        | "x-complaints-to" | "x-csa-complaints" | "x-entity-id" | "x-antiabuse" | "x-auto-response-suppress"
        | "x-google-dkim-signature" | "x-gm-message-state" | "x-authenticated-sender" | "x-authentication-warning")
        || (PREFIXES.iter().any(|start| name.starts_with(start)) && !is_receivers_name(name))
}

/// The headers of delivery, of filters and of the large providers, wherever they stand.
#[rustfmt::skip]
fn is_receivers_name(name: &str) -> bool {
    const PREFIXES: [&str; 13] = [
        "arc-", "x-ms-exchange-", "x-ms-office365-", "x-forefront-", "x-eop", "x-apple-", "x-icl", "x-proofpoint-",
        "x-barracuda-", "x-asg-", "x-mimecast-", "x-ironport-", "x-amavis-",
    ];
    const WORDS: [&str; 6] = ["spam", "virus", "scan", "junk", "filter", "quarantine"];
    matches!(name, "return-path" | "delivered-to" | "x-original-to" | "envelope-to" | "bcc" | "x-envelope-to"
        | "x-envelope-from" | "delivery-date" | "x-sieve" | "received" | "received-spf" | "authentication-results")
        || verdict_headers::is_added_later(name)
        || PREFIXES.iter().any(|start| name.starts_with(start))
        || name.split('-').any(|part| WORDS.iter().any(|word| part.starts_with(word) || part.ends_with(word)))
}
