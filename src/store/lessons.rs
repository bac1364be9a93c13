//! Lessons, and the parsed messages that they keep.
//!
//! A withdrawn lesson stays as a tombstone until the next retrain, since a model needs its parsed message
//! to take it out of the weights.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result};
use sqlx::Row;
use sqlx::any::AnyRow;

use super::mailbox_name::MailboxName;
use super::value::{Value, class_of, digest_in};
use super::{Counter, PackedMessage, ReportedChanges, Settings, Store};
use crate::lessons::{Label, Source, Time};
use crate::message::Digest;
use crate::model::{Class, LessonId, Score};

/// Lessons are listed this many at a time, since a database row is far larger than a lesson.
const PAGE: i64 = 5000;

/// SQL with the columns that [`lesson`] reads and [`columns`] writes between its two halves.
macro_rules! with_columns {
    ($before:literal, $after:literal) => {
        concat!(
            $before,
            "id, mailbox, digest, revision, class, source, arrived, taught, points, margin, fingerprint, is_report",
            $after
        )
    };
}

/// A lesson, without its parsed message.
#[derive(Clone, Debug)]
pub struct StoredLesson {
    /// Its number, or 0 before it is stored.
    pub id: LessonId,
    /// Whose it is; `None` for nobody's.
    pub mailbox: Option<MailboxName>,
    /// Which message it is.
    pub digest: Digest,
    /// The number of its latest change.
    pub revision: i64,
    /// Nothing if it was withdrawn.
    pub label: Option<Label>,
    /// When the message came.
    pub arrived: Time,
    /// When the label was given.
    pub taught: Time,
    /// What the live model made of the message before that.
    pub before: Option<Score>,
    /// What identifies the message after delivery has changed it.
    pub fingerprint: i64,
    /// The message is a report. It is not learned: its label is for the messages that it reports.
    pub is_report: bool,
}

impl StoredLesson {
    /// The label that the model learns.
    pub fn taught_label(&self) -> Option<Label> {
        self.label.filter(|_| !self.is_report)
    }
}

/// The label in the columns `class` and `source`.
pub(super) fn label_in(row: &AnyRow) -> Result<Option<Label>> {
    if row.try_get::<Option<i64>, _>("class")?.is_none() {
        return Ok(None);
    }
    let source = Source::ALL.get(row.try_get::<i64, _>("source")? as usize);
    let class = class_of(row, "class")?;
    Ok(Some(Label { class, source: *source.context("the store is damaged")? }))
}

fn lesson(row: &AnyRow) -> Result<StoredLesson> {
    let score =
        row.try_get::<Option<f64>, _>("points")?.zip(row.try_get::<Option<f64>, _>("margin")?);
    Ok(StoredLesson {
        id: row.try_get("id")?,
        mailbox: MailboxName::new(row.try_get("mailbox")?),
        digest: digest_in(row, "digest")?,
        revision: row.try_get("revision")?,
        label: label_in(row)?,
        arrived: row.try_get("arrived")?,
        taught: row.try_get("taught")?,
        before: score.map(|(points, margin)| Score::of(points, margin as f32)),
        fingerprint: row.try_get("fingerprint")?,
        is_report: row.try_get::<i64, _>("is_report")? != 0,
    })
}

impl Store {
    /// A mailbox's lessons on these messages.
    pub async fn lessons_on(
        &self,
        mailbox: Option<&str>,
        digests: &[Digest],
    ) -> Result<Vec<StoredLesson>> {
        let list: Vec<_> = digests.iter().map(Value::from).collect();
        let sql = with_columns!("SELECT ", " FROM lessons WHERE mailbox = $1 AND digest IN (..)");
        self.select_in(sql, &[Value::mailbox(mailbox)], &list).await?.iter().map(lesson).collect()
    }

    /// A mailbox's lessons on any copy of the messages with these fingerprints.
    pub async fn lessons_by_fingerprint(
        &self,
        mailbox: &str,
        fingerprints: &[i64],
    ) -> Result<Vec<StoredLesson>> {
        let list: Vec<_> = fingerprints.iter().map(|&fingerprint| fingerprint.into()).collect();
        let sql =
            with_columns!("SELECT ", " FROM lessons WHERE mailbox = $1 AND fingerprint IN (..)");
        self.select_in(sql, &[mailbox.into()], &list).await?.iter().map(lesson).collect()
    }

    /// The lessons with these numbers, oldest first.
    pub async fn lessons_numbered(&self, ids: &[LessonId]) -> Result<Vec<StoredLesson>> {
        let list: Vec<_> = ids.iter().map(|&id| id.into()).collect();
        self.select_in(
            with_columns!("SELECT ", " FROM lessons WHERE id IN (..) ORDER BY id"),
            &[],
            &list,
        )
        .await?
        .iter()
        .map(lesson)
        .collect()
    }

    /// The first page of the lessons that changed after a revision, in the order of their changes.
    pub async fn lessons_after(&self, revision: i64) -> Result<Vec<StoredLesson>> {
        let sql = with_columns!(
            "SELECT ",
            " FROM lessons WHERE revision > $1 ORDER BY revision LIMIT $2"
        );
        self.select(sql, &[revision.into(), PAGE.into()]).await?.iter().map(lesson).collect()
    }

    /// The parsed messages of these lessons.
    pub async fn parsed_messages(
        &self,
        ids: &[LessonId],
    ) -> Result<HashMap<LessonId, PackedMessage>> {
        self.parsed_messages_by(
            "SELECT lesson AS id, parsed_message FROM readings WHERE lesson IN (..)",
            ids,
        )
        .await
    }

    /// The parsed messages that a query gives in its columns `id` and `parsed_message`.
    pub(super) async fn parsed_messages_by(
        &self,
        sql: &'static str,
        ids: &[i64],
    ) -> Result<HashMap<i64, PackedMessage>> {
        let list: Vec<_> = ids.iter().map(|&id| id.into()).collect();
        let rows = self.select_in(sql, &[], &list).await?;
        rows.iter()
            .map(|row| Ok((row.try_get("id")?, PackedMessage(row.try_get("parsed_message")?))))
            .collect()
    }

    /// Stores new and changed lessons, and gives them their numbers and revisions.
    /// Each comes with its parsed message. No two may be on the same message.
    ///
    /// Returns false, and stores nothing, if one of them has changed after the revision `seen`.
    pub async fn put_lessons(
        &self,
        lessons: &mut [(StoredLesson, PackedMessage)],
        seen: i64,
    ) -> Result<bool> {
        self.put_lessons_and_reports(lessons, &ReportedChanges::default(), seen).await
    }

    /// The same, and in the same transaction it stores which reports stand behind which lessons.
    pub async fn put_lessons_and_reports(
        &self,
        lessons: &mut [(StoredLesson, PackedMessage)],
        reported: &ReportedChanges<'_>,
        seen: i64,
    ) -> Result<bool> {
        let mut write = self.write().await?;
        let ids = write.reserve(Counter::LastId, lessons.len()).await?..;
        let revisions = write.reserve(Counter::Revision, lessons.len()).await?..;
        if revisions.start > seen + 1 {
            let sql = with_columns!("SELECT ", " FROM lessons WHERE revision > $1");
            let since = write.select(sql, &[seen.into()]).await?;
            let since = since.iter().map(lesson).collect::<Result<Vec<_>>>()?;
            let changed: HashSet<_> =
                since.iter().map(|other| (&other.mailbox, other.digest)).collect();
            if lessons.iter().any(|(lesson, _)| changed.contains(&(&lesson.mailbox, lesson.digest)))
            {
                return Ok(false);
            }
        }
        for ((lesson, _), (id, revision)) in lessons.iter_mut().zip(ids.zip(revisions)) {
            lesson.id = if lesson.id == 0 { id } else { lesson.id };
            lesson.revision = revision;
        }
        let rows: Vec<_> = lessons.iter().map(|(lesson, _)| columns(lesson)).collect();
        let sql = with_columns!(
            "INSERT INTO lessons (",
            ") VALUES .. ON CONFLICT (id) DO UPDATE SET revision = excluded.revision, \
                   class = excluded.class, source = excluded.source, taught = excluded.taught, \
                   points = excluded.points, margin = excluded.margin, is_report = excluded.is_report"
        );
        write.insert(sql, &rows).await?;
        let parsed_messages: Vec<_> = lessons
            .iter()
            .map(|(lesson, parsed)| [lesson.id.into(), Value::Blob(parsed.0[..].into())])
            .collect();
        let sql = "INSERT INTO readings (lesson, parsed_message) VALUES .. ON CONFLICT (lesson) \
                   DO UPDATE SET parsed_message = excluded.parsed_message WHERE readings.parsed_message <> excluded.parsed_message";
        write.insert(sql, &parsed_messages).await?;
        let ids: Vec<_> = lessons.iter().map(|(lesson, _)| lesson.id.into()).collect();
        write.execute_in("DELETE FROM unreadable_lessons WHERE lesson IN (..)", &[], &ids).await?;
        write.put_reported(reported).await?;
        write.commit().await.map(|()| true)
    }

    /// Drops the lessons beyond each class's limit, and the tombstones up to a revision.
    pub async fn prune_lessons(&self, settings: &Settings, revision: i64) -> Result<()> {
        let mut write = self.write().await?;
        write
            .execute(
                "DELETE FROM lessons WHERE class IS NULL AND revision <= $1",
                &[revision.into()],
            )
            .await?;
        for class in Class::BOTH {
            let sql = "DELETE FROM lessons WHERE id IN (SELECT id FROM lessons WHERE class = $1 \
                       ORDER BY source = $2 DESC, arrived DESC, id DESC LIMIT 1000000000 OFFSET $3)";
            let keep = i64::from(settings.lessons_per_class.get());
            write
                .execute(
                    sql,
                    &[(class as i64).into(), (Source::Correction as i64).into(), keep.into()],
                )
                .await?;
        }
        write.select(self.database.shrink(), &[]).await?;
        write.commit().await
    }

    /// For the newest `most` lessons that were scored before they were taught: their classes and those points.
    pub async fn points_before(&self, most: i64) -> Result<Vec<(Class, f64)>> {
        let sql = "SELECT class, points FROM lessons WHERE class IS NOT NULL AND points IS NOT NULL \
                   ORDER BY id DESC LIMIT $1";
        let scored = |row: &AnyRow| {
            let is_spam = row.try_get::<i64, _>("class")? == Class::Spam as i64;
            Ok((Class::BOTH[usize::from(is_spam)], row.try_get("points")?))
        };
        self.select(sql, &[most.into()]).await?.iter().map(scored).collect()
    }

    /// For ham and for spam: how many weak lessons there are, and how many corrections.
    /// Unreadable ones and reports do not count.
    pub async fn count_lessons(&self) -> Result<[[u64; 2]; 2]> {
        let mut counts = [[0; 2]; 2];
        for row in self
            .select(
                "SELECT class, source, COUNT(*) AS count FROM lessons WHERE class IS NOT NULL \
                 AND is_report = 0 AND id NOT IN (SELECT lesson FROM unreadable_lessons) GROUP BY class, source",
                &[],
            )
            .await?
        {
            let [class, source, count] =
                ["class", "source", "count"].map(|column| row.try_get::<i64, _>(column));
            counts[usize::from(class? == Class::Spam as i64)]
                [usize::from(source? == Source::Correction as i64)] += count? as u64;
        }
        Ok(counts)
    }
}

fn columns(lesson: &StoredLesson) -> [Value<'_>; 12] {
    [
        lesson.id.into(),
        Value::mailbox(lesson.mailbox.as_deref()),
        (&lesson.digest).into(),
        lesson.revision.into(),
        Value::Integer(lesson.label.map(|label| label.class as i64)),
        lesson.label.map_or(0, |label| label.source as i64).into(),
        lesson.arrived.into(),
        lesson.taught.into(),
        Value::Float(lesson.before.map(|score| score.points)),
        Value::Float(lesson.before.map(|score| score.margin.into())),
        lesson.fingerprint.into(),
        i64::from(lesson.is_report).into(),
    ]
}
