//! Connects and logs in. No secret is sent before the server's certificate has been verified.

use anyhow::{Context, Result, anyhow, bail};
use encodify::base64;
use imap_proto::{Response, Status};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::client::TlsStream;

use super::account::{Account, Secret};
use super::connection::quoted;
use super::refusal::login_failure;
use super::trust::connector;
use super::wire::Wire;

pub(super) type Secured = Wire<TlsStream<TcpStream>>;

/// Reads the server's greeting, and returns its words.
async fn greeting(wire: &mut Wire<impl AsyncRead + AsyncWrite + Unpin>) -> Result<String> {
    let Some(Response::Data { status, outcome }) = wire.receive().await?.response else {
        bail!("the server does not speak IMAP; check the host, the port and starttls");
    };
    let words = outcome.information.unwrap_or_default();
    if status == Status::Ok { Ok(words.into()) } else { Err(login_failure(&words, false)) }
}

/// Runs a command, and returns the status and the words with which it ends. `answer` is for a SASL challenge.
async fn exchange(
    wire: &mut Wire<impl AsyncRead + AsyncWrite + Unpin>,
    command: &str,
    mut answer: String,
) -> Result<(Status, String)> {
    wire.send(command).await?;
    loop {
        match wire.receive().await?.response {
            // A second challenge carries an error, and takes an empty answer.
            Some(Response::Continue(_)) => {
                wire.send_line(&base64::STANDARD.encode(std::mem::take(&mut answer))).await?
            }
            Some(
                Response::Done { status, outcome, .. }
                | Response::Data { status: status @ Status::Bye, outcome },
            ) => return Ok((status, outcome.information.unwrap_or_default().into())),
            _ => {}
        }
    }
}

/// Returns a connection that is secured and has been greeted, and the words of the greeting.
async fn connect(account: &Account) -> Result<(Secured, String)> {
    let (connector, name) = (connector(account)?, account.server_name()?);
    let mut stream = TcpStream::connect((account.host.as_str(), account.port()))
        .await
        .context("cannot connect")?;
    stream.set_nodelay(true)?;
    let mut greeted = None;
    if account.uses_starttls() {
        let mut plain = Wire::new(stream);
        greeted = Some(greeting(&mut plain).await?);
        let (status, words) = exchange(&mut plain, "STARTTLS", String::new()).await?;
        anyhow::ensure!(status == Status::Ok, "the server refuses STARTTLS: {words}");
        // Whatever else was sent in the clear is dropped with the buffer.
        stream = plain.into_inner();
    }
    let remedy = "check the host, the port and starttls; for a private authority or a self-signed certificate, name that as ca_file";
    let secured = connector.connect(name, stream).await;
    let mut wire = Wire::new(secured.map_err(|cause| anyhow!("TLS failed: {cause}; {remedy}"))?);
    let words = match greeted {
        Some(words) => words,
        None => greeting(&mut wire).await?,
    };
    Ok((wire, words))
}

/// Returns a connection that is logged in, and the words of the server's greeting.
pub(super) async fn log_in(account: &Account) -> Result<(Secured, String)> {
    let (secret, user) = (account.secret().await?, &account.user);
    let (mut wire, greeting) = connect(account).await?;
    let is_quotable = |text: &str| text.bytes().all(|byte| matches!(byte, b' '..=b'~'));
    let (command, answer) = match &secret {
        Secret::Token(token) => {
            ("AUTHENTICATE XOAUTH2".into(), format!("user={user}\x01auth=Bearer {token}\x01\x01"))
        }
        // LOGIN works everywhere, but its quoted strings are for ASCII only.
        Secret::Password(password) if is_quotable(password) && is_quotable(user) => {
            (format!("LOGIN {} {}", quoted(user)?, quoted(password)?), String::new())
        }
        Secret::Password(password) => {
            ("AUTHENTICATE PLAIN".into(), format!("\0{user}\0{password}"))
        }
    };
    let (Secret::Token(secret) | Secret::Password(secret)) = &secret;
    match exchange(&mut wire, &command, answer).await? {
        (Status::Ok, _) => Ok((wire, greeting)),
        // A server may quote the command that it did not understand.
        (Status::Bad, words) => Err(login_failure(&words.replace(secret, "..."), false)),
        (status, words) => Err(login_failure(&words, status == Status::No)),
    }
}
