//! A file in a Maildir that has to be compared with the store.

use std::time::Instant;

use crate::message::Digest;
use crate::store::FolderId;

/// A message that may differ from what the store knows.
#[derive(Clone)]
pub(super) struct Candidate {
    pub folder: FolderId,
    pub name: String,
    /// The subfolders and flags, such as `cur:2,S`, that it may have now, the likeliest last.
    pub details: Vec<String>,
    /// Its detail and digest in the store.
    pub known: Option<(String, Digest)>,
    /// Whether it may teach, if it is from before the first scan.
    pub chosen: bool,
    /// It has had an event, and was not merely listed.
    pub has_had_event: bool,
    /// Since when it has been put off.
    pub since: Option<Instant>,
}
