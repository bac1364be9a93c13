//! Holds a message while it comes in, within a limit for each and a budget for all.
//!
//! Past either, the message gets a verdict on the part that is in memory. The rest is dropped or, where
//! the message has to be handed back, goes to a temporary file that has no name.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use memchr::memmem::Finder;

use crate::message::limits::{MAX_BYTES, MAX_WHOLE_BYTES};

/// Every connection may hold this much, whatever the others do.
const FREE_BYTES: usize = 256 << 10;
/// What all connections may hold beyond that.
const SHARED_BYTES: usize = 512 << 20;

static PICTURE: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new(": image/"));

/// How much of the shared memory is taken.
#[derive(Default)]
pub(super) struct Budget(AtomicUsize);

pub(super) struct Intake<'a> {
    bytes: Vec<u8>,
    budget: &'a Budget,
    /// How many bytes came, kept or not.
    length: u64,
    rest: Rest,
}

/// What becomes of the bytes that are not held in memory.
enum Rest {
    Dropped,
    Kept(Option<File>),
    Lost(io::Error),
}

impl Budget {
    /// For a message that is only scored. `expected` is the length that the client announced.
    pub fn intake(&self, expected: usize) -> Intake<'_> {
        Intake {
            bytes: Vec::with_capacity(expected.min(FREE_BYTES)),
            budget: self,
            length: 0,
            rest: Rest::Dropped,
        }
    }

    /// For a message that has to be handed back whole.
    pub fn whole_intake(&self) -> Intake<'_> {
        Intake { bytes: Vec::new(), budget: self, length: 0, rest: Rest::Kept(None) }
    }
}

impl Intake<'_> {
    pub fn push(&mut self, more: &[u8]) {
        let (held, shared) = (self.bytes.len(), |length: usize| length.saturating_sub(FREE_BYTES));
        let mut end =
            if self.length > held as u64 { held } else { MAX_BYTES.min(held + more.len()) };
        let needed = shared(end) - shared(held);
        let take = |taken: usize| Some(taken + needed).filter(|&taken| taken <= SHARED_BYTES);
        if needed > 0
            && self.budget.0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take).is_err()
        {
            end = held.max(FREE_BYTES);
        }
        let (now, rest) = more.split_at(end - held);
        self.bytes.extend_from_slice(now);
        self.length += more.len() as u64;
        if let Rest::Kept(spool) = &mut self.rest
            && !rest.is_empty()
            && let Err(cause) = append(spool, rest, self.length)
        {
            self.rest = Rest::Lost(cause);
        }
    }

    /// The same, filled from a decompressor. What it does not keep is not decompressed.
    pub fn inflated(mut self, mut source: impl Read) -> io::Result<Self> {
        let mut piece = vec![0; 32 << 10];
        while self.length == self.bytes.len() as u64 || matches!(self.rest, Rest::Kept(_)) {
            match source.read(&mut piece) {
                Ok(0) => break,
                Ok(length) => self.push(&piece[..length]),
                Err(_) if self.length > 0 && matches!(self.rest, Rest::Dropped) => break,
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

    /// The part that is in memory.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    /// Whether it is so long that the rest is not waited for.
    pub fn is_endless(&self) -> bool {
        self.length > MAX_WHOLE_BYTES
    }

    fn spool(&self) -> io::Result<Box<dyn Read + Send + Sync + '_>> {
        match &self.rest {
            Rest::Kept(Some(spool)) => (&*spool).rewind().map(|()| Box::new(spool) as _),
            Rest::Lost(cause) => Err(io::Error::other(format!(
                "cannot keep a message of {} bytes: {cause}",
                self.length
            ))),
            _ => Ok(Box::new(io::empty())),
        }
    }

    /// All that was kept.
    pub fn reader(&self) -> io::Result<impl Read> {
        Ok(self.bytes.chain(self.spool()?))
    }

    /// All that was kept from an offset in memory on, in pieces.
    pub fn pieces(
        &self,
        from: usize,
    ) -> io::Result<impl Iterator<Item = io::Result<Cow<'_, [u8]>>> + Send> {
        let mut spool = self.spool()?;
        let spooled = std::iter::from_fn(move || {
            let mut piece = Vec::new();
            let read = spool.by_ref().take(FREE_BYTES as u64).read_to_end(&mut piece);
            read.map(|length| (length > 0).then_some(piece.into())).transpose()
        });
        Ok(self.bytes[from..].chunks(FREE_BYTES).map(|piece| Ok(piece.into())).chain(spooled))
    }

    /// Works on the message. A large one, or one with a picture, takes long enough to hold up other
    /// connections, so then they are moved to another thread.
    pub fn work<T>(&self, work: impl FnOnce(&[u8]) -> T) -> T {
        if self.bytes.len() > FREE_BYTES || PICTURE.find(&self.bytes).is_some() {
            tokio::task::block_in_place(|| work(&self.bytes))
        } else {
            work(&self.bytes)
        }
    }
}

fn append(spool: &mut Option<File>, bytes: &[u8], length: u64) -> io::Result<()> {
    if length > MAX_WHOLE_BYTES {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    let file = spool.take().map_or_else(tempfile::tempfile, Ok)?;
    spool.insert(file).write_all(bytes)
}

impl Drop for Intake<'_> {
    fn drop(&mut self) {
        if self.bytes.len() > FREE_BYTES {
            self.budget.0.fetch_sub(self.bytes.len() - FREE_BYTES, Ordering::Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_is_cut_at_its_limit_and_gives_its_memory_back() {
        let budget = Budget::default();
        let mut intake = budget.intake(0);
        (0..50).for_each(|_| intake.push(&vec![b'x'; 1 << 20]));
        assert_eq!((intake.bytes().len(), intake.length()), (MAX_BYTES, 50 << 20));
        drop(intake);
        assert_eq!(budget.0.into_inner(), 0);
    }

    #[test]
    fn with_the_budget_spent_a_message_keeps_its_start_and_can_still_be_handed_back() {
        let (budget, message): (_, Vec<u8>) =
            (Budget(SHARED_BYTES.into()), (0..1_000_003u32).map(|n| (n % 251) as u8).collect());
        let mut intake = budget.whole_intake();
        message.chunks(70_001).for_each(|piece| intake.push(piece));
        assert_eq!(intake.bytes().len(), FREE_BYTES);
        assert!(
            intake
                .pieces(5)
                .unwrap()
                .flat_map(|piece| piece.unwrap().into_owned())
                .eq(message[5..].iter().copied())
        );
    }
}
