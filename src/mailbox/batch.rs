//! The messages that are being worked on together, and the changes that wait to be stored for them.

use std::collections::{HashMap, HashSet};

use crate::engine::{Received, Teaching};
use crate::features::ParsedMessage;
use crate::lessons::{Action, Time};
use crate::message::Digest;
use crate::store::{Changes, FolderId, Known};

/// The messages that one batch works on, and what it has decided so far.
#[derive(Default)]
pub(super) struct Batch {
    pub known: HashMap<Digest, Known>,
    pub changes: Changes,
    pub teachings: Vec<Teaching>,
    /// The new mail of a report mailbox or a trap.
    pub received: Vec<Received>,
    /// Messages to file, with their `Message-ID`.
    pub to_file: Vec<(Digest, String)>,
    /// Messages that were not known before.
    pub arrivals: HashSet<Digest>,
    /// Messages that their owner has moved.
    pub refiled: HashSet<Digest>,
    /// Messages that have appeared in the folder which we had named for them.
    pub suggested: HashSet<(Digest, FolderId)>,
    pub active_at: Time,
}

impl Batch {
    pub fn act(
        &mut self,
        action: Option<Action>,
        digest: Digest,
        parsed: ParsedMessage,
        arrived: Time,
    ) {
        match action {
            Some(Action::File) if self.to_file.iter().any(|(other, _)| *other == digest) => {}
            Some(Action::File) => self.to_file.push((digest, parsed.message.id().to_owned())),
            Some(Action::Teach(label)) => self.teachings.push(Teaching {
                digest,
                label: Some(label),
                parsed: Some(parsed),
                arrived,
            }),
            None => {}
        }
    }
}
