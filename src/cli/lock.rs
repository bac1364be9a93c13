//! Takes the lock that lets only one process at a time use a state folder.

use std::fs::File;
use std::time::Duration;

use anyhow::Result;

use crate::engine::StateDir;

/// Waits for the lock and returns it. Returns `None` as soon as `is_served` says that a daemon holds it.
pub(super) fn lock_unless(
    state: &StateDir,
    is_served: impl Fn() -> Result<bool>,
) -> Result<Option<File>> {
    for tries in 0.. {
        if is_served()? {
            break;
        }
        if let Some(lock) = state.try_lock()? {
            return Ok(Some(lock));
        }
        if tries == 100 {
            eprintln!(
                "mailweir: waiting for another mailweir that is using {}",
                state.path().display()
            );
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    Ok(None)
}
