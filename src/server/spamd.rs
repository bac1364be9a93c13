//! The spamd entrance, for spamc and Exim's `spam =`, and Exim's `variant=rspamd`.
//!
//! spamc matches the replies' headers by exact case and spacing, and reads to the end of the stream.
//! On any error it passes the message on as it was.

use std::io;
use std::sync::Arc;

use tokio::io::{AsyncRead, AsyncWrite};

use super::connection::Connection;
use super::conversation::Conversation;
use super::intake::Intake;
use super::rspamd::{self, text};
use super::service::Service;
use super::wire::spamd::{Event, Head, Spamd};
use crate::engine::{
    Action, Addressing, Disposition, Engine, Entrance, Learned, NotAllowed, Purpose, Recipient,
    Request,
};
use crate::features::Envelope;
use crate::message::file;
use crate::model::{Class, SPAM_POINTS};

/// A code from `sysexits.h`, and why.
struct Failure(u8, String);

const EX_UNAVAILABLE: u8 = 69;
const EX_TEMPFAIL: u8 = 75;
const EX_PROTOCOL: u8 = 76;
const EX_NOPERM: u8 = 77;

/// The report where there is no verdict. The manual's ACL for Exim looks for `dry-run`.
const DRY_RUN: &str = "mailweir runs with --dry-run, and gives no verdict.";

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
    connection: Arc<Connection>,
    stream: impl AsyncRead + AsyncWrite + Unpin,
    service: Arc<Service>,
    allow_tell: bool,
) -> io::Result<()> {
    let mut client = Conversation::new(stream);
    let Err(Failure(code, cause)) =
        answer(&mut client, &connection, service.engine(), allow_tell).await
    else {
        return Ok(());
    };
    client
        .send(format!("SPAMD/1.0 {code} {}\r\n", crate::message::printable(&cause)).as_bytes())
        .await?;
    Err(io::Error::other(cause))
}

async fn answer<S>(
    client: &mut Conversation<S, Spamd>,
    connection: &Arc<Connection>,
    engine: &Arc<Engine>,
    allow_tell: bool,
) -> Result<(), Failure>
where
    S: AsyncRead + AsyncWrite + Unpin,
{
    let Some(Event::Head(head)) = client.next().await? else { return Ok(()) };
    let intake = || {
        if head.verb == "PROCESS" { Intake::whole(connection) } else { Intake::new(connection) }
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
    match head.verb.as_str() {
        "SKIP" => return Ok(()),
        "PING" => return Ok(client.send(b"SPAMD/1.5 0 PONG\r\n").await?),
        "TELL" if !allow_tell => {
            return Err(Failure(
                EX_UNAVAILABLE,
                "TELL is not allowed; set allow_tell under [listen]".into(),
            ));
        }
        "TELL" | "CHECK" | "SYMBOLS" | "REPORT" | "REPORT_IFSPAM" | "PROCESS" | "HEADERS" => {}
        verb => {
            return Err(Failure(
                EX_PROTOCOL,
                format!("there is no verb {}", &verb[..verb.floor_char_boundary(20)]),
            ));
        }
    }
    let (message, is_rspamd) = (Arc::new(message), head.protocol.starts_with('R'));
    let (envelope, addressing) = match is_rspamd {
        true => (rspamd::envelope(&head.headers), rspamd::addressing(&head.headers)),
        false => addressing(&head, &message.headers()?),
    };
    let request = Request {
        message: message.clone(),
        envelope,
        addressing,
        asker: connection.asker().await,
        entrance: if is_rspamd { Entrance::Http } else { Entrance::Spamd },
    };
    if head.verb == "TELL" {
        let reply = connection.serve(tell(engine, &head, request)).await?;
        return Ok(client.send(reply.as_bytes()).await?);
    }
    let disposition = connection.serve(engine.pipeline.process(request, Purpose::Delivery)).await?;
    let body = match head.verb.as_str() {
        "PROCESS" | "HEADERS" => return send_stamped(client, &head, &message, &disposition).await,
        "CHECK" if is_rspamd => return Ok(client.send(for_exim(&disposition).as_bytes()).await?),
        "CHECK" => None,
        "SYMBOLS" => Some(rspamd::symbol_names(&disposition).collect::<Vec<_>>().join(",")),
        "REPORT_IFSPAM" if !disposition.is_spam() => Some(String::new()),
        _ => Some(report(&disposition)),
    };
    let reply = reply_head(&head, &disposition, body.as_ref().map(|body| body.len() as u64))
        + &body.unwrap_or_default();
    Ok(client.send(reply.as_bytes()).await?)
}

/// The envelope, as far as a client of spamd tells it, and whom the message is for.
fn addressing(head: &Head, message: &[u8]) -> (Envelope, Addressing) {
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
        let recipients = recipients.split(',').map(Recipient::new).collect();
        return (envelope, Addressing { mailbox: None, recipients });
    }
    (Envelope::default(), Addressing::named(text(&head.headers, "user")))
}

/// Whether it is spam, its points, and those from which it would be spam. The protocol cannot say "no verdict", so that is ham with none.
fn flag_and_points(disposition: &Disposition) -> (&'static str, f64, f64) {
    let points = disposition.score.map_or(0.0, |score| score.rounded());
    let required = disposition.score.map_or(SPAM_POINTS, |score| score.required);
    (if disposition.is_spam() { "True" } else { "False" }, points, required)
}

/// Exim wants `Spam:` first, and spamd gives a length only from version 1.3.
fn reply_head(request: &Head, disposition: &Disposition, length: Option<u64>) -> String {
    let length = length
        .filter(|_| request.protocol.as_str() >= "SPAMC/1.3")
        .map(|length| format!("Content-length: {length}\r\n"));
    let (truth, points, required) = flag_and_points(disposition);
    format!(
        "SPAMD/1.1 0 EX_OK\r\nSpam: {truth} ; {points:.1} / {required:.1}\r\n{}\r\n",
        length.unwrap_or_default()
    )
}

fn why_unscored(disposition: &Disposition) -> &'static str {
    if disposition.is_outbound {
        "mailweir gives no verdict on mail from users who have logged in."
    } else {
        DRY_RUN
    }
}

/// It may end up in a header or a bounce, so it quotes nothing from the message.
fn report(disposition: &Disposition) -> String {
    let Some(score) = disposition.score else { return format!("{}\n", why_unscored(disposition)) };
    format!(
        "mailweir takes this for {}: {:.1} points, and spam starts at {:.1}.\n",
        score.class().name(),
        score.rounded(),
        score.required
    )
}

fn for_exim(disposition: &Disposition) -> String {
    let ((truth, points, required), action) =
        (flag_and_points(disposition), rspamd::action(disposition));
    let remark = match (disposition.action, disposition.score) {
        (Action::Reject | Action::Defer, _) => format!("Message: {}\r\n", disposition.reply),
        _ => format!("Message: {}\r\n", report(disposition).trim_end()),
    };
    format!(
        "RSPAMD/1.3 0 EX_OK\r\nMetric: default; {truth}; {points:.2} / {required:.2} / 0.0\r\nAction: {action}\r\n{remark}"
    )
}

async fn send_stamped<S>(
    client: &mut Conversation<S, Spamd>,
    request: &Head,
    message: &Intake,
    disposition: &Disposition,
) -> Result<(), Failure>
where
    S: AsyncRead + AsyncWrite + Unpin,
{
    let (headers, replaced) = message.changed_headers(&disposition.headers)?;
    let body_length = if request.verb == "HEADERS" { 0 } else { message.length() - replaced };
    let body = (body_length > 0).then(|| message.pieces(replaced)).transpose()?;
    let mut pieces = headers.pieces(0)?.chain(body.into_iter().flatten());
    let head = reply_head(request, disposition, Some(headers.length() + body_length));
    client
        .send(&[head.into_bytes(), pieces.next().transpose()?.unwrap_or_default()].concat())
        .await?;
    for piece in pieces {
        client.send(&piece?).await?;
    }
    Ok(())
}

async fn tell(engine: &Arc<Engine>, head: &Head, request: Request) -> Result<String, Failure> {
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
    let outcome = engine.pipeline.process_lessons(vec![request], class).await.map_err(|cause| {
        Failure(
            if cause.is::<NotAllowed>() { EX_NOPERM } else { EX_TEMPFAIL },
            format!("{cause:#}"),
        )
    })?;
    Ok(format!(
        "SPAMD/1.1 0 EX_OK\r\n{}\r\n",
        if outcome == [Learned::Unchanged] { "" } else { done }
    ))
}
