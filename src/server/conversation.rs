//! Connects a protocol's parser to a client, and gives up on one that stays silent.

use std::io::{self, ErrorKind};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::timeout;
use tokio_util::bytes::BytesMut;
use tokio_util::codec::Decoder;

use super::connection::IDLE;

pub(super) struct Conversation<S, D> {
    stream: S,
    input: BytesMut,
    pub decoder: D,
    /// How long the client may be silent.
    pub idle: Duration,
}

impl<S: AsyncRead + AsyncWrite + Unpin, D: Decoder<Error = io::Error> + Default>
    Conversation<S, D>
{
    pub fn new(stream: S) -> Self {
        Self { stream, input: BytesMut::new(), decoder: D::default(), idle: IDLE }
    }

    /// The next event, or `None` once the client has closed its side.
    pub async fn next(&mut self) -> io::Result<Option<D::Item>> {
        loop {
            if let Some(event) = self.decoder.decode(&mut self.input)? {
                return Ok(Some(event));
            }
            self.input.reserve(32 << 10);
            if timeout(self.idle, self.stream.read_buf(&mut self.input)).await?? == 0 {
                return self.decoder.decode_eof(&mut self.input);
            }
        }
    }

    pub async fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        timeout(IDLE, self.stream.write_all(bytes)).await?
    }
}

/// Logs why a connection ended, if that was the client's fault or ours and not just the network's.
pub(super) fn report(listener: &str, outcome: io::Result<()>) {
    if let Err(cause) = outcome
        && !matches!(
            cause.kind(),
            ErrorKind::ConnectionReset | ErrorKind::BrokenPipe | ErrorKind::TimedOut
        )
    {
        tracing::warn!(on = %listener, "dropped a connection: {}", crate::message::printable(&cause.to_string()));
    }
}
