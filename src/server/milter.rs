//! The milter entrance: stamps mail while the sender is still connected, and can refuse it.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::Service;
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
                client.send(&decide(&service, &mail, &message)).await?;
                message = service.budget.intake(0);
            }
            Some(Event::Abort) => message = service.budget.intake(0),
            Some(Event::Quit) | None => return Ok(()),
        }
    }
}

fn decide(service: &Service, mail: &Mail, message: &Intake<'_>) -> Vec<u8> {
    let engine = service.engine();
    if let Some(login) = &mail.login {
        engine.note_letter(
            &engine.mailbox_for(login),
            &message.work(Message::read),
            &mail.recipients,
            now(),
        );
        return milter::accept();
    }
    let mailbox = engine.mailbox_among(&mail.recipients);
    let verdict = message
        .work(|bytes| engine.check(bytes, &mail.envelope, &mailbox, Entrance::Milter, &mailbox));
    if verdict.reject {
        return milter::reject();
    }
    let headers = verdict.headers(!mail.verdict_headers.is_empty());
    [milter::restamp(mail, &headers), milter::accept()].concat()
}
