//! Decides on which thread a message is read.
//!
//! A small message with nothing costly in it is read at once, on the caller's thread. Any other waits
//! for one of a few threads that serve no connection, and there for the memory budget.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, LazyLock};

use rayon::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};
use tokio::sync::{Semaphore, oneshot};

use super::request::{Asker, RawMessage};
use crate::message::limits::budget;

/// A larger message takes long enough to hold up other connections.
const SMALL_BYTES: usize = 256 << 10;

static THREADS: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from).clamp(2, 4));

static POOL: LazyLock<Result<ThreadPool, ThreadPoolBuildError>> = LazyLock::new(|| {
    ThreadPoolBuilder::new().num_threads(*THREADS).thread_name(|_| "reading".into()).build()
});

/// Other clients' messages join the queue a few at a time, so the mail server's never wait behind many.
static OTHERS: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new(*THREADS));

/// Applies `read` to a message's bytes. If a try on this thread meets costly work, it is run again on a
/// reading thread. It fails if they cannot be loaded from disk.
pub async fn on_suitable_thread<T: Send + 'static>(
    message: Arc<dyn RawMessage>,
    asker: &Asker,
    read: impl Fn(&[u8]) -> T + Send + 'static,
) -> io::Result<T> {
    if let Some(bytes) = message.in_memory().filter(|bytes| bytes.len() <= SMALL_BYTES)
        && let Some(result) = budget::without_costly_work(|| read(bytes))
    {
        return Ok(result);
    }
    let work = move || match message.in_memory() {
        Some(bytes) => Ok(read(bytes)),
        None => {
            let _memory = budget::reserve(message.size() + budget::MAX_PART_BYTES);
            message.load().map(|bytes| read(&bytes))
        }
    };
    let _place = if asker.is_trusted() { None } else { OTHERS.acquire().await.ok() };
    let (sender, receiver) = oneshot::channel();
    POOL.as_ref().map_err(io::Error::other)?.spawn(move || {
        if !sender.is_closed() {
            let _ = sender.send(catch_unwind(AssertUnwindSafe(work)));
        }
    });
    receiver.await.map_err(io::Error::other)?.unwrap_or_else(|panic| resume_unwind(panic))
}
