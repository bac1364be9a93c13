//! The part of the upgrade from format 1 that SQL cannot do: filling `old_digests` from the blobs.
//!
//! It runs straight after the second migration, so it uses the names that tables and columns had then.
//! A blob that cannot be read gives no keys, and is reported where it is used.

use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::Result;
use sqlx::any::AnyRow;
use sqlx::{AnyConnection, Row};

use crate::message::OldIdentity;
use crate::store::blob::decompress;
use crate::store::format_1::{Reading, Record, key_of};
use crate::store::value::{Value, insertion};

const RECORDS: &str = "SELECT m.mailbox AS position, b.name AS mailbox, m.digest, m.alias, m.record AS blob \
    FROM (SELECT mailbox, digest, alias, record FROM messages WHERE (mailbox, digest) > ($1, $2) \
    ORDER BY mailbox, digest LIMIT 1000) AS m JOIN mailboxes b ON b.id = m.mailbox ORDER BY m.mailbox, m.digest";
const PUT_RECORDS: &str = "INSERT INTO old_digests \
    (mailbox, digest, fingerprint, fingerprint_and_delivery_key, stamp_and_delivery_key) VALUES ..";

/// Of several parsed messages the last counts. A lesson's is the newest, if a client rewrote the message.
const PARSED_MESSAGES: [&str; 3] = [
    "SELECT id AS position, mailbox, digest, alias, reading AS blob \
     FROM kept_verdicts JOIN verdict_readings ON verdict = id WHERE id > $1 AND verdict > $1 ORDER BY id LIMIT 1000",
    "SELECT f.mailbox AS position, b.name AS mailbox, f.digest, m.alias, f.reading AS blob \
     FROM (SELECT mailbox, digest, reading FROM filings WHERE (mailbox, digest) > ($1, $2) \
     ORDER BY mailbox, digest LIMIT 1000) AS f JOIN mailboxes b ON b.id = f.mailbox \
     JOIN messages m ON m.mailbox = f.mailbox AND m.digest = f.digest ORDER BY f.mailbox, f.digest",
    "SELECT id AS position, mailbox, digest, alias, reading AS blob \
     FROM lessons JOIN readings ON lesson = id WHERE id > $1 AND lesson > $1 ORDER BY id LIMIT 1000",
];
const PUT_PARSED_MESSAGES: &str = "INSERT INTO old_digests (mailbox, digest, fingerprint, headers_and_text_key, headers_key) \
    VALUES .. ON CONFLICT (mailbox, digest) DO UPDATE SET \
    headers_and_text_key = excluded.headers_and_text_key, headers_key = excluded.headers_key";

/// The columns that both insertions have.
const COLUMNS: usize = 5;

fn keys_of_record(blob: &[u8], fingerprint: i64) -> Option<[i64; 2]> {
    let record: Record = postcard::from_bytes(blob).ok()?;
    Some([fingerprint, record.stamp].map(|first| key_of(first, record.delivery)))
}

fn keys_of_parsed_message(blob: &[u8], _: i64) -> Option<[i64; 2]> {
    let plain = decompress(blob).ok()?;
    let message = postcard::from_bytes::<Reading<'_>>(&plain).ok()?.message;
    let old = OldIdentity::of(&message.headers.to_owned().into(), message.text);
    Some([old.headers_and_text, old.headers])
}

/// Lists every message of a store of format 1. `done` counts the rows that were read.
pub(super) async fn list_old_digests(write: &mut AnyConnection, done: &AtomicU64) -> Result<()> {
    copy_keys(write, [RECORDS, PUT_RECORDS], keys_of_record, done).await?;
    for select in PARSED_MESSAGES {
        copy_keys(write, [select, PUT_PARSED_MESSAGES], keys_of_parsed_message, done).await?;
    }
    Ok(())
}

async fn copy_keys(
    write: &mut AnyConnection,
    [select, insert]: [&'static str; 2],
    keys: fn(&[u8], i64) -> Option<[i64; 2]>,
    done: &AtomicU64,
) -> Result<()> {
    let (mut position, mut digest) = (0_i64, Vec::<u8>::new());
    loop {
        let query = sqlx::query(select).bind(position).bind(digest);
        let page: Vec<AnyRow> = query.fetch_all(&mut *write).await?;
        let Some(last) = page.last() else { return Ok(()) };
        (position, digest) = (last.try_get("position")?, last.try_get("digest")?);
        let mut values = Vec::new();
        for row in &page {
            let fingerprint = row.try_get("alias")?;
            let Some([first, second]) = keys(row.try_get("blob")?, fingerprint) else { continue };
            values.push(Value::Text(row.try_get("mailbox")?));
            values.push(Value::Blob(row.try_get::<&[u8], _>("digest")?.into()));
            values.extend([fingerprint, first, second].map(Value::from));
        }
        for rows in values.chunks(Value::rows_at_once(COLUMNS) * COLUMNS) {
            insertion(insert, COLUMNS, rows).execute(&mut *write).await?;
        }
        done.fetch_add(page.len() as u64, Ordering::Relaxed);
    }
}
