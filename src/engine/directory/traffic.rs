//! Notes what passing mail shows, and says what that means for a new message.
//!
//! Only keyed hashes are kept. Every answer is as of a given time, so `eval` can replay them.

use std::sync::Arc;

use super::mailboxes::Mailboxes;
use super::recent::Recent;
use crate::engine::node::hash_key::HashKey;
use crate::features::{Answers, Authenticated, Key, Likeness, ParsedMessage, SenderKeys, Traffic};
use crate::lessons::{DAY, Time};
use crate::message::Message;

/// A sender is remembered for twice as long as it has been known, within these bounds.
const SENDER_LIFETIME: [Time; 2] = [35 * DAY, 400 * DAY];
/// Answers and bounces are recognised for this long.
const LETTER_LIFETIME: Time = 60 * DAY;
/// Until the site has been watched for this long, nearly every sender would look new.
const YOUNG_SITE: Time = 14 * DAY;
/// Of the messages that one refers to, this many are looked for.
const MAX_REFERENCES: usize = 10;
/// A message counts as a copy for this many of its recipients.
const MAX_COUNTED_RECIPIENTS: usize = 50;

/// What the hashes stand for, so that no two kinds meet.
#[derive(Clone, Copy)]
enum Subject {
    Site,
    Letter,
    Writer,
}

/// What is needed of a message to look it up in the traffic, and to note it there.
#[derive(Clone)]
pub struct Trace {
    sender: SenderKeys,
    /// The hashes of the `Message-ID`s that it answers or returns.
    references: Vec<u64>,
    is_bounce: bool,
    /// One of the site's own users wrote it, or a correspondent.
    is_familiar: bool,
    is_colleagues: bool,
}

fn hash_of_id(key: Key, id: &str) -> u64 {
    key.hash(Subject::Letter as u64, id.trim_matches(['<', '>', ' ']).as_bytes())
}

/// What stands between angle brackets and has an `@`.
fn ids(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split('<').filter_map(|rest| Some(rest.split_once('>')?.0)).filter(|id| id.contains('@'))
}

/// The `Message-ID`s that a bounce quotes.
fn returned_ids(message: &Message) -> impl Iterator<Item = &str> {
    let texts =
        [&message.text].into_iter().chain(message.contents.files.iter().map(|file| &file.text));
    texts.flat_map(|text| {
        let labels = text.match_indices("essage-").map(|(at, _)| &text[at + 7..]);
        let values =
            labels.filter(|rest| rest.get(..3).is_some_and(|it| it.eq_ignore_ascii_case("id:")));
        values.filter_map(|value| ids(&value[..value.floor_char_boundary(300)]).next())
    })
}

impl Trace {
    pub fn of(parsed: &ParsedMessage, key: Key) -> Self {
        let ParsedMessage { message, arrival, .. } = parsed;
        let is_bounce = arrival.sender() == Some("")
            && message.sender().is_none_or(|from| {
                let from = from.address.to_lowercase();
                from.starts_with("mailer-daemon") || from.starts_with("postmaster")
            })
            || message.markup.contains("delivery-status");
        let headers =
            ["in-reply-to", "references"].into_iter().filter_map(|name| message.header(name));
        let returned = is_bounce
            .then(|| message.returned_id.iter().map(String::as_str).chain(returned_ids(message)));
        let references =
            returned.into_iter().flatten().chain(headers.flat_map(|header| ids(header).rev()));
        let is_inside =
            arrival.has_logged_in || (arrival.address.is_none() && arrival.own_hops > 0);
        let is_colleagues =
            arrival.likeness == Likeness::Same && (is_inside || arrival.is_authenticated());
        Self {
            sender: SenderKeys::of(parsed, key),
            references: references.take(MAX_REFERENCES).map(|id| hash_of_id(key, id)).collect(),
            is_bounce,
            is_familiar: is_inside || is_colleagues || arrival.from_correspondent,
            is_colleagues,
        }
    }

    /// What the sender is known by: its domain if that is proven, and else also the way by which it came.
    fn known_as(&self) -> Option<u64> {
        let SenderKeys { address, domain, route, domain_route, .. } = self.sender;
        match self.sender.authenticated {
            Authenticated::Passed => domain.or(address),
            _ => domain.and(domain_route).or(route),
        }
    }
}

/// Whether looking a message up also notes it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Noting {
    /// It has arrived.
    Yes,
    /// Someone only asks about it.
    No,
}

pub struct TrafficLog {
    key: HashKey,
    mailboxes: Arc<Mailboxes>,
    pub recent: Recent,
}

impl TrafficLog {
    pub fn new(key: HashKey, mailboxes: Arc<Mailboxes>) -> Self {
        Self { key, mailboxes, recent: Recent::default() }
    }

    pub fn trace(&self, parsed: &ParsedMessage) -> Trace {
        Trace::of(parsed, self.key.get())
    }

    /// A hash as one mailbox knows it.
    fn within(&self, mailbox: &str, hash: u64) -> u64 {
        self.key.get().hash(hash, self.mailboxes.hashed_name(mailbox).as_bytes())
    }

    /// Notes a letter that a mailbox has sent: its `Message-ID`, and its author's name.
    pub fn note_letter(&self, mailbox: &str, letter: &Message, sent: Time) {
        let key = self.key.get();
        let id = Some(letter.id()).filter(|id| id.contains('@')).map(|id| hash_of_id(key, id));
        for subject in id.into_iter().chain([Subject::Writer as u64]) {
            self.recent
                .note(self.within(mailbox, subject), Some(mailbox), sent, |_| LETTER_LIFETIME);
        }
        if let Some(name) = letter.sender().and_then(|author| SenderKeys::author(author, key)) {
            self.recent.note(name, Some(mailbox), sent, |_| SENDER_LIFETIME[1]);
        }
    }

    /// Notes that the site is being watched now. Old mail in a mailbox does not say so.
    pub fn note_running(&self, now: Time) {
        self.recent
            .note(self.key.get().mix(Subject::Site as u64, 0), None, now, |_| SENDER_LIFETIME[0]);
    }

    /// What was known of a message when it arrived for these mailboxes. Only a single one's letters count.
    pub fn observe(
        &self,
        trace: &Trace,
        mailboxes: &[&str],
        arrived: Time,
        noting: Noting,
    ) -> Traffic {
        let (recent, sender) = (&self.recent, &trace.sender);
        let age = |subject| recent.since(subject, arrived).map(|since| arrived - since);
        let known_for = trace.known_as().map(|subject| age(subject).unwrap_or(0));
        let is_young =
            age(self.key.get().mix(Subject::Site as u64, 0)).is_none_or(|age| age < YOUNG_SITE);
        let is_stranger = !trace.is_familiar && known_for.is_none_or(|time| time < DAY);
        let bands = || sender.copies.into_iter().flatten().filter(|_| is_stranger);
        if noting == Noting::Yes {
            let [least, most] = SENDER_LIFETIME;
            let name = sender.person_at_domain.filter(|_| trace.is_colleagues);
            for subject in trace.known_as().into_iter().chain(name) {
                recent.note(subject, None, arrived, |known| (2 * known).clamp(least, most));
            }
            for mailbox in mailboxes.iter().take(MAX_COUNTED_RECIPIENTS) {
                let member = self.key.mailbox_hash(mailbox) as u64;
                bands().for_each(|band| recent.join(band, member, arrived));
            }
        }
        let colleagues = sender.claims.iter().flat_map(|claims| &claims.colleagues);
        Traffic {
            known_days: known_for
                .filter(|&time| !is_young || time >= DAY)
                .map(|time| (time / DAY) as u32),
            answers: if let [mailbox] = mailboxes {
                self.answers(trace, mailbox, arrived)
            } else {
                Answers::Nothing
            },
            copies: bands().map(|band| recent.count(band, arrived) as u32).max().unwrap_or(0),
            has_colleagues_name: colleagues.into_iter().any(|&name| age(name).is_some()),
        }
    }

    fn answers(&self, trace: &Trace, mailbox: &str, arrived: Time) -> Answers {
        // The copy in Sent may be stored a moment after the bounce has come.
        let has = |hash| {
            [arrived, arrived + 60]
                .into_iter()
                .any(|at| self.recent.since(self.within(mailbox, hash), at).is_some())
        };
        match (trace.references.iter().any(|&id| has(id)), trace.is_bounce) {
            (true, true) => Answers::OwnMailAsBounce,
            (true, false) => Answers::OwnMail,
            (false, true) if !trace.is_familiar && has(Subject::Writer as u64) => {
                Answers::OtherMailAsBounce
            }
            (false, _) => Answers::Nothing,
        }
    }
}
