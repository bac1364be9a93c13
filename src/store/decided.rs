//! The messages of each decision. Their moves wait here as pending moves, for whichever node watches the mailbox.

use std::collections::HashSet;

use anyhow::{Context, Result};
use sqlx::Row;
use sqlx::any::AnyRow;

use super::MailboxList;
use super::MailboxRecords;
use super::decisions::{DecisionId, Involvement};
use super::lessons::label_in;
use super::mailbox_name::MailboxName;
use super::value::{Value, class_of, digest_in};
use super::{FolderId, MailId, Store};
use crate::lessons::Label;
use crate::message::Digest;
use crate::model::Class;

/// One message of a decision.
#[derive(Clone, Debug)]
pub struct Decided {
    /// Which decision.
    pub decision: DecisionId,
    /// What that called it.
    pub class: Class,
    /// Whose it is.
    pub mailbox: Option<MailboxName>,
    /// Which message.
    pub digest: Digest,
    /// Its number, while its verdict or its lesson is kept.
    pub mail: Option<MailId>,
    /// Its `Message-ID`, for the log.
    pub message_id: String,
    /// What the decision does with it.
    pub involvement: Involvement,
    /// Its label before the decision, or the correction that its owner has made since.
    pub was: Option<Label>,
    /// Whether it has a pending move,
    pub is_waiting: bool,
    /// and whether that is to move it back.
    pub is_return: bool,
    /// The folder that it was in, once its move has begun.
    pub origin: Option<FolderId>,
    /// How its last pending move ended.
    pub outcome: Outcome,
    /// A later decision, which stands, has chosen it too.
    pub is_superseded: bool,
}

/// How a pending move ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The message was where it belongs, was gone, or may not be moved.
    Left = code!(LEFT),
    /// It was moved.
    Moved = code!(MOVED),
    /// It was moved back.
    Returned = code!(RETURNED),
    /// It could not be moved.
    Failed = code!(FAILED),
}

/// The query for the rows that [`decided`] reads, ending in a condition on `m`.
macro_rules! select_decided {
    ($condition:expr) => {
        concat!(
            sql!(
                "SELECT m.digest, m.class, m.source, m.decision, m.mailbox, m.message_id, \
                 m.involvement, m.pending_move, m.origin, m.outcome, d.class AS taught_as, \
                 COALESCE(v.id, l.id) AS mail, (SELECT COUNT(*) FROM decided n JOIN decisions e ON \
                 e.id = n.decision WHERE n.digest = m.digest AND n.mailbox = m.mailbox AND \
                 n.involvement = " CHOSEN " AND e.id > d.id AND e.is_undone = 0) AS later FROM \
                 decided m JOIN decisions d ON d.id = m.decision LEFT JOIN kept_verdicts v ON \
                 v.mailbox = m.mailbox AND v.digest = m.digest LEFT JOIN lessons l ON l.mailbox = \
                 m.mailbox AND l.digest = m.digest WHERE "
            ),
            $condition
        )
    };
}

fn decided(row: &AnyRow) -> Result<Decided> {
    use {Involvement::*, Outcome::*};
    let number = |column: &str| row.try_get::<i64, _>(column);
    let (involvement, outcome) = (number("involvement")?, number("outcome")?);
    let involvement =
        [Chosen, NearCopy, Refused, PassedOver].into_iter().find(|&one| one as i64 == involvement);
    let outcome = [Left, Moved, Returned, Failed].into_iter().find(|&one| one as i64 == outcome);
    Ok(Decided {
        digest: digest_in(row, "digest")?,
        was: label_in(row)?,
        decision: number("decision")?,
        class: class_of(row, "taught_as")?,
        mailbox: MailboxName::new(row.try_get("mailbox")?),
        mail: row.try_get("mail")?,
        message_id: row.try_get("message_id")?,
        involvement: involvement.context("the store is damaged")?,
        is_waiting: number("pending_move")? != code!(NO_MOVE),
        is_return: number("pending_move")? == code!(MOVE_BACK),
        origin: row.try_get("origin")?,
        outcome: outcome.context("the store is damaged")?,
        is_superseded: number("later")? > 0,
    })
}

impl Store {
    /// A decision's messages, by mailbox.
    pub async fn decided(&self, decision: DecisionId) -> Result<Vec<Decided>> {
        let sql = select_decided!("m.decision = $1 ORDER BY m.mailbox, mail");
        self.select(sql, &[decision.into()]).await?.iter().map(decided).collect()
    }

    /// Notes that a mailbox's owner has given these messages a label, which no undo may take from them.
    /// A move to the other side that has not begun is called off.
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
        let sql = sql!(
            "UPDATE decided SET class = $2, source = $3, pending_move = CASE WHEN pending_move \
             = " MOVE " AND origin IS NULL AND $2 <> (SELECT d.class FROM decisions d WHERE d.id = \
             decided.decision) THEN " NO_MOVE " ELSE pending_move END WHERE mailbox = $1 AND \
             digest IN (..)"
        );
        let fixed = [mailbox.into(), (label.class as i64).into(), (label.source as i64).into()];
        write.execute_in(sql, &fixed, &list).await?;
        write.commit().await
    }
}

impl MailboxList {
    /// The names of the mailboxes in which pending moves wait.
    pub async fn mailboxes_with_pending_moves(&self) -> Result<HashSet<String>> {
        let rows = self
            .store
            .select(
                sql!("SELECT DISTINCT mailbox FROM decided WHERE pending_move <> " NO_MOVE),
                &[],
            )
            .await?;
        rows.iter().map(|row| Ok(row.try_get("mailbox")?)).collect()
    }
}

impl MailboxRecords {
    /// The pending moves that wait in the mailbox, oldest first.
    pub async fn pending_moves(&self) -> Result<Vec<Decided>> {
        let sql = select_decided!(sql!(
            "m.mailbox = (SELECT name FROM mailboxes WHERE id = $1) AND m.pending_move \
             <> " NO_MOVE " ORDER BY m.decision"
        ));
        self.store.select(sql, &[self.id.into()]).await?.iter().map(decided).collect()
    }

    /// Stores each pending move's origin, and ends those that have an outcome, unless an undo came meanwhile.
    /// A pending move that leaves its message where it is does not hide an earlier move.
    pub async fn put_pending_moves(
        &self,
        pending_moves: &[(Decided, Option<Outcome>)],
    ) -> Result<()> {
        let mut write = self.store.write().await?;
        for (pending_move, outcome) in pending_moves {
            let sql = sql!(
                "UPDATE decided SET origin = $4, pending_move = CASE WHEN pending_move = $6 \
                 THEN " NO_MOVE " ELSE pending_move END, outcome = CASE WHEN $5 = " LEFT " AND \
                 outcome <> " FAILED " THEN outcome ELSE COALESCE($5, outcome) END WHERE decision \
                 = $1 AND mailbox = $2 AND digest = $3"
            );
            let ended: i64 = match outcome {
                None => code!(NO_MOVE),
                Some(_) if pending_move.is_return => code!(MOVE_BACK),
                Some(_) => code!(MOVE),
            };
            let values = [
                pending_move.decision.into(),
                Value::mailbox(pending_move.mailbox.as_deref()),
                (&pending_move.digest).into(),
                Value::Integer(pending_move.origin),
                Value::Integer(outcome.map(|outcome| outcome as i64)),
                ended.into(),
            ];
            write.execute(sql, &values).await?;
        }
        write.commit().await
    }
}
