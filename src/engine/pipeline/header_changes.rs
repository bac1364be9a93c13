//! The changes that a verdict makes to a message's headers.
//!
//! Headers travel back to senders in receipts and bounces. So they hold nothing personal but the score.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::features::is_in_name_of;
use crate::message::verdict_headers::{self, EARLIER_PREFIX};
use crate::model::Score;

/// `X-Spam-Level` has at most this many stars, as SpamAssassin's does.
const MAX_STARS: usize = 50;
/// Of an earlier filter's headers this many are kept, and of each this many bytes.
const MAX_KEPT: (usize, usize) = (10, 8 << 10);
/// A line has at most 998 bytes (RFC 5322, 2.1.1).
const MAX_LINE_BYTES: usize = 900;
pub const RESULTS: &str = "Authentication-Results";

/// The headers of a message that we may have to remove.
#[derive(Clone, Debug, Default)]
pub struct FoundHeaders {
    /// The names of its verdict headers, as it spells them.
    verdict_names: BTreeSet<String>,
    /// Those headers under the names that they are kept by, if they are a trusted filter's.
    earlier: Vec<(String, String)>,
    /// Which of its `Authentication-Results` are in our mail server's name, counted from 1.
    forged_results: Vec<u32>,
}

/// A header's value with only printable ASCII, and folded where it was.
fn plain_value(field: &[u8]) -> String {
    let value = &field[memchr::memchr(b':', field).map_or(0, |colon| colon + 1)..];
    let lines = value[..value.len().min(MAX_KEPT.1)].split(|&byte| byte == b'\n');
    let pieces = lines.flat_map(|line| line.chunks(MAX_LINE_BYTES)).map(<[u8]>::trim_ascii);
    let plain = |piece: &[u8]| {
        piece
            .iter()
            .map(|&byte| if matches!(byte, b' '..=b'~') { char::from(byte) } else { '?' })
            .collect()
    };
    pieces.filter(|piece| !piece.is_empty()).map(plain).collect::<Vec<String>>().join("\n\t")
}

impl FoundHeaders {
    /// `server` is the name in which we write results, if we do. `keeps_earlier` says whether a filter before us is trusted.
    pub fn of(message: &[u8], server: Option<&str>, keeps_earlier: bool) -> Self {
        let verdict_names = verdict_headers::names_in(message).map(Into::into).collect();
        let mut found = Self { verdict_names, ..Self::default() };
        if server.is_none() && !keeps_earlier {
            return found;
        }
        let mut results = 0;
        for (name, field) in verdict_headers::fields(message) {
            let name = String::from_utf8_lossy(name);
            if name.eq_ignore_ascii_case(RESULTS) {
                results += 1;
                let value = String::from_utf8_lossy(field).replace(['\r', '\n'], " ");
                let value = value.split_once(':').map_or("", |(_, value)| value);
                found
                    .forged_results
                    .extend(server.filter(|it| is_in_name_of(value, it)).map(|_| results));
            } else if keeps_earlier
                && found.verdict_names.contains(&*name)
                && !is_ours(&name)
                && name.len() <= 60
                && name.bytes().all(|byte| byte.is_ascii_graphic())
                && found.earlier.len() < MAX_KEPT.0
            {
                found.earlier.push(([EARLIER_PREFIX, &name].concat(), plain_value(field)));
            }
        }
        found
    }

    /// Whether another filter has left a verdict.
    pub fn has_verdict(&self) -> bool {
        !self.verdict_names.is_empty()
    }
}

fn is_ours(name: &str) -> bool {
    name.to_ascii_lowercase().starts_with("x-mailweir")
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct HeaderChanges {
    /// The headers to put on top. A line feed in a value folds it.
    pub added: Vec<(String, String)>,
    /// The names of the headers to remove, as the message spells them.
    pub removed: BTreeSet<String>,
    /// The `Authentication-Results` to remove, counted from 1 and from the top.
    pub removed_results: Vec<u32>,
}

/// None quotes the message, since some delivery rules match "yes" anywhere in a header.
fn verdict_headers(score: Score) -> Vec<(&'static str, String)> {
    let mut headers = Vec::new();
    let (answer, points) = (if score.is_spam() { "Yes" } else { "No" }, score.rounded());
    if score.is_spam() {
        headers.extend([("X-Spam-Flag", "YES".into()), ("X-Spam", "Yes".into())]);
    }
    headers.push((
        "X-Spam-Status",
        format!("{answer}, score={points:.1} required={:.1}", score.required),
    ));
    if points >= 1.0 {
        headers.push(("X-Spam-Level", "*".repeat(MAX_STARS.min(points as usize))));
    }
    headers
}

impl HeaderChanges {
    /// Writes a score and results. Without a score, another filter's verdict stays.
    pub fn new(score: Option<Score>, results: Option<String>, found: FoundHeaders) -> Self {
        let FoundHeaders { verdict_names: mut removed, earlier, forged_results } = found;
        let ours =
            score.into_iter().flat_map(verdict_headers).chain(results.map(|it| (RESULTS, it)));
        let mut added: Vec<_> = ours.map(|(name, value)| (name.to_owned(), value)).collect();
        match score {
            Some(_) => added.extend(earlier),
            None => removed.retain(|name| is_ours(name)),
        }
        Self { added, removed, removed_results: forged_results }
    }

    /// Whether the message stays as it is.
    pub fn is_empty(&self) -> bool {
        self.added.is_empty() && self.removed.is_empty() && self.removed_results.is_empty()
    }

    /// The changed header block of a message, and the length of the block that it replaces.
    pub fn apply(&self, message: &[u8]) -> (Vec<u8>, usize) {
        let mut results = 0;
        verdict_headers::stamp(message, &self.added, |name| {
            let is_results = name.eq_ignore_ascii_case(RESULTS.as_bytes());
            results += u32::from(is_results);
            (is_results && self.removed_results.binary_search(&results).is_ok())
                || str::from_utf8(name).is_ok_and(|name| self.removed.contains(name))
        })
    }
}
