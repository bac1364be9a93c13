//! What a score means for a message in transit, once the admin's own rules have been applied.

use serde::{Deserialize, Serialize};

use crate::model::Score;

/// What the engine says of a message.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Verdict {
    /// Its score.
    pub score: Score,
    /// Whether that rests on enough to overrule another filter.
    pub ready: bool,
    /// Whether the admin wants it refused.
    pub reject: bool,
}
