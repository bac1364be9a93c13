//! Connects and logs in. No secret is sent before the server's certificate has been verified.

use anyhow::{Context, Result, anyhow, ensure};
use async_imap::{Authenticator, Client, Session};
use tokio::net::TcpStream;
use tokio_rustls::client::TlsStream;

use super::account::{Account, Secret};
use super::trust::connector;

pub(super) type Secured = Session<TlsStream<TcpStream>>;

/// The server turned the login down. Trying again at once could get the account locked.
#[derive(Debug)]
pub(super) struct LoginRefused(String);

impl std::fmt::Display for LoginRefused {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        // async-imap gives the server's words inside the debug form of its whole reply.
        let words = self
            .0
            .split_once("Some(\"")
            .map_or(&*self.0, |(_, words)| words.trim_end_matches(['"', ')']));
        write!(
            out,
            "the server refused the login ({words}); check the user and the password, and reload"
        )
    }
}

impl std::error::Error for LoginRefused {}

/// A SASL mechanism that has one thing to say.
struct Once(String);

impl Authenticator for Once {
    type Response = String;

    fn process(&mut self, _: &[u8]) -> String {
        std::mem::take(&mut self.0)
    }
}

pub(super) async fn log_in(account: &Account) -> Result<Secured> {
    let (secret, connector) = (account.secret().await?, connector(account)?);
    let name = account.server_name()?;
    let mut stream = TcpStream::connect((account.host.as_str(), account.port()))
        .await
        .context("cannot connect")?;
    stream.set_nodelay(true)?;
    if account.uses_starttls() {
        let mut plain = Client::new(stream);
        ensure!(plain.read_response().await?.is_some(), "the server hung up");
        plain
            .run_command_and_check_ok("STARTTLS", None)
            .await
            .context("the server refuses STARTTLS")?;
        // Whatever else was sent in the clear is dropped with the old client's buffer.
        stream = plain.into_inner();
    }
    let remedy = "check the host, the port and starttls; for a private authority or a self-signed certificate, name that as ca_file";
    let mut client = Client::new(
        connector
            .connect(name, stream)
            .await
            .map_err(|cause| anyhow!("TLS failed: {cause}; {remedy}"))?,
    );
    if !account.uses_starttls() {
        ensure!(client.read_response().await?.is_some(), "the server hung up");
    }
    let user = &account.user;
    let session = match secret {
        Secret::Token(token) => {
            client
                .authenticate(
                    "XOAUTH2",
                    Once(format!("user={user}\x01auth=Bearer {token}\x01\x01")),
                )
                .await
        }
        // LOGIN works everywhere, but its quoted strings are for ASCII only.
        Secret::Password(password) if password.is_ascii() && user.is_ascii() => {
            client.login(user, password).await
        }
        Secret::Password(password) => {
            client.authenticate("PLAIN", Once(format!("\0{user}\0{password}"))).await
        }
    };
    session.map_err(|(cause, _)| match cause {
        async_imap::error::Error::No(reason) if !reason.contains("UNAVAILABLE") => {
            LoginRefused(reason).into()
        }
        other => anyhow!("cannot log in: {other}"),
    })
}
