//! The log, on standard error: one line for each event, with anything from mail quoted and escaped.

use std::fmt;

use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::registry::LookupSpan;
use tracing_subscriber::util::SubscriberInitExt;

use crate::message::printable;

/// Lines for the journal, which stamps each itself and takes its priority from a prefix (sd-daemon(3)).
///
/// The journal's own protocol would keep the fields out of the line that `journalctl` shows.
struct Journal;

impl<S, N> FormatEvent<S, N> for Journal
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(
        &self,
        context: &FmtContext<'_, S, N>,
        mut line: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        line.write_str(match *event.metadata().level() {
            Level::ERROR => "<3>",
            Level::WARN => "<4>",
            _ => "<6>",
        })?;
        context.format_fields(line.by_ref(), event)?;
        writeln!(line)
    }
}

/// Whether standard error is the journal. A child inherits the variable, also if its own is not.
fn is_journal() -> bool {
    let stream =
        rustix::fs::fstat(std::io::stderr()).map(|file| format!("{}:{}", file.st_dev, file.st_ino));
    stream.is_ok_and(|stream| std::env::var("JOURNAL_STREAM") == Ok(stream))
}

/// Starts logging our own events at this level and above. A second call changes nothing.
pub(super) fn start(level: Level) {
    let lines = tracing_subscriber::fmt()
        .with_writer(|| super::log_queue::Writer)
        .with_target(false)
        .log_internal_errors(false);
    let ours = Targets::new().with_target("mailweir", level);
    let _ = match is_journal() {
        true => lines.event_format(Journal).finish().with(ours).try_init(),
        false => lines.finish().with(ours).try_init(),
    };
}

/// Prints a command's error on standard error, with control characters escaped.
pub(super) fn print_error(cause: &anyhow::Error) {
    use std::io::Write;
    let lines: Vec<_> = format!("{cause:#}").lines().map(printable).collect();
    let _ = writeln!(std::io::stderr(), "mailweir: {}", lines.join("\n"));
}
