//! A parsed message, with how it came.

use mailweir_message::Message;
use serde::{Deserialize, Serialize};

use crate::arrival::Arrival;
use crate::enclosures::Enclosures;

/// All that the filter knows of one message. A lesson keeps this, and not only its tokens.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ParsedMessage {
    /// What it says.
    pub message: Message,
    /// How it came.
    pub arrival: Arrival,
    /// The one message that is attached to it, read by itself. It may be what another filter has wrapped.
    #[serde(default)]
    pub attached: Option<Box<ParsedMessage>>,
    /// Every message that is attached to it, for teaching. They add no tokens.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub enclosures: Option<Box<Enclosures>>,
}
