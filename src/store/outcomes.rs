//! Joins the kept verdicts with what people did afterwards, for `mailweir report`.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use sqlx::Row;
use sqlx::any::AnyRow;

use super::value::{class_of, decoded};
use super::{MailId, MailboxName, Store};
use crate::lessons::{Flags, Time};
use crate::model::Class;

/// Only this many of the newest disagreements are listed.
const MAX_LISTED: i64 = 20;

/// A query on `outcomes`, which has a row for each counted verdict since `$1`.
///
/// A lesson that was reported, or taught without a mailbox, holds for every mailbox. Where people differ, ham wins.
/// Mail that another filter junks is learned at once, so in a dry run its copies in other mailboxes get the
/// first copy's verdict. Otherwise we would be credited with that filter's work.
macro_rules! on_outcomes {
    ($query:literal) => {
        sql!(
            "WITH judged AS (SELECT fingerprint, \
               CASE WHEN id IN (SELECT lesson FROM reported) THEN '' ELSE mailbox END AS owner, MIN(class) AS class \
               FROM lessons WHERE class IS NOT NULL AND is_report = 0 AND taught >= $1 AND source >= " TIDYING " GROUP BY 1, 2), \
             judged_anywhere AS (SELECT fingerprint, MIN(class) AS by_anyone, \
               MIN(CASE WHEN owner = '' THEN class END) AS for_all FROM judged GROUP BY fingerprint), \
             first_junked AS (SELECT fingerprint, MIN(id) AS id FROM kept_verdicts \
               WHERE is_dry_run = 1 AND other_class = " SPAM " GROUP BY fingerprint), \
             outcomes AS (SELECT v.id, v.at, v.mailbox, v.domain, v.is_dry_run, v.other_class AS other, \
               CASE WHEN v.is_dry_run = 1 AND v.other_class = " SPAM " \
                 THEN (SELECT our_class FROM kept_verdicts WHERE id = e.id) ELSE v.our_class END AS ours, \
               COALESCE(j.class, CASE WHEN v.mailbox = '' THEN a.by_anyone ELSE a.for_all END) AS judged, \
               CASE WHEN v.is_dry_run = 1 AND v.our_class = " SPAM " AND v.other_class = " HAM " THEN (\
                 SELECT c.flags FROM mailboxes b CROSS JOIN messages m CROSS JOIN folders f CROSS JOIN copies c \
                 WHERE b.name = v.mailbox AND m.mailbox = b.id AND m.digest = v.digest AND m.is_deleted = 0 \
                 AND f.mailbox = b.id AND c.folder = f.id AND c.digest = v.digest LIMIT 1) END AS flags \
               FROM kept_verdicts v \
               LEFT JOIN judged j ON j.fingerprint = v.fingerprint AND j.owner = v.mailbox \
               LEFT JOIN judged_anywhere a ON a.fingerprint = v.fingerprint \
               LEFT JOIN first_junked e ON e.fingerprint = v.fingerprint \
               WHERE v.at >= $1 AND v.our_class IS NOT NULL) "
            $query
        )
    };
}

/// What a report counts of a verdict.
#[derive(Clone, Debug)]
pub struct Counted {
    /// The recipients' domain, or empty text.
    pub domain: String,
    pub ours: Class,
    /// What another filter called the message, if that can be told.
    pub other: Option<Class>,
    pub is_dry_run: bool,
}

/// What the filters and the users have made of a message.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Opinions {
    pub ours: Class,
    pub other: Option<Class>,
    /// What someone has moved or taught it as.
    ///
    /// What a dry run calls spam stays in the Inbox, where nobody can rescue it. So it counts as ham
    /// here if its owner has read it and still has it.
    pub users: Option<Class>,
    pub is_dry_run: bool,
}

/// The messages of one domain that have the same opinions.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Group {
    pub domain: String,
    pub opinions: Opinions,
    pub messages: u64,
    /// When the oldest came.
    pub first: Time,
}

/// A message on which the two filters disagree.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Disagreement {
    pub id: MailId,
    pub arrived: Time,
    pub mailbox: Option<MailboxName>,
    pub opinions: Opinions,
}

/// What became of the mail of some period.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outcomes {
    pub groups: Vec<Group>,
    /// Newest first.
    pub disagreements: Vec<Disagreement>,
}

fn opinions_in(row: &AnyRow) -> Result<Opinions> {
    let optional = |column| -> Result<_> {
        row.try_get::<Option<i64>, _>(column)?.map(|_| class_of(row, column)).transpose()
    };
    let flags = row.try_get::<Option<&[u8]>, _>("flags")?.map(|_| decoded::<Flags>(row, "flags"));
    let is_kept = |flags: Flags| flags.seen && flags.keyword != Some(Class::Spam);
    Ok(Opinions {
        ours: class_of(row, "ours")?,
        other: optional("other")?,
        users: optional("judged")?
            .or(flags.transpose()?.is_some_and(is_kept).then_some(Class::Ham)),
        is_dry_run: row.try_get::<i64, _>("is_dry_run")? != 0,
    })
}

impl Store {
    /// What became of the mail that came since a time.
    pub async fn outcomes(&self, since: Time) -> Result<Outcomes> {
        let sql = on_outcomes!(
            "SELECT domain, ours, other, judged, flags, is_dry_run, COUNT(*) AS messages, MIN(at) AS oldest \
             FROM outcomes GROUP BY 1, 2, 3, 4, 5, 6"
        );
        let group = |row: &AnyRow| {
            Ok(Group {
                domain: row.try_get("domain")?,
                opinions: opinions_in(row)?,
                messages: row.try_get::<i64, _>("messages")? as u64,
                first: row.try_get("oldest")?,
            })
        };
        let groups =
            self.select(sql, &[since.into()]).await?.iter().map(group).collect::<Result<_>>()?;

        let sql =
            on_outcomes!("SELECT * FROM outcomes WHERE ours <> other ORDER BY id DESC LIMIT $2");
        let disagreement = |row: &AnyRow| {
            Ok(Disagreement {
                id: row.try_get("id")?,
                arrived: row.try_get("at")?,
                mailbox: MailboxName::new(row.try_get("mailbox")?),
                opinions: opinions_in(row)?,
            })
        };
        let rows = self.select(sql, &[since.into(), MAX_LISTED.into()]).await?;
        Ok(Outcomes {
            groups,
            disagreements: rows.iter().map(disagreement).collect::<Result<_>>()?,
        })
    }
}
