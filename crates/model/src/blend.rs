//! Blends what the site's lessons say of a message with what the starter says.
//!
//! An SVM has a margin for every message, also for mail that is like none of its lessons, and there the margin
//! means little. So each side counts as far as it knows the mail. With `f` the share of the message's tokens
//! that the lessons have, the learned margin counts `f` times, and the starter's mostly `1 − f` times.

use mailweir_features::Field;
use mailweir_features::starter::Opinion;
use mailweir_learning::counts::Bags;

use crate::fisher::Fisher;
use crate::layout::rows_of;
use crate::tuning::BlendTuning;

/// The fields that say whether a message is familiar, and how much each counts.
const TELLING: [(Field, f32); 4] =
    [(Field::Sender, 1.0), (Field::Headers, 1.0), (Field::Pairs, 1.0), (Field::Words, 0.5)];
/// The fields that padding fills.
pub(crate) const TEXT: [Field; 3] = [Field::Words, Field::Pairs, Field::Grams];

impl Fisher {
    /// `f`: how much of a message the lessons have seen, from 0 to 1.
    pub fn familiarity(&self, tokens: &Bags) -> f32 {
        let (mut familiar, mut all) = (0.0, 0.0);
        for (field, weight) in TELLING {
            let (bag, block) = (tokens.get(field as usize), &self.shape.fields[field as usize]);
            if !bag.tokens.is_empty() {
                let known = block.count_known(&self.rows[rows_of(field)], bag);
                familiar += weight * known as f32 / bag.tokens.len() as f32;
                all += weight;
            }
        }
        if all > 0.0 { familiar / all } else { 0.0 }
    }
}

/// What the learned margin and the starter's log-odds are each multiplied by.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shares {
    pub learned: f32,
    pub starter: f32,
}

impl BlendTuning {
    /// The share of the text's part of a learned margin that counts, for a sender of whom no mail was kept.
    ///
    /// Anyone can pad a message with wanted text. So the more the rest of it looks like spam, the less its text
    /// may take away. But some wanted mail differs from spam only in its text, and lessons on it must hold. So
    /// no more is withheld than padding usually gains.
    pub(crate) fn share_of_text(&self, margin: f32, of_text: f32) -> f32 {
        let suspicion = ((margin - of_text) / self.unpadded_margin).clamp(0.0, 1.0);
        if of_text < 0.0 { 1.0 - suspicion * (self.padding_gain / -of_text).min(1.0) } else { 1.0 }
    }

    pub(crate) fn shares(&self, familiarity: f32) -> Shares {
        Shares {
            learned: familiarity,
            starter: self.starter_floor + (1.0 - familiarity) * self.starter_scale,
        }
    }

    /// The blended margin, in a model with this many ham and spam lessons.
    pub(crate) fn margin(
        &self,
        learned: f32,
        starter: Opinion,
        familiarity: f32,
        lessons: [u32; 2],
    ) -> f32 {
        // An SVM leans toward the class of which it has more lessons, on all mail but those lessons.
        let scarcity = |class: usize| {
            self.lean[class] * self.few_lessons[class]
                / (lessons[class] as f32 + self.few_lessons[class])
        };
        // A young site would miss much spam without this. A large one misses little, and would only lose ham by it.
        let maturity = (lessons[0] + lessons[1]) as f32 / self.mature_lessons;
        let lift = self.young_lift / (1.0 + maturity * maturity);
        let shares = self.shares(familiarity);
        shares.learned * (learned + lift + scarcity(1) - scarcity(0))
            + shares.starter * (starter.log_odds - self.starter_zero)
    }
}
