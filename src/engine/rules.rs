//! The admin's own rules, which outrank the model.

use serde::Deserialize;

use super::verdict::Verdict;
use crate::features::Reading;
use crate::message::addresses;
use crate::model::{Explanation, Reason, Score};

/// The points of a blocked sender's mail, and less than zero by as much, of an allowed one's.
const RULED_POINTS: f64 = 100.0;

/// The admin's own rules.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rules {
    /// Senders whose authenticated mail is never spam.
    pub allow: Vec<Sender>,
    /// Senders whose mail is always spam.
    pub block: Vec<Sender>,
    /// Mail with this many points is refused, where an entrance can refuse it.
    pub reject_score: Option<f64>,
}

/// An address, or a domain with its subdomains.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Sender(String);

impl TryFrom<String> for Sender {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let plain =
            text.trim().trim_start_matches(['*', '@', '.']).trim_end_matches('.').to_lowercase();
        let (user, domain) = plain.split_once('@').unwrap_or(("", &plain));
        let is_domain =
            !domain.is_empty() && domain.chars().all(|c| c.is_alphanumeric() || "-._".contains(c));
        if !is_domain || user.contains(['*', '?', ' ', ',', ';', ':', '<', '>']) {
            return Err(format!(
                "{text:?} is not an address like jo@example.org or a domain like example.org"
            ));
        }
        Ok(Self(plain))
    }
}

fn is_listed(senders: &[Sender], address: &str) -> bool {
    let address = address.to_lowercase();
    let matches = |Sender(sender): &Sender| match address.strip_suffix(sender.as_str()) {
        Some(before) if sender.contains('@') => before.is_empty(),
        Some(before) => before.ends_with(['@', '.']),
        None => false,
    };
    senders.iter().any(matches)
}

impl Rules {
    /// The points that a rule gives this message, and which rule, if one does. A block outranks an allow.
    fn ruling(&self, reading: &Reading) -> Option<(f64, &'static str)> {
        if self.allow.is_empty() && self.block.is_empty() {
            return None;
        }
        let authors: Vec<_> = reading
            .message
            .headers
            .all("from")
            .flat_map(addresses)
            .map(|author| author.address)
            .collect();
        if authors
            .iter()
            .copied()
            .chain(reading.arrival.sender())
            .any(|address| is_listed(&self.block, address))
        {
            return Some((RULED_POINTS, "the sender is blocked"));
        }
        // With two authors, the one who was authenticated need not be the one who is shown.
        let is_allowed = matches!(authors[..], [author] if is_listed(&self.allow, author))
            && reading.arrival.is_authenticated();
        is_allowed.then_some((-RULED_POINTS, "the sender is allowed"))
    }

    /// The model's explanation, with a rule's say added if one has any.
    pub fn explain(&self, reading: &Reading, mut explanation: Explanation) -> Explanation {
        if let Some((points, rule)) = self.ruling(reading) {
            let points = points - std::mem::replace(&mut explanation.score.points, points);
            explanation.reasons.push(Reason { place: "rules".into(), text: rule.into(), points });
            explanation.reasons.sort_by(|a, b| b.points.total_cmp(&a.points));
        }
        explanation
    }

    /// The verdict on a message with this score. `ready` says whether the model knows enough.
    pub fn verdict(&self, reading: &Reading, score: Score, ready: bool) -> Verdict {
        let (score, ready) = self
            .ruling(reading)
            .map_or((score, ready), |(points, _)| (Score { points, ..score }, true));
        Verdict {
            score,
            ready,
            reject: ready && self.reject_score.is_some_and(|limit| score.points >= limit),
            suggestion: None,
        }
    }
}
