//! How long a server is waited for, and how often it is asked again.

use std::time::Duration;

const RETRIES: u32 = 2;
const FIRST_WAIT: Duration = Duration::from_millis(500);
const BUDGET: Duration = Duration::from_secs(30);
const ENGINE_TIMEOUT: Duration = Duration::from_secs(120);

/// By default that of TypeSafe's Python SDK: 10 s an attempt, two retries, and no retry that would
/// start after 30 s.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Policy {
    pub(super) timeout: Duration,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(10),
        }
    }
}

impl Policy {
    /// The default for `api`, with another time-out if one is given. An engine's server may run on
    /// a CPU, and has a request's other reads to work on.
    pub(crate) fn of(api: super::Api, timeout: Option<Duration>) -> Self {
        let timeout = timeout.or(api.is_engine().then_some(ENGINE_TIMEOUT));
        timeout.map_or_else(Self::default, |timeout| Self { timeout })
    }

    /// Gives each attempt `timeout`. The 30 s grow to hold all three attempts.
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout }
    }

    /// The wait before the next attempt, if there is to be one. What the server `asked` for
    /// replaces the back-off.
    pub(super) fn wait(
        self,
        retries: u32,
        asked: Option<Duration>,
        spent: Duration,
    ) -> Option<Duration> {
        let backoff = || (FIRST_WAIT * 2u32.pow(retries)).mul_f64(rand::random_range(0.75..=1.0));
        let wait = (retries < RETRIES).then(|| asked.unwrap_or_else(backoff))?;
        (spent.saturating_add(wait) < BUDGET.max(self.timeout.saturating_mul(RETRIES + 1)))
            .then_some(wait)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_double_with_jitter_and_end_with_the_retries_or_the_budget() {
        let (policy, seconds) = (Policy::default(), Duration::from_secs);
        let backoff = |retries| {
            policy
                .wait(retries, None, Duration::ZERO)
                .map(|wait| wait.as_millis())
        };
        assert!(
            (375..=500).contains(&backoff(0).unwrap())
                && (750..=1000).contains(&backoff(1).unwrap())
        );
        assert_eq!(backoff(2), None);
        assert_eq!(
            policy.wait(0, Some(seconds(7)), seconds(10)),
            Some(seconds(7))
        );
        assert_eq!(policy.wait(0, Some(seconds(21)), seconds(10)), None);
        assert_eq!(
            policy
                .with_timeout(seconds(60))
                .wait(1, Some(seconds(1)), seconds(121)),
            Some(seconds(1))
        );
    }
}
