//! The kernel, and the others that it is compared with.

use mailweir_features::Field;
use serde::{Deserialize, Serialize};

use crate::layout::FIELD_COUNT;
use crate::tuning::Tuning;

/// The kernel that the daemon serves, and those that `eval` compares it with on the same tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kernel {
    /// Shared DCMs by field and a tempered mixture, under the class contrast.
    #[default]
    Mailweir,
    /// The same without the mixture.
    OneComponent,
    /// The mixture alone: hard responsibilities, no contrast, one norm.
    Textbook,
    /// Damped counts times inverse document frequency, under one norm.
    TfIdf,
}

impl Kernel {
    /// Every kernel.
    pub const ALL: [Self; 4] = [Self::Mailweir, Self::OneComponent, Self::Textbook, Self::TfIdf];

    /// Its name in reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Mailweir => "mailweir",
            Self::OneComponent => "one-component",
            Self::Textbook => "textbook",
            Self::TfIdf => "tf-idf",
        }
    }

    /// What to multiply each field's Fisher vector by, given their squared norms.
    pub(crate) fn field_scales(
        self,
        norms: [f32; FIELD_COUNT],
        tuning: &Tuning,
    ) -> [f32; FIELD_COUNT] {
        match self {
            Self::Textbook => [0.0; FIELD_COUNT],
            Self::TfIdf => [(norms.iter().sum::<f32>() + 1.0).sqrt().recip(); FIELD_COUNT],
            Self::Mailweir | Self::OneComponent => Field::ALL.map(|field| {
                (tuning[field].share / (norms[field as usize] + tuning.kernel.damping)).sqrt()
            }),
        }
    }

    pub(crate) fn mixture_share(self, tuning: &Tuning) -> f32 {
        if self == Self::Textbook { 1.0 } else { tuning.mixture.share }
    }

    /// Log-likelihoods grow with length, so untempered responsibilities are all but 0 or 1.
    pub(crate) fn temperature(self, tokens: usize, tuning: &Tuning) -> f32 {
        if self == Self::Textbook { 1.0 } else { 1.0 + tuning.mixture.tempering * tokens as f32 }
    }

    pub(crate) fn mixes(self, field: Field, tuning: &Tuning) -> bool {
        self == Self::Textbook || tuning[field].is_mixed
    }

    pub(crate) fn common_tokens(self, tuning: &Tuning) -> usize {
        match self {
            Self::Mailweir => tuning.mixture.tokens,
            Self::Textbook => 60_000,
            Self::OneComponent | Self::TfIdf => 0,
        }
    }
}
