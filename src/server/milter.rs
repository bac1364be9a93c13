//! The milter entrance: stamps mail while the sender is still connected, and can refuse it.

use std::io;
use std::sync::{Arc, Once};
use std::time::Duration;

use tokio_util::sync::CancellationToken;
use tracing::info;

use super::Service;
use super::caller::is_mail_server;
use super::conversation::Conversation;
use super::intake::Intake;
use super::listener::Stream;
use super::wire::milter::{self, Event, Mail, Milter};
use crate::engine::{Entrance, now};
use crate::message::Message;

/// The mail server tells us nothing while a sender trickles a message in. If we hung up meanwhile, the
/// message would pass unscored.
const IDLE: Duration = Duration::from_secs(6 * 3600);

pub(super) async fn serve(
    stream: Stream,
    service: Arc<Service>,
    stop: CancellationToken,
) -> io::Result<()> {
    let is_mail_server = is_mail_server(&stream).inspect_err(tell_once).ok();
    let (mut client, mut message) =
        (Conversation::<_, Milter>::new(stream), service.budget.intake(0));
    client.idle = IDLE;
    loop {
        let event = tokio::select! {
            biased;
            event = client.next() => event?,
            () = stop.cancelled(), if message.bytes().is_empty() => None,
        };
        match event {
            Some(Event::Reply(reply)) => client.send(&reply).await?,
            Some(Event::Data(bytes)) => message.push(&bytes),
            Some(Event::End(mail)) => {
                client.send(&decide(&service, &mail, &message, is_mail_server)).await?;
                message = service.budget.intake(0);
            }
            Some(Event::Abort) => message = service.budget.intake(0),
            Some(Event::Quit) | None => return Ok(()),
        }
    }
}

fn tell_once(cause: &io::Error) {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        info!(
            "cannot ask who the milter's clients are ({cause}), so it suggests no folders; \
             for those, use a Unix socket or let the service use AF_NETLINK"
        )
    });
}

/// A person on this host gets a verdict, but learns no folder's name and adds nobody's correspondents.
/// A client that may be either learns no folder's name.
fn decide(
    service: &Service,
    mail: &Mail,
    message: &Intake<'_>,
    is_mail_server: Option<bool>,
) -> Vec<u8> {
    let engine = service.engine();
    if let Some(login) = &mail.login {
        if is_mail_server != Some(false) {
            let letter = message.work(Message::read);
            engine.note_letter(&engine.mailbox_for(login), &letter, &mail.recipients, now());
        }
        return milter::accept();
    }
    let mailbox = engine.mailbox_among(&mail.recipients);
    let suggest_for = if is_mail_server == Some(true) { &mailbox } else { "" };
    let verdict = message
        .work(|bytes| engine.check(bytes, &mail.envelope, &mailbox, Entrance::Milter, suggest_for));
    if verdict.reject {
        return milter::reject();
    }
    let headers = verdict.headers(!mail.verdict_headers.is_empty());
    [milter::restamp(mail, &headers), milter::accept()].concat()
}
