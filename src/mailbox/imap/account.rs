//! An IMAP account's settings, and how to fetch its password or token, which the configuration never holds.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use tokio_rustls::rustls::pki_types::ServerName;

use crate::store::Location;

/// A command that gives no secret within this long has failed.
const COMMAND_TIME: Duration = Duration::from_secs(60);
/// A fifth of what Gmail allows, which the owner's mail clients share.
const DAILY_DOWNLOAD_MB: u32 = 500;

/// An account on an IMAP server.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Account {
    /// The server's name, which its certificate must bear.
    pub host: String,
    /// By default 993, or 143 with `starttls`.
    pub port: Option<u16>,
    /// Whether the connection starts plain and is then secured; the default on port 143.
    pub starttls: Option<bool>,
    /// The name to log in with. It also names the mailbox.
    pub user: String,
    /// A file whose first line is the password.
    pub password_file: Option<PathBuf>,
    /// A shell command that prints the password.
    pub password_command: Option<String>,
    /// The name of a systemd credential that holds the password.
    pub password_credential: Option<String>,
    /// A shell command that prints an OAuth 2 access token, for XOAUTH2.
    pub token_command: Option<String>,
    /// The certificates to trust, in PEM, in place of the system's.
    pub ca_file: Option<PathBuf>,
    /// Once this many megabytes have been downloaded in a day, old mail waits for the next.
    pub daily_download_mb: Option<NonZeroU32>,
}

pub(super) enum Secret {
    Password(String),
    Token(String),
}

impl Account {
    /// Says whether the settings make sense.
    pub fn check(&self) -> Result<()> {
        let sources = [&self.password_command, &self.password_credential, &self.token_command];
        ensure!(
            sources.into_iter().flatten().count() + usize::from(self.password_file.is_some()) == 1,
            "the IMAP account {} needs exactly one of password_file, password_command, password_credential and token_command",
            self.user
        );
        self.server_name().map(drop)
    }

    pub(super) fn server_name(&self) -> Result<ServerName<'static>> {
        ServerName::try_from(self.host.clone()).ok().with_context(|| {
            format!("the IMAP host {:?} is not a host name; write the name alone, and a port under `port`", self.host)
        })
    }

    pub(super) fn uses_starttls(&self) -> bool {
        self.starttls.unwrap_or(self.port == Some(143))
    }

    pub(super) fn port(&self) -> u16 {
        self.port.unwrap_or(if self.uses_starttls() { 143 } else { 993 })
    }

    pub(super) fn daily_download_bytes(&self) -> u64 {
        1_000_000 * u64::from(self.daily_download_mb.map_or(DAILY_DOWNLOAD_MB, NonZeroU32::get))
    }

    /// What the store knows it by. The port is left out, since changing that changes no mail.
    pub fn location(&self) -> Location {
        Location::of_account(&self.user, &self.host)
    }

    /// Fetches the secret anew, since passwords change and tokens expire.
    pub(super) async fn secret(&self) -> Result<Secret> {
        let read = |path: &Path| {
            std::fs::read(path)
                .with_context(|| format!("cannot read the password file {}", path.display()))
        };
        let bytes = match (
            self.password_command.as_ref().or(self.token_command.as_ref()),
            &self.password_credential,
            &self.password_file,
        ) {
            (Some(command), ..) => run(command).await?,
            (_, Some(name), _) => {
                let folder = std::env::var_os("CREDENTIALS_DIRECTORY");
                let folder = folder.with_context(|| {
                    format!(
                        "systemd gave no credentials; add LoadCredential={name}:PATH to the unit"
                    )
                })?;
                read(&Path::new(&folder).join(name))?
            }
            (.., Some(path)) => read(path)?,
            _ => bail!("it has no password"),
        };
        let line = crate::store::password_in(&bytes).context("its password or token is empty")?;
        Ok(if self.token_command.is_some() { Secret::Token(line) } else { Secret::Password(line) })
    }
}

async fn run(command: &str) -> Result<Vec<u8>> {
    let mut shell = tokio::process::Command::new("/bin/sh");
    let output = shell
        .args(["-c", command])
        .stdin(Stdio::null())
        .env_remove("MAILWEIR_PASSWORD")
        .kill_on_drop(true)
        .output();
    let output = tokio::time::timeout(COMMAND_TIME, output)
        .await
        .context("the command for its secret did not end")??;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "the command for its secret failed ({}): {}",
        output.status,
        complaint.trim()
    );
    Ok(output.stdout)
}
