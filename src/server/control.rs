//! The requests that commands make, and their replies. The daemon serves them over HTTP, and without a
//! daemon a command serves its own. Each is only handed on, to the pipeline or to the admin's operations.

use std::sync::Arc;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::admin::{Admin, Examination, Undoing};
use crate::engine::{
    self, Addressing, Asker, Disposition, Entrance, Learned, Purpose, Results, Retrained, Status,
};
use crate::features::Envelope;
use crate::lessons::Time;
use crate::model::{Class, Explanation, Score};
use crate::store::{ModelEntry, Outcomes};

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
    Sorter { mailbox: Option<String> },
    /// If no watched mailbox has this name, the one whose name is most like it.
    Nearest { mailbox: String },
    /// Retrains: in any case, or only if that is due.
    Train { only_if_due: bool },
    /// Brings the model's file up to date.
    Save,
    /// The state of the filter.
    Status,
    /// The status, and the checks of the store and the mailboxes that `doctor` shows.
    Examine,
    /// The stored models.
    Models,
    /// Makes a stored model the live one, and holds it.
    RollBack(i64),
    /// Ends a rollback.
    Release,
    /// Takes back the moves made since a time, in one mailbox or in all.
    Undo { mailbox: Option<String>, since: Time },
    /// Deletes all that is stored of these mailboxes.
    Erase { mailboxes: Vec<String> },
    /// Searches the mail, and lists up to `limit` messages.
    Search { query: String, limit: usize },
    /// Builds the search index anew.
    Reindex,
    /// What became of the mail that came since a time.
    Outcomes { since: Time },
}

/// The answer to a [`Request`].
#[derive(Debug, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Reply {
    Done,
    Scores(Vec<Score>),
    Decided(Disposition),
    Explained(Explanation),
    Learned(Vec<Learned>),
    /// What names it in the state folder.
    Sorter(Option<i64>),
    Nearest(Option<String>),
    Retrained(Retrained),
    Status(Status),
    Examined(Examination),
    Models(Vec<ModelEntry>, Status),
    Undone(Undoing),
    /// How many lessons went from each that was known.
    Erased(Vec<Option<u64>>),
    Found(Box<Results>),
    /// How many messages the index has.
    Indexed(u64),
    Outcomes(Outcomes),
}

impl Request {
    /// The `User-Agent` of a command. Requests are understood only by the version that made them.
    pub const AGENT: &str = concat!("mailweir/", env!("CARGO_PKG_VERSION"));

    /// Cuts a message so that the whole request stays within the size limit of one message.
    pub fn carry(mut message: Vec<u8>) -> ByteBuf {
        message.truncate(crate::message::limits::MAX_BYTES - (64 << 10));
        message.into()
    }

    /// Whether it needs no password.
    pub fn is_open(&self) -> bool {
        matches!(self, Self::Score { .. } | Self::Check { .. })
    }

    /// Serves one request. Unless it [is open](Request::is_open), the caller has made sure of the password.
    pub async fn execute(self, admin: &Admin, asker: Asker) -> Result<Reply> {
        let pipeline = &admin.engine.pipeline;
        let about = |message: ByteBuf, mailbox: &Option<String>| engine::Request {
            message: Arc::new(message.into_vec()),
            envelope: Envelope::default(),
            addressing: Addressing::named(mailbox.as_deref()),
            asker: asker.clone(),
            entrance: Entrance::Pipe,
        };
        Ok(match self {
            Self::Score { mailbox, messages } => {
                let mut scores = Vec::new();
                for message in messages {
                    scores.extend(
                        pipeline.process(about(message, &mailbox), Purpose::Query).await?.score,
                    );
                    // Other connections share this thread.
                    tokio::task::yield_now().await;
                }
                Reply::Scores(scores)
            }
            Self::Check { mailbox, message } => {
                Reply::Decided(pipeline.process(about(message, &mailbox), Purpose::Delivery).await?)
            }
            Self::Explain { mailbox, message } => {
                Reply::Explained(pipeline.process_for_explanation(about(message, &mailbox)).await?)
            }
            Self::Learn { mailbox, class, messages } => {
                let requests =
                    messages.into_iter().map(|message| about(message, &mailbox)).collect();
                Reply::Learned(pipeline.process_lessons(requests, class).await?)
            }
            Self::Sorter { mailbox } => {
                Reply::Sorter(admin.refresh_sorter(mailbox.as_deref()).await)
            }
            Self::Nearest { mailbox } => Reply::Nearest(admin.nearest_mailbox(&mailbox)),
            Self::Train { only_if_due: true } => {
                admin.train_if_due().await?.map_or(Reply::Done, Reply::Retrained)
            }
            Self::Train { only_if_due: false } => Reply::Retrained(admin.train().await?),
            Self::Save => admin.save_model().await.map(|()| Reply::Done)?,
            Self::Status => Reply::Status(admin.status_with_suggestions().await),
            Self::Examine => Reply::Examined(admin.examine().await),
            Self::Models => Reply::Models(admin.models().await?, admin.status().await),
            Self::RollBack(version) => admin.roll_back(version).await.map(|()| Reply::Done)?,
            Self::Release => admin.release().await.map(|()| Reply::Done)?,
            Self::Undo { mailbox, since } => {
                Reply::Undone(admin.undo(mailbox.as_deref(), since).await?)
            }
            Self::Search { query, limit } => {
                Reply::Found(admin.search(&query, 0..limit, None).await?.into())
            }
            Self::Reindex => Reply::Indexed(admin.reindex().await?),
            Self::Outcomes { since } => Reply::Outcomes(admin.outcomes(since).await?),
            Self::Erase { mailboxes } => Reply::Erased(admin.erase(&mailboxes).await?),
        })
    }
}
