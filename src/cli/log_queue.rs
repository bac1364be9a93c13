//! Queues the daemon's log, so that a stalled reader of it blocks nothing.
//!
//! Lines wait in memory for a thread that writes them. When too many wait, new ones are dropped and
//! counted, and the log says so once the reader is back.

use std::io::{self, Write};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use rustix::fs::FileType;
use rustix::io::Errno;

use crate::engine::DROPPED_LOG_LINES;

/// Once this much waits, which is some 30,000 lines, further ones are dropped.
const MAX_WAITING_BYTES: usize = 4 << 20;
/// A pipe takes this much at once, with no other writer's bytes in between.
const WRITE_BYTES: usize = 4096;
/// At shutdown, a reader that takes nothing for this long counts as stalled.
const STALLED: Duration = Duration::from_secs(2);
/// At shutdown, a slow reader gets this long in all.
const MAX_FLUSH: Duration = Duration::from_secs(10);

#[derive(Default)]
struct State {
    waiting: Vec<u8>,
    is_writing: bool,
    /// Lines that were dropped since the log last said so.
    dropped: u64,
}

#[derive(Default)]
struct Queue {
    state: Mutex<State>,
    filled: Condvar,
    written: Condvar,
}

static QUEUE: OnceLock<Queue> = OnceLock::new();

/// Queues the log from now on, unless it goes to a file, which has no reader to wait for.
pub(super) fn start() -> io::Result<()> {
    let kind = rustix::fs::fstat(io::stderr()).map(|file| FileType::from_raw_mode(file.st_mode));
    if kind != Ok(FileType::RegularFile) {
        let queue = QUEUE.get_or_init(Queue::default);
        std::thread::Builder::new().name("log".into()).spawn(|| queue.keep_writing())?;
    }
    Ok(())
}

/// Waits until all lines are written, or the reader has stalled.
pub(super) fn flush() {
    let (Some(queue), started) = (QUEUE.get(), Instant::now()) else { return };
    let mut state = queue.state.lock();
    while (state.is_writing || !state.waiting.is_empty()) && started.elapsed() < MAX_FLUSH {
        if queue.written.wait_for(&mut state, STALLED).timed_out() {
            return;
        }
    }
}

impl Queue {
    fn keep_writing(&self) {
        loop {
            let (lines, dropped) = {
                let mut state = self.state.lock();
                state.is_writing = false;
                self.written.notify_all();
                self.filled.wait_while(&mut state, |state| state.waiting.is_empty());
                state.is_writing = true;
                (std::mem::take(&mut state.waiting), std::mem::take(&mut state.dropped))
            };
            if dropped > 0 {
                tracing::warn!(
                    "{dropped} lines of the log were dropped, because its reader stalled"
                );
            }
            self.write_out(&lines);
        }
    }

    /// It does not take std's lock on standard error, which would make others wait with it.
    fn write_out(&self, mut lines: &[u8]) {
        while !lines.is_empty() {
            let piece = &lines[..lines.len().min(WRITE_BYTES)];
            let end = memchr::memrchr(b'\n', piece).map_or(piece.len(), |end| end + 1);
            match rustix::io::write(io::stderr(), &piece[..end]) {
                Ok(length) => {
                    lines = &lines[length..];
                    self.written.notify_all();
                }
                Err(Errno::INTR | Errno::AGAIN) => std::thread::sleep(Duration::from_millis(5)),
                Err(_) => {
                    return DROPPED_LOG_LINES
                        .inc_by(memchr::memchr_iter(b'\n', lines).count() as u64);
                }
            }
        }
    }
}

/// Standard error, by way of the queue if that has been started. Each write is one line.
pub(super) struct Writer;

impl Write for Writer {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let Some(queue) = QUEUE.get() else {
            return io::stderr().write_all(line).map(|()| line.len());
        };
        let mut state = queue.state.lock();
        if state.waiting.len() < MAX_WAITING_BYTES {
            state.waiting.extend_from_slice(line);
            queue.filled.notify_one();
        } else {
            state.dropped += 1;
            DROPPED_LOG_LINES.inc();
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
