//! Times and durations, in whole seconds.

/// Seconds since 1970.
pub type Time = i64;
/// A minute, in seconds.
pub const MINUTE: Time = 60;
/// A day, in seconds.
pub const DAY: Time = 24 * 60 * MINUTE;
