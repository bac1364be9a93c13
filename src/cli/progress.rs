//! Progress bars for slow commands, and interrupting those commands.

use std::time::Duration;

use anyhow::{Result, bail};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tokio::signal::unix::{SignalKind, signal};

/// A bar is drawn at each step. After this long it is also drawn this often without one.
const TICK: Duration = Duration::from_millis(300);

/// It is drawn only on a terminal, and cleared when it is dropped.
fn shown(bar: ProgressBar, doing: &'static str, template: &str) -> ProgressBar {
    let style =
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner());
    let bar = bar.with_style(style).with_message(doing).with_finish(ProgressFinish::AndClear);
    if !bar.is_hidden() {
        let weak = bar.downgrade();
        std::thread::spawn(move || {
            std::thread::sleep(TICK);
            weak.upgrade().inspect(|bar| bar.enable_steady_tick(TICK));
        });
    }
    bar
}

/// For work of a known number of steps.
pub(super) fn bar(doing: &'static str, steps: usize) -> ProgressBar {
    shown(ProgressBar::new(steps as u64), doing, "{msg} {wide_bar} {pos}/{len}, {eta} left")
}

/// For work on things whose number is not known.
pub(super) fn counter(doing: &'static str) -> ProgressBar {
    shown(ProgressBar::no_length(), doing, "{spinner} {msg}: {human_pos}")
}

/// For work that reports no progress.
pub(super) fn spinner(doing: &'static str) -> ProgressBar {
    shown(ProgressBar::no_length(), doing, "{spinner} {msg}, {elapsed}")
}

/// Does the work, unless Ctrl-C or SIGTERM comes first. Then it is dropped, and with it its temporary files.
pub(super) async fn interruptible<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    tokio::select! {
        outcome = work => return outcome,
        _ = interrupt.recv() => {}
        _ = terminate.recv() => {}
    }
    bail!("interrupted")
}
