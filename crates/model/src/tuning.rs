//! The model's tuned numbers, all in one place.
//!
//! No user sets them. `benches/tuning.rs` overrides them by name, so an experiment needs no rebuild. A model
//! keeps the numbers that it was trained with, so a new default takes effect at the next retrain.
//! Limits on memory and time are not tuned, and stand beside the code that they bound.

use std::ops::{Index, IndexMut};

use mailweir_features::{Field, Reach};
use serde::{Deserialize, Serialize};

/// Every number that was chosen by measuring accuracy.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tuning {
    /// How much of each part of a message gives tokens.
    pub reach: Reach,
    /// How each field enters the kernel, in the order of [`Field::ALL`].
    pub fields: [FieldTuning; Field::ALL.len()],
    /// The parts of the kernel that all fields share.
    pub kernel: KernelTuning,
    /// The mixture of kinds of mail.
    pub mixture: MixtureTuning,
    /// The SVM.
    pub svm: SvmTuning,
    /// Teaching between retrains.
    pub online: OnlineTuning,
    /// How the lessons and the starter share the score.
    pub blend: BlendTuning,
    /// The margin from which mail is spam.
    pub threshold: ThresholdTuning,
    /// How much each mailbox's lessons count for the others.
    pub trust: TrustTuning,
    /// Finding the marks of other filters.
    pub marks: MarkTuning,
}

/// How one field enters the kernel.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct FieldTuning {
    /// Its weight in the model that all mailboxes share.
    pub share: f32,
    /// Its weight in each mailbox's own block.
    pub private_share: f32,
    /// How much of the average message is subtracted from it.
    pub centring: f32,
    /// Whether rare tokens count for more.
    pub favours_rare: bool,
    /// Whether the mixture models it. Components of subjects and text only split what the rest can learn.
    pub is_mixed: bool,
}

/// The parts of the kernel that all fields share.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct KernelTuning {
    /// Added to a field's squared norm, so that one with few tokens does not get its whole share.
    pub damping: f32,
    /// The same for a field's number of tokens in a mailbox's own block.
    pub private_damping: f32,
    /// The weight of the constant. It is small, so that mail unlike any lesson scores near zero.
    pub bias_share: f32,
    /// Added to each token's count when a field's Dirichlet is fitted.
    pub token_prior: f32,
    /// With this many lessons of the scarcer class, centring has half its strength.
    pub centring_lessons: f32,
    /// A token's weight is `(contrast_base + |ln(p_spam / p_ham)|) ^ contrast_power`.
    pub contrast_base: f32,
    /// See `contrast_base`.
    pub contrast_power: f32,
    /// Each class's chance `p` of a token is smoothed with this many average messages,
    pub contrast_smoothing: f32,
    /// and raised as if this many more of all messages had the token.
    pub contrast_floor: f32,
    /// A token whose rarity is this is weighted neither up nor down.
    pub usual_rarity: f32,
}

/// The mixture of kinds of mail.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct MixtureTuning {
    /// Its weight in the kernel.
    pub share: f32,
    /// What the gradient by its logits is multiplied by.
    pub logit_scale: f32,
    /// The temperature of the responsibilities rises by this with each token. At 0 they are all but 0 or 1.
    pub tempering: f32,
    /// It models this many of the commonest tokens,
    pub tokens: usize,
    /// among those that are in at least this many messages of its sample.
    pub min_messages: u16,
    /// The size of that sample.
    pub sample: usize,
    /// The fit starts with this many components.
    pub components: usize,
}

/// The SVM.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SvmTuning {
    /// The values of `C` that a retrain chooses from, in rising order. Before the first, it is the last.
    pub costs: [f32; 3],
    /// A higher `C` makes a correction count for more, so it wins unless its loss is this many times the best.
    pub higher_cost_preference: f32,
    /// In that loss, a spam must beat a ham by this share of the distance between the classes' means.
    pub clear_gap: f32,
    /// One in this many of each class is held out, to choose `C` and to compare with the live model,
    pub held_out_one_in: usize,
    /// but no more than this many.
    pub max_held_out: usize,
    /// What a weak lesson costs beside a correction.
    pub weak_cost: f32,
    /// A weak lesson is doubted if the other lessons give it this margin on the wrong side,
    pub doubted_margin: f32,
    /// and then keeps this share of its dual.
    pub doubted_share: f32,
    /// Solving more exactly than this ranks mail no better.
    pub tolerance: f32,
    /// How often the solver goes through lessons that do not fit one block.
    pub passes: usize,
}

/// Teaching between retrains.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct OnlineTuning {
    /// How many of the newest lessons stay in memory, so that later lessons can adjust them.
    pub recent: usize,
    /// How many older support vectors do.
    pub reserve: usize,
    /// A lesson adjusts this many of the newest, and as many other recent ones,
    pub recent_steps: usize,
    /// and this many of the reserve.
    pub reserve_steps: usize,
    /// A gradient smaller than this is not worth a step.
    pub slack: f32,
    /// A withdrawal takes its message no further than this margin into the other class.
    pub max_recoil: f32,
    /// A retrain is due when one in this many lessons has changed,
    pub retrain_one_in: usize,
    /// but after no fewer changes than the first of these, and no more than the second.
    pub retrain_changes: [usize; 2],
}

/// How the lessons and the starter share the score.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct BlendTuning {
    /// The starter's log-odds that are worth a margin of zero.
    pub starter_zero: f32,
    /// The margin that each further unit is worth, on mail of which the lessons know nothing,
    pub starter_scale: f32,
    /// and what is added to that on all mail.
    pub starter_floor: f32,
    /// What is added to the learned margin on a young site.
    pub young_lift: f32,
    /// With this many lessons, half of that is left.
    pub mature_lessons: f32,
    /// Without ham lessons the learned margin is too high by the first of these, and without spam lessons too low by the second.
    pub lean: [f32; 2],
    /// With this many lessons of the class, half of that is left.
    pub few_lessons: [f32; 2],
    /// If all but the text gives a stranger's message this margin, its text is taken for padding,
    pub unpadded_margin: f32,
    /// and up to this much of what it takes away does not count.
    pub padding_gain: f32,
}

/// The margin from which mail is spam.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ThresholdTuning {
    /// The threshold for a budget of 0.1% of ham.
    pub usual: f32,
    /// How much higher it is for a budget that is smaller by a factor of e.
    pub slope: f32,
}

/// How much each mailbox's lessons count for the others.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct TrustTuning {
    /// A mailbox's lessons count in full up to this many,
    pub full_lessons: f32,
    /// or up to this share of all the others'.
    pub full_share: f32,
    /// A weak lesson agrees with the other mailboxes, or contradicts them, if their margin is this far from zero.
    pub confident_margin: f32,
    /// A correction is by nature a case that the model got wrong. It contradicts only a margin this far out,
    pub plain_margin: f32,
    /// and this many contradictions are not held against a mailbox.
    pub free_contradictions: u32,
    /// At most this many agreements on one class count for the other.
    pub max_credit: u32,
    /// Trust starts to fall at the first of these shares of contradictions, and is gone at the second.
    pub dissent: [f32; 2],
    /// No mailbox's trust weight is below this.
    pub least_weight: f32,
    /// A lesson with no more than this trust weight is no evidence of what the shared model knows.
    pub counted_weight: f32,
    /// A model with fewer lessons of a class calls everything the other, so its opinion does not count.
    pub min_lessons: u32,
    /// Mailboxes are dealt into this many groups, and each is judged by a model of the others.
    pub folds: usize,
    /// Such a model has about this many lessons of each class,
    pub fold_sample: usize,
    /// and this `C`, which is low so that it does not fit a mailbox that is itself wrong.
    pub fold_cost: f32,
}

/// Finding the marks of other filters.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct MarkTuning {
    /// A token is a mark if its shares of the two classes differ by this much.
    pub gap: f32,
    /// A mark with this gap gives the class away, so a live model that uses it is not compared with a new one.
    /// Tokens that have this gap together, and that no message has two of, are variants of one mark.
    pub plain_gap: f32,
    /// Each variant is on at least this share of its class,
    pub variant_share: f32,
    /// and on at least this many messages,
    pub variant_messages: u32,
    /// and on no more than this share of the other class, or of the messages that have another variant.
    pub variant_overlap: f32,
    /// A mark comes with ordinary tokens, such as a banner's "the". A token that this share of the messages
    /// with the plainest mark, or with one of its variants, has is part of it,
    pub implied_share: f32,
    /// if its shares of the classes differ by this much.
    pub implied_gap: f32,
    /// If marks are this share of the tokens about the route, or about the links, of the messages that have the
    /// plainest mark, those fields say how the mail was handled, and are ignored whole.
    pub field_share: f32,
    /// That takes a mark with this gap, on ham and on spam. At many sites most ham is from colleagues, and the
    /// rest is enough to learn those fields from.
    pub field_gaps: [f32; 2],
    /// If this much more of spam than of ham has a message attached, some filter wraps the spam. Lessons then
    /// teach the attached message.
    pub wrapped_gap: f32,
    /// The difference must hold by this many standard errors, so that few lessons give no marks by chance.
    pub standard_errors: f32,
    /// A mark is on unrelated messages. A message is unrelated to the rest if it has this many word pairs
    pub own_pairs: usize,
    /// that no more than this share of its class has.
    pub own_pair_share: f32,
}

impl Default for Tuning {
    fn default() -> Self {
        let text = |share, private_share| FieldTuning {
            share,
            private_share,
            centring: 0.3,
            favours_rare: true,
            is_mixed: false,
        };
        let form = |share, private_share| FieldTuning {
            share,
            private_share,
            centring: 1.0,
            favours_rare: false,
            is_mixed: true,
        };
        Self {
            reach: Reach::DEFAULT,
            fields: Field::ALL.map(|field| match field {
                Field::Subject => text(0.07, 0.03),
                Field::Words => text(0.2, 0.07),
                Field::Pairs => text(0.1, 0.0),
                Field::Grams => FieldTuning { favours_rare: false, ..text(0.17, 0.0) },
                Field::Sender => form(0.12, 0.16),
                Field::Headers => form(0.2, 0.0),
                Field::Links => form(0.05, 0.04),
                Field::Markup => form(0.05, 0.0),
                Field::Facts => FieldTuning { is_mixed: false, ..form(0.11, 0.0) },
                Field::Pictures => FieldTuning { centring: 0.3, ..form(0.2, 0.0) },
                Field::Files => text(1.0, 0.0),
                Field::Evidence => {
                    FieldTuning { is_mixed: false, centring: 0.3, ..form(0.04, 0.0) }
                }
            }),
            kernel: KernelTuning {
                damping: 40.0,
                private_damping: 4.0,
                bias_share: 0.002,
                token_prior: 1e-4,
                centring_lessons: 12.0,
                contrast_base: 1.75,
                contrast_power: 1.5,
                contrast_smoothing: 0.5,
                contrast_floor: 2.0,
                usual_rarity: 4.0,
            },
            mixture: MixtureTuning {
                share: 0.1,
                logit_scale: 0.1,
                tempering: 0.2,
                tokens: 3000,
                min_messages: 4,
                sample: 1000,
                components: 12,
            },
            svm: SvmTuning {
                costs: [1.0, 3.0, 10.0],
                higher_cost_preference: 1.1,
                clear_gap: 0.25,
                held_out_one_in: 5,
                max_held_out: 600,
                weak_cost: 0.5,
                doubted_margin: 0.5,
                doubted_share: 0.4,
                tolerance: 0.15,
                passes: 1,
            },
            online: OnlineTuning {
                recent: 64,
                reserve: 768,
                recent_steps: 8,
                reserve_steps: 20,
                slack: 0.02,
                max_recoil: 1.25,
                retrain_one_in: 7,
                retrain_changes: [5, 20_000],
            },
            blend: BlendTuning {
                starter_zero: 0.6,
                starter_scale: 0.16,
                starter_floor: 0.06,
                young_lift: 0.22,
                mature_lessons: 8000.0,
                lean: [0.7, 1.25],
                few_lessons: [150.0, 20.0],
                unpadded_margin: 0.5,
                padding_gain: 0.45,
            },
            threshold: ThresholdTuning { usual: 0.42, slope: 0.12 },
            trust: TrustTuning {
                full_lessons: 500.0,
                full_share: 1.0 / 3.0,
                confident_margin: 0.4,
                plain_margin: 0.7,
                free_contradictions: 10,
                max_credit: 15,
                dissent: [0.2, 0.6],
                least_weight: 0.01,
                counted_weight: 0.05,
                min_lessons: 20,
                folds: 4,
                fold_sample: 600,
                fold_cost: 1.0,
            },
            marks: MarkTuning {
                gap: 0.6,
                plain_gap: 0.7,
                variant_share: 0.1,
                variant_messages: 5,
                variant_overlap: 0.02,
                implied_share: 0.95,
                implied_gap: 0.1,
                field_share: 0.35,
                field_gaps: [0.9, 0.7],
                wrapped_gap: 0.25,
                standard_errors: 1.0,
                own_pairs: 15,
                own_pair_share: 0.02,
            },
        }
    }
}

impl Tuning {
    /// Leaves a field out of the model altogether.
    pub fn ablate(&mut self, field: Field) {
        self[field] =
            FieldTuning { share: 0.0, private_share: 0.0, is_mixed: false, ..self[field] };
    }
}

impl Index<Field> for Tuning {
    type Output = FieldTuning;

    fn index(&self, field: Field) -> &FieldTuning {
        &self.fields[field as usize]
    }
}

impl IndexMut<Field> for Tuning {
    fn index_mut(&mut self, field: Field) -> &mut FieldTuning {
        &mut self.fields[field as usize]
    }
}
