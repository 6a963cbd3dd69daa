//! Limits the rate of requests, if the user asks for that.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::lock;

/// Helm's default.
const DEFAULT_BURST: u32 = 100;

/// A token bucket.
pub(crate) struct Throttle {
    per_second: f64,
    burst: f64,
    /// The tokens that were left at some time. Requests that are waiting make the number negative.
    left: Mutex<(f64, Instant)>,
}

impl Throttle {
    pub(crate) fn new(qps: Option<f64>, burst: Option<u32>) -> Option<Throttle> {
        let burst = f64::from(burst.filter(|burst| *burst > 0).unwrap_or(DEFAULT_BURST));
        Some(Throttle { per_second: qps.filter(|qps| *qps > 0.0)?, burst, left: Mutex::new((burst, Instant::now())) })
    }

    /// Takes a token, and returns how long the request has to wait for it.
    pub(crate) fn reserve(&self, now: Instant) -> Duration {
        let mut left = lock(&self.left);
        let (tokens, counted) = *left;
        let tokens = self.burst.min(tokens + now.duration_since(counted).as_secs_f64() * self.per_second) - 1.0;
        *left = (tokens, now.max(counted));
        Duration::try_from_secs_f64(tokens.min(0.0).abs() / self.per_second).unwrap_or(Duration::MAX)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_goes_at_once_and_the_rest_at_the_rate() {
        let (throttle, start) = (Throttle::new(Some(2.0), Some(2)).unwrap(), Instant::now());
        let waits = [0, 0, 0, 0, 60, 60, 60].map(|at| throttle.reserve(start + Duration::from_secs(at)).as_millis());
        assert_eq!(waits, [0, 0, 500, 1000, 0, 0, 500]);
        assert!([None, Some(0.0), Some(-1.0)].into_iter().all(|qps| Throttle::new(qps, Some(2)).is_none()));
    }
}
