//! The milter entrance: adds verdict headers while the sender is still connected, and can refuse it.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::connection::{Client, Connection};
use super::conversation::Conversation;
use super::intake::Intake;
use super::service::Service;
use super::wire::milter::{self, Event, Mail, Milter};
use crate::engine::{Action, Addressing, Entrance, Purpose, Request};
use crate::features::Login;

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
    loop {
        let event = tokio::select! {
            biased;
            event = client.next() => event?,
            () = stop.cancelled(), if message.length() == 0 => None,
        };
        match event {
            Some(Event::Reply(reply)) => client.send(&reply).await?,
            Some(Event::Data(bytes)) => message.push(&bytes),
            Some(Event::End(mail)) => {
                let whole = std::mem::replace(&mut message, Intake::new(&connection));
                let reply = connection.serve(answer(&service, &connection, *mail, whole)).await?;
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
    mut mail: Mail,
    message: Intake,
) -> io::Result<Vec<u8>> {
    let recipients = std::mem::take(&mut mail.recipients);
    if mail.login.is_some() {
        mail.envelope.login = Login::Confirmed;
    }
    let request = Request {
        message: Arc::new(message),
        envelope: std::mem::take(&mut mail.envelope),
        addressing: Addressing { mailbox: mail.login.clone(), recipients },
        asker: connection.asker().await,
        entrance: Entrance::Milter,
    };
    let disposition = match mail.login {
        Some(_) => service.engine().pipeline.process_outgoing(request).await?,
        None => service.engine().pipeline.process(request, Purpose::Delivery).await?,
    };
    Ok(match disposition.action {
        Action::Reject => milter::reject(),
        _ if disposition.headers.is_empty() => milter::accept(),
        _ => [milter::restamp(&mail, &disposition.headers.added()), milter::accept()].concat(),
    })
}
