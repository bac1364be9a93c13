//! Reads `Authentication-Results` (RFC 8601) from the hosts that the admin has named.

use serde::{Deserialize, Serialize};

use super::facts::domain_of;
use mailweir_message::Message;

/// Whether the domain in `From` really sent a message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Authenticated {
    /// No trusted host said.
    #[default]
    Unknown,
    /// DMARC passed, or SPF or DKIM did for the sender's own domain.
    Passed,
    /// A check failed, and none of those passed.
    Failed,
}

/// What the trusted hosts found.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Authentication {
    /// Each result, such as `dkim=pass`.
    pub results: Vec<String>,
    /// What they add up to.
    pub outcome: Authenticated,
}

impl Authentication {
    /// A sender can write any host's name into a header. So this reads from the top, where our own
    /// hosts write, down to the first hop after `own_hops`, and takes each method from one header.
    pub(super) fn read(message: &Message, trusted: &[String], own_hops: usize) -> Self {
        let mut found = Self::default();
        if trusted.is_empty() {
            return found;
        }
        let sender =
            message.sender().map(|sender| sender.address.to_lowercase()).unwrap_or_default();
        let mut hops = 0;
        for (name, value) in message.headers.iter() {
            hops += usize::from(name == "received");
            if hops > own_hops {
                break;
            }
            if name == "authentication-results" {
                found.add(&without_comments(value), trusted, domain_of(&sender));
            }
        }
        found
    }

    fn add(&mut self, header: &str, trusted: &[String], home: &str) {
        let mut clauses = header.split(';');
        let host = clauses.next().and_then(|clause| clause.split_whitespace().next());
        if !host.is_some_and(|host| trusted.iter().any(|name| name.eq_ignore_ascii_case(host))) {
            return;
        }
        let earlier = self.results.len();
        for clause in clauses {
            let mut words = clause.split_whitespace().filter_map(|word| word.split_once('='));
            let Some((method @ ("spf" | "dkim" | "dmarc" | "arc" | "iprev"), result)) =
                words.next()
            else {
                continue;
            };
            if self.results[..earlier].iter().any(|known| known.starts_with(method)) {
                continue;
            }
            let vouches = |(property, value): (&str, &str)| {
                matches!(property, "header.d" | "header.i" | "header.from" | "smtp.mailfrom")
                    && domain_of(value) == home
            };
            if result == "pass" && matches!(method, "spf" | "dkim" | "dmarc") && words.any(vouches)
            {
                self.outcome = Authenticated::Passed;
            } else if result.ends_with("fail") && self.outcome == Authenticated::Unknown {
                self.outcome = Authenticated::Failed;
            }
            self.results.push(format!("{method}={result}"));
        }
    }
}

/// Drops comments and quoted strings, in which a sender's own text can appear, and lowers the case.
fn without_comments(header: &str) -> String {
    let (mut depth, mut quoted, mut escaped) = (0usize, false, false);
    let outside = |&c: &char| {
        let was_outside = depth == 0 && !quoted;
        match c {
            _ if std::mem::take(&mut escaped) => {}
            '\\' => escaped = true,
            '"' if depth == 0 => quoted = !quoted,
            '(' if !quoted => depth += 1,
            ')' if !quoted => depth = depth.saturating_sub(1),
            _ => {}
        }
        was_outside && depth == 0 && !quoted
    };
    header.chars().filter(outside).collect::<String>().to_lowercase()
}
