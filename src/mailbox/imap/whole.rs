//! Fetches the rest of a large message, so that it is read as far as its file would be.
//!
//! It comes a piece at a time, so no answer of the server's is long. Only a few large messages are in
//! memory at once, however many accounts there are.

use std::ops::Deref;

use anyhow::Result;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::connection::Connection;
use super::fetch::{Items, PIECE_BYTES};
use crate::message::limits::MAX_BYTES;

/// This many messages that are longer than one piece are held at once. Further ones wait for their turn.
static LARGE_MESSAGES: Semaphore = Semaphore::const_new(3);

/// The bytes of a message. Dropping a large one lets the next be fetched.
pub(in crate::mailbox) struct Download {
    bytes: Vec<u8>,
    _turn: Option<SemaphorePermit<'static>>,
}

impl From<Vec<u8>> for Download {
    fn from(bytes: Vec<u8>) -> Self {
        Self { bytes, _turn: None }
    }
}

impl Deref for Download {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Connection {
    /// One piece of a message in the open folder, unless that is gone.
    pub async fn piece(&mut self, uid: u32, offset: usize) -> Result<Option<Vec<u8>>> {
        let mut found = self.fetch(&uid.to_string(), Items::Piece(offset)).await?;
        Ok(found.remove(&uid).and_then(|fetched| fetched.bytes))
    }

    /// A message in the open folder, up to the limit on parsing, given its first piece. Nothing if it
    /// was expunged meanwhile. With the day's budget overdrawn, the first piece has to do.
    ///
    /// The end is known by a short piece, since some servers only estimate `RFC822.SIZE`.
    pub async fn complete(&mut self, uid: u32, mut bytes: Vec<u8>) -> Result<Option<Download>> {
        if bytes.len() != PIECE_BYTES as usize || self.budget.is_overdrawn() {
            return Ok(Some(bytes.into()));
        }
        let turn = LARGE_MESSAGES.acquire().await?;
        while bytes.len() < MAX_BYTES {
            // Each piece repeats the last byte, so an empty one means that the message is gone, and not that it has ended.
            let piece = self.piece(uid, bytes.len() - 1).await?.unwrap_or_default();
            let Some(new) = piece.get(1..) else { return Ok(None) };
            bytes.extend_from_slice(&new[..new.len().min(MAX_BYTES - bytes.len())]);
            if piece.len() < PIECE_BYTES as usize {
                break;
            }
        }
        Ok(Some(Download { bytes, _turn: Some(turn) }))
    }
}
