//! Made-up mail in which, as in real mail, no two messages are alike and no one word gives the class away.

use fastrand::Rng;
use mailweir::internals::model::Class;

/// Makes up one message after another. The same seed gives the same mail.
pub struct Varied(Rng);

fn word(number: usize) -> String {
    let syllable = |at: usize| [b"bdfgklmnprstvz"[at % 14] as char, b"aeiou"[at / 14 % 5] as char];
    [number, number / 70].into_iter().flat_map(syllable).collect()
}

impl Varied {
    pub fn new(seed: u64) -> Self {
        Self(Rng::with_seed(seed))
    }

    /// A third of them are words that the class favours.
    pub fn words(&mut self, class: Class, count: usize) -> String {
        let mut pick = |_| match self.0.usize(..3) {
            0 => word(2000 + 200 * class as usize + self.0.usize(..200)),
            _ => word(self.0.usize(..2400)),
        };
        (0..count).map(&mut pick).collect::<Vec<_>>().join(" ")
    }

    pub fn message(&mut self, class: Class) -> String {
        let (user, domain, host) = (self.words(class, 1), self.words(class, 1), self.0.u8(1..));
        format!(
            "Received: from out.{domain}.example (out.{domain}.example [198.51.100.{host}]) by mx.example.test\n\
             From: {user}@{domain}.example\nTo: reader@example.test\nSubject: {}\n\
             Date: Mon, 4 Jan 2027 10:00:00 +0000\nMessage-ID: <{}@{domain}.example>\n\n{}\nhttps://{}.example/{}\n",
            self.words(class, 4),
            self.0.u64(..),
            self.words(class, 50),
            self.words(class, 1),
            self.words(class, 1),
        )
    }
}
