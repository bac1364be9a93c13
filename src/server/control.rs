//! What commands ask of the engine. The daemon serves it over HTTP; without one, a command serves itself.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use tokio::time::timeout;
use tracing::info;

use crate::engine::{
    self, Addressing, Asker, Decision, Engine, Entrance, Learned, Purpose, Results, Retrained,
    Status,
};
use crate::features::Envelope;
use crate::lessons::Time;
use crate::mailbox::{self, Checkup, Undone, Watcher};
use crate::model::{Class, Explanation, Score};
use crate::store::ModelEntry;

/// A command's request. A `mailbox` is a name or an address.
#[derive(Debug, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Request {
    /// Scores messages, and leaves no trace.
    Score { mailbox: Option<String>, messages: Vec<ByteBuf> },
    /// Gives the verdict on a message in transit.
    Check { mailbox: Option<String>, message: ByteBuf },
    /// Says why a message scores as it does.
    Explain { mailbox: Option<String>, message: ByteBuf },
    /// Teaches messages as a class, or with none withdraws their lessons.
    Learn { mailbox: Option<String>, class: Option<Class>, messages: Vec<ByteBuf> },
    /// Brings the sorter of a mailbox, or of the only one, up to date.
    Sorter { mailbox: String },
    /// If no watched mailbox has this name, the one whose name is most like it.
    Nearest { mailbox: String },
    /// Retrains: in any case, or only if that is due.
    Train { only_if_due: bool },
    /// Brings the model's file up to date.
    Save,
    /// The state of the filter.
    Status,
    /// That, and a closer look at the store and the mailboxes.
    Examine,
    /// The stored models.
    Models,
    /// Makes a stored model the live one, and holds it.
    RollBack(i64),
    /// Ends a rollback.
    Release,
    /// Takes back the moves made since a time, in one mailbox or in all.
    Undo { mailbox: String, since: Time },
    /// Deletes all that is kept of these mailboxes.
    Erase { mailboxes: Vec<String> },
    /// Searches the mail, and lists up to `limit` messages.
    Search { query: String, limit: usize },
    /// Builds the search index anew.
    Reindex,
}

/// The answer to a [`Request`].
#[derive(Debug, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Reply {
    Done,
    Scores(Vec<Score>),
    Decided(Decision),
    Explained(Explanation),
    Learned(Vec<Learned>),
    /// What names it in the state folder.
    Sorter(i64),
    Nearest(Option<String>),
    Retrained(Retrained),
    Status(Status),
    /// With what is wrong with the store.
    Examined(Status, Checkup, Option<String>),
    Models(Vec<ModelEntry>, Status),
    /// The moves that were taken back, and why others could not be.
    Undone(Vec<Undone>, Option<String>),
    /// How many lessons went from each that was known.
    Erased(Vec<Option<u64>>),
    Found(Box<Results>),
    /// How many messages the index has.
    Indexed(u64),
}

impl Request {
    /// The `User-Agent` of a command. Requests are understood only by the version that made them.
    pub const AGENT: &str = concat!("mailweir/", env!("CARGO_PKG_VERSION"));

    /// As much of a message as fits a request, which as a whole has a message's limit.
    pub fn carry(mut message: Vec<u8>) -> ByteBuf {
        message.truncate(crate::message::limits::MAX_BYTES - (64 << 10));
        message.into()
    }

    /// Whether it needs no password.
    pub fn is_open(&self) -> bool {
        matches!(self, Self::Score { .. } | Self::Check { .. })
    }
}

/// Serves requests.
pub struct Control {
    /// The engine.
    pub engine: Arc<Engine>,
    /// Who looks after the mailboxes.
    pub keeper: Keeper,
}

/// Who looks after the mailboxes, and so has to keep out of the way of an undo or an erasure.
pub enum Keeper {
    /// The daemon's watcher.
    Watcher(Arc<Watcher>),
    /// Nobody. These settings say how to reach them.
    Nobody(Arc<mailbox::Settings>),
}

impl Keeper {
    async fn paused<T, F>(
        &self,
        mailboxes: &[String],
        work: impl FnOnce(Arc<mailbox::Settings>) -> F,
    ) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        match self {
            Self::Watcher(watcher) => watcher.paused(mailboxes, work).await,
            Self::Nobody(settings) => work(Arc::clone(settings)).await,
        }
    }
}

impl Control {
    async fn status(&self) -> Status {
        Status { dry_run: self.engine.is_dry_run(), ..self.engine.status().await }
    }

    /// Serves one request. Unless it [is open](Request::is_open), the caller has made sure of the password.
    pub async fn execute(&self, request: Request, asker: Asker) -> Result<Reply> {
        let engine = &self.engine;
        let about = |message: ByteBuf, mailbox: &Option<String>| engine::Request {
            message: Arc::new(message.into_vec()),
            envelope: Envelope::default(),
            addressing: Addressing::named(mailbox.as_deref()),
            asker: asker.clone(),
            entrance: Entrance::Pipe,
        };
        Ok(match request {
            Request::Score { mailbox, messages } => {
                let mut scores = Vec::new();
                for message in messages {
                    scores.extend(
                        engine.process(about(message, &mailbox), Purpose::Query).await?.score,
                    );
                    // Other connections share this thread.
                    tokio::task::yield_now().await;
                }
                Reply::Scores(scores)
            }
            Request::Check { mailbox, message } => {
                Reply::Decided(engine.process(about(message, &mailbox), Purpose::Delivery).await?)
            }
            Request::Explain { mailbox, message } => {
                Reply::Explained(engine.process_for_explanation(about(message, &mailbox)).await?)
            }
            Request::Learn { mailbox, class, messages } => {
                let requests =
                    messages.into_iter().map(|message| about(message, &mailbox)).collect();
                Reply::Learned(engine.process_lessons(requests, class).await?)
            }
            Request::Sorter { mailbox } => {
                let mailbox = engine.mailbox_or_only(&mailbox);
                // While the store is away, the file that there is has to do.
                let _ = engine.refresh_sorter(&mailbox).await;
                Reply::Sorter(engine.mailbox_hash(&mailbox))
            }
            Request::Nearest { mailbox } => Reply::Nearest(engine.nearest_mailbox(&mailbox)),
            Request::Train { only_if_due: true } if !engine.wants_retrain() => Reply::Done,
            Request::Train { .. } => Reply::Retrained(engine.retrain().await?),
            // A lesson that waits for a stalled store must not hold up a `check`.
            Request::Save => {
                timeout(Duration::from_secs(2), engine.save_model()).await?.map(|()| Reply::Done)?
            }
            Request::Status => Reply::Status(self.status().await),
            Request::Examine => {
                let checkup = match &self.keeper {
                    Keeper::Watcher(watcher) => {
                        Checkup::of(&*watcher.settings().await, false).await
                    }
                    Keeper::Nobody(settings) => Checkup::of(settings, true).await,
                };
                let damage = engine.store.verify().await.err().map(|cause| format!("{cause:#}"));
                Reply::Examined(self.status().await, checkup, damage)
            }
            Request::Models => Reply::Models(engine.store.models().await?, engine.status().await),
            Request::RollBack(version) => engine.roll_back(version).await.map(|()| Reply::Done)?,
            Request::Release => engine.release().await.map(|()| Reply::Done)?,
            Request::Undo { mailbox, since } => {
                let mailbox = Some(engine.mailbox_for(&mailbox)).filter(|name| !name.is_empty());
                let moves = mailbox::moves_to_undo(engine, mailbox.as_deref(), since).await?;
                if moves.is_empty() {
                    return Ok(Reply::Undone(Vec::new(), None));
                }
                if engine.is_dry_run() {
                    for (stored, made) in &moves {
                        for made in made {
                            info!(
                                mailbox = stored.name,
                                message_id = made.message_id,
                                "would undo"
                            );
                        }
                    }
                    anyhow::bail!(
                        "the daemon runs with --dry-run, so nothing was moved; its log says what would be; \
                         stop it to undo those moves"
                    );
                }
                let names: Vec<_> = moves.iter().map(|(mailbox, _)| mailbox.name.clone()).collect();
                let undo = async |settings| Ok(mailbox::undo(engine, settings, moves).await);
                let (undone, failure) = self.keeper.paused(&names, undo).await?;
                Reply::Undone(undone, failure.map(|cause| format!("{cause:#}")))
            }
            Request::Search { query, limit } => {
                Reply::Found(engine.search(&query, 0..limit, None).await?.into())
            }
            Request::Reindex => Reply::Indexed(engine.rebuild_index().await?),
            Request::Erase { mailboxes } => {
                let names: Vec<_> = mailboxes.iter().map(|name| engine.mailbox_for(name)).collect();
                anyhow::ensure!(!names.contains(&String::new()), "name the mailbox to erase");
                Reply::Erased(self.keeper.paused(&names, |_| engine.erase(&names)).await?)
            }
        })
    }
}
