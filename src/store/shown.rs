//! The mail that may be shown: that of recent verdicts and of lessons, unless its owner has deleted it.
//!
//! The views in `migrations` decide that from the mailboxes' records, so a deletion counts once it is seen.

use std::collections::HashMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use sqlx::Row;
use sqlx::any::AnyRow;

use super::lessons::label_in;
use super::mailbox_name::MailboxName;
use super::value::{Value, decoded, digest_in};
use super::verdicts::score_in;
use super::{Counter, PackedMessage, Store};
use crate::lessons::{Label, Role, Source, Time};
use crate::message::Digest;
use crate::model::{Class, Score};

/// All the mail is listed this many messages at a time.
const PAGE: i64 = 5000;

/// The number of a verdict or of a lesson.
pub type MailId = i64;

/// A message that may be shown, without its parsed message.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mail {
    /// Its number.
    pub id: MailId,
    /// Whose it is; `None` for nobody's.
    pub mailbox: Option<MailboxName>,
    /// Which message it is.
    pub digest: Digest,
    /// When it came.
    pub arrived: Time,
    /// Its lesson's label.
    pub label: Option<Label>,
    /// The score of its verdict, and the way by which it came.
    pub verdict: Option<(Score, String)>,
}

impl Mail {
    /// What it was taught as, or else what it was called.
    pub fn class(&self) -> Class {
        let is_spam = self.verdict.as_ref().is_some_and(|(score, _)| score.is_spam());
        self.label.map_or(Class::BOTH[usize::from(is_spam)], |label| label.class)
    }

    /// Changes if the message or its class does.
    pub fn stamp(&self) -> u64 {
        (u128::from_le_bytes(self.digest.0) as u64) << 1 | self.class() as u64
    }
}

/// How far the store has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    /// No verdict has a higher number.
    pub last_id: MailId,
    /// The newest change to the lessons.
    pub revision: i64,
    /// Differs for each store, and changes with each erasure.
    pub era: [i64; 2],
}

/// Which recent verdicts to list.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// Only those in this mailbox.
    pub mailbox: Option<MailboxName>,
    /// Only those that called the message this.
    pub class: Option<Class>,
    /// Only those with lower numbers.
    pub before: Option<MailId>,
}

/// A query for the columns that [`mail`] reads. A lesson has no points and no entrance.
macro_rules! shown {
    (verdicts $rest:literal) => {
        concat!(
            "SELECT id, mailbox, digest, at AS arrived, class, source, points, required, entrance ",
            "FROM shown_verdicts ",
            $rest
        )
    };
    (lessons $rest:literal) => {
        concat!(
            "SELECT id, mailbox, digest, arrived, class, source, CAST(NULL AS DOUBLE PRECISION) AS points, ",
            "CAST(NULL AS DOUBLE PRECISION) AS required, CAST(NULL AS TEXT) AS entrance FROM shown_lessons ",
            $rest
        )
    };
}

fn mail(row: &AnyRow) -> Result<Mail> {
    let entrance: Option<String> = row.try_get("entrance")?;
    Ok(Mail {
        id: row.try_get("id")?,
        mailbox: MailboxName::new(row.try_get("mailbox")?),
        digest: digest_in(row, "digest")?,
        arrived: row.try_get("arrived")?,
        label: label_in(row)?,
        verdict: entrance.map(|entrance| anyhow::Ok((score_in(row)?, entrance))).transpose()?,
    })
}

fn numbers(ids: &[MailId]) -> Vec<Value<'static>> {
    ids.iter().map(|&id| id.into()).collect()
}

impl Store {
    async fn select_mail(&self, sql: &'static str, values: &[Value<'_>]) -> Result<Vec<Mail>> {
        self.select(sql, values).await?.iter().map(mail).collect()
    }

    /// Those of these messages that may be shown.
    pub async fn mail(&self, ids: &[MailId]) -> Result<HashMap<MailId, Mail>> {
        let mut found = HashMap::new();
        for sql in [shown!(verdicts "WHERE id IN (..)"), shown!(lessons "WHERE id IN (..)")] {
            let missing = ids.iter().copied().filter(|id| !found.contains_key(id));
            for row in self.select_in(sql, &[], &numbers(&missing.collect::<Vec<_>>())).await? {
                mail(&row).map(|mail| found.insert(mail.id, mail))?;
            }
        }
        Ok(found)
    }

    /// The parsed messages of these messages.
    pub async fn mail_parsed_messages<'a>(
        &self,
        mail: impl IntoIterator<Item = &'a Mail>,
    ) -> Result<HashMap<MailId, PackedMessage>> {
        let (verdicts, lessons): (Vec<_>, Vec<_>) =
            mail.into_iter().partition(|mail| mail.verdict.is_some());
        let [verdicts, lessons] =
            [verdicts, lessons].map(|some| Vec::from_iter(some.iter().map(|mail| mail.id)));
        let mut parsed_messages = self.parsed_messages(&lessons).await?;
        parsed_messages.extend(
            self.parsed_messages_by(
                "SELECT verdict AS id, parsed_message FROM verdict_messages WHERE verdict IN (..)",
                &verdicts,
            )
            .await?,
        );
        Ok(parsed_messages)
    }

    /// The stamp of each message that may be shown.
    pub async fn mail_stamps(&self) -> Result<HashMap<MailId, u64>> {
        let mut stamps = HashMap::new();
        for sql in [
            shown!(verdicts "WHERE id > $1 ORDER BY id LIMIT $2"),
            shown!(lessons "WHERE id > $1 ORDER BY id LIMIT $2"),
        ] {
            let mut after: MailId = 0;
            while let page @ [.., last] =
                &self.select_mail(sql, &[after.into(), PAGE.into()]).await?[..]
            {
                after = last.id;
                stamps.extend(page.iter().map(|mail| (mail.id, mail.stamp())));
            }
        }
        Ok(stamps)
    }

    /// How far the store has come.
    pub async fn progress(&self) -> Result<Progress> {
        let counters = self.counters().await?;
        Ok(Progress {
            era: [counters[Counter::Seed], counters[Counter::Erasures]],
            last_id: counters[Counter::LastId],
            revision: counters[Counter::Revision],
        })
    }

    /// The messages that have had a new verdict or a change to their lesson since then.
    pub async fn mail_changed(&self, since: Progress) -> Result<Vec<MailId>> {
        let sql = "SELECT id FROM kept_verdicts WHERE id > $1 UNION ALL SELECT COALESCE(v.id, l.id) FROM lessons l \
                   LEFT JOIN kept_verdicts v ON v.mailbox = l.mailbox AND v.digest = l.digest WHERE l.revision > $2";
        let rows = self.select(sql, &[since.last_id.into(), since.revision.into()]).await?;
        rows.iter().map(|row| Ok(row.try_get("id")?)).collect()
    }

    /// The newest `most` verdicts of a selection.
    pub async fn recent_verdicts(&self, selection: &Selection, most: i64) -> Result<Vec<Mail>> {
        let [least, limit] = match selection.class {
            Some(Class::Ham) => [f64::MIN, 0.0],
            Some(Class::Spam) => [0.0, f64::MAX],
            None => [f64::MIN, f64::MAX],
        }
        .map(|points| Value::Float(Some(points)));
        let sql = shown!(verdicts "WHERE id < $1 AND ($2 = '' OR mailbox = $2) \
                   AND points - required >= $3 AND points - required < $4 ORDER BY id DESC LIMIT $5");
        let before = selection.before.unwrap_or(MailId::MAX).into();
        self.select_mail(
            sql,
            &[before, Value::mailbox(selection.mailbox.as_deref()), least, limit, most.into()],
        )
        .await
    }

    /// The newest `most` lessons that had a verdict, and the newest `most` that had none.
    pub async fn recent_lessons(&self, most: i64) -> Result<Vec<Mail>> {
        let scored = shown!(verdicts "WHERE class IS NOT NULL ORDER BY id DESC LIMIT $1");
        let mut mail = self.select_mail(scored, &[most.into()]).await?;
        let others = shown!(lessons "ORDER BY id DESC LIMIT $1");
        mail.extend(self.select_mail(others, &[most.into()]).await?);
        Ok(mail)
    }

    /// The `most` verdicts that were least sure, of the messages that nobody has filed or taught.
    pub async fn doubtful_verdicts(&self, most: i64) -> Result<Vec<Mail>> {
        let sql = shown!(verdicts "WHERE class IS NULL OR source < $1 \
                   ORDER BY ABS(points - 2.5), id DESC LIMIT $2");
        self.select_mail(sql, &[(Source::Tidying as i64).into(), most.into()]).await
    }

    /// The newest `most` verdicts on the message with this fingerprint, in any mailbox.
    pub async fn verdicts_by_fingerprint(&self, fingerprint: i64, most: i64) -> Result<Vec<Mail>> {
        let sql = shown!(verdicts "WHERE fingerprint = $1 ORDER BY id + 0 DESC LIMIT $2");
        self.select_mail(sql, &[fingerprint.into(), most.into()]).await
    }

    /// The roles of the folders that hold a message; none if its mailbox is not watched.
    pub async fn places_of(&self, mail: &Mail) -> Result<Vec<Role>> {
        let sql = "SELECT DISTINCT f.role FROM mailboxes b JOIN folders f ON f.mailbox = b.id \
                   JOIN copies c ON c.folder = f.id WHERE b.name = $1 AND c.digest = $2";
        let rows = self
            .select(sql, &[Value::mailbox(mail.mailbox.as_deref()), (&mail.digest).into()])
            .await?;
        // A role may be stored in an old and in a new encoding.
        let mut roles =
            rows.iter().map(|row| decoded(row, "role")).collect::<Result<Vec<Role>>>()?;
        roles.sort_by_key(|&role| role as u8);
        roles.dedup();
        Ok(roles)
    }
}
