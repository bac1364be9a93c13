//! Runs IMAP commands one at a time, and checks how each one ends (RFC 3501, 2177, 4315 and 6851).
//!
//! Once the server has throttled us, no further command is sent.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use imap_proto::rfc4315::UidSetMember;
use imap_proto::{Capability, MailboxDatum, Response, ResponseCode, Status};
use tokio::time::timeout;

use super::Account;
use super::budget::Budget;
use super::connect::{Secured, log_in};
use super::refusal::{Refused, Throttled};
use crate::engine::now;

/// A server that owes an answer and is silent for this long is taken for lost.
const SILENCE: Duration = Duration::from_secs(30);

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
    wire: Secured,
    capabilities: Vec<String>,
    /// The server is Microsoft's, which lists calendars and address books as folders.
    pub is_exchange: bool,
    pub opened: Option<Opened>,
    /// The open folder has changed since this was last cleared.
    pub has_news: bool,
    /// The folder that the server flags as Junk.
    pub official_junk: Option<String>,
    /// Gmail's All Mail, under the name that it has in the account's language.
    pub all_mail: Option<String>,
    pub budget: Budget,
    /// How many responses to the last command could not be read.
    pub unreadable: usize,
    /// How many FETCH commands the server has refused since it last answered one.
    pub refused_fetches: usize,
    throttled: Option<Throttled>,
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
        let (wire, greeting) =
            timeout(2 * SILENCE, log_in(account)).await.context("the server does not answer")??;
        let mut connection = Self {
            wire,
            capabilities: Vec::new(),
            is_exchange: greeting.contains("Microsoft Exchange"),
            opened: None,
            has_news: false,
            official_junk: None,
            all_mail: None,
            budget: Budget::new(account.daily_download_bytes()),
            unreadable: 0,
            refused_fetches: 0,
            throttled: None,
            is_lost: false,
        };
        let mut capabilities = Vec::new();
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

    /// How many messages the server handles in one command, if it has a limit (RFC 9738).
    pub fn message_limit(&self) -> Option<u32> {
        let limit = |capability: &String| capability.strip_prefix("MESSAGELIMIT=")?.parse().ok();
        self.capabilities.iter().find_map(limit).filter(|&limit| limit > 0)
    }

    /// Runs a command, and shows `each` every response to it, the last one too.
    pub async fn run(&mut self, command: &str, each: impl FnMut(&Response<'_>)) -> Result<()> {
        self.send(command).await?;
        self.finish(command, each).await
    }

    async fn send(&mut self, command: &str) -> Result<()> {
        self.throttled.clone().map_or(Ok(()), Err)?;
        ensure!(!std::mem::replace(&mut self.is_lost, true), "the connection was lost");
        self.unreadable = 0;
        timeout(SILENCE, self.wire.send(command)).await.context("the server takes no command")?
    }

    /// Reads one response to a command, and notes what it says of the open folder.
    async fn read(&mut self, command: &str) -> Result<Response<'static>> {
        let response = loop {
            let received = self.wire.receive().await?;
            self.budget.spend(received.bytes, now());
            match received.response {
                Some(response) => break response,
                None => self.unreadable += 1,
            }
        };
        if let Response::Done { status, outcome, .. } | Response::Data { status, outcome } =
            &response
            && *status != Status::Ok
        {
            let words = outcome.information.as_deref().unwrap_or_default();
            if let Some(throttled) = Throttled::from_words(words, command) {
                bail!(self.throttled.insert(throttled).clone());
            }
            ensure!(*status != Status::Bye, "the server hung up: {words}");
        }
        match (&response, &mut self.opened) {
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
        Ok(response)
    }

    async fn read_in_time(&mut self, command: &str) -> Result<Response<'static>> {
        timeout(SILENCE, self.read(command)).await.context("the server has gone silent")?
    }

    async fn finish(&mut self, command: &str, mut each: impl FnMut(&Response<'_>)) -> Result<()> {
        loop {
            let response = self.read_in_time(command).await?;
            each(&response);
            if let Response::Done { status, outcome, .. } = response {
                self.is_lost = false;
                let words = outcome.information.unwrap_or_default();
                let refusal = || Refused(format!("the server refused {command:.60}: {words}"));
                ensure!(status == Status::Ok, refusal());
                return Ok(());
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
            let mut has_count = false;
            let note = |response: &Response<'_>| {
                has_count |= matches!(response, Response::MailboxData(MailboxDatum::Exists(_)))
            };
            self.run(&command, note).await.inspect_err(|_| self.opened = None)?;
            // Without these two it would look empty, or renumbered.
            if self.opened.take_if(|opened| !has_count || opened.validity == 0).is_some() {
                bail!(Refused(format!("the server's answer to {command:.60} is incomplete")));
            }
        }
        self.opened.clone().context("no folder is open")
    }

    /// Opens a folder read-only, as it is now. One that is open already may be behind.
    pub async fn reopen_folder(&mut self, name: &str) -> Result<Opened> {
        self.opened = None;
        self.open_folder(name, false).await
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
        loop {
            match self.read_in_time("IDLE").await? {
                Response::Continue(_) => break,
                Response::Done { .. } => {
                    self.capabilities.retain(|capability| capability != "IDLE");
                    self.is_lost = false;
                    return Ok(());
                }
                _ => {}
            }
        }
        let mut until = std::pin::pin!(until);
        while !self.has_news {
            tokio::select! {
                outcome = self.read("IDLE") => drop(outcome?),
                () = &mut until => break,
            }
        }
        timeout(SILENCE, self.wire.send_line("DONE"))
            .await
            .context("the server takes no command")??;
        self.finish("IDLE", |_| ()).await
    }
}
