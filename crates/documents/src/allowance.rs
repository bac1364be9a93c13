//! Counts the work and memory that reading a file may still take.
//!
//! A unit of work is about one byte parsed or unpacked. No clock is read, so a file reads the same on
//! a busy machine.

use std::cell::Cell;
use std::io::Read;

/// Starting a decompressor clears its tables, which costs as much as this many bytes.
const START_WORK: usize = 2 << 10;

/// What is left for one file and all the files inside it.
#[derive(Debug)]
pub struct Allowance {
    work: Cell<usize>,
    memory: Cell<usize>,
    was_exceeded: Cell<bool>,
}

impl Allowance {
    /// This many units of work, and this many bytes of memory at any one time.
    pub fn new(work: usize, memory: usize) -> Self {
        Self { work: work.into(), memory: memory.into(), was_exceeded: false.into() }
    }

    /// The units of work that are left.
    pub fn work(&self) -> usize {
        self.work.get()
    }

    /// The bytes of memory that are left.
    pub fn memory(&self) -> usize {
        self.memory.get()
    }

    /// Whether anything was left unread because of a limit.
    pub fn was_exceeded(&self) -> bool {
        self.was_exceeded.get()
    }

    /// Records that something is left unread because of a limit.
    pub fn exceed(&self) {
        self.was_exceeded.set(true);
    }

    /// Passes on whether a limit is kept, and records it if not.
    pub fn within(&self, is_kept: bool) -> Option<()> {
        if !is_kept {
            self.exceed();
        }
        is_kept.then_some(())
    }

    /// Takes this much work, if there is as much.
    pub fn spend(&self, work: usize) -> Option<()> {
        self.take(&self.work, work)
    }

    /// Takes this much memory until the enclosing [`part`](Self::part) ends, if there is as much.
    pub fn hold(&self, bytes: usize) -> Option<()> {
        self.take(&self.memory, bytes)
    }

    fn take(&self, left: &Cell<usize>, amount: usize) -> Option<()> {
        self.within(amount <= left.get())?;
        left.set(left.get() - amount);
        Some(())
    }

    /// Gives back the memory of a buffer from [`unpack`](Self::unpack).
    pub(crate) fn release(&self, buffer: Vec<u8>) {
        self.memory.set(self.memory() + buffer.len());
    }

    /// Reads one of several parts with three quarters of the work that is left, so that a bomb leaves
    /// some for the others. The memory that it held is free again afterwards.
    pub fn part<T>(&self, read: impl FnOnce() -> T) -> T {
        let memory = self.memory();
        let result = self.sparing(read);
        self.memory.set(memory);
        result
    }

    /// Like [`part`](Self::part), but what it held stays held.
    pub(crate) fn sparing<T>(&self, read: impl FnOnce() -> T) -> T {
        let spared = self.work() / 4;
        self.work.set(self.work() - spared);
        let result = read();
        self.work.set(self.work() + spared);
        result
    }

    /// The most that [`unpack`](Self::unpack) can return now. It leaves work and memory for reading that.
    pub(crate) fn room(&self) -> usize {
        (self.work() / 2).min(self.memory() / 4 * 3)
    }

    /// What a decompressor makes of `packed_bytes` of input, up to its first fault or to `most` bytes.
    pub(crate) fn unpack(&self, packed_bytes: usize, from: impl Read, most: usize) -> Vec<u8> {
        let mut bytes = Vec::new();
        if self.spend(START_WORK + packed_bytes).is_none() {
            return bytes;
        }
        let most = most.min(self.room());
        // A viewer shows what comes before a fault.
        let _ = from.take(most as u64 + 1).read_to_end(&mut bytes);
        self.within(bytes.len() <= most);
        bytes.truncate(most);
        bytes.shrink_to_fit();
        self.work.set(self.work() - bytes.len());
        self.memory.set(self.memory() - bytes.len());
        bytes
    }
}
