//! The spamd entrance, for spamc and Exim's `spam =`, and Exim's `variant=rspamd`.
//!
//! spamc matches the replies' headers by exact case and spacing, and reads to the end of the stream.
//! On any error it passes the message on as it was.

use std::io;
use std::sync::Arc;

use tokio::io::{AsyncRead, AsyncWrite};

use super::Service;
use super::conversation::Conversation;
use super::intake::Intake;
use super::rspamd::{self, text};
use super::wire::spamd::{Event, Head, Spamd};
use crate::engine::{Entrance, Learned, Verdict, now};
use crate::features::Envelope;
use crate::message::{file, verdict_headers};
use crate::model::{Class, SPAM_POINTS};

/// A code from `sysexits.h`, and why.
struct Failure(u8, String);

const EX_UNAVAILABLE: u8 = 69;
const EX_TEMPFAIL: u8 = 75;
const EX_PROTOCOL: u8 = 76;

impl From<io::Error> for Failure {
    fn from(cause: io::Error) -> Self {
        Self(
            if cause.kind() == io::ErrorKind::InvalidData { EX_PROTOCOL } else { EX_TEMPFAIL },
            cause.to_string(),
        )
    }
}

/// `allow_tell` says whether clients may teach, which this protocol has no password for.
pub(super) async fn serve(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    service: Arc<Service>,
    allow_tell: bool,
) -> io::Result<()> {
    let mut client = Conversation::new(stream);
    let Err(Failure(code, cause)) = answer(&mut client, &service, allow_tell).await else {
        return Ok(());
    };
    client
        .send(format!("SPAMD/1.0 {code} {}\r\n", crate::message::printable(&cause)).as_bytes())
        .await?;
    Err(io::Error::other(cause))
}

async fn answer<S>(
    client: &mut Conversation<S, Spamd>,
    service: &Service,
    allow_tell: bool,
) -> Result<(), Failure>
where
    S: AsyncRead + AsyncWrite + Unpin,
{
    let Some(Event::Head(head)) = client.next().await? else { return Ok(()) };
    let intake = || {
        if head.verb == "PROCESS" {
            service.budget.whole_intake()
        } else {
            service.budget.intake(0)
        }
    };
    let mut message = intake();
    while !message.is_endless()
        && let Some(Event::Data(bytes)) = client.next().await?
    {
        message.push(&bytes);
    }
    if text(&head.headers, "compress").is_some() {
        let inflated = intake().inflated(flate2::read::ZlibDecoder::new(message.reader()?))?;
        message = inflated;
    }
    let (engine, (envelope, mailbox)) =
        (service.engine(), addressing(service, &head, message.bytes()));
    // Any local user may ask in any mailbox's name, and so is told of no folder.
    let check =
        |entrance| message.work(|bytes| engine.check(bytes, &envelope, &mailbox, entrance, ""));
    let (verdict, body) = match head.verb.as_str() {
        "SKIP" => return Ok(()),
        "PING" => return Ok(client.send(b"SPAMD/1.5 0 PONG\r\n").await?),
        "TELL" if allow_tell => {
            return Ok(client
                .send(tell(service, &head, &message, &mailbox).await?.as_bytes())
                .await?);
        }
        "TELL" => {
            return Err(Failure(
                EX_UNAVAILABLE,
                "TELL is not allowed; set allow_tell under [listen]".into(),
            ));
        }
        "CHECK" if head.protocol.starts_with('R') => {
            return Ok(client.send(for_exim(&check(Entrance::Http)).as_bytes()).await?);
        }
        "CHECK" => (check(Entrance::Spamd), None),
        "SYMBOLS" => (check(Entrance::Spamd), Some(rspamd::SYMBOL.into())),
        "REPORT" | "REPORT_IFSPAM" => {
            let verdict = check(Entrance::Spamd);
            let is_wanted = head.verb == "REPORT" || verdict.score.is_spam();
            let body = if is_wanted { report(&verdict) } else { String::new() };
            (verdict, Some(body))
        }
        "PROCESS" | "HEADERS" => {
            return send_stamped(client, &head, &message, &check(Entrance::Spamd)).await;
        }
        verb => {
            return Err(Failure(
                EX_PROTOCOL,
                format!("there is no verb {}", &verb[..verb.floor_char_boundary(20)]),
            ));
        }
    };
    let reply = reply_head(&head, &verdict, body.as_ref().map(|body| body.len() as u64))
        + &body.unwrap_or_default();
    Ok(client.send(reply.as_bytes()).await?)
}

/// The envelope, as far as the client tells it, and the mailbox.
fn addressing(service: &Service, head: &Head, message: &[u8]) -> (Envelope, String) {
    let engine = service.engine();
    if head.protocol.starts_with('R') {
        return (rspamd::envelope(&head.headers), rspamd::mailbox(engine, &head.headers));
    }
    // Exim, which speaks this version, puts its own lines on top. Further down they are the sender's.
    let mut lines = message
        .split(|&byte| byte == b'\n')
        .map(|line| str::from_utf8(line).unwrap_or_default().trim());
    if head.protocol == "SPAMC/1.2"
        && file::is_separator(message)
        && let Some(sender) = lines.nth(1).and_then(|line| line.strip_prefix("X-Envelope-From:"))
        && let Some(recipients) = lines.next().and_then(|line| line.strip_prefix("X-Envelope-To:"))
    {
        let envelope = Envelope { sender: Some(sender.into()), ..Envelope::default() };
        return (envelope, engine.mailbox_among(&recipients.split(',').collect::<Vec<_>>()));
    }
    (Envelope::default(), engine.mailbox_for(text(&head.headers, "user").unwrap_or_default()))
}

fn truth(verdict: &Verdict) -> &'static str {
    if verdict.score.is_spam() { "True" } else { "False" }
}

/// Exim wants `Spam:` first, and spamd gives a length only from version 1.3.
fn reply_head(request: &Head, verdict: &Verdict, length: Option<u64>) -> String {
    let length = length
        .filter(|_| request.protocol.as_str() >= "SPAMC/1.3")
        .map(|length| format!("Content-length: {length}\r\n"));
    let (truth, points) = (truth(verdict), verdict.score.rounded());
    format!(
        "SPAMD/1.1 0 EX_OK\r\nSpam: {truth} ; {points:.1} / {SPAM_POINTS:.1}\r\n{}\r\n",
        length.unwrap_or_default()
    )
}

/// It may end up in a header or a bounce, so it quotes nothing from the message.
fn report(verdict: &Verdict) -> String {
    format!(
        "mailweir takes this for {}: {:.1} points, and spam starts at {SPAM_POINTS:.1}.\n",
        verdict.score.class().name(),
        verdict.score.rounded()
    )
}

fn for_exim(verdict: &Verdict) -> String {
    let (truth, points, action) =
        (truth(verdict), verdict.score.rounded(), rspamd::action(verdict));
    format!(
        "RSPAMD/1.3 0 EX_OK\r\nMetric: default; {truth}; {points:.2} / {SPAM_POINTS:.2} / 0.0\r\nAction: {action}\r\n"
    )
}

async fn send_stamped<S>(
    client: &mut Conversation<S, Spamd>,
    request: &Head,
    message: &Intake<'_>,
    verdict: &Verdict,
) -> Result<(), Failure>
where
    S: AsyncRead + AsyncWrite + Unpin,
{
    let (headers, replaced) =
        verdict_headers::stamp(message.bytes(), |has_verdict| Some(verdict.headers(has_verdict)));
    let body_length =
        if request.verb == "HEADERS" { 0 } else { message.length() - replaced as u64 };
    let body = (body_length > 0).then(|| message.pieces(replaced)).transpose()?;
    client
        .send(
            &[
                reply_head(request, verdict, Some(headers.len() as u64 + body_length)).as_bytes(),
                &headers,
            ]
            .concat(),
        )
        .await?;
    for piece in body.into_iter().flatten() {
        client.send(&piece?).await?;
    }
    Ok(())
}

async fn tell(
    service: &Service,
    head: &Head,
    message: &Intake<'_>,
    mailbox: &str,
) -> Result<String, Failure> {
    let is_local = |name| text(&head.headers, name).is_some_and(|places| places.contains("local"));
    let class = text(&head.headers, "message-class").and_then(Class::named);
    let (class, done) = match class {
        Some(_) if is_local("set") => (class, "DidSet: local\r\n"),
        _ if is_local("remove") => (None, "DidRemove: local\r\n"),
        _ => {
            return Err(Failure(
                EX_PROTOCOL,
                "TELL needs `Set: local` and a Message-class, or `Remove: local`".into(),
            ));
        }
    };
    let engine = service.engine();
    let reading = message.work(|bytes| engine.read(bytes, &Envelope::default(), mailbox, now()));
    let outcome = engine
        .correct(mailbox, vec![reading], class)
        .await
        .map_err(|cause| Failure(EX_TEMPFAIL, format!("{cause:#}")))?;
    Ok(format!(
        "SPAMD/1.1 0 EX_OK\r\n{}\r\n",
        if outcome == [Learned::Unchanged] { "" } else { done }
    ))
}
