//! Chooses what the lists are asked about a message.

use mail_auth::dns::ToReverseName;

use super::lists::List;
use super::verifier::Client;
use crate::features::Listed;
use crate::message::{Message, addresses, host_of, registered_domain};

/// The domains of later links are not looked up.
const MAX_LINKED_DOMAINS: usize = 20;

/// One lookup in one list.
pub(super) struct Question<'a> {
    pub list: &'a List,
    pub listed: Listed,
    pub name: String,
}

/// The registered domain of a host, in the form that DNS uses. Lists of domains refuse an IP address.
fn listable(host: &str) -> Option<String> {
    let host = host.trim_end_matches('.');
    let host = if host.is_ascii() {
        host.to_ascii_lowercase()
    } else {
        idna::domain_to_ascii(host).ok()?
    };
    let is_label = |label: &str| {
        (1..64).contains(&label.len())
            && label.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_".contains(&b))
    };
    let domain = registered_domain(&host);
    let is_name = domain.contains('.') && !domain.ends_with(|c: char| c.is_ascii_digit());
    (is_name && domain.split('.').all(is_label)).then(|| domain.into())
}

fn distinct<'a>(hosts: impl Iterator<Item = &'a str>, most: usize) -> Vec<String> {
    let (mut domains, mut last) = (Vec::new(), "");
    for domain in
        hosts.filter(|&host| std::mem::replace(&mut last, host) != host).filter_map(listable)
    {
        if domains.len() < most && !domains.contains(&domain) {
            domains.push(domain);
        }
    }
    domains
}

/// The names that lists are asked about, in the order of [`Listed`]. The domain in `From` is the first sender.
fn names(client: Option<&Client>, message: Option<&Message>) -> [Vec<String>; 4] {
    let headers =
        message.into_iter().flat_map(|it| ["from", "reply-to"].map(|name| it.header(name)));
    let authors = headers.flatten().filter_map(|header| Some(addresses(header).next()?.domain()));
    let bounces_to = client.and_then(|it| Some(it.sender.as_deref()?.rsplit_once('@')?.1));
    let links = message.into_iter().flat_map(|message| {
        let targets = message.links.iter().filter_map(|(link, _)| Some(host_of(link)?.0));
        targets.chain(message.redirectors.iter().map(String::as_str))
    });
    [
        client.map(|it| it.address.to_reverse_name()).into_iter().collect(),
        distinct(client.map(|it| it.helo.as_str()).into_iter(), 1),
        distinct(authors.chain(bounces_to), 3),
        distinct(links, MAX_LINKED_DOMAINS),
    ]
}

/// A list that does not answer is not asked, or every message would wait for it.
pub(super) fn questions<'a>(
    lists: &'a [List],
    client: Option<&Client>,
    message: Option<&Message>,
) -> Vec<Question<'a>> {
    let mut questions = Vec::new();
    if lists.is_empty() {
        return questions;
    }
    let names = names(client, message);
    for list in lists.iter().filter(|list| !list.is_silent()) {
        for &listed in &list.settings.checks {
            let most = if list.allows() { 1 } else { usize::MAX };
            let names = names[listed as usize].iter().take(most).cloned();
            questions.extend(names.map(|name| Question { list, listed, name }));
        }
    }
    questions
}
