//! The log, on standard error: one line for each event, with anything from mail quoted and escaped.

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

/// Starts logging our own events at this level and above. A second call changes nothing.
pub(super) fn start(level: Level) {
    let lines = tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .with_target(false)
        .log_internal_errors(false);
    let ours = Targets::new().with_target("mailweir", level);
    // The journal stamps each line itself.
    let _ = match std::env::var_os("JOURNAL_STREAM") {
        Some(_) => lines.without_time().finish().with(ours).try_init(),
        None => lines.finish().with(ours).try_init(),
    };
}
