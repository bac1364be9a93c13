//! The task that watches one IMAP account, and connects again after any failure.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use tokio_util::sync::CancellationToken;

use super::refusal::{LoginRefused, Throttled};
use super::worker::{POLL, Worker};
use super::{Account, ImapBackend};
use crate::mailbox::hints::HintQueue;
use crate::mailbox::shared::Shared;
use crate::mailbox::status::{State, StatusReporter};
use crate::mailbox::tracker::Tracker;

/// After a refused login, the next try waits this long.
const AFTER_REFUSAL: Duration = Duration::from_secs(600);

/// Works until it is stopped, and connects again after any failure.
pub(in crate::mailbox) async fn watch(
    account: Account,
    mut tracker: Tracker,
    mut status: StatusReporter,
    shared: Arc<Shared>,
    queue: Arc<HintQueue>,
    stop: CancellationToken,
) {
    let mut pause = Duration::from_secs(1);
    let work = async {
        loop {
            let (started, outcome) = match ImapBackend::open(&account).await {
                Ok(backend) => {
                    let mut worker = Worker::new(tracker, backend);
                    let (started, outcome) =
                        (Instant::now(), worker.serve(&shared, &queue, &mut status).await);
                    // If the store is what failed, at most a batch goes uncounted.
                    let _ = worker.save_usage().await;
                    tracker = worker.tracker;
                    (started, outcome)
                }
                Err(cause) => (Instant::now(), Err(cause)),
            };
            let cause =
                outcome.with_context(|| format!("cannot watch {}", account.location())).err();
            if let Some(throttled) = cause.as_ref().and_then(|it| it.downcast_ref::<Throttled>()) {
                // A scan is only paused by this, and another node would fare no better.
                status.note(cause.as_ref());
                tokio::time::sleep(throttled.wait.max(Duration::from_secs(1))).await;
                continue;
            }
            status.report(State::Failed, cause.as_ref());
            if started.elapsed() < POLL && shared.offer(tracker.mailbox.id).await {
                break;
            }
            pause = if started.elapsed() > POLL {
                Duration::from_secs(1)
            } else {
                (2 * pause).min(4 * POLL)
            };
            shared
                .back_off(if cause.is_some_and(|cause| cause.is::<LoginRefused>()) {
                    AFTER_REFUSAL
                } else {
                    pause
                })
                .await;
        }
    };
    // Stopping in mid-step is no worse than a crash there, which the order of the steps allows for.
    stop.run_until_cancelled(work).await;
}
