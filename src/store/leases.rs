//! Which node retrains, and which watches each mailbox.
//!
//! A node holds its leases for as long as it renews its one row in `nodes`. Every write to a mailbox
//! checks its lease in the same transaction, and a move is stored before it is made, so a node that
//! wakes from a long pause can do no harm. A store that is not shared has one node, which holds all.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use sqlx::Row;

use super::MailboxList;
use super::MailboxRecords;
use super::connections::Write;
use super::{Counter, MailboxId, Store};
use crate::lessons::Time;

/// A node that is silent for this many seconds loses its leases.
pub const LEASE_SECONDS: Time = 10;
/// A node ends other nodes' leases only once it has been connected for this long.
const GRACE_SECONDS: Time = 3;
/// The lease on retraining. The others have their mailbox's number.
const TRAINING: i64 = 0;

impl Write<'_> {
    async fn clock(&mut self) -> Result<Time> {
        Ok(self.select(self.store.database.clock(), &[]).await?[0].try_get("now")?)
    }

    /// Records that this node is alive. Returns the time, and since when it has been so without a gap.
    async fn heartbeat(&mut self) -> Result<(Time, Time)> {
        let sql = "INSERT INTO nodes (id, since, seen) VALUES ($1, $2, $2) ON CONFLICT (id) DO UPDATE SET seen = $2, \
                   since = CASE WHEN nodes.seen < $2 - $3 THEN $2 ELSE nodes.since END RETURNING since";
        let now = self.clock().await?;
        let values = [self.store.node.into(), now.into(), (LEASE_SECONDS / 2).into()];
        Ok((now, self.select(sql, &values).await?[0].try_get("since")?))
    }

    async fn announce_freed_leases(&mut self, count: u64) -> Result<()> {
        if count > 0 {
            self.reserve(Counter::FreedLeases, 1).await?;
        }
        Ok(())
    }

    /// Takes those of these leases that are free, and returns all that this node has.
    async fn claim(&mut self, leases: impl Iterator<Item = i64>) -> Result<HashSet<i64>> {
        let rows: Vec<_> = leases.map(|lease| [lease.into(), self.store.node.into()]).collect();
        self.insert("INSERT INTO leases (lease, node) VALUES .. ON CONFLICT DO NOTHING", &rows)
            .await?;
        let sql = "SELECT lease FROM leases WHERE node = $1";
        let rows = self.select(sql, &[self.store.node.into()]).await?;
        rows.iter().map(|row| Ok(row.try_get("lease")?)).collect()
    }
}

impl Store {
    /// Renews this node's leases, and ends those of silent nodes. Returns whether it is the one that retrains.
    pub async fn renew(&self) -> Result<bool> {
        if !self.is_shared() {
            return Ok(true);
        }
        let mut write = self.write().await?;
        let (now, since) = write.heartbeat().await?;
        // When the database is just back every node has been silent, and the others need a moment too.
        if now - since >= GRACE_SECONDS {
            let sql = "DELETE FROM nodes WHERE seen < $1";
            let lapsed = write.execute(sql, &[(now - LEASE_SECONDS).into()]).await?;
            write.announce_freed_leases(lapsed).await?;
        }
        let sql = "INSERT INTO leases (lease, node) VALUES ($1, $2) ON CONFLICT (lease) \
                   DO UPDATE SET node = $2 WHERE leases.node = $2";
        let is_trainer = write.execute(sql, &[TRAINING.into(), self.node.into()]).await? > 0;
        write.commit().await.map(|()| is_trainer)
    }

    /// Begins a write to a mailbox, if this node holds its lease.
    pub(super) async fn write_to(&self, mailbox: MailboxId) -> Result<Write<'_>> {
        let mut write = self.write().await?;
        if self.is_shared() {
            let sql = "SELECT 1 FROM leases WHERE lease = $1 AND node = $2";
            let lease = write.select(sql, &[mailbox.into(), self.node.into()]).await?;
            ensure!(!lease.is_empty(), "another node has taken over the mailbox");
            // A command that works on its own has nothing else that renews its lease.
            write.heartbeat().await?;
        }
        Ok(write)
    }

    /// Gives up all leases.
    pub(super) async fn leave(&self) -> Result<()> {
        if !self.is_shared() {
            return Ok(());
        }
        let mut write = self.write().await?;
        let left = write.execute("DELETE FROM nodes WHERE id = $1", &[self.node.into()]).await?;
        write.announce_freed_leases(left).await?;
        write.commit().await
    }
}

impl MailboxList {
    /// Keeps the leases on the mailboxes in `kept`, takes those in `wanted` that are free, and gives up
    /// the rest. Returns which of both it now holds.
    pub async fn hold(
        &self,
        kept: &HashSet<MailboxId>,
        wanted: &HashSet<MailboxId>,
    ) -> Result<HashSet<MailboxId>> {
        if !self.store.is_shared() {
            return Ok(kept | wanted);
        }
        let mut write = self.store.write().await?;
        write.heartbeat().await?;
        let mut held = write.claim(wanted.iter().copied()).await?;
        held.remove(&TRAINING);
        let needless = held.extract_if(|id| !kept.contains(id) && !wanted.contains(id));
        let needless: Vec<_> = needless.map(Into::into).collect();
        write.execute_in("DELETE FROM leases WHERE lease IN (..)", &[], &needless).await?;
        write.announce_freed_leases(needless.len() as u64).await?;
        write.commit().await.map(|()| held)
    }

    /// How many nodes hold their leases.
    pub async fn count_nodes(&self) -> Result<u64> {
        let now: Time =
            self.store.select(self.store.database.clock(), &[]).await?[0].try_get("now")?;
        let sql = "SELECT id FROM nodes WHERE seen >= $1";
        Ok(self.store.select(sql, &[(now - LEASE_SECONDS).into()]).await?.len() as u64)
    }
}

impl MailboxRecords {
    /// Whether another node watches the mailbox.
    pub async fn is_watched_elsewhere(&self) -> Result<bool> {
        let sql = "SELECT 1 FROM leases WHERE lease = $1 AND node <> $2";
        Ok(!self.store.select(sql, &[self.id.into(), self.store.node.into()]).await?.is_empty())
    }

    /// Takes the mailbox's lease from whichever node has it, for work that an admin has asked of this one.
    pub async fn seize(&self) -> Result<()> {
        if !self.store.is_shared() {
            return Ok(());
        }
        let mut write = self.store.write().await?;
        write.heartbeat().await?;
        let sql = "INSERT INTO leases (lease, node) VALUES ($1, $2) ON CONFLICT (lease) \
                   DO UPDATE SET node = $2 WHERE leases.node <> $2";
        let taken = write.execute(sql, &[self.id.into(), self.store.node.into()]).await?;
        write.announce_freed_leases(taken).await?;
        write.commit().await
    }
}
