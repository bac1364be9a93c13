//! The types that 0.1.0 stored, as positional postcard. Nothing here may ever change.

use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use crate::message::Digest;

/// One key of `old_digests` from two numbers.
pub(super) fn key_of(first: i64, second: i64) -> i64 {
    Digest::of([first, second].map(i64::to_le_bytes)).short()
}

#[derive(Serialize, Deserialize)]
pub(super) struct Reading<'a> {
    #[serde(borrow)]
    pub message: Message<'a>,
    arrival: Arrival<'a>,
}

/// A list of pairs has `first TAB second LF` for each.
#[derive(Serialize, Deserialize)]
pub(super) struct Message<'a> {
    pub headers: &'a str,
    pub text: &'a str,
    hidden: &'a str,
    alternative: &'a str,
    calendar: &'a str,
    links: &'a str,
    images: &'a str,
    markup: &'a str,
    attachments: &'a str,
    pictures: Vec<Picture<'a>>,
    oddities: Vec<Oddity>,
}

impl Message<'_> {
    /// The digest that 0.1.0 gave it. `covered` are the headers that are no verdicts or bookkeeping.
    pub fn digest<'a>(&'a self, covered: impl Iterator<Item = &'a str>) -> Digest {
        let Self { text, hidden, alternative, calendar, links, images, attachments, .. } = *self;
        let texts =
            covered.chain([text, hidden, alternative, calendar, links, images, attachments]);
        let hashes: Vec<_> = self.pictures.iter().map(|one| one.hash.to_le_bytes()).collect();
        Digest::of(texts.map(|text| text.as_bytes()).chain(hashes.iter().map(|hash| &hash[..])))
    }
}

#[derive(Serialize, Deserialize)]
struct Picture<'a> {
    hash: u64,
    format: &'a str,
    size: [u32; 2],
    flaw: Option<Flaw>,
    has_code: bool,
    #[serde(with = "serde_bytes")]
    levels: &'a [u8],
}

#[derive(Serialize, Deserialize)]
enum Flaw {
    TooLarge,
    Damaged,
}

#[derive(Serialize, Deserialize)]
enum Oddity {
    PastLimit,
    BrokenHeaders,
    MissingBoundary,
    SplitWord,
}

#[derive(Serialize, Deserialize)]
struct Arrival<'a> {
    address: Option<IpAddr>,
    host: &'a str,
    helo: &'a str,
    sender: Option<&'a str>,
    own_hops: usize,
    authentication: Authentication<'a>,
    from_correspondent: bool,
}

#[derive(Serialize, Deserialize)]
struct Authentication<'a> {
    #[serde(borrow)]
    results: Vec<&'a str>,
    outcome: Authenticated,
}

#[derive(Serialize, Deserialize)]
enum Authenticated {
    Unknown,
    Passed,
    Failed,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Record {
    arrived: i64,
    pub stamp: i64,
    pub delivery: i64,
    side: Option<Side>,
    trashed: bool,
    called_spam: Option<bool>,
    movable: bool,
    own_move: Option<Side>,
    mover: Mover,
    keyword: Option<Class>,
    due: Option<i64>,
    left_at: [Option<i64>; 2],
}

#[derive(Serialize, Deserialize)]
enum Side {
    Kept,
    Junk,
}

#[derive(Serialize, Deserialize)]
enum Mover {
    Nobody,
    Owner(Role),
    Us,
    UsSoon,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Class {
    Ham,
    Spam,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Flags {
    seen: bool,
    answered: bool,
    deleted: bool,
    keyword: Option<Class>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Role {
    Inbox,
    Kept,
    Junk,
    Sent,
    Trash,
}
