//! One entry of an allow or block list, as an admin writes it.

use std::borrow::Cow;
use std::str::FromStr;

use crate::features::Network;

#[derive(Clone, Debug, PartialEq)]
pub enum Entry {
    /// An e-mail address, or a domain with its subdomains, in the form that [`plain_address`] gives.
    Sender(String),
    /// The host that handed the message to the site.
    Client(Network),
    /// A kind of attached file, in lower case.
    Attachment(String),
}

/// A domain in the one spelling that DNS uses, so that `Bücher.example` is `xn--bcher-kva.example`.
fn ascii_form(domain: &str) -> Cow<'_, str> {
    let domain = domain.trim_end_matches('.');
    idna::domain_to_ascii_cow(domain.as_bytes(), idna::AsciiDenyList::EMPTY)
        .unwrap_or_else(|_| domain.to_lowercase().into())
}

/// An address or a domain in one spelling. `"Jo"@example.org` is `jo@example.org`.
pub fn plain_address(text: &str) -> String {
    match text.rsplit_once('@') {
        Some((user, domain)) => {
            [&user.replace(['"', '\\'], "").to_lowercase(), "@", &ascii_form(domain)].concat()
        }
        None => ascii_form(text).into_owned(),
    }
}

/// A plain address, then its domain, and then each parent of that.
pub fn widening(address: &str) -> impl Iterator<Item = &str> {
    let domain = address.rsplit_once('@').map(|(_, domain)| domain);
    [address].into_iter().chain(std::iter::successors(domain, |it| Some(it.split_once('.')?.1)))
}

impl FromStr for Entry {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if let Some((label, kind)) = text.split_once(':')
            && label.trim().eq_ignore_ascii_case("attachment")
        {
            let kind = kind.trim().trim_start_matches(['*', '.']).to_lowercase();
            return match !kind.is_empty() && kind.chars().all(|c| c.is_alphanumeric() || c == '-') {
                true => Ok(Self::Attachment(kind)),
                false => Err(format!("{text:?} is not a kind of attachment like attachment:exe")),
            };
        }
        if !text.contains('@')
            && !text.ends_with(|c: char| matches!(c, 'g'..='z'))
            && let Ok(network) = text.parse()
        {
            return Ok(Self::Client(network));
        }
        let plain = plain_address(text.trim_start_matches(['*', '@', '.']));
        let (user, domain) = plain.split_once('@').unwrap_or(("", &plain));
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
        Ok(Self::Sender(plain))
    }
}
