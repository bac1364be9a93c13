//! Moves each sign's weight from its start, as the site's lessons bear it out or not.
//!
//! With `a` lessons of the class that a sign speaks for, and `d` of the other, its weight is the starting
//! weight times `(k + a − d) / (k + a + d)`, and at least zero. A sign that is as common on ham as on spam
//! fades away, and one rescue moves it by a tenth.
//!
//! The SVM is trained without the signs. So it still learns the text of spam that a list has named, and
//! catches that text when it comes from a host that no list knows yet.

use mailweir_features::{Sign, Signs};
use serde::{Deserialize, Serialize};

use crate::class::Class;

/// `k`: how many lessons a starting weight is worth.
const STARTING_LESSONS: f32 = 20.0;
/// The lessons of the scarcer class count at most this many times.
const MAX_BALANCE: f32 = 3.0;

/// How many ham and spam lessons had each sign before they were taught.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SignWeights(Vec<[u32; 2]>);

impl Default for SignWeights {
    fn default() -> Self {
        Self(vec![[0; 2]; Sign::ALL.len()])
    }
}

impl SignWeights {
    pub fn is_whole(&self) -> bool {
        self.0.len() == Sign::ALL.len()
    }

    pub fn count(&mut self, signs: Signs, class: Class, change: i32) {
        for sign in signs.iter() {
            let count = &mut self.0[sign as usize][class as usize];
            *count = count.saturating_add_signed(change);
        }
    }

    /// A sign's weight in a model with this many ham and spam lessons.
    pub fn weight(&self, sign: Sign, lessons: [u32; 2]) -> f32 {
        let start = sign.starting_weight();
        let spoken_for = if start > 0.0 { Class::Spam } else { Class::Ham };
        let balanced = |class: Class| {
            let [own, other] = [class, class.other()].map(|it| lessons[it as usize] as f32 + 1.0);
            self.0[sign as usize][class as usize] as f32 * (other / own).clamp(1.0, MAX_BALANCE)
        };
        let (agreeing, others) =
            (STARTING_LESSONS + balanced(spoken_for), balanced(spoken_for.other()));
        start * ((agreeing - others) / (agreeing + others)).max(0.0)
    }
}
