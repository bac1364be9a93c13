//! The milter entrance: adds verdict headers while the sender is still connected, and can refuse, defer or hold its mail.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::connection::{Client, Connection};
use super::conversation::Conversation;
use super::intake::Intake;
use super::service::Service;
use super::wire::milter::{self, Event, Mail, Milter};
use crate::engine::{Action, Addressing, Disposition, Entrance, Purpose, Request};

/// The mail server tells us nothing while a sender trickles a message in. If we hung up meanwhile, the
/// message would pass unscored.
const IDLE: Duration = Duration::from_secs(6 * 3600);

pub(super) async fn serve(
    client: Client,
    service: Arc<Service>,
    stop: CancellationToken,
) -> io::Result<()> {
    let connection = Arc::clone(&client.connection);
    let (mut client, mut message) =
        (Conversation::<_, Milter>::new(client), Intake::new(&connection));
    client.idle = IDLE;
    client.decoder.wants_sender_early = service.engine().pipeline.lookups.is_on();
    loop {
        let event = tokio::select! {
            biased;
            event = client.next() => event?,
            () = stop.cancelled(), if message.length() == 0 => None,
        };
        match event {
            Some(Event::Reply(reply)) => client.send(&reply).await?,
            Some(Event::Envelope(envelope)) => service.engine().pipeline.lookups.begin(&envelope),
            Some(Event::Data(bytes)) => message.push(&bytes),
            Some(Event::End(mail)) => {
                let whole = std::mem::replace(&mut message, Intake::new(&connection));
                let answer = answer(&service, &connection, &client.decoder, *mail, whole);
                let reply = connection.serve(answer).await?;
                client.send(&reply).await?;
            }
            Some(Event::Abort) => message = Intake::new(&connection),
            Some(Event::Quit) | None => return Ok(()),
        }
    }
}

async fn answer(
    service: &Service,
    connection: &Connection,
    protocol: &Milter,
    mut mail: Mail,
    message: Intake,
) -> io::Result<Vec<u8>> {
    let recipients = std::mem::take(&mut mail.recipients);
    let request = Request {
        message: Arc::new(message),
        envelope: std::mem::take(&mut mail.envelope),
        addressing: Addressing { mailbox: None, recipients },
        asker: connection.asker().await,
        entrance: Entrance::Milter,
    };
    let Disposition { action, reply, headers, .. } =
        service.engine().pipeline.process(request, Purpose::Delivery).await?;
    Ok(match action {
        Action::Reject => milter::reject(&reply),
        Action::Defer => milter::defer(&reply),
        Action::Hold => {
            [protocol.restamp(&mail, &headers), protocol.hold(&reply), milter::accept()].concat()
        }
        Action::Accept | Action::Tag => {
            [protocol.restamp(&mail, &headers), milter::accept()].concat()
        }
    })
}
