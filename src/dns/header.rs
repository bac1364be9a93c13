//! Writes the value of an `Authentication-Results` header (RFC 8601).

use std::fmt::Write;

use crate::features::{Arrival, DmarcPolicy, Verification};

/// A name that a sender chose, if it can stand in the header as one word.
fn plain(name: &str) -> Option<&str> {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte));
    (is_plain && (1..=253).contains(&name.len())).then_some(name)
}

/// The results, each on a line of its own, in the name of a mail server.
pub fn authentication_results(server: &str, found: &Verification, arrival: &Arrival) -> String {
    let mut value = plain(server).unwrap_or("localhost").to_owned();
    for (method, checked) in found.results() {
        value.extend([";\n\t", method, "=", checked.outcome.name()]);
        let property = match method {
            "spf" if arrival.sender().is_none_or(|sender| !sender.contains('@')) => "smtp.helo",
            "spf" => "smtp.mailfrom",
            "dkim" => "header.d",
            "dmarc" => "header.from",
            _ => "",
        };
        if let Some(domain) = plain(&checked.domain).filter(|_| !property.is_empty()) {
            value.extend([" ", property, "=", domain]);
        }
        match (method, found.policy, arrival.address) {
            ("dmarc", DmarcPolicy::Reject, _) => value.push_str(" policy.dmarc=reject"),
            ("dmarc", DmarcPolicy::Quarantine, _) => value.push_str(" policy.dmarc=quarantine"),
            ("iprev", _, Some(address)) if address.is_ipv4() => {
                _ = write!(value, " policy.iprev={address}")
            }
            ("iprev", _, Some(address)) => _ = write!(value, " policy.iprev=\"{address}\""),
            _ => {}
        }
    }
    value
}
