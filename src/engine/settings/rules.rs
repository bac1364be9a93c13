//! The admin's own rules, which outrank the model.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::senders::{Sender, has_address, has_client, networks};
use crate::features::{self, ParsedMessage};
use crate::message::addresses;
use crate::model::{Explanation, Model, Reason, SPAM_POINTS, Score};

/// A blocked sender's mail gets this many points, and an allowed sender's gets minus this many.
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

/// A rule that applies to a message.
#[derive(Clone, Copy, Debug)]
pub struct Ruling {
    /// The points that the message gets, in place of the model's.
    points: f64,
    /// The rule, as `explain` words it.
    reason: &'static str,
}

impl Ruling {
    /// Whether the rule says that the message is never spam.
    pub fn allows(self) -> bool {
        self.points < 0.0
    }

    fn block(reason: &'static str) -> Self {
        Self { points: RULED_POINTS, reason }
    }

    fn allow(reason: &'static str) -> Self {
        Self { points: -RULED_POINTS, reason }
    }
}

/// A message's score once the rules have been applied.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Verdict {
    /// Its score.
    pub score: Score,
    /// Whether a rule applied or the model has had enough lessons. Only then may it overrule another filter.
    pub ready: bool,
    /// Whether the admin wants it refused.
    pub reject: bool,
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

    /// The rule that applies to this message, if any. A block outranks an allow.
    pub fn ruling(&self, parsed: &ParsedMessage) -> Option<Ruling> {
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
            return Some(Ruling::block("the sender is blocked"));
        }
        if has_client(&self.block, arrival.address) {
            return Some(Ruling::block("the sending host is blocked"));
        }
        if has_client(&self.allow, arrival.address) {
            return Some(Ruling::allow("the sending host is allowed"));
        }
        // With two authors, the one who was authenticated need not be the one who is shown.
        let is_allowed = matches!(authors[..], [author] if has_address(&self.allow, author.address))
            && arrival.is_authenticated();
        is_allowed.then_some(Ruling::allow("the sender is allowed"))
    }

    /// The model's explanation, with the points of a rule added if one applies.
    pub fn explain(&self, parsed: &ParsedMessage, mut explanation: Explanation) -> Explanation {
        if let Some(Ruling { points, reason }) = self.ruling(parsed) {
            let points = points - std::mem::replace(&mut explanation.score.points, points);
            explanation.reasons.push(Reason { place: "rules".into(), text: reason.into(), points });
            explanation.reasons.sort_by(|a, b| b.points.total_cmp(&a.points));
        }
        explanation
    }

    /// The verdict on a message to which `model` gave this score. A ruling replaces the model's points.
    pub fn verdict(&self, model: &Model, score: Score, ruling: Option<Ruling>) -> Verdict {
        let score = Score { points: ruling.map_or(score.points, |ruling| ruling.points), ..score };
        let ready = ruling.is_some() || model.is_ready();
        let reject = ready && self.reject_score.is_some_and(|limit| score.points >= limit);
        Verdict { score, ready, reject }
    }
}
