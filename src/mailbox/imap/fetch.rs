//! Fetches what the server knows of the messages in the open folder.
//!
//! An answer may be partial, whether the server says so or not, and one damaged message makes it refuse a
//! whole FETCH. So what is missing is asked for again, and the caller is told what never came.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use imap_proto::{AttributeValue, Response};

use super::connection::Connection;
use super::refusal::Refused;
use crate::lessons::{Flags, Time};

/// One FETCH asks for this much of a message. The first piece is enough for its identity.
pub(super) const PIECE_BYTES: u32 = 1 << 20;
/// One FETCH names this many messages, which keeps it within the 8 KiB of RFC 7162, 4.
pub(super) const PAGE: u32 = 700;
/// After this many refusals in a row, the fault is taken to be the server's and not a message's.
const MAX_REFUSALS: usize = 12;

/// What to fetch.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Items {
    Flags,
    /// The flags, and Gmail's labels.
    Labels,
    /// The flags, the time of arrival and the size.
    Summary,
    /// The headers that make up a fingerprint.
    Fingerprint,
    /// All headers.
    Headers,
    /// The piece of the message that begins at this offset.
    Piece(usize),
}

impl Items {
    fn text(self) -> String {
        match self {
            Self::Flags => "FLAGS".into(),
            Self::Labels => "FLAGS X-GM-LABELS".into(),
            Self::Summary => "FLAGS INTERNALDATE RFC822.SIZE".into(),
            Self::Fingerprint => "BODY.PEEK[HEADER.FIELDS (MESSAGE-ID FROM DATE)]".into(),
            Self::Headers => "BODY.PEEK[HEADER]".into(),
            Self::Piece(offset) => format!("BODY.PEEK[]<{offset}.{PIECE_BYTES}>"),
        }
    }

    /// A server also reports changed flags unasked, and that answers nothing else.
    fn are_in(self, fetched: &Fetched) -> bool {
        match self {
            Self::Flags => fetched.flags.is_some(),
            Self::Labels => fetched.flags.is_some() && fetched.is_only_archived.is_some(),
            Self::Summary => fetched.size.is_some(),
            Self::Fingerprint | Self::Headers | Self::Piece(_) => fetched.bytes.is_some(),
        }
    }
}

/// How a FETCH names its messages.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum By {
    Uid,
    /// By sequence number. The server may not renumber them while it answers.
    Position,
}

/// What the server said of one message.
#[derive(Clone, Debug, Default)]
pub(super) struct Fetched {
    pub uid: u32,
    /// Its sequence number.
    pub position: u32,
    pub flags: Option<Flags>,
    pub arrived: Option<Time>,
    pub size: Option<u32>,
    /// Whether it has no label that Gmail shows as a folder of its own.
    pub is_only_archived: Option<bool>,
    pub bytes: Option<Vec<u8>>,
}

/// The messages that the server has described, by UID.
pub(super) type Found = BTreeMap<u32, Fetched>;

/// The outcome of asking for some messages. One that is missing without a refusal has been expunged.
#[derive(Default)]
pub(super) struct Answers {
    pub found: Found,
    /// Why some are missing.
    pub refusal: Option<anyhow::Error>,
}

/// Numbers as a sequence set, with each run of them as a range.
fn sequence_set(numbers: &[u32]) -> String {
    let run = |run: &[u32]| match run {
        [first, .., last] => format!("{first}:{last}"),
        _ => run[0].to_string(),
    };
    numbers.chunk_by(|&a, &b| a.checked_add(1) == Some(b)).map(run).collect::<Vec<_>>().join(",")
}

impl Connection {
    /// Runs one FETCH. What it has answered is in `found`, also if it ends in a refusal.
    async fn run_fetch(&mut self, command: &str, items: Items, found: &mut Found) -> Result<()> {
        let mut described = Found::new();
        let note = |response: &Response<'_>| {
            let Response::Fetch(position, attributes) = response else { return };
            let uid = attributes.iter().find_map(|attribute| {
                if let AttributeValue::Uid(uid) = attribute { Some(*uid) } else { None }
            });
            let Some(uid) = uid else { return };
            let blank = Fetched { uid, position: *position, ..Fetched::default() };
            let fetched = described.entry(uid).or_insert(blank);
            attributes.iter().for_each(|attribute| fetched.note(attribute, items));
        };
        let outcome = self.run(command, note).await;
        described.retain(|_, fetched| items.are_in(fetched));
        let is_refused = outcome.is_err() && described.is_empty();
        self.refused_fetches = if is_refused { self.refused_fetches + 1 } else { 0 };
        found.extend(described);
        outcome
    }

    /// Fetches the messages in a set of UIDs with one command.
    pub async fn fetch(&mut self, uids: &str, items: Items) -> Result<Found> {
        let (command, mut found) =
            (format!("UID FETCH {uids} (UID {})", items.text()), Found::new());
        self.run_fetch(&command, items, &mut found).await.map(|()| found)
    }

    /// The messages that are new or have changed since a mod-sequence (RFC 7162). Nothing, if any came or
    /// went meanwhile, or the answer may be partial.
    pub async fn fetch_changed(&mut self, since: u64, items: Items) -> Result<Option<Found>> {
        let (had_news, mut changed) = (std::mem::take(&mut self.has_news), Found::new());
        let command = format!("UID FETCH 1:* (UID {}) (CHANGEDSINCE {since})", items.text());
        self.run_fetch(&command, items, &mut changed).await?;
        let is_whole = !self.has_news && self.unreadable == 0;
        self.has_news |= had_news;
        Ok(is_whole.then_some(changed))
    }

    /// Fetches these messages, with as many commands as it takes.
    pub async fn fetch_each(&mut self, by: By, numbers: &[u32], items: Items) -> Result<Answers> {
        let (mut numbers, mut answers) = (numbers.to_vec(), Answers::default());
        numbers.sort_unstable();
        let page = self.message_limit().map_or(PAGE, |limit| limit.min(PAGE));
        let mut requests: Vec<_> = numbers.chunks(page as usize).map(<[_]>::to_vec).collect();
        let verb = if by == By::Uid { "UID FETCH" } else { "FETCH" };
        let number = |it: &Fetched| if by == By::Uid { it.uid } else { it.position };
        while let Some(asked) = requests.pop() {
            let command = format!("{verb} {} (UID {})", sequence_set(&asked), items.text());
            let mut found = Found::new();
            let outcome = self.run_fetch(&command, items, &mut found).await;
            found.retain(|_, fetched| asked.binary_search(&number(fetched)).is_ok());
            let answered: HashSet<_> = found.values().map(number).collect();
            let missing: Vec<_> = asked.into_iter().filter(|it| !answered.contains(it)).collect();
            answers.found.extend(found);
            match outcome {
                Err(cause) if !cause.is::<Refused>() => return Err(cause),
                _ if missing.is_empty() => {}
                _ if !answered.is_empty() => requests.push(missing),
                Ok(()) if self.unreadable == 0 => {}
                Ok(()) => {
                    let words = format!("the server's answer to {command:.60} is malformed");
                    answers.refusal = Some(Refused(words).into());
                }
                Err(cause) if self.refused_fetches >= MAX_REFUSALS => {
                    return Ok(Answers { refusal: Some(cause), ..answers });
                }
                Err(cause) if missing.len() == 1 => answers.refusal = Some(cause),
                Err(_) => {
                    // In a fixed order, a run of damaged messages would always hide those behind it.
                    let (first, second) = missing.split_at(missing.len() / 2);
                    let mut halves = [first.to_vec(), second.to_vec()];
                    fastrand::shuffle(&mut halves);
                    requests.extend(halves);
                }
            }
        }
        Ok(answers)
    }

    /// Whether the server has been refusing every FETCH, so that more should not be asked for now.
    pub fn refuses_everything(&self) -> bool {
        self.refused_fetches >= MAX_REFUSALS
    }

    /// The open folder's highest UID, or 0 if it is empty.
    pub async fn newest_uid(&mut self) -> Result<u32> {
        if self.opened.as_ref().is_none_or(|opened| opened.exists == 0) {
            return Ok(0);
        }
        Ok(self.fetch("*", Items::Flags).await?.into_keys().max().unwrap_or(0))
    }
}

impl Fetched {
    fn note(&mut self, attribute: &AttributeValue<'_>, asked: Items) {
        match attribute {
            AttributeValue::Flags(names) => {
                let has = |flag: &str| names.iter().any(|name| name.eq_ignore_ascii_case(flag));
                let keyword = Flags::keyword_among(names.iter().map(AsRef::as_ref));
                self.flags = Some(Flags {
                    seen: has("\\Seen"),
                    answered: has("\\Answered"),
                    deleted: has("\\Deleted"),
                    keyword,
                });
            }
            // A label that imap-proto cannot read is one of the owner's.
            AttributeValue::Unknown if asked == Items::Labels => {
                self.is_only_archived.get_or_insert(false);
            }
            AttributeValue::GmailLabels(labels) if asked == Items::Labels => {
                let is_mark = |label: &str| {
                    matches!(label.trim_start_matches('\\'), "Important" | "Starred" | "Muted")
                };
                self.is_only_archived = Some(labels.iter().all(|label| is_mark(label)));
            }
            // `2-Jan-2027 10:00:00 +0100` is a mail's date but for its first two hyphens.
            AttributeValue::InternalDate(date) => {
                self.arrived = mailparse::dateparse(&date.trim().replacen('-', " ", 2)).ok()
            }
            AttributeValue::Rfc822Size(size) => self.size = Some(*size),
            AttributeValue::BodySection { data, .. } => {
                self.bytes = data.as_ref().map(|data| data.to_vec())
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_of_numbers_become_ranges() {
        assert_eq!(sequence_set(&[1, 2, 3, 7, 9, 10, u32::MAX]), "1:3,7,9:10,4294967295");
    }
}
