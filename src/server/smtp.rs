//! The SMTP entrance: a content filter that adds verdict headers and passes the mail on.
//!
//! It keeps no queue. Each command goes to the next hop as it comes and the client gets that hop's own
//! answer, so a message is acknowledged only once the next hop has it, and a refused recipient is
//! refused to the client. Any trouble of ours is a 421, and the client keeps the message.
//!
//! It never rejects spam: the mail has been accepted by now, and a bounce would go to a forged sender.

use std::error::Error;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use lettre::transport::smtp::client::AsyncSmtpConnection;
use lettre::transport::smtp::extension::ClientId;
use lettre::transport::smtp::response::Response;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::connection::{Client, Connection};
use super::conversation::Conversation;
use super::intake::Intake;
use super::service::Service;
use super::wire::smtp::{Event, Smtp};
use crate::engine::{Addressing, Entrance, MAX_RECIPIENTS, Purpose, Recipient, Request};
use crate::features::{Envelope, Login};

/// The next hop gets this long for each answer. Postfix waits 600 s for ours.
const NEXT_HOP_TIMEOUT: Duration = Duration::from_secs(280);
/// Of the next hop's extensions we offer those that pass through unchanged.
const EXTENSIONS: [&str; 7] =
    ["PIPELINING", "SIZE", "8BITMIME", "SMTPUTF8", "DSN", "ENHANCEDSTATUSCODES", "XFORWARD"];
const XFORWARD: &str = "XFORWARD NAME ADDR PORT PROTO HELO SOURCE IDENT";
const NAME: &str = "mailweir.localhost";

/// An SMTP reply: its code and its lines.
struct Answer(String, Vec<String>);

impl Answer {
    fn new(code: &str, text: &str) -> Self {
        Self(code.into(), vec![text.into()])
    }

    fn is_positive(&self) -> bool {
        self.0.starts_with(['2', '3'])
    }

    fn to_bytes(&self) -> Vec<u8> {
        let Self(code, lines) = self;
        let line = |(index, text): (usize, &String)| {
            format!("{code}{}{text}\r\n", if index + 1 < lines.len() { '-' } else { ' ' })
        };
        lines.iter().enumerate().map(line).collect::<String>().into()
    }
}

/// Waits for the next hop's answer. lettre makes a refusal an error, and here it is an answer again.
async fn answer_to(
    exchange: impl Future<Output = Result<Response, lettre::transport::smtp::Error>>,
) -> io::Result<Answer> {
    let outcome = timeout(NEXT_HOP_TIMEOUT, exchange)
        .await
        .map_err(|_| io::Error::other("the next hop did not answer"))?;
    let (code, mut lines): (_, Vec<String>) = match outcome {
        Ok(response) => (response.code(), response.message().map(Into::into).collect()),
        Err(cause) => match cause.status() {
            Some(code) => (
                code,
                cause
                    .source()
                    .map(|text| text.to_string().replace(['\r', '\n'], " "))
                    .into_iter()
                    .collect(),
            ),
            None => return Err(io::Error::other(format!("the next hop failed: {cause}"))),
        },
    };
    lines.resize(lines.len().max(1), String::new());
    Ok(Answer(code.to_string(), lines))
}

struct Relay {
    service: Arc<Service>,
    connection: Arc<Connection>,
    client: Conversation<Client, Smtp>,
    hop: AsyncSmtpConnection,
    hop_takes_xforward: bool,
    /// The name that the next hop gives itself, which is the mail server's.
    server: String,
    envelope: Envelope,
    recipients: Vec<Recipient>,
}

pub(super) async fn serve(
    client: Client,
    service: Arc<Service>,
    next_hop: String,
    stop: CancellationToken,
) -> io::Result<()> {
    let connection = Arc::clone(&client.connection);
    let mut client = Conversation::<_, Smtp>::new(client);
    client.send(format!("220 {NAME} ESMTP\r\n").as_bytes()).await?;
    // The next hop accepts few connections, so none is opened for a client that stays silent.
    let first = stop.run_until_cancelled(client.next()).await.transpose()?.flatten();
    if first.is_none() {
        return Ok(());
    }
    let hello = ClientId::Domain(NAME.into());
    let hop = timeout(
        NEXT_HOP_TIMEOUT,
        AsyncSmtpConnection::connect_tokio1(next_hop.as_str(), None, &hello, None, None),
    )
    .await;
    let hop = hop.map_err(io::Error::other).and_then(|hop| hop.map_err(io::Error::other));
    let hop = hop.map_err(|cause| {
        anyhow::anyhow!(
            "cannot reach the next hop {next_hop}: {cause}; mail waits in the client's queue"
        )
    });
    service.engine().node.problems.note(crate::engine::Part::Smtp, hop.as_ref().err());
    let Ok(hop) = hop else {
        return client.send(b"421 4.4.1 The spam filter cannot reach its next hop\r\n").await;
    };
    let mut relay = Relay {
        service,
        connection,
        client,
        hop,
        hop_takes_xforward: false,
        server: String::new(),
        envelope: Envelope::default(),
        recipients: Vec::new(),
    };
    let outcome = relay.run(first, stop).await;
    if outcome.is_err() {
        let _ = relay.client.send(b"421 4.3.0 The spam filter failed; try again later\r\n").await;
    }
    outcome
}

impl Relay {
    async fn run(&mut self, mut event: Option<Event>, stop: CancellationToken) -> io::Result<()> {
        while let Some(Event::Command(line)) = event {
            let answer = match str::from_utf8(&line) {
                Ok(line) if !line.contains(['\r', '\0']) => self.on_command(line).await?,
                _ => Answer::new("501", "5.5.2 A command must be one line of UTF-8"),
            };
            self.client.send(&answer.to_bytes()).await?;
            if matches!(answer.0.as_str(), "221" | "421") {
                break;
            }
            event = tokio::select! {
                event = self.client.next() => event?,
                () = stop.cancelled(), if self.envelope.sender.is_none() => None,
            };
        }
        Ok(())
    }

    async fn forward(&mut self, line: &str) -> io::Result<Answer> {
        answer_to(self.hop.command(format!("{line}\r\n"))).await
    }

    async fn on_command(&mut self, line: &str) -> io::Result<Answer> {
        let (verb, rest) = line.split_once(' ').unwrap_or((line, ""));
        let address = || {
            rest.split_once('<')
                .and_then(|(_, rest)| rest.split_once('>'))
                .map_or(rest, |(address, _)| address)
                .to_owned()
        };
        let verb = verb.to_ascii_uppercase();
        let answer = match verb.as_str() {
            "EHLO" | "HELO" => self.greet(verb == "EHLO").await?,
            "XFORWARD" => return self.on_xforward(line).await,
            "DATA" if self.recipients.is_empty() => {
                return Ok(Answer::new("554", "5.5.1 There is no valid recipient"));
            }
            "DATA" => self.relay_message().await?,
            "MAIL" | "RCPT" | "RSET" | "NOOP" | "QUIT" => self.forward(line).await?,
            _ => return Ok(Answer::new("502", "5.5.1 This command is not served")),
        };
        match verb.as_str() {
            "MAIL" if answer.is_positive() => self.envelope.sender = Some(address()),
            "RCPT" if answer.is_positive() && self.recipients.len() < MAX_RECIPIENTS => {
                self.recipients.push(Recipient::new(&address()))
            }
            "EHLO" | "HELO" | "RSET" | "DATA" => {
                (self.envelope, self.recipients) = Default::default()
            }
            _ => {}
        }
        Ok(answer)
    }

    /// Greets the next hop again, since lettre keeps only the extensions that it knows.
    async fn greet(&mut self, extended: bool) -> io::Result<Answer> {
        let Answer(code, mut offers) = self.forward(&format!("EHLO {NAME}")).await?;
        self.server = offers[0].split(' ').next().unwrap_or_default().into();
        offers.retain(|offer| {
            extended && EXTENSIONS.iter().any(|known| offer.split(' ').next() == Some(known))
        });
        self.hop_takes_xforward = offers.iter().any(|offer| offer.starts_with("XFORWARD"));
        offers.extend((extended && !self.hop_takes_xforward).then(|| XFORWARD.into()));
        offers.insert(0, NAME.into());
        Ok(Answer(code, offers))
    }

    async fn on_xforward(&mut self, line: &str) -> io::Result<Answer> {
        for (name, value) in line.split(' ').filter_map(|attribute| attribute.split_once('=')) {
            let value = if value == "[UNAVAILABLE]" { String::new() } else { xtext(value) };
            match name.to_ascii_uppercase().as_str() {
                "NAME" => self.envelope.host = value,
                "IDENT" => self.envelope.queue_id = value,
                "HELO" => self.envelope.helo = value,
                "ADDR" => {
                    self.envelope.address =
                        value.to_ascii_lowercase().trim_start_matches("ipv6:").parse().ok()
                }
                _ => {}
            }
        }
        if self.hop_takes_xforward {
            self.forward(line).await
        } else {
            Ok(Answer::new("250", "2.0.0 Ok"))
        }
    }

    async fn relay_message(&mut self) -> io::Result<Answer> {
        self.client.send(b"354 End data with <CR><LF>.<CR><LF>\r\n").await?;
        self.client.decoder.expect_message();
        let mut message = Intake::whole(&self.connection);
        while !message.is_endless() {
            match self.client.next().await? {
                Some(Event::Data(bytes)) => message.push(&bytes),
                Some(_) => break,
                None => return Err(io::ErrorKind::ConnectionReset.into()),
            }
        }
        Arc::clone(&self.connection).serve(self.hand_on(Arc::new(message))).await
    }

    async fn hand_on(&mut self, message: Arc<Intake>) -> io::Result<Answer> {
        let request = Request {
            message: message.clone(),
            envelope: Envelope {
                login: Login::InReceived,
                server: self.server.clone(),
                ..self.envelope.clone()
            },
            addressing: Addressing { mailbox: None, recipients: self.recipients.clone() },
            asker: self.connection.asker().await,
            entrance: Entrance::Smtp,
        };
        let disposition =
            self.service.engine().pipeline.process(request, Purpose::Delivery).await?;
        let (headers, replaced) = message.changed_headers(&disposition.headers)?;
        let pieces = headers.pieces(0)?.chain(message.pieces(replaced)?);
        let go_ahead = self.forward("DATA").await?;
        if go_ahead.0 != "354" {
            self.forward("RSET").await?;
            return if go_ahead.is_positive() {
                Err(io::Error::other("the next hop did not ask for the message"))
            } else {
                Ok(go_ahead)
            };
        }
        // lettre ends the message when the pieces end. If one cannot be read, the task must end instead,
        // which closes the connection, or the next hop would accept half a message.
        let pieces = pieces.map(read_back);
        answer_to(self.hop.message_iter(pieces)).await
    }
}

fn read_back(piece: io::Result<Vec<u8>>) -> Vec<u8> {
    piece.expect("a spooled message can be read back")
}

/// Decodes `+` and two hex digits (RFC 3461, 4).
fn xtext(value: &str) -> String {
    percent_encoding::percent_decode_str(&value.replace('%', "%25").replace('+', "%"))
        .decode_utf8_lossy()
        .into_owned()
}
