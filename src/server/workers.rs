//! The threads that serve connections: one for each core, up to a limit, and each with a runtime of its own.
//!
//! In a shared runtime, a task that becomes ready also wakes an idle thread to steal it. That costs
//! half as much again as scoring the message.

use std::io;
use std::sync::Arc;

use tokio::runtime::{Builder, Runtime};

/// Each scores thousands of messages a second, so no mail server needs more.
const MAX_THREADS: usize = 8;

/// Each runtime, with an `Arc` whose reference count is the number of its connections, plus one.
pub(super) struct Workers(Vec<(Runtime, Arc<()>)>);

impl Workers {
    pub fn start() -> io::Result<Self> {
        // With the multi-threaded kind, a thread that has long work to do hands its tasks to another.
        let start = |_| {
            Ok((
                Builder::new_multi_thread()
                    .worker_threads(1)
                    .thread_name("serving")
                    .enable_all()
                    .build()?,
                Arc::default(),
            ))
        };
        (0..std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS))
            .map(start)
            .collect::<io::Result<_>>()
            .map(Self)
    }

    /// Runs a connection's task on the thread that has the fewest.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        if let Some((runtime, token)) =
            self.0.iter().min_by_key(|(_, token)| Arc::strong_count(token))
        {
            let token = Arc::clone(token);
            runtime.spawn(async move {
                task.await;
                drop(token);
            });
        }
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        self.0.drain(..).for_each(|(runtime, _)| runtime.shutdown_background());
    }
}
