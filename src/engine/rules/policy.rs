//! Applies the rules that hold for one recipient: the mailbox's, then its domain's, then the site's.

use super::entry::{plain_address, widening};
use super::ruling::Ruling;
use super::section::Rules;
use super::verdict::{Action, Verdict};
use crate::features::{DmarcPolicy, ParsedMessage, Sign};
use crate::model::{Assessment, Explanation, Model, Reason, SPAM_POINTS, Score};

/// Mail within this many points of its threshold is doubtful.
const DOUBT_POINTS: f64 = 2.5;
const USUAL_REJECT_TEXT: &str = "This message was taken for spam";
const DMARC_REJECT_TEXT: &str =
    "This message fails DMARC, and its sender's domain asks to refuse it";

/// These were verified or reported by others, and so count without any lessons.
const PROOFS: [Sign; 5] = [
    Sign::ListedSource,
    Sign::ListedLink,
    Sign::FailedStrictDmarc,
    Sign::ForgedOwnDomain,
    Sign::EarlierFilterIsSure,
];
/// A sender with one of these is no stranger.
const ACQUAINTANCE: [Sign; 9] = [
    Sign::Rescued,
    Sign::RescuedRoute,
    Sign::Correspondent,
    Sign::AnswersOwnMail,
    Sign::BounceOfOwnMail,
    Sign::KeptSender,
    Sign::KeptDomain,
    Sign::LongKnown,
    Sign::AllowListed,
];

/// The sections of rules that hold for one recipient, the narrowest first.
pub struct Policy<'a>(pub(super) Vec<&'a Rules>);

impl Rules {
    /// The rules for a recipient with these names and addresses. With none, they are the site's.
    pub fn policy<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Policy<'_> {
        let names = names.into_iter().filter(|_| self.has_narrower());
        let names: Vec<_> = names.map(plain_address).collect();
        let domains = names.iter().flat_map(|name| widening(name).skip(1));
        let narrower = names
            .iter()
            .map(String::as_str)
            .chain(domains)
            .filter_map(|name| self.narrower.get(name));
        Policy(narrower.chain([self]).collect())
    }

    /// Whether any domain or mailbox has rules of its own.
    pub fn has_narrower(&self) -> bool {
        !self.narrower.is_empty()
    }
}

impl Policy<'_> {
    pub(super) fn setting<T>(&self, get: impl Fn(&Rules) -> Option<T>) -> Option<T> {
        self.0.iter().find_map(|rules| get(rules))
    }

    fn required(&self) -> f64 {
        self.setting(|rules| rules.spam_score).unwrap_or(SPAM_POINTS)
    }

    /// The model's explanation, with the points of a rule added if one applies.
    pub fn explain(&self, parsed: &ParsedMessage, mut explanation: Explanation) -> Explanation {
        explanation.score.required = self.required();
        if let Some(Ruling { points, reason, .. }) = self.ruling(parsed) {
            let points = points - std::mem::replace(&mut explanation.score.points, points);
            explanation.reasons.push(Reason { place: "rules".into(), text: reason.into(), points });
            explanation.reasons.sort_by(|a, b| b.points.total_cmp(&a.points));
        }
        explanation
    }

    /// The verdict on a message that `model` has assessed. A ruling replaces the model's points.
    pub fn verdict(
        &self,
        parsed: &ParsedMessage,
        model: &Model,
        assessment: Assessment,
    ) -> Verdict {
        let (Assessment { score, signs, learned_margin, .. }, ruling) =
            (assessment, self.ruling(parsed));
        let points = ruling.as_ref().map_or(score.points, |ruling| ruling.points);
        let score = Score { points, required: self.required(), ..score };
        let is_proven = ruling.is_some() || (signs.has_any(&PROOFS) && score.is_spam());
        let rule = ruling.as_ref().map_or("score", |ruling| &ruling.name);
        let mut verdict = Verdict::plain(score, is_proven || model.is_ready(), rule);

        // A resemblance or the starter can send mail to Junk. To stop it takes the site's own lessons, or proof.
        let may_stop = score.is_spam() && (is_proven || (model.is_ready() && learned_margin > 0.0));
        let reaches = |limit: Option<f64>| may_stop && limit.is_some_and(|limit| points >= limit);
        let asks_to_refuse =
            parsed.arrival.verification.as_ref().is_some_and(|it| it.policy == DmarcPolicy::Reject);
        let text = || self.0.iter().find_map(|rules| rules.reject_text.as_deref());
        let (action, rule, reply) = if reaches(self.setting(|rules| rules.reject_score)) {
            (Action::Reject, "reject_score", text().unwrap_or(USUAL_REJECT_TEXT))
        } else if self.setting(|rules| rules.obey_dmarc) == Some(true)
            && asks_to_refuse
            && signs.has(Sign::FailedStrictDmarc)
            && !ruling.as_ref().is_some_and(Ruling::allows)
        {
            // Where it cannot be refused, it is tagged.
            (verdict.score.points, verdict.ready) = (points.max(score.required), true);
            (Action::Reject, "obey_dmarc", DMARC_REJECT_TEXT)
        } else if reaches(self.setting(|rules| rules.hold_score)) {
            (Action::Hold, "hold_score", "")
        } else {
            verdict.greylist = self.setting(|rules| rules.greylist) == Some(true)
                && (points - score.required).abs() <= DOUBT_POINTS
                && !signs.has_any(&ACQUAINTANCE);
            return verdict;
        };
        let rule = ruling.map_or(rule.into(), |ruling| ruling.name);
        Verdict { action, rule, reply: reply.into(), ..verdict }
    }
}
