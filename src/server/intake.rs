//! Holds a message while it comes in: its start in memory, and the rest in a temporary file without a name.
//!
//! What other clients do decides only where a message's bytes wait, and never how many of them are
//! scored. A message that cannot be kept gets an error, and no verdict on a part of it.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::connection::Connection;
use crate::engine::{HeaderChanges, RawMessage};
use crate::message::limits::{MAX_BYTES, MAX_WHOLE_BYTES};

/// Every message may have this much in memory, whatever the others do.
const FREE_BYTES: usize = 32 << 10;
/// A message may have up to this much in memory while the shared pool lasts.
const MAX_HELD_BYTES: usize = 1 << 20;
/// The pool that all messages share, beyond the [`FREE_BYTES`] of each.
const SHARED_BYTES: usize = 32 << 20;
/// The size of the pool while no temporary file can be written.
const EMERGENCY_BYTES: usize = 512 << 20;
/// Messages are decompressed and handed back in pieces of this size.
const PIECE_BYTES: usize = 64 << 10;

/// How much of the shared memory is taken.
static TAKEN: AtomicUsize = AtomicUsize::new(0);

/// A message's bytes are those of `start`, `spool` and `end`, in this order.
pub(super) struct Intake {
    start: Vec<u8>,
    spool: Option<File>,
    spooled: u64,
    /// What came after the spool failed.
    end: Vec<u8>,
    /// How many bytes came, kept or not.
    length: u64,
    /// Later bytes are dropped.
    limit: u64,
    /// Its part of [`TAKEN`].
    share: usize,
    /// Why it could not be kept.
    failure: Option<io::Error>,
    connection: Arc<Connection>,
}

impl Intake {
    /// For a message that is only scored.
    pub fn new(connection: &Arc<Connection>) -> Self {
        Self::keeping(MAX_BYTES as u64, connection)
    }

    /// For a message that has to be handed back whole.
    pub fn whole(connection: &Arc<Connection>) -> Self {
        Self::keeping(u64::MAX, connection)
    }

    fn keeping(limit: u64, connection: &Arc<Connection>) -> Self {
        Self {
            start: Vec::new(),
            spool: None,
            spooled: 0,
            end: Vec::new(),
            length: 0,
            limit,
            share: 0,
            failure: None,
            connection: Arc::clone(connection),
        }
    }

    pub fn push(&mut self, more: &[u8]) {
        let room = self.limit.saturating_sub(self.length).min(more.len() as u64);
        self.length += more.len() as u64;
        if room > 0 && self.failure.is_none() {
            self.failure = self.keep(&more[..room as usize]).err();
        }
    }

    fn keep(&mut self, more: &[u8]) -> io::Result<()> {
        if self.is_endless() {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        if self.is_in_memory()
            && self.start.len() + more.len() <= MAX_HELD_BYTES
            && self.take_memory(more.len(), SHARED_BYTES)
        {
            self.start.extend_from_slice(more);
            return Ok(());
        }
        let spooled = match self.end.is_empty() {
            true => self.write_to_spool(more),
            false => Err(io::Error::other("no temporary file can be written")),
        };
        if spooled.is_err() && self.take_memory(more.len(), EMERGENCY_BYTES) {
            self.end.extend_from_slice(more);
            return Ok(());
        }
        spooled
    }

    /// Takes the memory for more bytes, unless all messages together would then have over `most`.
    fn take_memory(&mut self, more: usize, most: usize) -> bool {
        let share = (self.start.len() + self.end.len() + more).saturating_sub(FREE_BYTES);
        let needed = share - self.share;
        let take = |taken: usize| Some(taken + needed).filter(|&taken| taken <= most);
        let is_taken = needed == 0 || TAKEN.try_update(Relaxed, Relaxed, take).is_ok();
        if is_taken {
            self.share = share;
        }
        is_taken
    }

    fn write_to_spool(&mut self, more: &[u8]) -> io::Result<()> {
        let file = self.spool.take().map_or_else(tempfile::tempfile, Ok)?;
        self.spool.insert(file).write_all(more)?;
        self.spooled += more.len() as u64;
        self.connection.spooled.fetch_add(more.len() as u64, Relaxed);
        Ok(())
    }

    fn is_in_memory(&self) -> bool {
        self.spooled == 0 && self.end.is_empty() && self.failure.is_none()
    }

    /// Fills it from a decompressor, and stops decompressing at its limit. An error at the end is ignored
    /// for a message that is only scored, since its compressed form may have been cut at the limit.
    pub fn inflated(mut self, mut source: impl Read) -> io::Result<Self> {
        let mut piece = vec![0; PIECE_BYTES];
        while self.length < self.limit && self.failure.is_none() {
            match source.read(&mut piece) {
                Ok(0) => break,
                Ok(length) => self.push(&piece[..length]),
                Err(_) if self.length > 0 && self.limit < u64::MAX => break,
                Err(cause) => {
                    return Err(io::Error::new(
                        io::ErrorKind::InvalidData,
                        format!("cannot decompress the message: {cause}"),
                    ));
                }
            }
        }
        Ok(self)
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    /// Whether it is so long that the rest is not waited for.
    pub fn is_endless(&self) -> bool {
        self.length > MAX_WHOLE_BYTES
    }

    /// All that was kept.
    pub fn reader(&self) -> io::Result<impl BufRead + Send> {
        if let Some(cause) = &self.failure {
            let length = self.length;
            return Err(io::Error::other(format!(
                "cannot keep a message of {length} bytes: {cause}"
            )));
        }
        let capacity = self.spooled.min(PIECE_BYTES as u64) as usize;
        let spool = Spool { file: self.spool.as_ref(), position: 0 }.take(self.spooled);
        Ok(self.start.chain(BufReader::with_capacity(capacity, spool)).chain(&self.end[..]))
    }

    /// Its header block, with the blank line that ends it.
    pub fn headers(&self) -> io::Result<Vec<u8>> {
        let (mut reader, mut block) = (self.reader()?.take(MAX_BYTES as u64), Vec::new());
        loop {
            let start = block.len();
            reader.read_until(b'\n', &mut block)?;
            if matches!(&block[start..], b"" | b"\n" | b"\r\n") {
                return Ok(block);
            }
        }
    }

    /// Its header block with these changes, and the length of the block that this replaces.
    pub fn changed_headers(&self, changes: &HeaderChanges) -> io::Result<(Self, u64)> {
        let (bytes, replaced) = changes.apply(&self.headers()?);
        let mut block = Self::whole(&self.connection);
        block.push(&bytes);
        Ok((block, replaced as u64))
    }

    /// All that was kept from an offset on, in pieces.
    pub fn pieces(
        &self,
        from: u64,
    ) -> io::Result<impl Iterator<Item = io::Result<Vec<u8>>> + Send> {
        let mut reader = self.reader()?;
        io::copy(&mut reader.by_ref().take(from), &mut io::sink())?;
        Ok(std::iter::from_fn(move || {
            let mut piece = Vec::new();
            let read = reader.by_ref().take(PIECE_BYTES as u64).read_to_end(&mut piece);
            read.map(|length| (length > 0).then_some(piece)).transpose()
        }))
    }
}

impl RawMessage for Intake {
    fn size(&self) -> usize {
        self.length.min(MAX_BYTES as u64) as usize
    }

    fn in_memory(&self) -> Option<&[u8]> {
        self.is_in_memory().then_some(&self.start)
    }

    fn load(&self) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; self.size()];
        self.reader()?.read_exact(&mut bytes).map(|()| bytes)
    }
}

impl Drop for Intake {
    fn drop(&mut self) {
        if self.share > 0 {
            TAKEN.fetch_sub(self.share, Relaxed);
        }
        self.connection.spooled.fetch_sub(self.spooled, Relaxed);
    }
}

/// Reads a file without moving its offset, so that there can be several readers.
struct Spool<'a> {
    file: Option<&'a File>,
    position: u64,
}

impl Read for Spool<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.file.map_or(Ok(0), |file| file.read_at(buffer, self.position))?;
        self.position += length as u64;
        Ok(length)
    }
}

#[cfg(test)]
mod tests {
    use super::super::caller::{Callers, Peer};
    use super::*;

    #[test]
    fn every_message_is_kept_to_its_limit_however_many_others_are_held() {
        let connection = Connection::new(Peer::Unix { uid: 0 }, Callers::new(Vec::new()).into());
        let message: Vec<u8> = (0..1_100_003u32).map(|n| (n % 251) as u8).collect();
        let take = |mut intake: Intake, times: usize| {
            (0..times).flat_map(|_| message.chunks(70_001)).for_each(|piece| intake.push(piece));
            intake
        };
        let held: Vec<_> = (0..40).map(|_| take(Intake::whole(&connection), 1)).collect();
        assert!(
            held.iter().map(|one| one.start.len()).sum::<usize>() <= SHARED_BYTES + 40 * FREE_BYTES
        );
        for intake in &held {
            assert!(intake.load().unwrap() == message);
            let pieces: Vec<_> = intake.pieces(5).unwrap().map(Result::unwrap).collect();
            assert!(pieces.concat() == message[5..]);
        }
        assert_eq!(take(Intake::new(&connection), 40).load().unwrap().len(), MAX_BYTES);
        drop(held);
        assert_eq!((TAKEN.load(Relaxed), connection.spooled.load(Relaxed)), (0, 0));
    }
}
