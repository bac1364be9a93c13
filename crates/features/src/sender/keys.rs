//! The keyed hashes by which the site's history knows a message's sender, route, name and text.

use std::borrow::Cow;
use std::net::IpAddr;

use mailweir_message::{Address, Message, addresses, domain_of};

use super::look_alikes::{Likeness, label, skeleton};
use super::names::Name;
use super::providers::is_free_mail;
use super::requests::makes_request;
use super::sketch::sketch;
use crate::authentication::Authenticated;
use crate::collector::Key;
use crate::marks::banners;
use crate::parsed::ParsedMessage;
use crate::redirects;

/// Near-copies and requests are sought in this many bytes of a text.
const OPENING_BYTES: usize = 1500;

/// What the history is kept by. Each hash is `None` if the message lacks what it is made of.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SenderKeys {
    /// Whether the domain in `From` really sent the message.
    pub authenticated: Authenticated,
    /// The address in `From`.
    pub address: Option<u64>,
    /// Its registered domain, unless that is a free-mail provider's.
    pub domain: Option<u64>,
    /// The sending host's network.
    pub network: Option<u64>,
    /// The address together with the sending host's domain, or else its network.
    pub route: Option<u64>,
    /// The same for the domain in `From`.
    pub domain_route: Option<u64>,
    /// The mailing list, together with the domain that its bounces go to.
    pub list: Option<u64>,
    /// Whether SPF showed that this list really passed the message on.
    pub is_list_verified: bool,
    /// The person whom `From` names.
    pub person: Option<u64>,
    /// That person at the domain in `From`.
    pub person_at_domain: Option<u64>,
    /// The first word of the name, if the domain has it too, as with a firm.
    pub firm: Option<u64>,
    /// The chosen part of the domain, and its spelling without look-alike letters.
    pub label: Option<[u64; 2]>,
    /// Hashes that near-copies of its text probably share.
    pub copies: Option<[u64; 4]>,
    /// Whom it could be imitating. It is there only if the site has named its domains.
    pub claims: Option<Box<Claims>>,
}

/// What a message from outside could make its reader believe.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Claims {
    /// How its domain relates to the site's.
    pub likeness: Likeness,
    /// The chosen part of its domain, without look-alike letters.
    pub skeleton: String,
    /// The persons that its name could be taken for.
    pub persons: Vec<u64>,
    /// Each of those at each of the recipient's domains, as [`SenderKeys::person_at_domain`] would be.
    pub colleagues: Vec<u64>,
    /// Each of those at its own domain.
    pub persons_at_domain: Vec<u64>,
    /// The firm that its name could be taken for, unless its own domain has that name.
    pub firm: Option<u64>,
    /// Whether its name spells out an address at the site.
    pub shows_own_address: bool,
    /// Whether anyone can have an address at its domain.
    pub is_free_mail: bool,
    /// Whether it asks for money, haste, secrecy or a favour.
    pub makes_request: bool,
    /// Whether a list or a service has put its own address under the author's name.
    pub is_rewritten: bool,
}

impl SenderKeys {
    /// The hash of a domain's label, as in [`SenderKeys::label`].
    pub fn label_hash(key: Key, label: &[u8]) -> u64 {
        key.hash(8, label)
    }

    /// [`SenderKeys::person_at_domain`] for the author of a letter.
    pub fn author(author: Address<'_>, key: Key) -> Option<u64> {
        let domain = key.hash(5, domain_of(&author.address.to_lowercase()).as_bytes());
        Some(key.mix(Name::new(author.name).person(key)?, domain))
    }

    /// The keys of a message.
    pub fn of(parsed: &ParsedMessage, key: Key) -> Self {
        let ParsedMessage { message, arrival, .. } = parsed;
        let network = arrival.address.map(|address| match address {
            IpAddr::V4(address) => key.hash(2, &address.octets()[..3]),
            IpAddr::V6(address) => key.hash(2, &address.octets()[..6]),
        });
        let bounces_to = arrival.sender().map(domain_of).filter(|domain| !domain.is_empty());
        let list = message.header("list-id").zip(bounces_to);
        let keys = Self {
            authenticated: arrival.authentication.outcome,
            network,
            list: list.map(|(id, domain)| key.hash(key.hash(3, id.as_bytes()), domain.as_bytes())),
            is_list_verified: arrival.authentication.results.iter().any(|it| it == "spf=pass"),
            copies: sketch(&opening(message), key),
            ..Self::default()
        };
        match message.sender() {
            Some(sender) => keys.with_sender(sender, parsed, key),
            None => keys,
        }
    }

    fn with_sender(self, sender: Address<'_>, parsed: &ParsedMessage, key: Key) -> Self {
        let (address, host) = (sender.address.to_lowercase(), &parsed.arrival.host);
        let (home, name) = (domain_of(&address), Name::new(sender.name));
        let (address, domain) = (key.hash(4, address.as_bytes()), key.hash(5, home.as_bytes()));
        let named_host = (!host.is_empty()).then(|| key.hash(6, domain_of(host).as_bytes()));
        let (way, person) = (named_host.or(self.network), name.person(key));
        let (label, shape) = (label(home), skeleton(label(home)));
        let firm = name.firm().map(|word| (label.contains(word), key.hash(7, word.as_bytes())));
        let keys = Self {
            address: Some(address),
            domain: (!is_free_mail(home)).then_some(domain),
            route: way.map(|way| key.mix(address, way)),
            domain_route: way.map(|way| key.mix(domain, way)),
            person,
            person_at_domain: person.map(|person| key.mix(person, domain)),
            firm: firm.and_then(|(is_own, firm)| is_own.then_some(firm)),
            label: Some([key.hash(9, label.as_bytes()), Self::label_hash(key, shape.as_bytes())]),
            ..self
        };
        let arrival = &parsed.arrival;
        if arrival.own_domains.is_empty() || arrival.has_logged_in {
            return keys;
        }
        let persons = name.possible_persons(key);
        let at = |domain: u64| persons.iter().map(move |&person| key.mix(person, domain));
        let own = arrival.own_domains.iter().map(|own| key.hash(5, domain_of(own).as_bytes()));
        let shown = sender.name.to_lowercase();
        let claims = Claims {
            likeness: arrival.likeness,
            skeleton: shape,
            colleagues: own.flat_map(at).collect(),
            persons_at_domain: at(domain).collect(),
            firm: firm.and_then(|(is_own, firm)| (!is_own).then_some(firm)),
            shows_own_address: arrival
                .own_domains
                .iter()
                .any(|own| shown.contains(&format!("@{own}"))),
            is_free_mail: keys.domain.is_none(),
            makes_request: makes_request(parsed.message.subject(), &opening(&parsed.message)),
            is_rewritten: keys.domain.is_some() && is_rewritten(parsed, home),
            persons,
        };
        Self { claims: Some(Box::new(claims)), ..keys }
    }
}

/// The start of the text as its sender wrote it. A gateway's banner is the same in all mail, and may speak of passwords.
fn opening(message: &Message) -> Cow<'_, str> {
    let text = banners::removed(&message.text);
    redirects::followed(&text[..text.floor_char_boundary(OPENING_BYTES)])
}

/// Whether `From` has the address of the list that the message came through. Anyone can write a list's
/// headers, so they have to name the domain in `From`, and that must not have failed authentication.
fn is_rewritten(ParsedMessage { message, arrival, .. }: &ParsedMessage, home: &str) -> bool {
    let id = message.header("list-id").map(|id| id.rsplit('<').next().unwrap_or(id));
    let post = message.header("list-post").map(|post| post.replace("mailto:", ""));
    let post = post.as_deref().and_then(|post| Some(addresses(post).next()?.address));
    let is_home = |name: &str| domain_of(&name.trim_end_matches('>').to_lowercase()) == home;
    arrival.authentication.outcome != Authenticated::Failed
        && id.into_iter().chain(post).any(is_home)
}
