//! Decides whether a stranger passes for the site, for a colleague, or for someone whom the mailbox knows well.
//!
//! People share names, and firms have several domains. So one resemblance is only taken for fraud if it can
//! hardly be chance, or if it comes with a second one or with a request for money.

use mailweir_features::{Authenticated, Claims, Likeness, SenderKeys, Sign, Tokens, any_typo_of};

use super::History;
use crate::class::Class;
use crate::lesson::Owner;

/// A mailbox knows a name or a domain well once it has kept this many of its messages.
const OFTEN: u32 = 3;

/// How surely a name or a domain is someone else's.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Match {
    None,
    /// It counts as fraud only together with another match.
    Faint,
    /// A request is enough too.
    Close,
    Sure,
}

impl History {
    pub(super) fn impersonation(&self, tokens: &Tokens, owner: Option<Owner>) -> Option<Sign> {
        let (sender, claims) = (&tokens.sender, tokens.sender.claims.as_deref()?);
        if claims.likeness == Likeness::Same {
            let is_unproven = tokens.signs.has(Sign::Unauthenticated)
                && claims.makes_request
                && !self.has_ham(sender.domain_route);
            let is_forged = sender.authenticated == Authenticated::Failed || is_unproven;
            return is_forged.then_some(Sign::ForgedOwnDomain);
        }
        let is_known = tokens.from_correspondent
            || self.judgement(sender.address, 1) == Some(Class::Ham)
            || self.has_ham(self.rescues(owner, sender)[0]);
        if is_known && sender.authenticated != Authenticated::Failed {
            return None;
        }
        let (name, domain) =
            (self.name_match(tokens, claims, owner), self.domain_match(sender, claims, owner));
        let sign = if domain > Match::None { Sign::LookAlikeDomain } else { Sign::BorrowedName };
        match (name.max(domain), name.min(domain)) {
            (Match::None, _) => None,
            (Match::Sure, _) | (_, Match::Faint | Match::Close) => Some(sign),
            (Match::Close, _) if claims.makes_request => Some(sign),
            _ => Some(Sign::Resemblance),
        }
    }

    /// Whether this mailbox, or the site in lessons for no mailbox, has often kept mail with this hash.
    fn is_familiar(&self, owner: Option<Owner>, hash: Option<u64>) -> bool {
        let kept = |owner| self.lessons.get(self.within(owner, hash))[Class::Ham as usize];
        kept(None) + owner.map_or(0, |owner| kept(Some(owner))) >= OFTEN
    }

    /// The hash that counts a person's addresses at a domain, if a lesson is the first on its address or takes back the last.
    pub(super) fn further_address(&self, sender: &SenderKeys, change: i32) -> Option<u64> {
        let kept = self.lessons.get(sender.address)[Class::Ham as usize];
        let person = sender.person_at_domain.filter(|_| kept == u32::from(change < 0))?;
        Some(self.addresses_of(person))
    }

    fn addresses_of(&self, person_at_domain: u64) -> u64 {
        self.key.hash(person_at_domain, b"addresses")
    }

    /// Whether the domain writes under this name from changing addresses, as a ticket system does.
    fn has_many_addresses(&self, claims: &Claims) -> bool {
        let mut counted = claims.persons_at_domain.iter().map(|&it| self.addresses_of(it));
        counted.any(|hash| self.lessons.get(Some(hash))[Class::Ham as usize] > 1)
    }

    fn name_match(&self, tokens: &Tokens, claims: &Claims, owner: Option<Owner>) -> Match {
        let has_ham = |hashes: &[u64]| hashes.iter().any(|&hash| self.has_ham(Some(hash)));
        let has_written_from_here = !claims.is_free_mail && has_ham(&claims.persons_at_domain);
        if claims.is_rewritten || (has_written_from_here && self.has_many_addresses(claims)) {
            return Match::None;
        }
        let is_colleague =
            tokens.has_colleagues_name || claims.shows_own_address || has_ham(&claims.colleagues);
        // The domain may be a provider's that we do not know, so a colleague's name is still doubted there.
        if has_written_from_here && !is_colleague {
            Match::None
        } else if claims.shows_own_address && claims.is_free_mail {
            Match::Sure
        } else if is_colleague || claims.persons.iter().any(|&it| self.is_familiar(owner, Some(it)))
        {
            Match::Close
        } else if !self.is_familiar(owner, claims.firm) {
            Match::None
        } else if claims.is_free_mail {
            Match::Close
        } else {
            Match::Faint
        }
    }

    fn domain_match(&self, sender: &SenderKeys, claims: &Claims, owner: Option<Owner>) -> Match {
        let Some([label, skeleton]) = sender.label.filter(|_| !claims.is_free_mail) else {
            return Match::None;
        };
        let is_familiar_label =
            |label: &[u8]| self.is_familiar(owner, Some(SenderKeys::label_hash(self.key, label)));
        match claims.likeness {
            _ if self.judgement(sender.domain, 1) == Some(Class::Ham) => Match::None,
            Likeness::Imitation => Match::Sure,
            Likeness::Related => Match::Close,
            _ if self.is_familiar(owner, Some(label)) => Match::None,
            _ if self.is_familiar(owner, Some(skeleton)) => Match::Sure,
            _ if any_typo_of(&claims.skeleton, is_familiar_label) => Match::Close,
            _ => Match::None,
        }
    }
}
