//! Turns what the rules want into what can be done, given where a message is and whom it is for.

use super::greylist;
use super::prepare::Prepared;
use super::process::Pipeline;
use super::request::MAX_RECIPIENTS;
use crate::engine::node::clock::now;
use crate::engine::rules::verdict::{Action, Verdict};
use crate::model::Score;

const GREYLIST_TEXT: &str = "Please try again in a few minutes";
const HOLD_TEXT: &str = "mailweir takes this for spam";

impl Pipeline {
    /// A message that cannot be refused or held is tagged, and one that cannot be deferred passes.
    pub(super) fn as_far_as_possible(&self, verdict: Verdict, message: &Prepared) -> Verdict {
        let Prepared { parsed, envelope, entrance, .. } = message;
        if message.destinations.must_reach(parsed) {
            // Some mail servers act on the points themselves, whatever action we name.
            let score = Score { points: verdict.score.points.min(0.0), ..verdict.score };
            return Verdict::plain(score, true, "report mailbox or trap");
        }
        // Past the limit there may be recipients whose rules we do not know.
        let can_stop = entrance.can_reject() && envelope.recipients.len() < MAX_RECIPIENTS;
        // To delay one of our own relays would prove nothing.
        let client = parsed
            .arrival
            .address
            .filter(|&it| Some(it) == envelope.address.map(|it| it.to_canonical()));
        let must_wait = |client| {
            greylist::must_wait(
                &self.reader.directory.traffic.recent,
                self.key.get(),
                &parsed.arrival,
                client,
                now(),
            )
        };
        match verdict.action {
            Action::Reject if can_stop => verdict,
            Action::Hold if can_stop && entrance.can_hold() => {
                Verdict { reply: HOLD_TEXT.into(), ..verdict }
            }
            Action::Reject | Action::Hold => Verdict { action: Action::Tag, ..verdict },
            _ if verdict.greylist
                && can_stop
                && message.asker.is_trusted()
                && client.is_some_and(must_wait) =>
            {
                Verdict {
                    action: Action::Defer,
                    rule: "greylist".into(),
                    reply: GREYLIST_TEXT.into(),
                    ..verdict
                }
            }
            _ => verdict,
        }
    }
}
