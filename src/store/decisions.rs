//! Corrections made in the console, with what it takes to undo them.
//!
//! A decision's moves wait here as errands, for whichever node watches each mailbox.

use std::collections::HashSet;

use anyhow::{Context, Result};
use sqlx::Row;
use sqlx::any::AnyRow;

use super::lessons::label_in;
use super::rows::{Value, digest_in};
use super::{FolderId, Mail, Setting, Store};
use crate::lessons::{Label, Time};
use crate::message::Digest;
use crate::model::Class;

/// A decision's number.
pub type DecisionId = i64;

/// A correction of one message or of many, and how far its moves have come.
#[derive(Clone, Debug)]
pub struct Decision {
    /// Its number.
    pub id: DecisionId,
    /// When it was made.
    pub at: Time,
    /// What the messages were taught as.
    pub class: Class,
    /// Whether it was taken back.
    pub is_undone: bool,
    /// How many messages it is about,
    pub messages: i64,
    /// in how many mailboxes.
    pub mailboxes: i64,
    /// How many are yet to be moved, or moved back.
    pub waiting: i64,
    /// How many were moved, and not back.
    pub moved: i64,
    /// How many were moved back.
    pub returned: i64,
    /// How many could not be moved.
    pub failed: i64,
}

/// One message of a decision.
#[derive(Clone, Debug)]
pub struct Decided {
    /// Which decision.
    pub decision: DecisionId,
    /// What that called it.
    pub class: Class,
    /// Whose it is.
    pub mailbox: String,
    /// Which message.
    pub digest: Digest,
    /// Its `Message-ID`, for the log.
    pub message_id: String,
    /// Its label before the decision, or the correction that its owner has made since.
    pub was: Option<Label>,
    /// Whether its errand is to move it back.
    pub is_return: bool,
    /// The folder that it was in, once its move has begun.
    pub origin: Option<FolderId>,
}

/// How an errand ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The message was where it belongs, was gone, or may not be moved.
    Left,
    /// It was moved.
    Moved,
    /// It was moved back.
    Returned,
    /// It could not be moved.
    Failed,
}

fn class_at(row: &AnyRow, column: &str) -> Result<Class> {
    Class::BOTH
        .get(row.try_get::<i64, _>(column)? as usize)
        .copied()
        .context("the store is damaged")
}

fn decided(row: &AnyRow) -> Result<Decided> {
    Ok(Decided {
        decision: row.try_get("decision")?,
        mailbox: row.try_get("mailbox")?,
        digest: digest_in(row, "digest")?,
        message_id: row.try_get("message_id")?,
        was: label_in(row)?,
        is_return: row.try_get::<i64, _>("errand")? == 2,
        origin: row.try_get("origin")?,
        class: class_at(row, "decided_class")?,
    })
}

fn decision(row: &AnyRow) -> Result<Decision> {
    Ok(Decision {
        id: row.try_get("id")?,
        at: row.try_get("at")?,
        class: class_at(row, "class")?,
        is_undone: row.try_get::<i64, _>("is_undone")? != 0,
        messages: row.try_get("messages")?,
        mailboxes: row.try_get("mailboxes")?,
        waiting: row.try_get("waiting")?,
        moved: row.try_get("moved")?,
        returned: row.try_get("returned")?,
        failed: row.try_get("failed")?,
    })
}

impl Decided {
    fn key(&self) -> [Value<'_>; 3] {
        [self.decision.into(), self.mailbox.as_str().into(), (&self.digest).into()]
    }
}

impl Store {
    /// Stores a decision on these messages, each with its `Message-ID`, and an errand for each that is watched.
    pub async fn put_decision(
        &self,
        class: Class,
        mail: &[(&Mail, &str)],
        now: Time,
    ) -> Result<DecisionId> {
        let mut write = self.write().await?;
        let id = write.reserve(Setting::LastId, 1).await?;
        let row = [id.into(), now.into(), (class as i64).into(), 0.into()];
        write.insert("INSERT INTO decisions (id, at, class, is_undone) VALUES ..", &[row]).await?;
        let mut rows = Vec::new();
        for &(mail, message_id) in mail {
            let [was, source] =
                [mail.label.map(|one| one.class as i64), mail.label.map(|one| one.source as i64)];
            rows.push([
                id.into(),
                mail.mailbox.as_str().into(),
                (&mail.digest).into(),
                message_id.into(),
                Value::Integer(was),
                Value::Integer(source),
                0.into(),
                Value::Integer(None),
                (Outcome::Left as i64).into(),
            ]);
        }
        let sql = "INSERT INTO decided \
                   (decision, mailbox, digest, message_id, class, source, errand, origin, outcome) VALUES ..";
        write.insert(sql, &rows).await?;
        let sql = "UPDATE decided SET errand = 1 WHERE decision = $1 AND mailbox IN (SELECT name FROM mailboxes)";
        write.execute(sql, &[id.into()]).await?;
        write.reserve(Setting::Errands, 1).await?;
        write.commit().await.map(|()| id)
    }

    /// The newest `most` decisions with numbers up to `last`. An erasure takes its messages out of them.
    pub async fn decisions(&self, last: DecisionId, most: i64) -> Result<Vec<Decision>> {
        let sql = "SELECT d.id, d.at, d.class, d.is_undone, COUNT(*) AS messages, \
                   COUNT(DISTINCT m.mailbox) AS mailboxes, \
                   COUNT(CASE WHEN m.errand <> 0 THEN 1 END) AS waiting, \
                   COUNT(CASE WHEN m.outcome = 1 THEN 1 END) AS moved, \
                   COUNT(CASE WHEN m.outcome = 2 THEN 1 END) AS returned, \
                   COUNT(CASE WHEN m.outcome = 3 THEN 1 END) AS failed \
                   FROM (SELECT id, at, class, is_undone FROM decisions WHERE id <= $1 ORDER BY id DESC LIMIT $2) AS d \
                   JOIN decided m ON m.decision = d.id GROUP BY d.id, d.at, d.class, d.is_undone ORDER BY d.id DESC";
        self.select(sql, &[last.into(), most.into()]).await?.iter().map(decision).collect()
    }

    /// A decision's messages, by mailbox, but for those on which a later decision stands.
    pub async fn decided(&self, decision: DecisionId) -> Result<Vec<Decided>> {
        let sql = "SELECT m.decision, m.mailbox, m.digest, m.message_id, m.class, m.source, m.errand, m.origin, \
                   d.class AS decided_class FROM decided m JOIN decisions d ON d.id = m.decision WHERE d.id = $1 \
                   AND NOT EXISTS (SELECT 1 FROM decisions e JOIN decided n ON n.decision = e.id \
                   WHERE e.id > $1 AND e.is_undone = 0 AND n.mailbox = m.mailbox AND n.digest = m.digest) \
                   ORDER BY m.mailbox";
        self.select(sql, &[decision.into()]).await?.iter().map(decided).collect()
    }

    /// Notes that a decision was taken back, and leaves errands to move these of its messages back.
    pub async fn put_undoing(&self, decision: DecisionId, messages: &[Decided]) -> Result<()> {
        let (mut write, id) = (self.write().await?, [decision.into()]);
        // Undoing a later decision on the same message now leads back to before this one.
        let sql = "UPDATE decided AS n SET class = o.class, source = o.source, origin = CASE \
                   WHEN o.origin IS NULL THEN n.origin WHEN d.class = e.class THEN o.origin END \
                   FROM decided o, decisions d, decisions e \
                   WHERE d.id = $1 AND d.is_undone = 0 AND o.decision = $1 AND e.id = n.decision \
                   AND n.mailbox = o.mailbox AND n.digest = o.digest AND n.decision = (\
                   SELECT MIN(y.id) FROM decisions y JOIN decided x ON x.decision = y.id \
                   WHERE y.id > $1 AND y.is_undone = 0 AND x.mailbox = o.mailbox AND x.digest = o.digest)";
        write.execute(sql, &id).await?;
        write.execute("UPDATE decisions SET is_undone = 1 WHERE id = $1", &id).await?;
        for message in messages {
            let sql = "UPDATE decided SET errand = 2 WHERE decision = $1 AND mailbox = $2 AND digest = $3 \
                       AND (errand <> 0 OR origin IS NOT NULL)";
            write.execute(sql, &message.key()).await?;
        }
        write.reserve(Setting::Errands, 1).await?;
        write.commit().await
    }

    /// Notes that a mailbox's owner has given these messages a label, which no undo may take from them.
    pub async fn put_owners_label(
        &self,
        mailbox: &str,
        digests: &[Digest],
        label: Label,
    ) -> Result<()> {
        let list: Vec<_> = digests.iter().map(Value::from).collect();
        let sql = "SELECT 1 FROM decided WHERE mailbox = $1 AND digest IN (..)";
        if self.select_in(sql, &[mailbox.into()], &list).await?.is_empty() {
            return Ok(());
        }
        let mut write = self.write().await?;
        let sql =
            "UPDATE decided SET class = $2, source = $3 WHERE mailbox = $1 AND digest IN (..)";
        let fixed = [mailbox.into(), (label.class as i64).into(), (label.source as i64).into()];
        write.execute_in(sql, &fixed, &list).await?;
        write.commit().await
    }

    /// The names of the mailboxes in which errands wait.
    pub async fn mailboxes_with_errands(&self) -> Result<HashSet<String>> {
        let rows =
            self.select("SELECT DISTINCT mailbox FROM decided WHERE errand <> 0", &[]).await?;
        rows.iter().map(|row| Ok(row.try_get("mailbox")?)).collect()
    }

    /// The errands that wait in a mailbox, oldest first.
    pub async fn errands(&self, mailbox: &str) -> Result<Vec<Decided>> {
        let sql = "SELECT m.decision, m.mailbox, m.digest, m.message_id, m.class, m.source, m.errand, m.origin, \
                   d.class AS decided_class FROM decided m JOIN decisions d ON d.id = m.decision \
                   WHERE m.mailbox = $1 AND m.errand <> 0 ORDER BY m.decision";
        self.select(sql, &[mailbox.into()]).await?.iter().map(decided).collect()
    }

    /// Stores each errand's origin, and ends those that have an outcome, unless an undo came meanwhile.
    pub async fn put_errands(&self, errands: &[(Decided, Option<Outcome>)]) -> Result<()> {
        let mut write = self.write().await?;
        for (errand, outcome) in errands {
            let sql = "UPDATE decided SET origin = $4, outcome = COALESCE($5, outcome), \
                       errand = CASE WHEN errand = $6 THEN 0 ELSE errand END \
                       WHERE decision = $1 AND mailbox = $2 AND digest = $3";
            let ended = outcome.map_or(0, |_| 1 + i64::from(errand.is_return));
            let new = [errand.origin, outcome.map(|outcome| outcome as i64), Some(ended)]
                .map(Value::Integer);
            write.execute(sql, &[errand.key(), new].concat()).await?;
        }
        write.commit().await
    }
}
