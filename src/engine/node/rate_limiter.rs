//! Limits how often something is done.

use std::time::Instant;

/// A token bucket: it starts full, and is refilled at a steady rate.
#[derive(Debug)]
pub struct RateLimiter {
    burst: f64,
    per_second: f64,
    left: f64,
    at: Instant,
}

impl RateLimiter {
    /// Allows `burst` at once, and `per_second` from then on.
    pub fn new(burst: u32, per_second: f64) -> Self {
        Self { burst: burst.into(), per_second, left: burst.into(), at: Instant::now() }
    }

    /// Whether one more is allowed now.
    pub fn has_any(&mut self, now: Instant) -> bool {
        let rested = now.saturating_duration_since(self.at).as_secs_f64();
        (self.left, self.at) =
            (self.burst.min(self.left + rested * self.per_second), now.max(self.at));
        self.left >= 1.0
    }

    /// Uses one up, if it is allowed.
    pub fn take(&mut self, now: Instant) -> bool {
        let is_allowed = self.has_any(now);
        self.left -= f64::from(is_allowed);
        is_allowed
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_burst_is_allowed_and_then_the_rate_and_rest_saves_up_only_a_burst() {
        let (mut rate_limiter, start) = (RateLimiter::new(5, 2.0), Instant::now());
        let mut taken = |seconds| {
            (0..100).filter(|_| rate_limiter.take(start + Duration::from_secs(seconds))).count()
        };
        assert_eq!([taken(0), taken(0), taken(1), taken(1000)], [5, 0, 2, 5]);
    }
}
