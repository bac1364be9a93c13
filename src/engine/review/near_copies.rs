//! Says whether a message is plainly a near-copy of corrected spam.
//!
//! The model cannot say that. Dozens of lessons on fake invoices push it against every invoice, so its
//! score is no reason to move mail that it had let in. Nor is the wording enough, since phishing copies
//! real mail word for word. What it cannot copy is where the real mail leads its reader.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use crate::features::each_word;
use crate::message::{Message, addresses, host_of, registered_domain};

/// Near-copies share at least this part of all the pairs of neighbouring words that either has.
const LEAST_RESEMBLANCE: f64 = 0.5;
/// A message with fewer pairs resembles nothing.
const LEAST_PAIRS: usize = 5;

/// What messages are compared by. All domains are registered domains.
struct Outline {
    /// Hashes of its pairs of words, sorted. All words with a digit count as the same word.
    pairs: Vec<u64>,
    sender: Option<String>,
    /// The domains of its links and of its `Reply-To`.
    destinations: BTreeSet<String>,
}

impl Outline {
    fn of(message: &Message) -> Self {
        let hasher = BuildHasherDefault::<DefaultHasher>::default();
        let (mut pairs, mut previous) = (Vec::new(), None);
        for text in [message.subject(), &message.text] {
            each_word(text, |word| {
                let word = hasher.hash_one((!word.contains(char::is_numeric)).then_some(word));
                pairs.extend(previous.replace(word).map(|before| hasher.hash_one((before, word))));
            });
        }
        pairs.sort_unstable();
        pairs.dedup();
        let domain = |host: &str| registered_domain(&host.to_lowercase()).to_owned();
        let links = message.links.iter().filter_map(|(link, _)| Some(domain(host_of(link)?.0)));
        let replies = addresses(message.header("reply-to").unwrap_or_default());
        Self {
            pairs,
            sender: message.sender().map(|sender| domain(sender.domain())),
            destinations: links.chain(replies.map(|reply| domain(reply.domain()))).collect(),
        }
    }

    /// The Jaccard index of their pairs of words.
    fn resemblance(&self, other: &Self) -> f64 {
        if self.pairs.len().min(other.pairs.len()) < LEAST_PAIRS {
            return 0.0;
        }
        let shared = self.pairs.iter().filter(|pair| other.pairs.binary_search(pair).is_ok());
        let shared = shared.count();
        shared as f64 / (self.pairs.len() + other.pairs.len() - shared) as f64
    }

    /// Whether its links and `Reply-To` include every domain that the spam's do. Its sender may differ, since
    /// spammers change senders. But if the spam links to this sender's own domain, this may be the real mail
    /// that the spam imitates, and then the senders must be the same.
    fn has_origin_of(&self, spam: &Self) -> bool {
        let is_imitated = self.sender.as_ref().is_some_and(|own| spam.destinations.contains(own));
        spam.destinations.is_subset(&self.destinations)
            && (self.sender == spam.sender || !(spam.destinations.is_empty() || is_imitated))
    }
}

/// Messages that were corrected to spam, and those that were left alone beside them.
#[derive(Default)]
pub struct Campaign {
    spam: Vec<Outline>,
    spared: Vec<Outline>,
}

impl Campaign {
    pub fn add_spam(&mut self, message: &Message) {
        self.spam.push(Outline::of(message));
    }

    pub fn add_spared(&mut self, message: &Message) {
        self.spared.push(Outline::of(message));
    }

    /// Whether it has no spam.
    pub fn is_empty(&self) -> bool {
        self.spam.is_empty()
    }

    /// Whether a message is a near-copy of some of the spam, and nearer to that than to anything spared.
    pub fn includes(&self, message: &Message) -> bool {
        let outline = Outline::of(message);
        let to_spared = self.spared.iter().map(|spared| outline.resemblance(spared));
        let to_spared = to_spared.fold(0.0, f64::max);
        let related = self.spam.iter().filter(|spam| outline.has_origin_of(spam));
        related
            .map(|spam| outline.resemblance(spam))
            .any(|to_spam| to_spam >= LEAST_RESEMBLANCE && to_spam > to_spared)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BILL: &str =
        "Your invoice 4411 for March is ready, and is due within thirty days of today.";

    fn mail(sender: &str, text: &str, host: &str) -> Message {
        let link = if host.is_empty() { String::new() } else { format!("https://{host}/pay") };
        Message::read(format!("From: a@{sender}\nSubject: Invoice\n\n{text}\n{link}\n").as_bytes())
    }

    fn of(spam: &Message) -> Campaign {
        let mut campaign = Campaign::default();
        campaign.add_spam(spam);
        campaign
    }

    #[test]
    fn a_near_copy_may_have_other_numbers_and_another_sender_but_not_other_words() {
        let campaign = of(&mail("one.example", BILL, "a.bait.example"));
        assert!(campaign.includes(&mail("two.example", &BILL.replace("44", "9"), "bait.example")));
        let other = "Here are the minutes of the meeting that we had about your invoice.";
        assert!(!campaign.includes(&mail("one.example", other, "bait.example")));
    }

    #[test]
    fn the_original_is_no_near_copy_of_its_imitation() {
        let original = mail("shop.example", BILL, "shop.example");
        for (sender, host) in [
            ("sh0p.example", "bait.example"),
            ("shop.example", "bait.example"),
            ("sh0p.example", "shop.example"),
            ("sh0p.example", ""),
        ] {
            let imitation = mail(sender, BILL, host);
            assert!(of(&imitation).includes(&imitation));
            assert!(!of(&imitation).includes(&original), "{sender} {host}");
        }
    }

    #[test]
    fn what_is_as_near_to_a_spared_message_stays() {
        let longer = mail("one.example", &format!("{BILL} Thank you, Kim."), "");
        let mut campaign = of(&mail("one.example", BILL, ""));
        assert!(campaign.includes(&longer));
        campaign.add_spared(&longer);
        assert!(!campaign.includes(&longer) && campaign.includes(&mail("one.example", BILL, "")));
    }
}
