//! The one error type of the library.

use std::path::{Path, PathBuf};

/// What went wrong, in words that name the cause and the cure.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A request, or a setting applied to it, cannot be honoured.
    #[error("{0}")]
    Request(String),
    /// A prompt is longer than the model's context. Nothing is ever truncated.
    #[error(
        "a prompt of at least {tokens} tokens is over the model's context of {context}; shorten \
         the state or the questions"
    )]
    TooLong {
        /// The tokens that were counted before it was refused.
        tokens: usize,
        /// The most that the model takes.
        context: usize,
    },
    /// A model cannot be found, read or run.
    #[error("{0}")]
    Model(String),
    /// A server gave no usable answer to one request. Others may still be answered.
    #[error("{0}")]
    Failed(Failure),
    /// A server cannot be used at all: the address is wrong, nothing listens there, or it refuses
    /// the key.
    #[error("{0}")]
    Endpoint(String),
    /// A call that does a whole command's work has failed, and this is the command's message.
    #[error("{0}")]
    Run(String),
    /// The work was cancelled. What was measured or downloaded is kept, and the same call resumes.
    #[error("the work was cancelled; the same call resumes it")]
    Cancelled,
    /// A file cannot be read.
    #[error("{}: {cause}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: std::io::Error,
    },
}

/// Why a server gave no usable answer.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Failure {
    /// In isolab's words.
    pub reason: String,
    /// The server's own words, which may repeat the request.
    pub quote: Option<String>,
}

impl<T: Into<String>> From<T> for Failure {
    fn from(reason: T) -> Self {
        Self {
            reason: reason.into(),
            quote: None,
        }
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.reason)?;
        self.quote
            .iter()
            .try_for_each(|quote| write!(f, ": {quote}"))
    }
}

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn file(path: &Path) -> impl FnOnce(std::io::Error) -> Self {
        move |cause| Self::File {
            path: path.to_owned(),
            cause,
        }
    }

    /// What a command would print for `error`.
    #[cfg(feature = "harness")]
    pub(crate) fn of_command(error: anyhow::Error) -> Self {
        Self::Run(format!("{error:#}"))
    }
}

impl From<candle_core::Error> for Error {
    fn from(error: candle_core::Error) -> Self {
        Self::Model(format!("tensor operation failed: {error}"))
    }
}

/// Says that `found` is no known `what`, with the nearest of `known` or else all of them.
pub(crate) fn unknown<'a>(
    what: &str,
    found: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    let distance =
        |name: &str| strsim::damerau_levenshtein(&name.to_lowercase(), &found.to_lowercase());
    match known.iter().min_by_key(|name| distance(name)) {
        Some(nearest) if distance(nearest) <= (nearest.len() / 3).max(1) => {
            format!("unknown {what} {found:?}; did you mean {nearest:?}?")
        }
        _ => format!("unknown {what} {found:?}; use one of {}", known.join(", ")),
    }
}
