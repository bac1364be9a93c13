//! The admin's own rules, which outrank the model.

mod senders;

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::verdict::Verdict;
use crate::features::{self, ParsedMessage};
use crate::message::addresses;
use crate::model::{Explanation, Reason, SPAM_POINTS, Score};
use senders::{Sender, has_address, has_client, networks};

/// The points of a blocked sender's mail, and less than zero by as much, of an allowed one's.
const RULED_POINTS: f64 = 100.0;

/// The admin's own rules.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rules {
    /// Hosts whose mail is never spam, and senders whose authenticated mail is not.
    pub allow: Vec<Sender>,
    /// Hosts and senders whose mail is always spam.
    pub block: Vec<Sender>,
    /// Mail with this many points is refused, where an entrance can refuse it.
    pub reject_score: Option<f64>,
}

impl Rules {
    /// Says why one of the rules could never apply, or would do harm.
    pub fn check(&self, trust: &features::Settings) -> Result<()> {
        ensure!(
            self.reject_score.is_none_or(|points| points >= SPAM_POINTS),
            "reject_score must be 5.0 or more, or it would refuse mail that is not even spam"
        );
        ensure!(
            networks(&self.allow).count() == self.allow.len()
                || !trust.authentication_hosts.is_empty(),
            "`allow` counts only for authenticated mail, so it needs authentication_hosts under [trust]"
        );
        for network in networks(&self.allow).chain(networks(&self.block)) {
            ensure!(
                !network.ends().into_iter().all(|end| trust.is_own(end)),
                "a rule names {network}, which is private or among `relays`; rules apply to the first host \
                 outside the site, so name that one"
            );
        }
        Ok(())
    }

    /// The points that a rule gives this message, and which rule, if one does. A block outranks an allow.
    fn ruling(&self, parsed: &ParsedMessage) -> Option<(f64, &'static str)> {
        if self.allow.is_empty() && self.block.is_empty() {
            return None;
        }
        let ParsedMessage { message, arrival, .. } = parsed;
        let authors: Vec<_> = message.headers.all("from").flat_map(addresses).collect();
        // Where `From` has no real address, a mail client shows what is in the name.
        let name = message.header("from").filter(|_| authors.is_empty()).unwrap_or_default();
        let name = name.replace(['"', '(', ')'], " ");
        let shown = authors.iter().copied().chain(addresses(&name)).map(|author| author.address);
        if shown.chain(arrival.sender()).any(|address| has_address(&self.block, address)) {
            return Some((RULED_POINTS, "the sender is blocked"));
        }
        if has_client(&self.block, arrival.address) {
            return Some((RULED_POINTS, "the sending host is blocked"));
        }
        if has_client(&self.allow, arrival.address) {
            return Some((-RULED_POINTS, "the sending host is allowed"));
        }
        // With two authors, the one who was authenticated need not be the one who is shown.
        let is_allowed = matches!(authors[..], [author] if has_address(&self.allow, author.address))
            && arrival.is_authenticated();
        is_allowed.then_some((-RULED_POINTS, "the sender is allowed"))
    }

    /// The model's explanation, with the points of a rule added if one applies.
    pub fn explain(&self, parsed: &ParsedMessage, mut explanation: Explanation) -> Explanation {
        if let Some((points, rule)) = self.ruling(parsed) {
            let points = points - std::mem::replace(&mut explanation.score.points, points);
            explanation.reasons.push(Reason { place: "rules".into(), text: rule.into(), points });
            explanation.reasons.sort_by(|a, b| b.points.total_cmp(&a.points));
        }
        explanation
    }

    /// The verdict on a message with this score. `ready` says whether the model knows enough.
    pub fn verdict(&self, parsed: &ParsedMessage, score: Score, ready: bool) -> Verdict {
        let (score, ready) = self
            .ruling(parsed)
            .map_or((score, ready), |(points, _)| (Score { points, ..score }, true));
        Verdict {
            score,
            ready,
            reject: ready && self.reject_score.is_some_and(|limit| score.points >= limit),
        }
    }
}
