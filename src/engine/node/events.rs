//! Tells the watcher of mailboxes what has happened in the engine.

use tokio::sync::broadcast;

use crate::message::Digest;
use crate::store::MailboxName;

/// Something that the watcher of mailboxes has to act on.
#[derive(Clone, Debug)]
pub enum Event {
    /// This mailbox has new corrections to spam, on these messages.
    Corrected(MailboxName, Vec<Digest>),
    /// A retrain has taken in a large share of new lessons.
    Retrained,
    /// The lease on some mailbox has ended or changed hands.
    Vacancy,
    /// The console has asked for moves.
    PendingMoves,
}

/// Hands each event to all who have subscribed.
#[derive(Clone)]
pub struct Events(broadcast::Sender<Event>);

impl Default for Events {
    fn default() -> Self {
        Self(broadcast::Sender::new(1024))
    }
}

impl Events {
    /// Sends an event. A command has no watcher, so there may be nobody to receive it.
    pub fn send(&self, event: Event) {
        let _ = self.0.send(event);
    }

    /// Events from now on.
    pub fn subscribe(&self) -> broadcast::Receiver<Event> {
        self.0.subscribe()
    }
}
