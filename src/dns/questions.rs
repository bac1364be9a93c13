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
        if !domains.contains(&domain) {
            domains.push(domain);
        }
        if domains.len() == most {
            break;
        }
    }
    domains
}

/// The names that lists of this kind are asked about. The domain in `From` is the first sender.
fn names(listed: Listed, client: Option<&Client>, message: Option<&Message>) -> Vec<String> {
    match listed {
        Listed::Client => client.map(|it| it.address.to_reverse_name()).into_iter().collect(),
        Listed::Greeting => client.and_then(|it| listable(&it.helo)).into_iter().collect(),
        Listed::Sender => {
            let authors = ["from", "reply-to"]
                .map(|name| Some(addresses(message?.header(name)?).next()?.domain()));
            let bounces_to = client.and_then(|it| Some(it.sender.as_deref()?.rsplit_once('@')?.1));
            distinct(authors.into_iter().chain([bounces_to]).flatten(), 3)
        }
        Listed::Links => {
            let hosts = message.into_iter().flat_map(|message| {
                let targets = message.links.iter().filter_map(|(link, _)| Some(host_of(link)?.0));
                targets.chain(message.redirectors.iter().map(String::as_str))
            });
            distinct(hosts, MAX_LINKED_DOMAINS)
        }
    }
}

/// A list that does not answer is not asked, or every message would wait for it.
pub(super) fn questions<'a>(
    lists: &'a [List],
    client: Option<&Client>,
    message: Option<&Message>,
) -> Vec<Question<'a>> {
    let (mut questions, mut by_kind) = (Vec::new(), [const { None }; 4]);
    for list in lists.iter().filter(|list| !list.is_silent()) {
        for &listed in &list.settings.checks {
            let most = if list.allows() { 1 } else { usize::MAX };
            let names =
                by_kind[listed as usize].get_or_insert_with(|| names(listed, client, message));
            questions.extend(names.iter().take(most).cloned().map(|name| Question {
                list,
                listed,
                name,
            }));
        }
    }
    questions
}
