//! Sums up an explanation for a reader.

use crate::class::Class;
use crate::explain::{Explanation, Reason};

impl Explanation {
    /// The `most` reasons that speak most for a class, the strongest first.
    pub fn toward(&self, class: Class, most: usize) -> Vec<&Reason> {
        let speaks = |reason: &&Reason| reason.points * f64::from(class.sign()) > 0.0;
        match class {
            Class::Spam => self.reasons.iter().take(most).filter(speaks).collect(),
            Class::Ham => self.reasons.iter().rev().take(most).filter(speaks).collect(),
        }
    }

    /// The points of each place in the message, the most spammy first, and last the baseline.
    pub fn by_place(&self) -> Vec<(&str, f64)> {
        let mut places: Vec<(&str, f64)> = Vec::new();
        for reason in &self.reasons {
            match places.iter_mut().find(|(place, _)| *place == reason.place) {
                Some((_, sum)) => *sum += reason.points,
                None => places.push((&reason.place, reason.points)),
            }
        }
        places.sort_by(|a, b| b.1.total_cmp(&a.1));
        places.push(("any message of this length and kind", self.baseline));
        places
    }
}
