//! One client's connection: who that is, and how long it has been silent.

use std::io;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpStream, UnixStream};
use tokio::sync::OnceCell;
use tokio_util::either::Either;
use tokio_util::sync::CancellationToken;

use super::caller::{Callers, Peer};
use crate::engine::Asker;

/// A client that sends nothing for this long is dropped.
pub(super) const IDLE: Duration = Duration::from_secs(330);

pub(super) type Stream = Either<TcpStream, UnixStream>;

fn micros() -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_micros() as u64
}

/// What the listener and the connection's task share.
pub(super) struct Connection {
    peer: Peer,
    callers: Arc<Callers>,
    asker: OnceCell<Asker>,
    /// When bytes last went either way, by [`micros`].
    active_at: AtomicU64,
    has_spoken: AtomicBool,
    is_waiting_for_us: AtomicBool,
    /// How many bytes of its messages are on disk.
    pub spooled: AtomicU64,
    /// Ends the connection's task.
    pub shed: CancellationToken,
}

impl Connection {
    pub fn new(peer: Peer, callers: Arc<Callers>) -> Arc<Self> {
        Arc::new(Self {
            peer,
            callers,
            asker: OnceCell::new(),
            active_at: micros().into(),
            has_spoken: false.into(),
            is_waiting_for_us: false.into(),
            spooled: 0.into(),
            shed: CancellationToken::new(),
        })
    }

    /// Who the client is. That is found out at the first call.
    pub async fn identify(&self) -> &Asker {
        self.asker.get_or_init(|| self.callers.identify(self.peer)).await
    }

    /// Identifies a client that has sent a message, and logs it if it may be an unlisted mail server.
    pub async fn asker(&self) -> Asker {
        let asker = self.identify().await;
        self.callers.mention(self.peer, asker);
        asker.clone()
    }

    pub fn is_identified(&self) -> bool {
        self.asker.initialized()
    }

    /// Whether the client has been identified as the mail server.
    pub fn is_mail_server(&self) -> bool {
        self.asker.get().is_some_and(Asker::is_trusted)
    }

    pub fn has_spoken(&self) -> bool {
        self.has_spoken.load(Relaxed)
    }

    /// Since when it has been silent, for comparing with others. `None` while it waits for our answer.
    pub fn silent_since(&self) -> Option<u64> {
        (!self.is_waiting_for_us.load(Relaxed)).then(|| self.active_at.load(Relaxed))
    }

    pub fn has_been_silent_for(&self, time: Duration) -> bool {
        self.silent_since().is_some_and(|since| since + time.as_micros() as u64 <= micros())
    }

    /// Does work that the client waits for. Meanwhile it does not count as silent.
    pub async fn serve<T>(&self, work: impl Future<Output = T>) -> T {
        self.is_waiting_for_us.store(true, Relaxed);
        let outcome = work.await;
        self.active_at.store(micros(), Relaxed);
        self.is_waiting_for_us.store(false, Relaxed);
        outcome
    }
}

/// A client's socket, which keeps its [`Connection`] up to date.
pub(super) struct Client {
    pub stream: Stream,
    pub connection: Arc<Connection>,
}

impl AsyncRead for Client {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let outcome = Pin::new(&mut self.stream).poll_read(context, buffer);
        if outcome.is_ready() {
            self.connection.active_at.store(micros(), Relaxed);
            self.connection.has_spoken.store(true, Relaxed);
        }
        outcome
    }
}

impl AsyncWrite for Client {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let outcome = Pin::new(&mut self.stream).poll_write(context, bytes);
        if outcome.is_ready() {
            self.connection.active_at.store(micros(), Relaxed);
        }
        outcome
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
