//! All that scoring needs.

use std::borrow::Cow;

use mailweir_features::{Key, ParsedMessage, Sign, Signs, Tokens};
use mailweir_learning::counts::Bags;
use mailweir_learning::svm::Example;
use serde::{Deserialize, Serialize};

use crate::blend::TEXT;
use crate::fisher::{Fisher, Vector};
use crate::history::History;
use crate::lesson::{Lesson, Owner};
use crate::marks::Marks;
use crate::score::Score;
use crate::tuning::Tuning;

/// Beside a sign of this weight or more, a message's own words count for no more than plain ham.
const STRONG_SIGN: f32 = 1.0;

/// What a model says of itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Summary {
    /// The key that its tokens are hashed with.
    pub key: Key,
    /// Its number among the stored models, or 0 before the first retrain.
    pub version: i64,
    /// When it was retrained, in Unix seconds.
    pub trained_at: i64,
    /// The newest change to the lessons that it holds.
    pub revision: i64,
    /// How many ham and spam lessons it holds, but for those of mailboxes that are not trusted.
    pub lessons: [u32; 2],
    /// The SVM's `C`.
    pub cost: f32,
    /// The margin that is worth 5.0 points.
    pub threshold: f32,
    /// The budget by which that was placed.
    pub lost_ham_percent: f64,
    /// The marks of other filters that were found on its lessons and are ignored, in words.
    pub marks: Vec<String>,
}

/// A message's score, and what stands behind it.
#[derive(Clone, Copy, Debug)]
pub struct Assessment {
    /// The score.
    pub score: Score,
    /// The signs that count in it.
    pub signs: Signs,
    /// The margin that the lessons alone give the message's tokens.
    pub learned_margin: f32,
    /// How much of the message the lessons have seen, from 0 to 1. The starter has the rest of the say.
    pub familiarity: f32,
}

/// The view of a message that decides its score.
pub(crate) struct Decided<'a> {
    pub tokens: Cow<'a, Bags>,
    /// The margin that the lessons give it.
    pub margin: f32,
    /// The share of its text's margin that counts in that.
    pub share_of_text: f32,
}

/// A trained filter.
pub struct Model {
    /// What it says of itself.
    pub summary: Summary,
    /// The tokens that it ignores.
    pub marks: Marks,
    pub(crate) fisher: Fisher,
    pub(crate) history: History,
}

impl Model {
    /// With this many lessons of each class, a model may overrule another filter.
    pub const READY_LESSONS: u32 = 50;

    /// A model that holds no lessons.
    pub(crate) fn blank(key: Key, fisher: Fisher) -> Self {
        let [.., cost] = fisher.shape.tuning.svm.costs;
        let summary = Summary {
            key,
            version: 0,
            trained_at: 0,
            revision: 0,
            lessons: [0; 2],
            cost,
            threshold: fisher.shape.tuning.threshold.usual,
            lost_ham_percent: 0.0,
            marks: Vec::new(),
        };
        Self { summary, marks: Marks::default(), fisher, history: History::new(key) }
    }

    pub(crate) fn tuning(&self) -> &Tuning {
        &self.fisher.shape.tuning
    }

    /// Scores a message, for one mailbox or for none in particular.
    pub fn score(&self, parsed: &ParsedMessage, owner: Option<Owner>) -> Score {
        self.score_tokens(&parsed.tokens_within(self.summary.key, self.tuning().reach), owner)
    }

    /// Scores tokens that were hashed with this model's key.
    pub fn score_tokens(&self, tokens: &Tokens, owner: Option<Owner>) -> Score {
        self.assess(tokens, owner).score
    }

    /// The same, with what stands behind the score.
    pub fn assess(&self, tokens: &Tokens, owner: Option<Owner>) -> Assessment {
        let (Decided { tokens: view, margin: learned_margin, .. }, signs) =
            (self.deciding_view(tokens, owner), self.signs(tokens, owner));
        let familiarity = self.fisher.familiarity(&view);
        let mut margin = self.tuning().blend.margin(
            learned_margin,
            tokens.starter,
            familiarity,
            self.summary.lessons,
        );
        if signs.iter().any(|sign| self.weight(sign) >= STRONG_SIGN) {
            margin = margin.max(-1.0);
        }
        margin += signs.iter().map(|sign| self.weight(sign)).sum::<f32>();
        Assessment {
            score: Score::new(margin, self.summary.threshold),
            signs,
            learned_margin,
            familiarity,
        }
    }

    /// A message's signs for a mailbox, or for none.
    pub fn signs(&self, tokens: &Tokens, owner: Option<Owner>) -> Signs {
        self.history.signs(tokens, owner)
    }

    /// What a sign adds to the margin on this site.
    pub fn weight(&self, sign: Sign) -> f32 {
        self.history.weights.weight(sign, self.summary.lessons)
    }

    /// A sender can attach any amount of wanted text. So a message with files is also scored without
    /// them, and without its cover note, and the highest margin holds.
    pub(crate) fn deciding_view<'a>(
        &self,
        tokens: &'a Tokens,
        owner: Option<Owner>,
    ) -> Decided<'a> {
        let (is_stranger, tuning) =
            (!self.history.has_kept_mail_of(&tokens.sender), &self.tuning().blend);
        let scored = |tokens: Cow<'a, Bags>| {
            let (image, mut margin) = self.fisher.project(&tokens);
            let mut of_text = image.text_margin;
            for (field, part) in
                self.fisher.private.margins(self.fisher.private_vector(&tokens, owner))
            {
                margin += part;
                of_text += if TEXT.contains(&field) { part } else { 0.0 };
            }
            let share_of_text =
                if is_stranger { tuning.share_of_text(margin, of_text) } else { 1.0 };
            Decided { tokens, margin: margin - (1.0 - share_of_text) * of_text, share_of_text }
        };
        let whole = scored(self.marks.for_scoring(tokens));
        let parts = self.marks.for_scoring_in_part(tokens).map(|part| scored(Cow::Owned(part)));
        parts.fold(whole, |highest, part| if part.margin > highest.margin { part } else { highest })
    }

    /// A lesson's example for the solver, with a dual of zero. The scarcer class costs more.
    pub(crate) fn example(&self, lesson: &Lesson, x: Vector) -> Example<Vector> {
        let Summary { lessons, cost, .. } = self.summary;
        let [own, all] =
            [lessons[lesson.class as usize], lessons.iter().sum()].map(|n| n as f32 + 2.0);
        let strength = if lesson.weak { self.tuning().svm.weak_cost } else { 1.0 };
        let cost = cost * (all / (2.0 * own)).sqrt() * x.trust * strength;
        Example { x, sign: lesson.class.sign(), cost, dual: 0.0 }
    }

    /// Whether it knows enough of both classes to overrule another filter.
    pub fn is_ready(&self) -> bool {
        self.summary.lessons.iter().all(|&count| count >= Self::READY_LESSONS)
    }

    /// How many components its mixture has, beside the one that all messages share.
    pub fn components(&self) -> usize {
        self.fisher.shape.components.len()
    }
}
