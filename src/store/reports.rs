//! Which reports stand behind which lessons, and which lessons the traps have given.
//!
//! A report and the lessons on what it reports are in the same mailbox.

use anyhow::Result;
use sqlx::Row;
use sqlx::any::AnyRow;

use super::Store;
use super::connections::Write;
use super::lessons::label_in;
use super::value::{Value, digest_in};
use crate::lessons::{Label, Time};
use crate::message::Digest;
use crate::model::LessonId;

/// One message that one report has taught.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reported {
    /// The report.
    pub report: Digest,
    /// The message that was attached to it.
    pub message: Digest,
    /// The label that the message has without any report.
    pub own_label: Option<Label>,
}

/// What a batch of teachings changes in one mailbox's [`Reported`] rows.
#[derive(Debug, Default)]
pub struct ReportedChanges<'a> {
    /// Whose they are.
    pub mailbox: Option<&'a str>,
    /// The rows to delete, which is done first.
    pub removed: Vec<Reported>,
    /// The rows to add.
    pub added: Vec<Reported>,
}

fn reported(row: &AnyRow) -> Result<Reported> {
    Ok(Reported {
        report: digest_in(row, "report")?,
        message: digest_in(row, "message")?,
        own_label: label_in(row)?,
    })
}

impl Write<'_> {
    /// The lessons that the changes name must have been stored.
    pub(super) async fn put_reported(&mut self, changes: &ReportedChanges<'_>) -> Result<()> {
        let mailbox = Value::mailbox(changes.mailbox);
        for Reported { report, message, .. } in &changes.removed {
            let sql = "DELETE FROM reported WHERE report IN (SELECT id FROM lessons WHERE mailbox = $1 AND digest = $2) \
                       AND lesson IN (SELECT id FROM lessons WHERE mailbox = $1 AND digest = $3)";
            self.execute(sql, &[mailbox.clone(), report.into(), message.into()]).await?;
        }
        for Reported { report, message, own_label } in &changes.added {
            let sql = "INSERT INTO reported (report, lesson, class, source) SELECT r.id, l.id, $4, $5 FROM lessons r, lessons l \
                       WHERE r.mailbox = $1 AND r.digest = $2 AND l.mailbox = $1 AND l.digest = $3 ON CONFLICT DO NOTHING";
            let values = [
                mailbox.clone(),
                report.into(),
                message.into(),
                Value::Integer(own_label.map(|label| label.class as i64)),
                Value::Integer(own_label.map(|label| label.source as i64)),
            ];
            self.execute(sql, &values).await?;
        }
        Ok(())
    }

    /// Deletes the lessons that only reports have given, where the report or the message is this mailbox's mail,
    /// and those reports. Returns how many lessons that were.
    pub(super) async fn erase_reported(&mut self, mailbox: &str) -> Result<u64> {
        let sql = "SELECT p.report, p.lesson, p.class FROM reported p JOIN lessons r ON r.id = p.report \
                   JOIN lessons l ON l.id = p.lesson WHERE r.mailbox = $1 OR EXISTS (SELECT 1 FROM mailboxes b JOIN messages m \
                   ON m.mailbox = b.id WHERE b.name = $1 AND m.fingerprint IN (r.fingerprint, l.fingerprint))";
        let (mut reports, mut lessons) = (Vec::<LessonId>::new(), Vec::<LessonId>::new());
        for row in self.select(sql, &[mailbox.into()]).await? {
            reports.push(row.try_get("report")?);
            if row.try_get::<Option<i64>, _>("class")?.is_none() {
                lessons.push(row.try_get("lesson")?);
            }
        }
        lessons.sort_unstable();
        lessons.dedup();
        let ids: Vec<_> = reports.iter().chain(&lessons).map(|&id| id.into()).collect();
        self.execute_in("DELETE FROM lessons WHERE id IN (..)", &[], &ids).await?;
        Ok(lessons.len() as u64)
    }
}

impl Store {
    /// The rows of these reports.
    pub async fn reported_by(&self, reports: &[LessonId]) -> Result<Vec<Reported>> {
        let sql = "SELECT r.digest AS report, l.digest AS message, p.class, p.source FROM reported p \
                   JOIN lessons r ON r.id = p.report JOIN lessons l ON l.id = p.lesson WHERE p.report IN (..)";
        self.select_reported(sql, reports).await
    }

    /// The rows of all reports that stand behind these lessons.
    pub async fn reports_behind(&self, lessons: &[LessonId]) -> Result<Vec<Reported>> {
        let sql = "SELECT r.digest AS report, l.digest AS message, p.class, p.source FROM reported p \
                   JOIN lessons r ON r.id = p.report JOIN lessons l ON l.id = p.lesson WHERE p.lesson IN (..)";
        self.select_reported(sql, lessons).await
    }

    async fn select_reported(&self, sql: &'static str, ids: &[LessonId]) -> Result<Vec<Reported>> {
        let list: Vec<_> = ids.iter().map(|&id| id.into()).collect();
        self.select_in(sql, &[], &list).await?.iter().map(reported).collect()
    }

    /// The weak spam lessons of these mailboxes, oldest first: when each was taught, its mailbox and its message.
    pub async fn trap_lessons(&self, traps: &[&str]) -> Result<Vec<(Time, String, Digest)>> {
        let list: Vec<_> = traps.iter().map(|&trap| trap.into()).collect();
        let sql = sql!(
            "SELECT taught, mailbox, digest FROM lessons WHERE class = " SPAM " AND source \
             = " FOLDER " AND mailbox IN (..)"
        );
        let lesson = |row: &AnyRow| {
            Ok((row.try_get("taught")?, row.try_get("mailbox")?, digest_in(row, "digest")?))
        };
        let rows = self.select_in(sql, &[], &list).await?;
        let mut lessons = rows.iter().map(lesson).collect::<Result<Vec<_>>>()?;
        lessons.sort_unstable();
        Ok(lessons)
    }
}
