//! The `[outbound]` section of the configuration.

use anyhow::{Result, ensure};
use serde::Deserialize;

/// No more spams than this are counted in an hour.
pub const MAX_SPAM_PER_HOUR: usize = 100;

/// What is done with the mail of users who have logged in.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct OutboundSettings {
    /// Without one, their mail is not scored.
    pub action: Option<OutboundAction>,
    /// A login that sends this many spams within an hour is taken for stolen.
    pub spam_per_hour: usize,
}

/// What becomes of a login that is taken for stolen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OutboundAction {
    /// It is named among the problems.
    Alert,
    /// Its mail is also put on hold.
    Hold,
}

impl Default for OutboundSettings {
    fn default() -> Self {
        Self { action: None, spam_per_hour: 5 }
    }
}

impl OutboundSettings {
    pub fn check(&self) -> Result<()> {
        ensure!(
            (1..=MAX_SPAM_PER_HOUR).contains(&self.spam_per_hour),
            "spam_per_hour must be from 1 to {MAX_SPAM_PER_HOUR}"
        );
        Ok(())
    }
}
