//! Connects and logs in. No secret is sent before the server's certificate has been verified.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use async_imap::{Authenticator, Client, Session};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_rustls::rustls::pki_types::ServerName;
use tokio_rustls::rustls::{ClientConfig, RootCertStore};

use super::account::{Account, Secret};

pub(super) type Secured = Session<TlsStream<TcpStream>>;

/// The server turned the login down. Trying again at once could get the account locked.
#[derive(Debug)]
pub(super) struct LoginRefused(String);

impl std::fmt::Display for LoginRefused {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "the server refused the login ({}); check the user and the password", self.0)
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

fn connector(account: &Account) -> Result<TlsConnector> {
    let found = match &account.ca_file {
        Some(path) => rustls_native_certs::load_certs_from_paths(Some(path), None),
        None => rustls_native_certs::load_native_certs(),
    };
    let mut roots = RootCertStore::empty();
    if roots.add_parsable_certificates(found.certs).0 == 0 {
        let cause = found.errors.first().map_or(String::new(), |cause| format!(" ({cause})"));
        bail!(
            "there is no certificate to trust{cause}; install ca-certificates, or name a PEM file as ca_file"
        );
    }
    #[expect(
        deprecated,
        reason = "ring has no post-quantum key exchange, but it is small and quick to build"
    )]
    let provider = Arc::new(tokio_rustls::rustls::crypto::ring::default_provider());
    let config =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    Ok(Arc::new(config.with_root_certificates(roots).with_no_client_auth()).into())
}

pub(super) async fn log_in(account: &Account) -> Result<Secured> {
    let (secret, connector) = (account.secret().await?, connector(account)?);
    let name = ServerName::try_from(account.host.clone()).context("its host is not a host name")?;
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
    let remedy = "check the host, the port and starttls; for a private authority, name its certificate as ca_file";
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
