//! Tokens and facts from where a message's links and pictures lead.

use super::Field;
use super::collector::{Collector, Namer, Words};
use super::link_text;
use super::reach::Reach;
use super::starter::Place;
use mailweir_message::{Message, Pairs, host_of, registered_domain};

/// `home` is the sender's registered domain.
pub(super) fn collect(
    message: &Message,
    home: &str,
    reach: Reach,
    out: &mut Collector<'_, impl Namer>,
) {
    let linked = targets(&message.links, "link", reach, out);
    let shown = targets(&message.images, "picture", reach, out);
    // Any host can name a harmless target and lead elsewhere, so its own domain still counts.
    for host in &message.redirectors {
        out.token(Field::Links, "domain", registered_domain(host));
    }
    out.amount("links", message.links.len());
    out.amount("linked pictures", message.images.len());
    out.amount("linked domains", linked.len());
    for (statement, domains) in
        [("links to the sender's domain", &linked), ("pictures from the sender's domain", &shown)]
    {
        if !domains.is_empty() {
            let own = domains.iter().any(|domain| domain == home);
            out.fact(
                statement,
                if !own {
                    "none"
                } else if domains.len() == 1 {
                    "all"
                } else {
                    "some"
                },
            );
        }
    }
    for (link, text) in message.links.iter() {
        out.words(
            Words::prose(Field::Links, "link text").for_starter(Place::LinkText),
            &text[..text.floor_char_boundary(reach.link)],
        );
        if let Some((host, _)) = host_of(link) {
            out.fact_if(link_text::names_other_than(text, host), "link text names another domain");
        }
    }
    for (_, description) in message.images.iter() {
        out.words(
            Words::prose(Field::Links, "picture text"),
            &description[..description.floor_char_boundary(reach.link)],
        );
    }
}

/// Adds tokens for each address in the list, and returns their distinct registered domains.
fn targets(
    list: &Pairs,
    label: &str,
    reach: Reach,
    out: &mut Collector<'_, impl Namer>,
) -> Vec<String> {
    let (mut domains, mut last) = (Vec::new(), ("", ""));
    for (link, _) in list.iter() {
        let Some((host, path)) = host_of(link) else {
            out.token(Field::Links, label, link.split_once(':').map_or("", |(scheme, _)| scheme));
            continue;
        };
        let path = &path[..path.floor_char_boundary(reach.link)];
        if path != last.1 {
            out.words(Words::machine(Field::Links, "path"), path);
        }
        if host != last.0 {
            out.fact_if(link.starts_with("http:"), "a link is not encrypted");
            out.fact_if(
                link.split('/').nth(2).is_some_and(|part| part.contains('@')),
                "a link has a user name",
            );
            let host = host.to_lowercase();
            let domain = registered_domain(&host);
            out.token(Field::Links, label, &host);
            out.token(Field::Links, "domain", domain);
            out.words(Words::machine(Field::Links, "host"), &host);
            match host.rsplit('.').next().unwrap_or_default() {
                end if end.starts_with(|c: char| c.is_ascii_digit()) => {
                    out.fact("a link leads to a bare address", "")
                }
                end => out.fact("a link's domain ends in", end),
            }
            out.fact_if(
                !host.is_ascii() || host.contains("xn--"),
                "a link's domain is not plain ASCII",
            );
            if !domains.iter().any(|known| known == domain) {
                domains.push(domain.to_owned());
            }
        }
        last = (host, path);
    }
    domains
}
