//! Everything that watching mailboxes needs from the rest of the daemon.
//!
//! No other file in this folder holds the engine or the store.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use tokio::sync::broadcast::Receiver;

use crate::dns::Signed;
use crate::engine::{
    Advice, Delivered, Engine, Entrance, Event, Metrics, Occasion, Problems, Received,
    StoredMessage, Teaching, Verdict, filings_among,
};
use crate::features::{Envelope, ParsedMessage};
use crate::lessons::Time;
use crate::message::{Digest, Message};
use crate::model::Score;
use crate::store::{Folder, FolderId, Location, Mailbox, MailboxList, Spared, StoredLesson};

/// What is the same for all mailboxes.
#[derive(Clone)]
pub(super) struct Services {
    engine: Arc<Engine>,
    pub list: MailboxList,
}

impl Services {
    pub fn new(engine: &Arc<Engine>) -> Self {
        Self { engine: Arc::clone(engine), list: engine.node.store.mailbox_list() }
    }

    pub fn metrics(&self) -> &Metrics {
        &self.engine.node.metrics
    }

    pub fn problems(&self) -> &Problems {
        &self.engine.node.problems
    }

    pub fn subscribe(&self) -> Receiver<Event> {
        self.engine.node.events.subscribe()
    }

    /// The time, without jumps of the system's clock that are still in doubt.
    pub fn steady_now(&self) -> Time {
        self.engine.node.clock.steady_now()
    }

    /// The fingerprint of a message that belongs to no mailbox yet.
    pub fn fingerprint(&self, bytes: &[u8]) -> i64 {
        self.engine.pipeline.reader.read(bytes, &Envelope::default()).message.fingerprint()
    }

    /// Lets mail in transit and local users be matched with a mailbox.
    pub fn introduce_mailbox(&self, name: &str, location: &Location) {
        self.engine.directory.mailboxes.add(name);
        self.engine.directory.mailboxes.owners.locate(name, location);
    }

    /// Gives a mailbox a new name and location. `copy` was watched there meanwhile, and is merged into it.
    pub async fn rename_mailbox(
        &self,
        mailbox: &Mailbox,
        name: &str,
        location: &str,
        copy: Option<&Mailbox>,
    ) -> Result<()> {
        self.engine.upkeep.renamer.rename(mailbox, name, location, copy).await
    }

    pub fn filter(&self, mailbox: &Mailbox) -> MailboxFilter {
        let entrance = match mailbox.location {
            Location::Maildir(_) => Entrance::Maildir,
            Location::Imap(_) => Entrance::Imap,
        };
        MailboxFilter { engine: Arc::clone(&self.engine), name: mailbox.name.clone(), entrance }
    }
}

/// Scores, learns and sorts mail on behalf of one mailbox.
pub(super) struct MailboxFilter {
    engine: Arc<Engine>,
    name: String,
    entrance: Entrance,
}

impl MailboxFilter {
    pub fn parse(&self, bytes: &[u8], arrived: Time) -> ParsedMessage {
        self.engine.pipeline.reader.read_stored(bytes, &self.name, arrived)
    }

    pub fn makes_lookups(&self) -> bool {
        self.engine.pipeline.lookups.is_on()
    }

    /// Gives messages the results of the lookups that were made when they arrived. Those that have none, and
    /// come with their signatures, are looked up now.
    pub async fn add_lookups(
        &self,
        messages: Vec<(&mut ParsedMessage, Option<Signed>)>,
    ) -> Result<()> {
        self.engine.pipeline.lookups.restore_or_verify(&self.name, messages).await
    }

    /// Gives messages that 0.1.0 stored the digests that they have in the store. Each comes with its copy's stamp.
    pub async fn recognise(&self, messages: Vec<(&mut Message, Option<i64>)>) -> Result<()> {
        self.engine.node.store.recognise(Some(&self.name), messages).await
    }

    pub fn score(&self, parsed: &ParsedMessage) -> Verdict {
        self.engine.pipeline.scorer.score(parsed, Some(&self.name))
    }

    fn stored<'a>(&'a self, parsed: &'a ParsedMessage, delivered: Delivered) -> StoredMessage<'a> {
        StoredMessage { parsed, mailbox: &self.name, entrance: self.entrance, delivered }
    }

    /// Scores a message and records the verdict.
    pub fn give_verdict(
        &self,
        parsed: &ParsedMessage,
        delivered: Delivered,
        occasion: Occasion,
    ) -> Score {
        self.engine.pipeline.process_stored(self.stored(parsed, delivered), occasion)
    }

    /// Records a verdict from [`MailboxFilter::score`] that is acted on. Its work began at `started`.
    pub fn record_verdict(
        &self,
        parsed: &ParsedMessage,
        delivered: Delivered,
        score: Score,
        started: Instant,
    ) {
        let message = self.stored(parsed, delivered);
        self.engine.pipeline.record_stored(message, score, Occasion::Acting(started));
    }

    /// Those of these fingerprints whose messages we called spam on their way here.
    pub async fn tagged_in_transit(&self, fingerprints: &[i64]) -> Result<HashSet<i64>> {
        self.engine.verdicts.advice.tagged_in(&self.name, fingerprints).await
    }

    /// For each fingerprint and folder, whether we suggested that folder while the message was on its way here.
    pub async fn suggested_in_transit(&self, filed: &[(i64, &str)]) -> Result<Vec<bool>> {
        let advice = |folder| Advice::Folder { mailbox: &self.name, folder };
        let asked = filed.iter().map(|&(fingerprint, folder)| (fingerprint, advice(folder)));
        self.engine.verdicts.advice.were_given(&asked.collect::<Vec<_>>()).await
    }

    pub async fn learn(&self, teachings: Vec<Teaching>) -> Result<()> {
        self.engine.training.teacher.learn_from_owner(&self.name, teachings).await
    }

    /// Whether it is a report mailbox or a trap. Its new mail then teaches, and its folders do not.
    pub fn teaches_by_itself(&self) -> bool {
        self.engine.directory.use_of(&self.name).is_some()
    }

    /// Learns from the mail that such a mailbox has received.
    pub async fn learn_received(&self, received: &[Received]) -> Result<()> {
        self.engine.reports.teach_delivered(&self.name, received).await
    }

    pub async fn lessons_on(&self, digests: &[Digest]) -> Result<Vec<StoredLesson>> {
        self.engine.node.store.lessons_on(Some(&self.name), digests).await
    }

    /// Notes whom the owner has written to, and when.
    pub async fn note_sent(&self, sent: &[(&Message, Time)]) -> Result<()> {
        self.engine.training.teacher.learn_from_sent(&self.name, sent).await
    }

    pub async fn was_erased(&self) -> Result<bool> {
        self.engine.upkeep.eraser.was_erased(&self.name).await
    }

    /// Mail that arrived before this time is not scored again after a retrain.
    pub async fn rescoring_horizon(&self) -> Result<Time> {
        self.engine.review.rescoring.horizon().await
    }

    /// The newest messages that came since a time, and may be moved to Junk if they now score as spam.
    pub async fn rescorable(&self, since: Time) -> Result<Vec<Digest>> {
        Ok(self.engine.node.store.rescorable(&self.name, since).await?.into_keys().collect())
    }

    /// Those of these messages that someone wants, and that must not follow a near-copy to Junk.
    pub async fn spared(&self, among: &[Digest]) -> Result<HashMap<Digest, Spared>> {
        self.engine.node.store.spared(Some(&self.name), among).await
    }

    /// A test for near-copies of messages that were corrected to spam, unless there can be none.
    pub async fn near_copy_test(
        &self,
        corrected: &[Digest],
    ) -> Result<Option<impl Fn(&Message) -> bool + use<>>> {
        let campaign = self.engine.review.rescoring.campaign_of(&self.name, corrected).await?;
        Ok((!campaign.is_empty()).then_some(move |message: &Message| campaign.includes(message)))
    }

    /// Notes that what the sorter learns from has changed.
    pub fn note_refiled(&self) {
        self.engine.sorters.note_refiled(&self.name);
    }

    /// Lets the sorter learn all that has changed.
    pub async fn refresh_sorter(&self) -> Result<()> {
        self.engine.sorters.refresh(&self.name).await
    }

    /// The number and name of the folder that a message belongs in, if the sorter is sure of one.
    pub fn sure_folder(&self, parsed: &ParsedMessage) -> Option<(FolderId, String)> {
        let suggestion = self.engine.sorters.sure_folder(parsed, &self.name)?;
        Some((suggestion.id, suggestion.folder))
    }

    /// Those of these messages that the sorter should learn from, oldest first. `since` leaves out older mail.
    pub async fn filings_among(
        &self,
        mailbox: &Mailbox,
        folders: &HashMap<FolderId, Folder>,
        digests: &[Digest],
        since: Time,
    ) -> Result<Vec<Digest>> {
        let filings =
            filings_among(&self.engine.node.store, mailbox, folders, digests, since).await?;
        Ok(filings.into_iter().map(|(digest, _)| digest).collect())
    }
}
