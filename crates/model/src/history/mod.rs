//! How the site has judged each sender, route, name and text before, and what that says of a new message.
//!
//! It is made from the lessons and kept in the model. So all nodes share it, `eval` replays it, and it follows
//! every correction, rollback and erasure. Our own verdicts are never part of it.

mod impersonation;
mod table;
mod weights;

use mailweir_features::{Authenticated, Key, SenderKeys, Sign, Signs, Tokens};

pub(crate) use self::table::CountTable;
pub(crate) use self::weights::SignWeights;
use crate::class::Class;
use crate::lesson::{Lesson, Owner};

/// A sender counts as kept, or as junked, if it has this many lessons of that class for each of the other.
const ONE_SIDED: u32 = 8;
/// A domain or a network needs this many lessons, since it has several senders.
const SEVERAL: u32 = 2;

pub(crate) struct History {
    key: Key,
    pub lessons: CountTable,
    pub weights: SignWeights,
}

/// The hashes under which a mailbox's last correction of a sender is kept: by address, and by route.
pub(crate) type Rescues = [Option<u64>; 2];

impl History {
    pub fn new(key: Key) -> Self {
        Self::of(key, CountTable::new(), SignWeights::default())
    }

    pub fn of(key: Key, lessons: CountTable, weights: SignWeights) -> Self {
        Self { key, lessons, weights }
    }

    /// A hash as one mailbox knows it. Lessons for no mailbox count as another mailbox's.
    fn within(&self, owner: Option<Owner>, hash: Option<u64>) -> Option<u64> {
        Some(self.key.mix(owner.map_or(0, |Owner(owner)| owner), hash?))
    }

    pub fn rescues(&self, owner: Option<Owner>, sender: &SenderKeys) -> Rescues {
        // Junking a forgery says nothing of the real sender.
        let address = sender.address.filter(|_| sender.authenticated != Authenticated::Failed);
        [address, sender.route].map(|hash| self.within(owner, hash.filter(|_| owner.is_some())))
    }

    /// Counts a lesson, or with a `change` of −1 takes it back. Only a trusted one counts for other mailboxes.
    pub fn count(&mut self, lesson: &Lesson, tokens: &Tokens, is_trusted: bool, change: i32) {
        let (Lesson { class, owner, .. }, sender) = (*lesson, &tokens.sender);
        let before = (change > 0).then(|| self.signs(tokens, owner));
        // Anyone can send spam under another's address, and old mail was never checked.
        let is_senders = match class {
            Class::Ham => sender.authenticated != Authenticated::Failed,
            Class::Spam => sender.authenticated == Authenticated::Passed,
        };
        let mut hashes = Vec::new();
        if is_trusted {
            hashes.extend([sender.network, sender.route, sender.domain_route, sender.list]);
            hashes.extend([sender.address, sender.domain].map(|hash| hash.filter(|_| is_senders)));
            hashes.extend(sender.copies.into_iter().flatten().map(Some));
        }
        if class == Class::Ham && is_senders {
            hashes.push(sender.person_at_domain.filter(|_| is_trusted));
            hashes.push(self.further_address(sender, change).filter(|_| is_trusted));
            let [label, skeleton] = sender.label.map_or([None; 2], |label| label.map(Some));
            let familiar = [sender.person, sender.firm, label, skeleton];
            hashes.extend(familiar.map(|hash| self.within(owner, hash)));
        }
        hashes.into_iter().flatten().for_each(|hash| self.lessons.count(hash, class, change));
        if is_trusted {
            self.weights.count(before.unwrap_or_else(|| self.signs(tokens, owner)), class, change);
        }
    }

    /// Notes a correction, which ends all earlier ones of the other class. Or it takes one back.
    pub fn correct(&mut self, rescues: Rescues, class: Class, change: i32) {
        for hash in rescues.into_iter().flatten() {
            self.lessons.count(hash, class, change);
            if change > 0 {
                self.lessons.reset(hash, class.other());
            }
        }
    }

    fn has_ham(&self, hash: Option<u64>) -> bool {
        self.lessons.get(hash)[Class::Ham as usize] > 0
    }

    /// Whether any mail from this sender was kept. A forged address does not count.
    pub fn has_kept_mail_of(&self, sender: &SenderKeys) -> bool {
        let is_forged = sender.authenticated == Authenticated::Failed;
        self.has_ham(sender.route) || (!is_forged && self.has_ham(sender.address))
    }

    /// The class of nearly all lessons with this hash, if there are at least so many.
    fn judgement(&self, hash: Option<u64>, least: u32) -> Option<Class> {
        let counts = self.lessons.get(hash);
        Class::BOTH.into_iter().find(|&class| {
            counts[class as usize] >= least.max(ONE_SIDED * counts[class.other() as usize])
        })
    }

    /// All signs of a message for a mailbox: those that it came with, and those from the lessons.
    pub fn signs(&self, tokens: &Tokens, owner: Option<Owner>) -> Signs {
        let (mut signs, sender) = (tokens.signs, &tokens.sender);
        let is_authenticated = sender.authenticated == Authenticated::Passed;
        let [address, domain] = match is_authenticated {
            true => [sender.address, sender.domain],
            false => [sender.route, sender.domain.and(sender.domain_route)],
        };
        // The narrowest history speaks, since the wider ones only repeat it.
        let judged = [
            (address, 1, [Sign::KeptSender, Sign::JunkedSender]),
            (domain, SEVERAL, [Sign::KeptDomain, Sign::JunkedDomain]),
            (sender.network, SEVERAL, [Sign::KeptNetwork, Sign::JunkedNetwork]),
        ];
        let sign = |(hash, least, signs): (_, _, [Sign; 2])| {
            self.judgement(hash, least).map(|class| signs[class as usize])
        };
        judged.into_iter().find_map(sign).into_iter().for_each(|sign| signs.add(sign));
        let [ham, spam] = sender.copies.iter().flatten().fold([0; 2], |[ham, spam], &band| {
            let counts = self.lessons.get(Some(band));
            [ham + counts[0], spam + counts[1]]
        });
        signs.add_if(ham == 0 && spam > 0, Sign::CopyOfJunk);

        let [by_address, by_route] = self.rescues(owner, sender).map(|hash| self.has_ham(hash));
        signs.add_if(by_address && is_authenticated, Sign::Rescued);
        signs.add_if(by_route && !signs.has(Sign::Rescued), Sign::RescuedRoute);
        let is_known_list =
            sender.is_list_verified && self.judgement(sender.list, SEVERAL) == Some(Class::Ham);
        // A list or a forwarder breaks the authentication of all that it passes on.
        let is_known_way = is_known_list || by_route || signs.has(Sign::KeptSender);
        if is_known_way {
            signs.remove(&[Sign::FailedAuthentication, Sign::FailedStrictDmarc]);
            signs.remove(&[Sign::Unauthenticated, Sign::NoReverseDns, Sign::CopyOfJunk]);
        }
        if is_known_way || signs.has(Sign::KeptDomain) {
            signs.remove(&[Sign::NewSender, Sign::SeveralCopies, Sign::ManyCopies]);
        }
        if signs.has_any(&[Sign::JunkedSender, Sign::JunkedDomain]) {
            signs.remove(&[Sign::LongKnown, Sign::Authenticated]);
        }
        if !is_known_way && !signs.has(Sign::Rescued) {
            self.impersonation(tokens, owner).into_iter().for_each(|sign| signs.add(sign));
        }
        signs
    }
}
