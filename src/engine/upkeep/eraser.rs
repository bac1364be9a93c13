//! Deletes all that is kept of a mailbox: from the store, its copies, the search index and the model.

use std::sync::Arc;

use anyhow::Result;
use tracing::info;

use super::follower::Follower;
use super::store_copies::StoreCopies;
use crate::engine::directory::addresses::Directory;
use crate::engine::node::clock::now_nanos;
use crate::engine::node::hash_key::HashKey;
use crate::engine::node::shared::Node;
use crate::engine::search::indexer::Indexer;
use crate::engine::training::live_model::LiveModel;
use crate::engine::training::trainer::Trainer;
use crate::engine::verdicts::log::VerdictLog;
use crate::store::Store;

/// Erases mailboxes.
pub struct Eraser {
    store: Store,
    key: HashKey,
    directory: Arc<Directory>,
    verdicts: Arc<VerdictLog>,
    model: Arc<LiveModel>,
    trainer: Arc<Trainer>,
    indexer: Arc<Indexer>,
    follower: Arc<Follower>,
    copies: StoreCopies,
}

impl Eraser {
    pub fn new(
        node: &Node,
        directory: &Arc<Directory>,
        verdicts: &Arc<VerdictLog>,
        model: &Arc<LiveModel>,
        trainer: &Arc<Trainer>,
        indexer: &Arc<Indexer>,
        follower: &Arc<Follower>,
    ) -> Arc<Self> {
        Arc::new(Self {
            store: node.store.clone(),
            key: node.key.clone(),
            directory: Arc::clone(directory),
            verdicts: Arc::clone(verdicts),
            model: Arc::clone(model),
            trainer: Arc::clone(trainer),
            indexer: Arc::clone(indexer),
            follower: Arc::clone(follower),
            copies: StoreCopies::new(node),
        })
    }

    /// Whether a mailbox was erased. If it is still watched, its old mail is not learned again.
    pub async fn was_erased(&self, mailbox: &str) -> Result<bool> {
        self.store.was_erased(self.key.mailbox_hash(mailbox)).await
    }

    /// Deletes all that is kept of these mailboxes, and retrains without them. Returns how many lessons each
    /// had, or nothing for one that the store does not know.
    pub async fn erase(&self, mailboxes: &[String]) -> Result<Vec<Option<u64>>> {
        let mut retraining = self.trainer.lock().await;
        self.directory.save(&self.store).await?;
        self.verdicts.save().await?;
        let mut counts = Vec::new();
        for mailbox in mailboxes {
            let _no_lessons_meanwhile = self.model.lock().await;
            let erased =
                self.store.erase(mailbox, self.key.mailbox_hash(mailbox), now_nanos()).await?;
            counts.push(erased.inspect(|lessons| info!(mailbox, lessons, "erased")));
        }
        // A failure here is returned only at the end, so that the store and the model are still cleaned.
        let in_copies = self.copies.erase_from_copies(mailboxes).await;
        if counts.iter().any(Option::is_some) {
            self.indexer.delete().await?;
            self.follower.follow().await?;
            if counts.iter().flatten().any(|&lessons| lessons > 0) {
                retraining.retrain().await?;
            }
            self.follower.save_copies().await?;
        }
        let either = |(count, in_copy): (Option<u64>, bool)| count.or(in_copy.then_some(0));
        Ok(counts.into_iter().zip(in_copies?).map(either).collect())
    }
}
