//! Collects a message's links, each under the address at which it ends.

use std::borrow::Cow;

use foldhash::HashSet;
use mailweir_domain::host_of;

use super::resolve::{Base, resolve};
use super::{carried_target, protected};
use crate::Pairs;
use crate::limits::{MAX_ITEM_BYTES, MAX_ITEMS, MAX_REDIRECTS};

/// Links, or the addresses of pictures.
#[derive(Default)]
pub(crate) struct LinkList {
    /// Each one's final target, and its text.
    pub targets: Pairs,
    /// The distinct hosts that they pass on the way. A gateway's scanner is not among them.
    pub redirectors: Vec<String>,
    /// Whether a gateway had rewritten any.
    pub had_rewritten: bool,
    /// The targets' hosts, once the list has reached its first limit.
    hosts: HashSet<String>,
}

impl LinkList {
    /// Adds a link. Past [`MAX_ITEMS`] it has to lead to a new host, so that repeats cannot crowd one out.
    pub fn add(&mut self, address: &str, base: &Base, text: &str) {
        if self.targets.len() >= 2 * MAX_ITEMS {
            return;
        }
        let target = self.follow(resolve(address, base));
        if self.targets.len() < MAX_ITEMS || self.is_new_host(&target) {
            self.targets.push(&target, text, MAX_ITEM_BYTES);
        }
    }

    /// Adds a link whatever the limits say, as is right for the few that QR codes hold.
    pub fn add_exempt(&mut self, address: &str) {
        let target = self.follow(resolve(address, &Base::default()));
        self.targets.push(&target, "", MAX_ITEM_BYTES);
    }

    fn follow<'a>(&mut self, mut link: Cow<'a, str>) -> Cow<'a, str> {
        for _ in 0..MAX_REDIRECTS {
            link = if let Some(original) = protected::original(&link) {
                self.had_rewritten = true;
                resolve(&original, &Base::default()).into_owned().into()
            } else if let Some(target) = carried_target(&link) {
                let host = host_of(&link).unwrap_or_default().0;
                let is_known =
                    self.redirectors.iter().any(|known| known.eq_ignore_ascii_case(host));
                if !is_known && self.redirectors.len() < MAX_ITEMS {
                    self.redirectors.push(host.to_ascii_lowercase());
                }
                target.into()
            } else {
                break;
            };
        }
        link
    }

    fn is_new_host(&mut self, target: &str) -> bool {
        let host = |link| Some(host_of(link)?.0.to_ascii_lowercase());
        if self.hosts.is_empty() {
            self.hosts.extend(self.targets.iter().map(|(link, _)| host(link).unwrap_or_default()));
        }
        host_of(target).is_some_and(|(host, _)| self.hosts.insert(host.to_ascii_lowercase()))
    }
}
