//! Why the hub gave no file, and what to do about it.

use std::time::Duration;

use super::{Address, settings};
use crate::observer;

const ATTEMPTS: u32 = 3;
/// The hub counts requests in windows of five minutes.
const LONGEST_WAIT: Duration = Duration::from_secs(300);

#[derive(Debug)]
pub enum HubError {
    /// The revision has no such file. It holds the revision's commit, if the reply gave it.
    NoFile(Option<String>),
    NoRevision,
    /// The repository is gated, private or not there. The hub does not tell these apart to
    /// strangers.
    Refused,
    /// Any other status, with the wait that the reply asked for.
    Status(u16, Option<Duration>),
    /// What answered is no hub, as with a proxy's login page.
    NoHub,
    Unreachable(String),
    /// The hub never began its reply.
    Silent(Duration),
    /// It fell silent in the middle of a file.
    Stalled(Duration),
    Cut {
        received: u64,
        size: u64,
    },
    /// The content does not have the hash that the hub announced.
    Damaged,
    Unsaved(std::io::Error),
    Cancelled,
}

impl HubError {
    /// The wait before `attempt`, counted from 1, if this failure may pass.
    fn wait_before(&self, attempt: u32) -> Option<Duration> {
        let backoff = Duration::from_secs((attempt - 1).into());
        let wait = match self {
            Self::Status(408 | 429 | 500..=599, asked) => asked.unwrap_or(backoff),
            Self::Unreachable(_) => backoff,
            Self::Stalled(_) | Self::Cut { .. } | Self::Damaged => Duration::ZERO,
            _ => return None,
        };
        (attempt <= ATTEMPTS && wait <= LONGEST_WAIT).then_some(wait)
    }

    /// The cause and the cure, for `file` of `address`.
    pub fn explain(&self, address: &Address, file: &str) -> String {
        const AGAIN: &str = "run the command again, which keeps the files that are whole";
        const ENDPOINT: &str = "check the network, and HF_ENDPOINT if it is set";
        match self {
            Self::NoFile(_) => format!("the hub no longer has {file}; {AGAIN}"),
            Self::NoRevision => {
                format!(
                    "it has no revision {:?}; give one of its branches, tags or commits",
                    address.revision
                )
            }
            Self::Refused => format!(
                "this is no folder here, and the hub refused it. Check the name. If the {} is gated or private, accept \
                 its terms at https://huggingface.co/{} and set HF_TOKEN to a token that may read it. With a copy in \
                 the cache (see HF_HOME), no token is needed, and HF_HUB_OFFLINE=1 asks the hub nothing",
                address.kind(),
                address.path(),
            ),
            Self::Status(429, asked) => format!(
                "the hub limits requests for {file} (status 429{}); wait, or set HF_TOKEN for a higher limit",
                asked.map_or(String::new(), |wait| format!(", for {} s", wait.as_secs())),
            ),
            Self::Status(status, _) => {
                format!("the hub answered status {status} for {file}; {AGAIN}")
            }
            Self::NoHub => format!(
                "the reply about {file} names no commit and content, so it is no hub's; {ENDPOINT}"
            ),
            Self::Unreachable(cause) => {
                format!("{file} cannot be downloaded ({cause}); {ENDPOINT}")
            }
            Self::Silent(wait) | Self::Stalled(wait) => format!(
                "the download of {file} stalled, with nothing received for {} s; {AGAIN}. HF_HUB_DOWNLOAD_TIMEOUT sets \
                 the wait",
                wait.as_secs()
            ),
            Self::Cut { received, size } => {
                format!(
                    "the download of {file} was cut off, with {received} bytes received of {size}; {AGAIN}"
                )
            }
            Self::Damaged => format!(
                "the download of {file} does not have the SHA-256 that the hub gave; {AGAIN}"
            ),
            Self::Cancelled => format!("the download of {file} was cancelled; {AGAIN}"),
            Self::Unsaved(error) => format!(
                "{file} cannot be saved in {}: {error}; make room there, or set HF_HOME to another folder",
                settings::cache().display()
            ),
        }
    }
}

/// Calls `attempt` until it succeeds, fails for good, or has been called three times.
pub fn with_retries<T>(
    file: &str,
    mut attempt: impl FnMut() -> Result<T, HubError>,
) -> Result<T, HubError> {
    let mut next = 2;
    loop {
        let failure = match attempt() {
            Ok(found) => return Ok(found),
            Err(failure) => failure,
        };
        let Some(wait) = failure.wait_before(next) else {
            return Err(failure);
        };
        let what = if let HubError::Status(status, _) = failure {
            &format!("met status {status}")
        } else {
            "broke off"
        };
        let when = if wait.is_zero() {
            String::new()
        } else {
            format!(" in {} s", wait.as_secs_f64().ceil())
        };
        observer::notice(format_args!(
            "the download of {file} {what}; starting attempt {next} of {ATTEMPTS}{when}"
        ));
        std::thread::sleep(wait);
        next += 1;
    }
}
