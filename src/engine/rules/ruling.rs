//! Finds the entry of an allow or block list that applies to a message.

use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::attachments;
use super::entry::plain_address;
use super::list::List;
use super::list_file::ListFile;
use super::policy::Policy;
use super::section::Rules;
use crate::features::ParsedMessage;
use crate::message::addresses;
use crate::model::Score;

/// A blocked sender's mail gets this many points, and an allowed sender's gets minus this many.
const RULED_POINTS: f64 = 100.0;

/// The line with which any spam filter can be tested.
static GTUBE: LazyLock<Finder<'static>> = LazyLock::new(|| {
    Finder::new("XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X")
});

/// A rule that applies to a message.
#[derive(Clone, Debug)]
pub struct Ruling {
    /// The points that the message gets, in place of the model's.
    pub(super) points: f64,
    /// The rule, as `explain` words it.
    pub(super) reason: &'static str,
    /// The rule, as the log names it.
    pub(super) name: String,
}

impl Ruling {
    /// Whether the rule says that the message is never spam.
    pub fn allows(&self) -> bool {
        self.points < 0.0
    }

    /// The score that a message gets in place of the model's.
    pub fn apply(&self, score: Score) -> Score {
        Score { points: self.points, ..score }
    }

    fn block(reason: &'static str, entry: String) -> Self {
        Self { points: RULED_POINTS, reason, name: format!("block {entry}") }
    }

    fn allow(reason: &'static str, entry: String) -> Self {
        Self { points: -RULED_POINTS, reason, name: format!("allow {entry}") }
    }
}

impl Rules {
    fn has_lists(&self) -> bool {
        !(self.allow.is_empty()
            && self.block.is_empty()
            && self.allow_files.is_empty()
            && self.block_files.is_empty())
    }
}

/// The first thing that `find` finds in a list or in its files.
fn search<T>(list: &List, files: &[ListFile], find: impl Fn(&List) -> Option<T>) -> Option<T> {
    find(list).or_else(|| files.iter().find_map(|file| find(&file.list())))
}

impl Policy<'_> {
    /// The rule that applies to this message, if any. A narrower section outranks a wider one, and within
    /// a section a block outranks an allow.
    pub fn ruling(&self, parsed: &ParsedMessage) -> Option<Ruling> {
        if GTUBE.find(parsed.message.text.as_bytes()).is_some() {
            let reason = "it holds the GTUBE test string";
            return Some(Ruling { points: RULED_POINTS, reason, name: "gtube".into() });
        } else if !self.0.iter().any(|rules| rules.has_lists()) {
            return None;
        }
        self.attachment_ruling(parsed).or_else(|| self.sender_ruling(parsed))
    }

    /// An allowed kind is only exempt from a wider block. Any spammer could attach it.
    fn attachment_ruling(&self, parsed: &ParsedMessage) -> Option<Ruling> {
        let is_blocked = |kind: &String| {
            let has = |list: &List| list.has_attachment(kind).then_some(());
            self.setting(|rules| {
                let blocked = search(&rules.block, &rules.block_files, has).map(|()| true);
                blocked.or_else(|| search(&rules.allow, &rules.allow_files, has).map(|()| false))
            }) == Some(true)
        };
        let kind = attachments::kinds(&parsed.message).into_iter().find(is_blocked)?;
        Some(Ruling::block("this kind of attachment is blocked", format!("attachment:{kind}")))
    }

    fn sender_ruling(
        &self,
        ParsedMessage { message, arrival, .. }: &ParsedMessage,
    ) -> Option<Ruling> {
        let authors: Vec<_> = message.headers.all("from").flat_map(addresses).collect();
        // Where `From` has no real address, a mail client shows what is in the name.
        let name = message.header("from").filter(|_| authors.is_empty()).unwrap_or_default();
        let name = name.replace(['"', '(', ')'], " ");
        let shown = authors.iter().copied().chain(addresses(&name)).map(|author| author.address);
        let senders = shown.chain(arrival.sender()).filter(|address| address.contains('@'));
        let senders: Vec<_> = senders.map(plain_address).collect();
        // With two authors, the one who was authenticated need not be the one who is shown.
        let proven = senders.first().filter(|_| authors.len() == 1 && arrival.is_authenticated());
        let client = |list: &List| list.client_entry(arrival.address?);
        self.setting(|Rules { allow, block, allow_files, block_files, .. }| {
            let any_sender = |list: &List| senders.iter().find_map(|it| list.sender_entry(it));
            if let Some(entry) = search(block, block_files, any_sender) {
                Some(Ruling::block("the sender is blocked", entry))
            } else if let Some(entry) = search(block, block_files, client) {
                Some(Ruling::block("the sending host is blocked", entry))
            } else if let Some(entry) = search(allow, allow_files, client) {
                Some(Ruling::allow("the sending host is allowed", entry))
            } else {
                let entry = search(allow, allow_files, |list| list.sender_entry(proven?))?;
                Some(Ruling::allow("the sender is allowed", entry))
            }
        })
    }
}
