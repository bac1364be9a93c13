//! Spam and ham.

use serde::{Deserialize, Serialize};

/// What a message is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Class {
    /// Wanted mail.
    Ham,
    /// Unwanted mail.
    Spam,
}

impl Class {
    /// Both classes, in the order of their indexes.
    pub const BOTH: [Self; 2] = [Self::Ham, Self::Spam];

    /// `ham` or `spam`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Ham => "ham",
            Self::Spam => "spam",
        }
    }

    /// The class with this name, in any letter case.
    pub fn named(name: &str) -> Option<Self> {
        Self::BOTH.into_iter().find(|class| class.name().eq_ignore_ascii_case(name))
    }

    /// The other class.
    pub fn other(self) -> Self {
        Self::BOTH[1 - self as usize]
    }

    pub(crate) fn sign(self) -> f32 {
        match self {
            Self::Ham => -1.0,
            Self::Spam => 1.0,
        }
    }
}
