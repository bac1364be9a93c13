//! Lessons, and the readings that they keep.
//!
//! A withdrawn lesson stays as a tombstone until the next retrain, since a model needs its reading
//! to take it out of the weights.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result};
use sqlx::Row;
use sqlx::any::AnyRow;

use super::rows::{Value, decoded};
use super::{Setting, Settings, Store};
use crate::features::Reading;
use crate::lessons::{Label, Source, Time};
use crate::message::Digest;
use crate::model::{Class, LessonId, Score};

/// No reading comes near this size.
const MAX_READING_BYTES: usize = 1 << 20;
/// Lessons are listed this many at a time, since a database row is far larger than a lesson.
const PAGE: i64 = 5000;

/// A reading, compressed.
#[derive(Clone, Debug)]
pub struct PackedReading(pub(super) Vec<u8>);

thread_local! {
    static COMPRESSOR: RefCell<zstd::bulk::Compressor<'static>> = RefCell::new(zstd::bulk::Compressor::new(1).unwrap_or_default());
    static DECOMPRESSOR: RefCell<zstd::bulk::Decompressor<'static>> = RefCell::default();
}

impl PackedReading {
    /// Compresses a reading.
    pub fn new(reading: &Reading) -> Result<Self> {
        let plain = postcard::to_stdvec(reading)?;
        anyhow::ensure!(
            plain.len() <= MAX_READING_BYTES,
            "a reading of {} bytes is too large to keep",
            plain.len()
        );
        Ok(Self(COMPRESSOR.with_borrow_mut(|compressor| compressor.compress(&plain))?))
    }

    /// As it is stored.
    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    /// The reading.
    pub fn unpack(&self) -> Result<Reading> {
        let size = zstd::zstd_safe::get_frame_content_size(&self.0).ok().flatten().unwrap_or(0);
        let room = MAX_READING_BYTES.min(size as usize);
        let plain =
            DECOMPRESSOR.with_borrow_mut(|decompressor| decompressor.decompress(&self.0, room));
        postcard::from_bytes(&plain.context("a lesson in the store is damaged")?)
            .context("a lesson in the store is damaged")
    }
}

/// A lesson, without its reading.
#[derive(Clone, Debug)]
pub struct StoredLesson {
    /// Its number, or 0 before it is stored.
    pub id: LessonId,
    /// Whose it is; empty for nobody's.
    pub mailbox: String,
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
    pub alias: i64,
}

/// The label whose class is in this column, and whose source is in the next.
pub(super) fn label_at(row: &AnyRow, column: usize) -> Result<Option<Label>> {
    let Some(class) = row.try_get::<Option<i64>, _>(column)? else { return Ok(None) };
    let source = Source::ALL.get(row.try_get::<i64, _>(column + 1)? as usize);
    let class = if class == 0 { Class::Ham } else { Class::Spam };
    Ok(Some(Label { class, source: *source.context("the store is damaged")? }))
}

fn lesson(row: &AnyRow) -> Result<StoredLesson> {
    let score = row.try_get::<Option<f64>, _>(8)?.zip(row.try_get::<Option<f64>, _>(9)?);
    Ok(StoredLesson {
        id: row.try_get(0)?,
        mailbox: row.try_get(1)?,
        digest: decoded(row, 2)?,
        revision: row.try_get(3)?,
        label: label_at(row, 4)?,
        arrived: row.try_get(6)?,
        taught: row.try_get(7)?,
        before: score.map(|(points, margin)| Score { points, margin: margin as f32 }),
        alias: row.try_get(10)?,
    })
}

impl Store {
    /// A mailbox's lessons on these messages.
    pub async fn lessons_on(&self, mailbox: &str, digests: &[Digest]) -> Result<Vec<StoredLesson>> {
        let list: Vec<_> = digests.iter().map(Value::from).collect();
        let sql = "SELECT * FROM lessons WHERE mailbox = $1 AND digest IN (..)";
        self.select_in(sql, &[mailbox.into()], &list).await?.iter().map(lesson).collect()
    }

    /// The lessons with these numbers, oldest first.
    pub async fn lessons_numbered(&self, ids: &[LessonId]) -> Result<Vec<StoredLesson>> {
        let list: Vec<_> = ids.iter().map(|&id| id.into()).collect();
        self.select_in("SELECT * FROM lessons WHERE id IN (..) ORDER BY id", &[], &list)
            .await?
            .iter()
            .map(lesson)
            .collect()
    }

    /// The first page of the lessons that changed after a revision, in the order of their changes.
    pub async fn lessons_after(&self, revision: i64) -> Result<Vec<StoredLesson>> {
        let sql = "SELECT * FROM lessons WHERE revision > $1 ORDER BY revision LIMIT $2";
        self.select(sql, &[revision.into(), PAGE.into()]).await?.iter().map(lesson).collect()
    }

    /// The readings of these lessons.
    pub async fn readings(&self, ids: &[LessonId]) -> Result<HashMap<LessonId, PackedReading>> {
        self.readings_by("SELECT * FROM readings WHERE lesson IN (..)", ids).await
    }

    pub(super) async fn readings_by(
        &self,
        sql: &'static str,
        ids: &[i64],
    ) -> Result<HashMap<i64, PackedReading>> {
        let list: Vec<_> = ids.iter().map(|&id| id.into()).collect();
        let rows = self.select_in(sql, &[], &list).await?;
        rows.iter().map(|row| Ok((row.try_get(0)?, PackedReading(row.try_get(1)?)))).collect()
    }

    /// Stores new and changed lessons, and gives them their numbers and revisions.
    /// Each comes with its reading. No two may be on the same message.
    ///
    /// Returns false, and stores nothing, if one of them has changed after the revision `seen`.
    pub async fn put_lessons(
        &self,
        lessons: &mut [(StoredLesson, PackedReading)],
        seen: i64,
    ) -> Result<bool> {
        let mut write = self.write().await?;
        let ids = write.reserve(Setting::LastId, lessons.len()).await?..;
        let revisions = write.reserve(Setting::Revision, lessons.len()).await?..;
        if revisions.start > seen + 1 {
            let sql = "SELECT * FROM lessons WHERE revision > $1";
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
        let sql = "INSERT INTO lessons VALUES .. ON CONFLICT (id) DO UPDATE SET revision = excluded.revision, \
                   class = excluded.class, source = excluded.source, taught = excluded.taught, \
                   points = excluded.points, margin = excluded.margin";
        write.insert(sql, &rows).await?;
        let readings: Vec<_> = lessons
            .iter()
            .map(|(lesson, reading)| [lesson.id.into(), Value::Blob(reading.0[..].into())])
            .collect();
        write.insert("INSERT INTO readings VALUES .. ON CONFLICT DO NOTHING", &readings).await?;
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
        write.select(self.place.shrink(), &[]).await?;
        write.commit().await
    }

    /// For ham and for spam: how many weak lessons there are, and how many corrections.
    pub async fn count_lessons(&self) -> Result<[[u64; 2]; 2]> {
        let mut counts = [[0; 2]; 2];
        for row in self
            .select(
                "SELECT class, source, COUNT(*) FROM lessons WHERE class IS NOT NULL GROUP BY 1, 2",
                &[],
            )
            .await?
        {
            let [class, source, count] = [0, 1, 2].map(|column| row.try_get::<i64, _>(column));
            counts[usize::from(class? != 0)][usize::from(source? == Source::Correction as i64)] +=
                count? as u64;
        }
        Ok(counts)
    }
}

fn columns(lesson: &StoredLesson) -> [Value<'_>; 11] {
    [
        lesson.id.into(),
        lesson.mailbox.as_str().into(),
        (&lesson.digest).into(),
        lesson.revision.into(),
        Value::Integer(lesson.label.map(|label| label.class as i64)),
        lesson.label.map_or(0, |label| label.source as i64).into(),
        lesson.arrived.into(),
        lesson.taught.into(),
        Value::Float(lesson.before.map(|score| score.points)),
        Value::Float(lesson.before.map(|score| score.margin.into())),
        lesson.alias.into(),
    ]
}
