//! Takes the mail of users who have logged in. It gets no headers, and is scored only if the admin says so.

use std::io;
use std::time::Instant;

use super::disposition::Disposition;
use super::prepare::{Arriving, Prepared};
use super::process::Pipeline;
use super::request::Request;
use crate::engine::node::clock::now;
use crate::engine::rules::verdict::Action;
use crate::engine::settings::outbound::OutboundAction;
use crate::engine::verdicts::log::{Given, InTransit};
use crate::model::Class;

const STOLEN_TEXT: &str = "This account has sent too much spam; ask your administrator";

impl Pipeline {
    /// Takes a letter that a user is sending. Unless it is spam, its recipients become correspondents of that
    /// user's mailbox. If it goes to a report mailbox, it teaches.
    pub(super) async fn process_outbound(
        &self,
        mut request: Request,
        started: Instant,
    ) -> io::Result<Disposition> {
        let (login, is_trusted) = (request.envelope.user.clone(), request.asker.is_trusted());
        if is_trusted {
            self.reader.directory.note_local_address(&login);
        }
        let recipients = request.addressing.addresses();
        request.addressing.mailbox = Some(login);
        let destinations = self.reports.destinations(recipients.iter().map(String::as_str));
        let mut message = self.preparer.prepare(request, Arriving::No).await?;
        let settings = self.settings.get();
        // A user who reports spam is no spammer.
        let may_score = is_trusted && !destinations.must_reach(&message.parsed);
        let (class, action) = match settings.outbound.action.filter(|_| may_score) {
            Some(wanted) => self.score_outbound(&mut message, &recipients, wanted, started),
            None => (Class::Ham, Action::Accept),
        };
        if is_trusted {
            self.reports.note_in_transit(&destinations.without_traps(), &message.parsed);
        }
        if (class, action) == (Class::Ham, Action::Accept)
            && let Some(mailbox) = message.access.mailbox()
        {
            self.reader.directory.note_letter(mailbox, &message.parsed.message, &recipients, now());
        }
        if settings.dry_run {
            return Ok(Disposition::default());
        }
        let reply = if action == Action::Accept { "" } else { STOLEN_TEXT };
        Ok(Disposition { action, reply: reply.into(), is_outbound: true, ..Disposition::default() })
    }

    /// Scores, counts and logs a letter.
    fn score_outbound(
        &self,
        message: &mut Prepared,
        recipients: &[String],
        wanted: OutboundAction,
        started: Instant,
    ) -> (Class, Action) {
        message.parsed.arrival.is_outbound = true;
        let score = self.scorer.score_outbound(&message.parsed);
        message.parsed.arrival.is_outbound = false;
        let Prepared { parsed, envelope, access, entrance, .. } = &*message;
        let is_over_limit = self.outbound.count(&envelope.user, score.class(), now());
        let action = match is_over_limit && wanted == OutboundAction::Hold {
            true if entrance.can_hold() => Action::Hold,
            true => Action::Defer,
            false => Action::Accept,
        };
        let given = Given {
            parsed,
            mailbox: access.mailbox(),
            score,
            entrance: *entrance,
            delivered: None,
        };
        let transit = InTransit { action, rule: "outbound", envelope, recipients };
        self.verdicts.announce(given, Some(transit), started);
        (score.class(), action)
    }
}
