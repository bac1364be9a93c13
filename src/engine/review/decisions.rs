//! Makes and undoes the console's corrections.
//!
//! A decision is stored before it teaches, and so is its undoing. What a crash leaves of either is finished
//! by any running node. The moves are made by the mailboxes' watchers.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tracing::{info, warn};

use super::rescoring::Rescoring;
use crate::engine::node::clock::now;
use crate::engine::node::events::{Event, Events};
use crate::engine::node::shared::Node;
use crate::engine::search::listing::Listings;
use crate::engine::training::changes::Teaching;
use crate::engine::training::teacher::Teacher;
use crate::lessons::Label;
use crate::model::Class;
use crate::store::{
    Decided, Decision, DecisionId, Involved, Involvement, Mail, MailId, Recorded, Spared, Store,
};

/// A decision that is still pending after this long is taken to be left over from a crash.
const LEFT_OVER_AFTER: Duration = Duration::from_secs(3);

/// What an admin has asked for.
#[derive(Clone, Debug)]
pub struct Choice {
    /// What to teach the ticked messages as.
    pub class: Class,
    /// The messages to teach and move.
    pub ticked: Vec<MailId>,
    /// Those that the admin marked as not relevant, or unticked. They are not taken even if they are in `ticked`.
    pub refused: Vec<MailId>,
    /// Those that were listed beside them.
    pub listed: Vec<MailId>,
    /// Those judged relevant, which overrules a refusal in an earlier search.
    pub relevant: Vec<MailId>,
    /// The messages were ticked in a list, however few they are.
    pub is_from_search: bool,
    /// Identifies the form that was sent, if it had an identity.
    pub form: Option<i64>,
}

impl Choice {
    /// Whether it marks a list of messages as spam. A list leaves out mail that someone has called wanted,
    /// while the button on a single message overrules that.
    fn is_campaign(&self) -> bool {
        self.class == Class::Spam && (self.is_from_search || self.ticked.len() > 1)
    }
}

/// The messages that were chosen in a decision and that no later decision has judged, by mailbox.
fn chosen_by_mailbox(messages: &[Decided]) -> BTreeMap<Option<&str>, Vec<&Decided>> {
    let mut chosen = BTreeMap::<_, Vec<_>>::new();
    for message in messages {
        if message.involvement == Involvement::Chosen && !message.is_superseded {
            chosen.entry(message.mailbox.as_deref()).or_default().push(message);
        }
    }
    chosen
}

/// Makes and undoes the console's corrections.
pub struct Decisions {
    store: Store,
    events: Events,
    teacher: Arc<Teacher>,
    listings: Arc<Listings>,
    rescoring: Arc<Rescoring>,
}

impl Decisions {
    pub fn new(
        node: &Node,
        teacher: &Arc<Teacher>,
        listings: &Arc<Listings>,
        rescoring: &Arc<Rescoring>,
    ) -> Arc<Self> {
        Arc::new(Self {
            store: node.store.clone(),
            events: node.events.clone(),
            teacher: Arc::clone(teacher),
            listings: Arc::clone(listings),
            rescoring: Arc::clone(rescoring),
        })
    }

    /// Which of these messages are left alone when a list is marked as spam, and why.
    pub async fn spared(
        &self,
        mut mail: Vec<&Mail>,
        relevant: &[MailId],
    ) -> Result<HashMap<MailId, Spared>> {
        mail.sort_by_key(|mail| &mail.mailbox);
        let mut spared = HashMap::new();
        for together in mail.chunk_by(|a, b| a.mailbox == b.mailbox) {
            let digests: Vec<_> = together.iter().map(|mail| mail.digest).collect();
            let found = self.store.spared(together[0].mailbox.as_deref(), &digests).await?;
            let reason = |mail: &&Mail| Some((mail.id, *found.get(&mail.digest)?));
            spared.extend(together.iter().filter_map(reason));
        }
        spared.retain(|id, reason| *reason != Spared::Refused || !relevant.contains(id));
        Ok(spared)
    }

    /// The ticked messages that a choice does not take, and why.
    pub async fn left_alone(&self, choice: &Choice) -> Result<HashMap<MailId, Spared>> {
        let mut left = HashMap::new();
        if choice.is_campaign() {
            let ticked = self.listings.numbered(&choice.ticked).await?;
            left = self.spared(ticked.iter().collect(), &choice.relevant).await?;
        }
        let refused = choice.refused.iter().filter(|id| choice.ticked.contains(id));
        left.extend(refused.map(|&id| (id, Spared::Refused)));
        Ok(left)
    }

    /// Teaches the ticked messages, and has those in watched mailboxes moved to match, with the near-copies
    /// of spam. Returns nothing if none of them is still there and may be taken.
    pub async fn decide(&self, choice: &Choice) -> Result<Option<Recorded>> {
        if let Some(form) = choice.form
            && let Some(earlier) = self.store.decision_of_form(form).await?
        {
            return Ok(Some(Recorded::Repeat(earlier)));
        }
        let left = self.left_alone(choice).await?;
        let taken: HashSet<_> = choice.ticked.iter().filter(|id| !left.contains_key(id)).collect();
        let ids = [&choice.ticked[..], &choice.refused, &choice.listed].concat();
        let mut messages = Vec::new();
        for (mail, parsed) in self.listings.read_numbered(&ids).await? {
            let involvement = match choice.class {
                _ if taken.contains(&mail.id) => Involvement::Chosen,
                Class::Ham => continue,
                Class::Spam if choice.refused.contains(&mail.id) => Involvement::Refused,
                Class::Spam => Involvement::PassedOver,
            };
            let message_id = parsed.message.id().to_owned();
            messages.push(Involved { mail, message_id, involvement });
        }
        let chosen = messages.iter().filter(|one| one.involvement == Involvement::Chosen).count();
        if chosen == 0 {
            return Ok(None);
        }
        let recorded = self.store.put_decision(choice.class, &messages, choice.form, now()).await?;
        self.events.send(Event::PendingMoves);
        if let Recorded::New(decision) = recorded {
            info!(decision, class = %choice.class.name(), messages = chosen, "decided");
            self.finish_decision(decision).await?;
        }
        Ok(Some(recorded))
    }

    /// The newest `most` decisions.
    pub async fn latest(&self, most: i64) -> Result<Vec<Decision>> {
        self.store.decisions(DecisionId::MAX, most).await
    }

    /// The messages that a decision involved, with what became of each.
    pub async fn messages(&self, id: DecisionId) -> Result<Vec<Decided>> {
        self.store.decided(id).await
    }

    /// A decision, unless it has expired.
    pub async fn decision(&self, id: DecisionId) -> Result<Option<Decision>> {
        Ok(self.store.decisions(id, 1).await?.pop().filter(|decision| decision.id == id))
    }

    /// Gives a decision's messages their earlier labels, and has all that it moved moved back. One that its
    /// owner or a later decision has judged since is left alone. Returns false if it had all been done before.
    pub async fn undo(&self, decision: &Decision) -> Result<bool> {
        let messages = self.messages(decision.id).await?;
        let mut undoes_lessons = decision.is_pending;
        for (mailbox, chosen) in chosen_by_mailbox(&messages) {
            undoes_lessons =
                undoes_lessons || !self.earlier_labels(mailbox, &chosen).await?.is_empty();
        }
        if !self.store.put_undoing(decision.id, undoes_lessons, now()).await? {
            return Ok(false);
        }
        self.events.send(Event::PendingMoves);
        if !decision.is_undone {
            self.finish_decision(decision.id).await?;
            info!(decision = decision.id, "undone");
        }
        Ok(true)
    }

    /// Brings the lessons in line with a pending decision, and adds its near-copies. Repeating it is harmless.
    async fn finish_decision(&self, id: DecisionId) -> Result<()> {
        // An undo that comes meanwhile may miss the lessons that we have yet to teach, so we go round again.
        while let Some(decision) = self.decision(id).await? {
            let messages = self.messages(id).await?;
            for (mailbox, chosen) in chosen_by_mailbox(&messages) {
                let teachings = match decision.is_undone {
                    true => self.earlier_labels(mailbox, &chosen).await?,
                    false => self.decided_labels(&decision, mailbox, &chosen).await?,
                };
                self.teacher.learn(mailbox, teachings).await?;
            }
            let near_copies = match decision.class == Class::Spam && !decision.is_undone {
                true => self.rescoring.near_copies(&messages).await?,
                false => Vec::new(),
            };
            if self.store.finish_decision(&decision, &near_copies, now()).await? {
                break;
            }
        }
        self.events.send(Event::PendingMoves);
        Ok(())
    }

    /// Finishes the decisions that a crash or an outage of the store has left pending, on any node.
    pub async fn keep_finishing(self: Arc<Self>) {
        let mut before = Vec::new();
        loop {
            self.store.until_open().await;
            let pending = self.store.pending_decisions().await.unwrap_or_default();
            for &decision in pending.iter().filter(|id| before.contains(*id)) {
                if let Err(cause) = self.finish_decision(decision).await {
                    warn!(decision, "cannot finish a correction from the console: {cause:#}");
                }
            }
            before = pending;
            tokio::time::sleep(LEFT_OVER_AFTER).await;
        }
    }

    /// The teachings that give these messages of one mailbox the decision's label. Any that someone has
    /// corrected since is left out.
    async fn decided_labels(
        &self,
        decision: &Decision,
        mailbox: Option<&str>,
        messages: &[&Decided],
    ) -> Result<Vec<Teaching>> {
        let digests: Vec<_> = messages.iter().map(|message| message.digest).collect();
        let mut newer = self.store.lessons_on(mailbox, &digests).await?;
        newer.retain(|lesson| {
            lesson.taught > decision.at && lesson.label.is_some_and(|label| !label.is_weak())
        });
        let ids: Vec<_> = messages.iter().filter_map(|message| message.mail).collect();
        let (mut teachings, label) = (Vec::new(), Some(Label::correction(decision.class)));
        for (Mail { digest, arrived, .. }, parsed) in self.listings.read_numbered(&ids).await? {
            if !newer.iter().any(|lesson| lesson.digest == digest) {
                teachings.push(Teaching { digest, label, parsed: Some(parsed), arrived });
            }
        }
        Ok(teachings)
    }

    /// The teachings that give these messages of one mailbox their earlier labels back.
    async fn earlier_labels(
        &self,
        mailbox: Option<&str>,
        messages: &[&Decided],
    ) -> Result<Vec<Teaching>> {
        let digests: Vec<_> = messages.iter().map(|message| message.digest).collect();
        let lessons = self.store.lessons_on(mailbox, &digests).await?;
        let parsed_messages =
            self.store.parsed_messages(&Vec::from_iter(lessons.iter().map(|one| one.id))).await?;
        let mut teachings = Vec::new();
        for Decided { digest, class, was, .. } in messages {
            let ours = Some(Label::correction(*class));
            let lesson =
                lessons.iter().find(|lesson| lesson.digest == *digest && lesson.label == ours);
            let Some(lesson) = lesson.filter(|_| *was != ours) else { continue };
            // A weak label takes the place of a correction only once that is withdrawn.
            let withdrawal =
                Teaching { digest: *digest, label: None, parsed: None, arrived: lesson.arrived };
            teachings.push(withdrawal.clone());
            if was.is_some() {
                let parsed =
                    parsed_messages.get(&lesson.id).map(|packed| packed.unpack()).transpose()?;
                teachings.push(Teaching { label: *was, parsed, ..withdrawal });
            }
        }
        Ok(teachings)
    }
}
