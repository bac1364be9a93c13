//! Made-up mail, for the demo and the tests. Every name and domain in it is invented.
//!
//! It is far easier to sort than real mail, so no figure measured on it means anything.

use fastrand::Rng;

/// A kind of made-up mail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Letters from colleagues and friends.
    Letter,
    /// Plain spam.
    Offer,
    /// A spam campaign that is written like a letter, so a filter misses it at first.
    Campaign,
    /// A newsletter, which some want and some do not.
    Newsletter,
}

const PEOPLE: [&str; 6] =
    ["Ines Varga", "Tomas Lind", "Mira Okafor", "Jonas Weil", "Sana Idris", "Piet Marsh"];
const TOPICS: [&str; 8] = [
    "the budget review",
    "the garden plan",
    "Thursday's rehearsal",
    "the server migration",
    "the reading group",
    "the draft report",
    "the trip to the coast",
    "the kitchen repairs",
];
const LETTER: [&str; 10] = [
    "Thanks for your notes on {}.",
    "Could we talk about {} tomorrow after lunch?",
    "I have put my comments on {} in the shared folder.",
    "We agreed to move {} to next week.",
    "Let me know whether {} still suits you.",
    "I asked the others, and they are happy with {}.",
    "Sorry for the slow reply, I was away.",
    "The minutes of our last meeting are below.",
    "See you on Monday, and say hello to everyone.",
    "I am not sure about the second point, but the rest looks fine.",
];
const GOODS: [&str; 6] = [
    "miracle pills",
    "luxury watches",
    "crypto profits",
    "instant loans",
    "casino chips",
    "lottery winnings",
];
const OFFER: [&str; 8] = [
    "CLAIM your {} NOW!!!",
    "Congratulations, you have been selected for FREE {}!",
    "Limited time only: 90% OFF {}.",
    "Act today, this exclusive offer expires at midnight.",
    "No risk, 100% guaranteed, no credit check.",
    "Click here to order {} and earn $5000 a week.",
    "Verify your account to release your {}.",
    "Dear winner, send your bank details to receive the prize.",
];
const CAMPAIGN: &str = "Sorry for the slow reply, I was away. I asked the others, and they are happy with the beekeeping \
    partnership. Could we talk about the hive shares tomorrow? Our apiary cooperative seeks one more patron, and a small \
    deposit reserves your honey dividend. Let me know whether that still suits you.";
const NEWSLETTER: [&str; 4] = [
    "This week in tide pools: what the spring currents brought in.",
    "Our members' photographs of anemones, limpets and kelp.",
    "A field guide to the shore crabs of the northern bays.",
    "Dates for the next low tide walks, and what boots to bring.",
];

/// Makes up one message after another. The same seed gives the same mail.
pub struct Inventor(Rng);

impl Inventor {
    /// Starts from a seed.
    pub fn new(seed: u64) -> Self {
        Self(Rng::with_seed(seed))
    }

    fn pick(&mut self, list: &[&'static str]) -> &'static str {
        list[self.0.usize(..list.len())]
    }

    fn prose(&mut self, sentences: &[&'static str], about: &str) -> String {
        (0..self.0.usize(3..7)).map(|_| self.pick(sentences).replace("{}", about) + "\n").collect()
    }

    /// The next message of a kind.
    pub fn message(&mut self, kind: Kind) -> String {
        let serial = self.0.u64(..);
        let (name, domain, subject, body) = match kind {
            Kind::Letter => {
                let (name, topic) = (self.pick(&PEOPLE), self.pick(&TOPICS));
                let body = format!("Hello,\n\n{}\n{name}\n", self.prose(&LETTER, topic));
                (
                    name,
                    self.pick(&["works.example", "home.example"]).to_owned(),
                    format!("About {topic}"),
                    body,
                )
            }
            Kind::Offer => {
                let (goods, domain) =
                    (self.pick(&GOODS), format!("deals{}.example", serial % 1000));
                let body = format!(
                    "{}\nhttp://{domain}/buy?id={}\n",
                    self.prose(&OFFER, goods),
                    serial % 100_000
                );
                (
                    self.pick(&["Prize Desk", "Best Deals", "Account Team"]),
                    domain,
                    self.pick(&OFFER).replace("{}", goods),
                    body,
                )
            }
            Kind::Campaign => {
                let body = format!(
                    "Hello,\n\n{CAMPAIGN}\nYour reference is {}.\n\nOdile Brandt\n",
                    serial % 100_000
                );
                (
                    "Odile Brandt",
                    "apiary.example".into(),
                    "About the beekeeping partnership".into(),
                    body,
                )
            }
            Kind::Newsletter => {
                let body =
                    self.prose(&NEWSLETTER, "") + "\nUnsubscribe: https://shore.example/leave\n";
                (
                    "Shore Society",
                    "shore.example".into(),
                    format!("Shore notes, issue {}", serial % 500),
                    body,
                )
            }
        };
        let user = name.to_lowercase().replace(' ', ".");
        format!(
            "From: {name} <{user}@{domain}>\nTo: reader@example.test\nSubject: {subject}\nMessage-ID: <{serial}@{domain}>\n\n{body}"
        )
    }
}
