//! Reads an index of labelled mail.
//!
//! A line is `LABEL PATH`. With tabs between the columns it may go on with `MAILBOX CLIENT HELO SENDER`,
//! any of which may be empty or left off at the end.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::config::resolve;
use crate::features::Envelope;
use crate::model::Class;
use crate::store::MailboxName;
use crate::text_file::quoted;

/// The label of a message that a mailbox's owner wrote.
pub(super) const SENT: &str = "sent";

/// A file of mail, with what is known about it.
pub(super) struct Entry {
    pub path: PathBuf,
    pub label: String,
    pub mailbox: Option<MailboxName>,
    pub envelope: Option<Envelope>,
}

impl Entry {
    /// A file of which only the label is known.
    pub fn new(path: PathBuf, label: &str) -> Self {
        Self { path, label: label.into(), mailbox: None, envelope: None }
    }

    /// Whether it only says whom its mailbox has written to, and is neither scored nor taught.
    pub fn is_sent(&self) -> bool {
        self.mailbox.is_some() && self.label == SENT
    }
}

/// A line's `LABEL PATH`, and the columns after that.
fn split_columns(line: &str) -> (&str, Vec<&str>) {
    // Several tabs may stand between the label and the path, to line the paths up.
    let path = line.split_once('\t').map_or("", |(_, rest)| rest.trim_start());
    match path.split_once('\t') {
        Some((_, more)) => {
            (&line[..line.len() - more.len()], more.split('\t').map(str::trim).collect())
        }
        None => (line, Vec::new()),
    }
}

/// The envelope in the columns `CLIENT HELO SENDER`, unless they are all empty.
fn read_envelope(columns: &[&str]) -> Result<Option<Envelope>> {
    ensure!(
        columns.len() <= 3,
        "it has more than the columns `LABEL PATH MAILBOX CLIENT HELO SENDER`"
    );
    let column = |number: usize| columns.get(number).copied().filter(|text| !text.is_empty());
    let address = column(0).map(|text| {
        text.parse().with_context(|| format!("the client {:?} is not an IP address", quoted(text)))
    });
    let envelope = Envelope {
        address: address.transpose()?,
        helo: column(1).unwrap_or_default().into(),
        sender: column(2).map(Into::into),
        ..Envelope::default()
    };
    Ok(Some(envelope).filter(|envelope| *envelope != Envelope::default()))
}

/// A line's label, in lower case, and its path. A label with spaces is quoted or ends at a tab.
fn split_entry(line: &str) -> (String, &str) {
    let is_gap = |c: char| c.is_whitespace() || matches!(c, ',' | ';');
    let in_quotes = line.strip_prefix('"').and_then(|rest| rest.split_once('"'));
    let split = in_quotes.or_else(|| line.split_once('\t')).or_else(|| line.split_once(is_gap));
    let (label, path) = split.unwrap_or((line, ""));
    let label = label.trim_matches(is_gap).trim_end_matches(':');
    (label.to_lowercase(), path.trim_matches(is_gap).trim_matches(['"', '\'']))
}

/// The files that an index lists, in its order.
pub(super) fn read_index(index: &Path, lines: &[(usize, &str)]) -> Result<Vec<Entry>> {
    // Among spam and ham, a stray label is a typing error, and not a third class.
    let is_plain_line = |line: &str| {
        let label = split_entry(line).0;
        Class::named(&label).is_some() || (label == SENT && !split_columns(line).1.is_empty())
    };
    let plain = lines.iter().filter(|(_, line)| is_plain_line(line)).count();
    let is_plain =
        plain > 0 && lines.len() - plain <= (lines.len() / 20).max(lines.len().min(30) / 10).max(1);
    let entry = |&(number, line): &(usize, &str)| {
        let (start, more) = split_columns(line);
        let (label, path) = split_entry(start);
        if label.is_empty() || path.is_empty() || (is_plain && !is_plain_line(line)) {
            let expected = if is_plain { "`spam PATH` or `ham PATH`" } else { "`LABEL PATH`" };
            bail!("line {number}: expected {expected}, found {:?}", quoted(line));
        }
        let beside = |path: &str| resolve(index.parent().unwrap_or(Path::new("")), Path::new(path));
        let found = [beside(path), beside(&path.replace('\\', "/"))]
            .into_iter()
            .find(|path| path.is_file());
        let missing = || {
            let file = beside(quoted(path));
            format!(
                "line {number}: there is no file {}; a line is `LABEL PATH`, or in a LIBSVM file `1 3:0.25 7:1`",
                file.display()
            )
        };
        let envelope = read_envelope(more.get(1..).unwrap_or_default());
        Ok(Entry {
            path: found.with_context(missing)?,
            label,
            mailbox: more.first().and_then(|name| MailboxName::new(name)),
            envelope: envelope.with_context(|| format!("line {number}"))?,
        })
    };
    lines.iter().map(entry).collect()
}
