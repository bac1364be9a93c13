//! The senders that an admin lists under `allow` and `block`.

use std::net::IpAddr;

use serde::Deserialize;

use crate::features::Network;

/// One entry of a list.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub enum Sender {
    /// One e-mail address.
    Address {
        /// What stands before the `@`, in lower case.
        user: String,
        /// In its ASCII form.
        domain: String,
    },
    /// A domain with its subdomains, in its ASCII form.
    Domain(String),
    /// The host that handed the message to the site.
    Client(Network),
}

/// A domain in the one spelling that DNS uses, so that `Bücher.example` is `xn--bcher-kva.example`.
fn ascii_form(domain: &str) -> String {
    let domain = domain.trim_end_matches('.');
    idna::domain_to_ascii(domain).unwrap_or_else(|_| domain.to_lowercase())
}

impl TryFrom<String> for Sender {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if let Ok(network) = text.parse() {
            return Ok(Self::Client(network));
        }
        let plain = text.trim().trim_start_matches(['*', '@', '.']);
        let (user, domain) = plain.split_once('@').unwrap_or(("", plain));
        let (user, domain) = (user.to_lowercase(), ascii_form(domain));
        let is_label = |label: &str| {
            !label.is_empty() && label.chars().all(|c| c.is_alphanumeric() || "-_".contains(c))
        };
        // No domain ends in a number, so that is a mistyped IP address.
        let is_domain = domain.split('.').all(is_label)
            && domain.rsplit('.').next().is_some_and(|last| last.contains(char::is_alphabetic));
        if !is_domain || user.contains(['*', '?', ' ', ',', ';', ':', '<', '>']) {
            return Err(format!(
                "{text:?} is not an address like jo@example.org, a domain like example.org, \
                 or an IP address or network like 192.0.2.0/24"
            ));
        }
        Ok(if user.is_empty() { Self::Domain(domain) } else { Self::Address { user, domain } })
    }
}

/// Whether a list has this e-mail address, or its domain.
pub fn has_address(list: &[Sender], address: &str) -> bool {
    let Some((user, domain)) = address.rsplit_once('@') else { return false };
    // `"jo"@example.org` is `jo@example.org`.
    let (user, domain) = (user.replace(['"', '\\'], "").to_lowercase(), ascii_form(domain));
    list.iter().any(|listed| match listed {
        Sender::Address { user: its_user, domain: its_domain } => {
            (its_user, its_domain) == (&user, &domain)
        }
        Sender::Domain(listed) => domain
            .strip_suffix(listed.as_str())
            .is_some_and(|before| before.is_empty() || before.ends_with('.')),
        Sender::Client(_) => false,
    })
}

/// The networks in a list.
pub fn networks(list: &[Sender]) -> impl Iterator<Item = &Network> {
    list.iter().filter_map(|listed| match listed {
        Sender::Client(network) => Some(network),
        _ => None,
    })
}

/// Whether a list has a network that holds this client.
pub fn has_client(list: &[Sender], client: Option<IpAddr>) -> bool {
    client.is_some_and(|client| networks(list).any(|network| network.contains(client)))
}
