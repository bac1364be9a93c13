//! The IMAP commands that we use (RFC 3501, 2177, 4315, 6851 and 7162).
//!
//! async-imap's own commands take a refused FETCH for an empty one, which here would mean that every
//! message has gone. So it only sends and parses, and each command's outcome is checked here.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use async_imap::imap_proto::rfc4315::UidSetMember;
use async_imap::imap_proto::{
    AttributeValue, Capability, MailboxDatum, Response, ResponseCode, Status,
};
use tokio::time::timeout;

use super::Account;
use super::connect::{Secured, log_in};
use crate::lessons::{Flags, Time};

/// A server that owes an answer and is silent for this long is taken for lost.
const SILENCE: Duration = Duration::from_secs(30);
/// One FETCH asks for this much of a message. The first piece is enough for its identity.
pub(super) const PIECE_BYTES: u32 = 1 << 20;

/// The server refused a command. The connection is still good.
#[derive(Debug)]
pub(super) struct Refused(String);

impl std::fmt::Display for Refused {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(out)
    }
}

impl std::error::Error for Refused {}

/// What a FETCH said of one message.
#[derive(Clone, Debug, Default)]
pub(super) struct Fetched {
    pub uid: u32,
    pub flags: Option<Flags>,
    pub arrived: Option<Time>,
    pub size: u32,
    pub bytes: Option<Vec<u8>>,
}

/// The folder that is open.
#[derive(Clone, Debug, Default)]
pub(super) struct Opened {
    name: String,
    is_writable: bool,
    pub validity: u32,
    pub exists: u32,
    /// Its highest mod-sequence when it was opened, if the server keeps them.
    pub modseq: Option<u64>,
}

pub(super) struct Connection {
    session: Secured,
    capabilities: Vec<String>,
    opened: Option<Opened>,
    /// The open folder has changed since this was last cleared.
    pub has_news: bool,
    /// The folder that the server flags as Junk.
    pub official_junk: Option<String>,
    /// A command was left unfinished, so answers no longer match questions.
    is_lost: bool,
}

/// A folder's name as a quoted string. One that cannot be quoted is refused.
pub(super) fn quoted(name: &str) -> Result<String> {
    if name.contains(['\r', '\n', '\0']) {
        bail!(Refused(format!("the folder {name:?} has a name that IMAP cannot quote")));
    }
    Ok(format!("\"{}\"", name.replace('\\', "\\\\").replace('"', "\\\"")))
}

impl Connection {
    pub async fn open(account: &Account) -> Result<Self> {
        let session =
            timeout(2 * SILENCE, log_in(account)).await.context("the server does not answer")??;
        let (mut connection, mut capabilities) = (
            Self {
                session,
                capabilities: Vec::new(),
                opened: None,
                has_news: false,
                official_junk: None,
                is_lost: false,
            },
            Vec::new(),
        );
        let note = |response: &Response<'_>| {
            let Response::Capabilities(listed) = response else { return };
            for capability in listed {
                if let Capability::Atom(name) = capability {
                    capabilities.push(name.to_ascii_uppercase());
                }
            }
        };
        connection.run("CAPABILITY", note).await?;
        Ok(Self { capabilities, ..connection })
    }

    pub fn can(&self, capability: &str) -> bool {
        self.capabilities.iter().any(|known| known == capability)
    }

    /// Runs a command, and shows `each` every response to it, the last one too.
    pub async fn run(&mut self, command: &str, each: impl FnMut(&Response<'_>)) -> Result<()> {
        self.send(command).await?;
        self.finish(command, each).await
    }

    async fn send(&mut self, command: &str) -> Result<()> {
        anyhow::ensure!(!std::mem::replace(&mut self.is_lost, true), "the connection was lost");
        Ok(timeout(SILENCE, self.session.run_command(command))
            .await
            .context("the server takes no command")?
            .map(drop)?)
    }

    /// Reads one response, and notes what it says of the open folder.
    async fn read<T>(&mut self, look: impl FnOnce(&Response<'_>) -> T) -> Result<T> {
        // The parser's own error quotes what it could not read, which may be somebody's mail.
        let unreadable = |cause: std::io::Error| {
            anyhow::anyhow!("cannot read from the server: {}", cause.kind())
        };
        let response = self
            .session
            .read_response()
            .await
            .map_err(unreadable)?
            .context("the server hung up")?;
        match (response.parsed(), &mut self.opened) {
            (Response::MailboxData(MailboxDatum::Exists(count)), Some(opened)) => {
                (opened.exists, self.has_news) = (*count, true)
            }
            (Response::Expunge(_), Some(opened)) => {
                (opened.exists, self.has_news) = (opened.exists.saturating_sub(1), true)
            }
            (Response::Data { outcome, .. }, Some(opened)) => match outcome.code {
                Some(ResponseCode::UidValidity(validity)) => opened.validity = validity,
                Some(ResponseCode::HighestModSeq(modseq)) => {
                    _ = opened.modseq.get_or_insert(modseq)
                }
                _ => {}
            },
            _ => {}
        }
        Ok(look(response.parsed()))
    }

    async fn finish(&mut self, command: &str, mut each: impl FnMut(&Response<'_>)) -> Result<()> {
        loop {
            let look = |response: &Response<'_>| {
                each(response);
                let Response::Done { status, outcome, .. } = response else { return None };
                let refusal = || {
                    Refused(format!(
                        "the server refused {command:.60}: {}",
                        outcome.information.as_deref().unwrap_or_default()
                    ))
                };
                Some(if *status == Status::Ok { Ok(()) } else { Err(refusal()) })
            };
            if let Some(outcome) =
                timeout(SILENCE, self.read(look)).await.context("the server has gone silent")??
            {
                self.is_lost = false;
                return Ok(outcome?);
            }
        }
    }

    /// Opens a folder unless it is open, read-only unless it has to be writable.
    pub async fn open_folder(&mut self, name: &str, is_writable: bool) -> Result<Opened> {
        if self
            .opened
            .as_ref()
            .is_none_or(|opened| opened.name != name || (is_writable && !opened.is_writable))
        {
            let command =
                format!("{} {}", if is_writable { "SELECT" } else { "EXAMINE" }, quoted(name)?);
            self.opened = Some(Opened { name: name.into(), is_writable, ..Opened::default() });
            self.run(&command, |_| ()).await.inspect_err(|_| self.opened = None)?;
        }
        self.opened.clone().context("no folder is open")
    }

    /// Opens a folder read-only, as it is now. One that is open already may be behind.
    pub async fn reopen_folder(&mut self, name: &str) -> Result<Opened> {
        self.opened = None;
        self.open_folder(name, false).await
    }

    /// Fetches items of these messages in the open folder.
    pub async fn fetch(&mut self, uids: &str, items: &str) -> Result<HashMap<u32, Fetched>> {
        self.run_fetch(&format!("UID FETCH {uids} (UID {items})")).await
    }

    /// The flags of the open folder's messages that are new or have changed since a mod-sequence. Nothing,
    /// if any came or went meanwhile.
    pub async fn fetch_changed(&mut self, since: u64) -> Result<Option<HashMap<u32, Fetched>>> {
        let had_news = std::mem::take(&mut self.has_news);
        let changed =
            self.run_fetch(&format!("UID FETCH 1:* (UID FLAGS) (CHANGEDSINCE {since})")).await?;
        let is_steady = !self.has_news;
        self.has_news |= had_news;
        Ok(is_steady.then_some(changed))
    }

    async fn run_fetch(&mut self, command: &str) -> Result<HashMap<u32, Fetched>> {
        let mut found: HashMap<u32, Fetched> = HashMap::new();
        let note = |response: &Response<'_>| {
            let Response::Fetch(_, attributes) = response else { return };
            let uid = attributes.iter().find_map(|attribute| {
                if let AttributeValue::Uid(uid) = attribute { Some(*uid) } else { None }
            });
            if let Some(uid) = uid {
                attributes.iter().for_each(|attribute| {
                    found
                        .entry(uid)
                        .or_insert(Fetched { uid, ..Fetched::default() })
                        .note(attribute)
                });
            }
        };
        self.run(command, note).await?;
        Ok(found)
    }

    /// The open folder's highest UID, or 0 if it is empty.
    pub async fn newest_uid(&mut self) -> Result<u32> {
        if self.opened.as_ref().is_none_or(|opened| opened.exists == 0) {
            return Ok(0);
        }
        Ok(self.fetch("*", "FLAGS").await?.into_keys().max().unwrap_or(0))
    }

    /// Fetches the piece of these messages that begins at an offset, and leaves them unread.
    pub async fn peek(&mut self, uids: &[u32], offset: usize) -> Result<HashMap<u32, Fetched>> {
        let list: Vec<_> = uids.iter().map(u32::to_string).collect();
        self.fetch(&list.join(","), &format!("BODY.PEEK[]<{offset}.{PIECE_BYTES}>")).await
    }

    /// Moves a message out of the open folder. Returns its new UID validity and UID, if the server says.
    pub async fn move_message(&mut self, uid: u32, target: &str) -> Result<Option<(u32, u32)>> {
        let (mut copied, can_move) = (None, self.can("MOVE"));
        let note = |response: &Response<'_>| {
            if let Response::Done { outcome, .. } | Response::Data { outcome, .. } = response
                && let Some(ResponseCode::CopyUid(validity, _, new)) = &outcome.code
                && let [UidSetMember::Uid(new)] = new[..]
            {
                copied = Some((*validity, new));
            }
        };
        self.run(
            &format!("UID {} {uid} {}", if can_move { "MOVE" } else { "COPY" }, quoted(target)?),
            note,
        )
        .await?;
        if !can_move {
            self.run(&format!("UID STORE {uid} +FLAGS.SILENT (\\Deleted)"), |_| ()).await?;
            // A plain EXPUNGE would also take whatever the owner has marked, so without UIDPLUS the mark stays.
            if self.can("UIDPLUS") {
                self.run(&format!("UID EXPUNGE {uid}"), |_| ()).await?;
            }
        }
        Ok(copied)
    }

    /// Waits until the open folder changes or `until` ends, with IDLE if the server has it.
    pub async fn wait(&mut self, until: impl Future<Output = ()>) -> Result<()> {
        if self.has_news {
            return Ok(());
        } else if !self.can("IDLE") {
            until.await;
            return self.run("NOOP", |_| ()).await;
        }
        self.send("IDLE").await?;
        let answer = |response: &Response<'_>| match response {
            Response::Continue(_) => Some(true),
            Response::Done { .. } => Some(false),
            _ => None,
        };
        loop {
            match timeout(SILENCE, self.read(answer))
                .await
                .context("the server has gone silent")??
            {
                Some(true) => break,
                Some(false) => {
                    self.capabilities.retain(|capability| capability != "IDLE");
                    self.is_lost = false;
                    return Ok(());
                }
                None => {}
            }
        }
        let mut until = std::pin::pin!(until);
        while !self.has_news {
            tokio::select! {
                outcome = self.read(|_| ()) => outcome?,
                () = &mut until => break,
            }
        }
        timeout(SILENCE, self.session.run_command_untagged("DONE"))
            .await
            .context("the server takes no command")??;
        self.finish("IDLE", |_| ()).await
    }
}

impl Fetched {
    fn note(&mut self, attribute: &AttributeValue<'_>) {
        match attribute {
            AttributeValue::Flags(names) => {
                let has = |flag: &str| names.iter().any(|name| name.eq_ignore_ascii_case(flag));
                let keyword = Flags::keyword_among(names.iter().map(AsRef::as_ref));
                self.flags = Some(Flags {
                    seen: has("\\Seen"),
                    answered: has("\\Answered"),
                    deleted: has("\\Deleted"),
                    keyword,
                });
            }
            // `2-Jan-2027 10:00:00 +0100` is a mail's date but for its first two hyphens.
            AttributeValue::InternalDate(date) => {
                self.arrived = mailparse::dateparse(&date.trim().replacen('-', " ", 2)).ok()
            }
            AttributeValue::Rfc822Size(size) => self.size = *size,
            AttributeValue::BodySection { data, .. } => {
                self.bytes = data.as_ref().map(|data| data.to_vec())
            }
            _ => {}
        }
    }
}
