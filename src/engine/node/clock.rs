//! A clock that does not jump forward, for everything that happens only because time has passed:
//! records expire, and mail that was left where it is becomes a lesson.
//!
//! When the system's clock goes back, this one follows at once. When it jumps forward, this one advances
//! only by the machine's uptime, so a wrong date deletes nothing. Its state is kept in a small file, since
//! the system's clock is often wrong just after a boot.

use std::time::{Instant, SystemTime};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::state::StateDir;
use crate::lessons::{DAY, MINUTE, Time};

const FILE: &str = "clock";
/// A step forward up to this long is believed at once.
const TOLERANCE: Time = 60 * MINUTE;
/// A longer one is believed once it has lasted this long. By then all that it would have deleted has expired anyway.
const PROBATION: Time = 35 * DAY;
/// The file is written when the clock has moved this far.
const SAVE_EVERY: Time = 10 * MINUTE;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Steady {
    time: Time,
    /// For how long the system's clock has been far ahead.
    doubted_for: Time,
    /// The machine's uptime at `time`, if it can be read.
    uptime: Option<Time>,
}

impl Steady {
    /// `ran` is how long this process has run since the last step.
    fn step(self, system: Time, uptime: Option<Time>, ran: Time) -> Self {
        // Whether or not the machine has restarted, at least this much time has passed.
        let up = self.uptime.zip(uptime).map(|(old, new)| if new >= old { new - old } else { new });
        let passed = up.unwrap_or(ran);
        // Running at twice the speed makes up for the time in which the machine was off.
        let (time, doubted_for) = (self.time + 2 * passed, self.doubted_for + passed);
        if system <= time + TOLERANCE || doubted_for >= PROBATION {
            return Self { time: system, doubted_for: 0, uptime };
        }
        Self { time, doubted_for, uptime }
    }
}

/// The time, in nanoseconds since 1970.
pub fn now_nanos() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_nanos() as i64)
}

/// The time.
pub fn now() -> Time {
    now_nanos() / 1_000_000_000
}

/// A clock that doubts large jumps forward.
pub struct Clock {
    state: StateDir,
    /// What was last written to the file, and when.
    saved: Mutex<Option<(Steady, Instant)>>,
}

fn uptime() -> Option<Time> {
    std::fs::read_to_string("/proc/uptime").ok()?.split('.').next()?.parse().ok()
}

impl Clock {
    pub fn new(state: StateDir) -> Self {
        Self { state, saved: Mutex::default() }
    }

    /// The time, or an earlier one while a jump of the system's clock is in doubt.
    pub fn steady_now(&self) -> Time {
        let (mut last, system, uptime) = (self.saved.lock(), now(), uptime());
        if last.is_none() {
            let stored = self.state.read(FILE).ok().flatten();
            let stored = stored.and_then(|bytes| serde_json::from_slice(&bytes).ok());
            *last = stored.map(|steady| (steady, Instant::now()));
        }
        let new = last.map_or(Steady { time: system, doubted_for: 0, uptime }, |(old, at)| {
            old.step(system, uptime, at.elapsed().as_secs() as Time)
        });
        if last.is_none_or(|(old, _)| (new.time - old.time).abs() >= SAVE_EVERY) {
            // A state folder that cannot be written to is reported elsewhere.
            let _ = serde_json::to_vec(&new).map(|bytes| self.state.replace(FILE, &bytes));
            *last = Some((new, Instant::now()));
        }
        new.time
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: Steady = Steady { time: 1000 * DAY, doubted_for: 0, uptime: Some(500) };

    #[test]
    fn time_that_has_passed_counts_even_without_the_daemon() {
        assert_eq!(START.step(1050 * DAY, Some(500 + 50 * DAY), 0).time, 1050 * DAY);
        assert_eq!(START.step(1050 * DAY, None, 50 * DAY).time, 1050 * DAY);
    }

    #[test]
    fn a_jump_forward_is_believed_only_once_it_has_lasted() {
        let jumped = START.step(2000 * DAY, Some(20), 0);
        assert_eq!(jumped.time, START.time + 40);
        assert_eq!(jumped.step(START.time + 99, Some(30), 0).time, START.time + 99);
        assert_eq!(jumped.step(2035 * DAY, Some(20 + PROBATION), 0).time, 2035 * DAY);
    }

    #[test]
    fn what_was_stamped_by_a_slow_clock_does_not_age_when_that_is_set_right() {
        let slow = START.step(DAY, Some(510), 0);
        assert_eq!(slow.step(START.time, Some(520), 0).time, DAY + 20);
    }
}
