//! Corrections made in the console, with what it takes to undo them.
//!
//! A decision is stored as pending, and stays so until its lessons are taught and its near-copies are
//! chosen. Undoing makes it pending again. Whoever finds one pending can finish it.

use anyhow::Result;
use sqlx::Row;
use sqlx::any::AnyRow;

use super::connections::Write;
use super::value::{Value, class_of};
use super::{Counter, Mail, Store};
use crate::lessons::Time;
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
    /// Whether taking it back changed any lesson.
    pub undid_lessons: bool,
    /// Its lessons are yet to be taught or taken back, or its near-copies to be chosen.
    pub is_pending: bool,
    /// How many messages it has taught,
    pub messages: i64,
    /// in how many mailboxes.
    pub mailboxes: i64,
    /// How many are yet to be moved, or moved back. This and the next four count near-copies too.
    pub waiting: i64,
    /// How many were moved, and not back.
    pub moved: i64,
    /// How many of those are near-copies.
    pub followed: i64,
    /// How many were moved back.
    pub returned: i64,
    /// How many could not be moved.
    pub failed: i64,
}

impl Decision {
    /// Whether its counts are final.
    pub fn is_finished(&self) -> bool {
        !self.is_pending && self.waiting == 0
    }
}

/// How a message is involved in a decision.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Involvement {
    /// The admin chose it. It is taught and moved.
    Chosen = code!(CHOSEN),
    /// It is a near-copy of a chosen one. It is moved, and teaches nothing.
    NearCopy = code!(NEAR_COPY),
    /// The admin judged it "Not", or took its tick away. No campaign and no rescoring takes it.
    Refused = code!(REFUSED),
    /// It was listed, and not taken. No rescoring takes it.
    PassedOver = code!(PASSED_OVER),
}

/// A message that is to be stored with a decision.
pub struct Involved {
    /// Which message.
    pub mail: Mail,
    /// Its `Message-ID`, for the log.
    pub message_id: String,
    /// What the decision does with it.
    pub involvement: Involvement,
}

/// What became of a request for a decision.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recorded {
    /// This decision was made.
    New(DecisionId),
    /// This earlier decision had said the same, so none was made.
    Repeat(DecisionId),
}

fn is_set(row: &AnyRow, column: &str) -> Result<bool> {
    Ok(row.try_get::<i64, _>(column)? != 0)
}

fn decision(row: &AnyRow) -> Result<Decision> {
    Ok(Decision {
        id: row.try_get("id")?,
        at: row.try_get("at")?,
        class: class_of(row, "class")?,
        is_undone: is_set(row, "is_undone")?,
        undid_lessons: is_set(row, "undid_lessons")?,
        is_pending: is_set(row, "is_pending")?,
        messages: row.try_get("messages")?,
        mailboxes: row.try_get("mailboxes")?,
        waiting: row.try_get("waiting")?,
        moved: row.try_get("moved")?,
        followed: row.try_get("followed")?,
        returned: row.try_get("returned")?,
        failed: row.try_get("failed")?,
    })
}

const DECISION_OF_FORM: &str = "SELECT decision FROM decision_forms WHERE form = $1";

impl Write<'_> {
    /// The decision that has already taught a message as this class, if nobody has overruled it.
    async fn standing_decision(&mut self, class: Class, mail: &Mail) -> Result<Option<DecisionId>> {
        let sql = sql!(
            "SELECT d.id, d.class, CASE WHEN l.class = d.class AND l.source = " CORRECTION " THEN \
             1 ELSE d.is_pending END AS stands FROM decided m JOIN decisions d ON d.id = \
             m.decision LEFT JOIN lessons l ON l.mailbox = m.mailbox AND l.digest = m.digest WHERE \
             m.mailbox = $1 AND m.digest = $2 AND m.involvement = " CHOSEN " AND d.is_undone = 0 \
             ORDER BY d.id DESC LIMIT 1"
        );
        let rows = self
            .select(sql, &[Value::mailbox(mail.mailbox.as_deref()), (&mail.digest).into()])
            .await?;
        let Some(row) = rows.first() else { return Ok(None) };
        let stands = class_of(row, "class")? == class && is_set(row, "stands")?;
        Ok(stands.then_some(row.try_get("id")?))
    }

    /// Adds messages to a decision, with a pending move for each that is to be moved and is watched.
    async fn involve(&mut self, decision: DecisionId, messages: &[&Involved]) -> Result<()> {
        let mut rows = Vec::new();
        for Involved { mail, message_id, involvement } in messages {
            let moves = matches!(involvement, Involvement::Chosen | Involvement::NearCopy);
            rows.push([
                decision.into(),
                Value::mailbox(mail.mailbox.as_deref()),
                (&mail.digest).into(),
                message_id.as_str().into(),
                Value::Integer(mail.label.map(|label| label.class as i64)),
                Value::Integer(mail.label.map(|label| label.source as i64)),
                (*involvement as i64).into(),
                if moves { code!(MOVE) } else { code!(NO_MOVE) }.into(),
                code!(LEFT).into(),
            ]);
        }
        let sql = sql!(
            "INSERT INTO decided (decision, mailbox, digest, message_id, class, source, \
             involvement, pending_move, outcome) VALUES .. ON CONFLICT (decision, mailbox, digest) \
             DO UPDATE SET involvement = " REFUSED " WHERE decided.involvement = " PASSED_OVER " \
             AND excluded.involvement = " REFUSED
        );
        self.insert(sql, &rows).await?;
        let sql = sql!(
            "UPDATE decided SET pending_move = " NO_MOVE " WHERE decision = $1 AND mailbox NOT IN \
             (SELECT name FROM mailboxes)"
        );
        self.execute(sql, &[decision.into()]).await?;
        self.reserve(Counter::PendingMoves, 1).await.map(drop)
    }
}

impl Store {
    /// The decision that a form led to, if it was sent before.
    pub async fn decision_of_form(&self, form: i64) -> Result<Option<DecisionId>> {
        let rows = self.select(DECISION_OF_FORM, &[form.into()]).await?;
        rows.first().map(|row| Ok(row.try_get("decision")?)).transpose()
    }

    /// Stores a pending decision. A chosen message that an earlier decision has taught as the same class
    /// stays with that one, which tries its move again. `form` identifies the request, to know a replay.
    pub async fn put_decision(
        &self,
        class: Class,
        messages: &[Involved],
        form: Option<i64>,
        now: Time,
    ) -> Result<Recorded> {
        let mut write = self.write().await?;
        if let Some(row) = write.select(DECISION_OF_FORM, &[Value::Integer(form)]).await?.first() {
            return Ok(Recorded::Repeat(row.try_get("decision")?));
        }
        let (mut new, mut repeated) = (Vec::new(), None);
        for message @ Involved { mail, involvement, .. } in messages {
            if *involvement == Involvement::Chosen
                && let Some(earlier) = write.standing_decision(class, mail).await?
            {
                let sql = sql!(
                    "UPDATE decided SET pending_move = " MOVE " WHERE decision = $1 AND mailbox = \
                     $2 AND digest = $3 AND mailbox IN (SELECT name FROM mailboxes)"
                );
                let key = [
                    earlier.into(),
                    Value::mailbox(mail.mailbox.as_deref()),
                    (&mail.digest).into(),
                ];
                write.execute(sql, &key).await?;
                repeated = repeated.max(Some(earlier));
            } else {
                new.push(message);
            }
        }
        let has_news = new.iter().any(|message| message.involvement == Involvement::Chosen);
        let recorded @ (Recorded::New(id) | Recorded::Repeat(id)) = match repeated {
            Some(earlier) if !has_news => Recorded::Repeat(earlier),
            _ => {
                let id = write.reserve(Counter::LastId, 1).await?;
                let sql = "INSERT INTO decisions (id, at, changed_at, class, is_undone, is_pending) \
                           VALUES ($1, $2, $2, $3, 0, 1)";
                write.execute(sql, &[id.into(), now.into(), (class as i64).into()]).await?;
                Recorded::New(id)
            }
        };
        write.involve(id, &new).await?;
        if let Some(form) = form {
            let sql = "INSERT INTO decision_forms (form, decision) VALUES ($1, $2)";
            write.execute(sql, &[form.into(), id.into()]).await?;
        }
        write.commit().await.map(|()| recorded)
    }

    /// Adds a decision's near-copies, and ends its being pending. Returns false, and changes nothing, if
    /// the decision was undone after it had been read.
    pub async fn finish_decision(
        &self,
        decision: &Decision,
        near_copies: &[Involved],
        now: Time,
    ) -> Result<bool> {
        let (mut write, id) = (self.write().await?, decision.id);
        let sql = "SELECT is_undone, is_pending FROM decisions WHERE id = $1";
        let Some(row) = write.select(sql, &[id.into()]).await?.pop() else { return Ok(true) };
        if is_set(&row, "is_undone")? != decision.is_undone {
            return Ok(false);
        }
        if !is_set(&row, "is_pending")? {
            return Ok(true);
        }
        // Another decision may have taken or spared one meanwhile.
        let mut free = Vec::new();
        for message @ Involved { mail, .. } in near_copies {
            let sql = "SELECT 1 FROM decided WHERE mailbox = $1 AND digest = $2";
            let key = [Value::mailbox(mail.mailbox.as_deref()), (&mail.digest).into()];
            free.extend(write.select(sql, &key).await?.is_empty().then_some(message));
        }
        write.involve(id, &free).await?;
        let sql = "UPDATE decisions SET is_pending = 0, changed_at = $2 WHERE id = $1";
        write.execute(sql, &[id.into(), now.into()]).await?;
        write.commit().await.map(|()| true)
    }

    /// The decisions that are pending.
    pub async fn pending_decisions(&self) -> Result<Vec<DecisionId>> {
        let sql = "SELECT id FROM decisions WHERE is_pending = 1 ORDER BY id";
        self.select(sql, &[]).await?.iter().map(|row| Ok(row.try_get("id")?)).collect()
    }

    /// The newest `most` decisions with numbers up to `last`. An erasure takes its messages out of them.
    pub async fn decisions(&self, last: DecisionId, most: i64) -> Result<Vec<Decision>> {
        let sql = sql!(
            "SELECT d.id, d.at, d.class, d.is_undone, d.undid_lessons, d.is_pending, COUNT(CASE \
             WHEN m.involvement = " CHOSEN " THEN 1 END) AS messages, COUNT(DISTINCT CASE WHEN \
             m.involvement = " CHOSEN " THEN m.mailbox END) AS mailboxes, COUNT(CASE WHEN \
             m.pending_move <> " NO_MOVE " THEN 1 END) AS waiting, COUNT(CASE WHEN m.pending_move \
             = " NO_MOVE " AND m.outcome = " MOVED " THEN 1 END) AS moved, COUNT(CASE WHEN \
             m.pending_move = " NO_MOVE " AND m.outcome = " MOVED " AND m.involvement \
             = " NEAR_COPY " THEN 1 END) AS followed, COUNT(CASE WHEN m.pending_move = " NO_MOVE " \
             AND m.outcome = " RETURNED " THEN 1 END) AS returned, COUNT(CASE WHEN m.pending_move \
             = " NO_MOVE " AND m.outcome = " FAILED " THEN 1 END) AS failed FROM (SELECT id, at, \
             class, is_undone, undid_lessons, is_pending FROM decisions WHERE id <= $1 ORDER BY id \
             DESC LIMIT $2) AS d JOIN decided m ON m.decision = d.id GROUP BY d.id, d.at, d.class, \
             d.is_undone, d.undid_lessons, d.is_pending HAVING MIN(m.involvement) = " CHOSEN " \
             ORDER BY d.id DESC"
        );
        self.select(sql, &[last.into(), most.into()]).await?.iter().map(decision).collect()
    }

    /// Notes that a decision is being taken back, and leaves pending moves to move its messages back, but for
    /// those on which a later decision stands. If it was undone before, only the moves that failed are
    /// tried again. Returns whether anything was left to do.
    pub async fn put_undoing(
        &self,
        decision: DecisionId,
        undoes_lessons: bool,
        now: Time,
    ) -> Result<bool> {
        let (mut write, id) = (self.write().await?, [decision.into()]);
        let sql = "UPDATE decisions SET is_undone = 1, is_pending = 1, undid_lessons = $2, changed_at = $3 \
                   WHERE id = $1 AND is_undone = 0";
        let values = [decision.into(), i64::from(undoes_lessons).into(), now.into()];
        let is_first = write.execute(sql, &values).await? > 0;
        if is_first {
            // Undoing a later decision on the same message now leads back to before this one.
            let sql = sql!(
                "UPDATE decided AS n SET class = o.class, source = o.source, origin = CASE WHEN \
                 o.origin IS NULL THEN n.origin WHEN d.class = e.class THEN o.origin END FROM \
                 decided o, decisions d, decisions e WHERE d.id = $1 AND o.decision = $1 AND \
                 o.involvement <= " NEAR_COPY " AND e.id = n.decision AND n.mailbox = o.mailbox \
                 AND n.digest = o.digest AND n.decision = (SELECT MIN(y.id) FROM decisions y JOIN \
                 decided x ON x.decision = y.id WHERE y.id > $1 AND y.is_undone = 0 AND \
                 x.involvement = " CHOSEN " AND x.mailbox = o.mailbox AND x.digest = o.digest)"
            );
            write.execute(sql, &id).await?;
        }
        let sql = sql!(
            "UPDATE decided AS m SET pending_move = " MOVE_BACK " WHERE decision = $1 AND \
             (pending_move <> " NO_MOVE " OR origin IS NOT NULL) AND ($2 = 1 OR (outcome \
             = " FAILED " AND pending_move = " NO_MOVE ")) AND NOT EXISTS (SELECT 1 FROM decisions \
             e JOIN decided n ON n.decision = e.id WHERE e.id > $1 AND e.is_undone = 0 AND \
             n.involvement = " CHOSEN " AND n.mailbox = m.mailbox AND n.digest = m.digest)"
        );
        let pending_moves =
            write.execute(sql, &[decision.into(), i64::from(is_first).into()]).await?;
        write.reserve(Counter::PendingMoves, 1).await?;
        write.commit().await.map(|()| is_first || pending_moves > 0)
    }
}
