//! Checks passwords, and keeps a short one from being guessed.
//!
//! After a few wrong guesses, short passwords are refused for a while even if right. Long ones, such
//! as those that mailweir makes, cannot be guessed and always work, so nobody can lock their users out.

use std::collections::VecDeque;
use std::time::Instant;

use tracing::warn;

use crate::engine::RateLimiter;

/// This many different wrong passwords may be tried in a burst.
const BURST: u32 = 10;
/// After that, one attempt is allowed every five seconds.
const PER_SECOND: f64 = 0.2;
/// A password of this many bytes cannot be guessed, and is exempt from the limit.
const LONG_PASSWORD_BYTES: usize = 20;

/// The result of checking a password.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attempt {
    /// The password is right.
    Right,
    /// The password is wrong.
    Wrong,
    /// It was refused because of too many wrong attempts.
    TooSoon,
}

pub(super) struct Guesses {
    rate_limiter: RateLimiter,
    /// The latest wrong ones. A client that repeats an old password is not guessing.
    wrong: VecDeque<blake3::Hash>,
}

impl Default for Guesses {
    fn default() -> Self {
        Self { rate_limiter: RateLimiter::new(BURST, PER_SECOND), wrong: VecDeque::new() }
    }
}

impl Guesses {
    pub fn judge(&mut self, given: &[u8], is_right: bool, now: Instant) -> Attempt {
        if is_right && (given.len() >= LONG_PASSWORD_BYTES || self.rate_limiter.has_any(now)) {
            return Attempt::Right;
        }
        let hash = blake3::hash(given);
        if self.wrong.contains(&hash) && !is_right {
            return Attempt::Wrong;
        }
        if !self.rate_limiter.take(now) {
            return Attempt::TooSoon;
        }
        warn!("a wrong password was given");
        self.wrong.truncate(BURST as usize);
        self.wrong.push_front(hash);
        Attempt::Wrong
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn guessing_shuts_out_short_passwords_for_a_while_and_long_ones_never() {
        let (mut guesses, now) = (Guesses::default(), Instant::now());
        for guess in 0..BURST {
            assert_eq!(guesses.judge(&guess.to_le_bytes(), false, now), Attempt::Wrong);
        }
        assert_eq!(guesses.judge(b"other", false, now), Attempt::TooSoon);
        assert_eq!(guesses.judge(b"sesame", true, now), Attempt::TooSoon);
        assert_eq!(guesses.judge(&[b'x'; LONG_PASSWORD_BYTES], true, now), Attempt::Right);
        assert_eq!(guesses.judge(b"sesame", true, now + Duration::from_secs(6)), Attempt::Right);
    }

    #[test]
    fn a_client_with_an_old_password_shuts_out_nobody() {
        let (mut guesses, now) = (Guesses::default(), Instant::now());
        assert!((0..100).all(|_| guesses.judge(b"old", false, now) == Attempt::Wrong));
        assert_eq!(guesses.judge(b"sesame", true, now), Attempt::Right);
    }
}
