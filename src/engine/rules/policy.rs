//! Applies the rules that hold for one recipient: the mailbox's, then its domain's, then the site's.

use std::sync::LazyLock;

use memchr::memmem::Finder;
use serde::{Deserialize, Serialize};

use super::attachments;
use super::entry::{plain_address, widening};
use super::list::List;
use super::list_file::ListFile;
use super::section::Rules;
use crate::features::{DmarcPolicy, ParsedMessage, Sign};
use crate::message::addresses;
use crate::model::{Assessment, Explanation, Model, Reason, SPAM_POINTS, Score};

/// A blocked sender's mail gets this many points, and an allowed sender's gets minus this many.
const RULED_POINTS: f64 = 100.0;
/// Mail within this many points of its threshold is doubtful.
const DOUBT_POINTS: f64 = 2.5;
const USUAL_REJECT_TEXT: &str = "This message was taken for spam";
const DMARC_REJECT_TEXT: &str =
    "This message fails DMARC, and its sender's domain asks to refuse it";

/// The line with which any spam filter can be tested.
static GTUBE: LazyLock<Finder<'static>> = LazyLock::new(|| {
    Finder::new("XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X")
});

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

/// What the mail server should do with a message. The harsher actions come later.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Action {
    /// Deliver it.
    #[default]
    Accept,
    /// Deliver it as spam.
    Tag,
    /// Ask its sender to try again later.
    Defer,
    /// Keep it in the queue until the admin has looked at it.
    Hold,
    /// Refuse it.
    Reject,
}

impl Action {
    pub const ALL: [Self; 5] = [Self::Accept, Self::Tag, Self::Defer, Self::Hold, Self::Reject];

    /// Its name in logs and metrics.
    pub fn name(self) -> &'static str {
        ["accept", "tag", "defer", "hold", "reject"][self as usize]
    }
}

/// A rule that applies to a message.
#[derive(Clone, Debug)]
pub struct Ruling {
    /// The points that the message gets, in place of the model's.
    points: f64,
    /// The rule, as `explain` words it.
    reason: &'static str,
    /// The rule, as the log names it.
    name: String,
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

/// A message's score once the rules have been applied, and what the admin wants done with it.
#[derive(Clone, Debug)]
pub struct Verdict {
    pub score: Score,
    /// Whether a rule applied, there is proof, or the model has had enough lessons. Only then may it overrule another filter.
    pub ready: bool,
    pub action: Action,
    /// The rule behind the action, for the log.
    pub rule: String,
    /// What the sender is told if it is refused.
    pub reply: String,
    /// Whether it is doubtful mail from a stranger, and the admin wants such mail greylisted.
    pub greylist: bool,
}

impl Verdict {
    /// The verdict that only accepts or tags, by this score.
    pub fn plain(score: Score, ready: bool, rule: &str) -> Self {
        let action = if score.is_spam() { Action::Tag } else { Action::Accept };
        Self { score, ready, action, rule: rule.into(), reply: String::new(), greylist: false }
    }

    /// The verdict for two recipients together. A message is one for both, so the milder holds, and neither loses mail.
    pub fn milder(self, other: Self) -> Self {
        let greylist = self.greylist && other.greylist;
        Self { greylist, ..if other.action < self.action { other } else { self } }
    }
}

/// The sections of rules that hold for one recipient, the narrowest first.
pub struct Policy<'a>(Vec<&'a Rules>);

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
    fn setting<T>(&self, get: impl Fn(&Rules) -> Option<T>) -> Option<T> {
        self.0.iter().find_map(|rules| get(rules))
    }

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
            None.or_else(|| {
                Some(Ruling::block(
                    "the sender is blocked",
                    search(block, block_files, any_sender)?,
                ))
            })
            .or_else(|| {
                Some(Ruling::block(
                    "the sending host is blocked",
                    search(block, block_files, client)?,
                ))
            })
            .or_else(|| {
                Some(Ruling::allow(
                    "the sending host is allowed",
                    search(allow, allow_files, client)?,
                ))
            })
            .or_else(|| {
                let entry = search(allow, allow_files, |list| list.sender_entry(proven?))?;
                Some(Ruling::allow("the sender is allowed", entry))
            })
        })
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
        let (Assessment { score, signs, learned_margin }, ruling) =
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
