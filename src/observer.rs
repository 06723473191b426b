//! How the library tells its caller what it is doing. It prints nothing itself.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::Duration;

/// Hears of the library's work. It is called between requests, and so never inside a timing.
pub trait Observer: Send + Sync {
    /// One line that a user should see, such as a warning or what is being loaded.
    fn notice(&self, _text: &str) {}

    /// How far some long work is.
    fn progress(&self, _progress: &Progress) {}
}

/// What a [`Progress`] counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Unit {
    /// Of a download.
    Bytes,
    /// Of a run.
    Requests,
    /// Of a table that is labelled.
    Rows,
}

/// How far one piece of work is.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Progress {
    /// The name of the file or the run.
    pub task: String,
    /// What `done` and `total` count.
    pub unit: Unit,
    /// How many are done.
    pub done: u64,
    /// How many there are. It falls when a run's cells stop early.
    pub total: u64,
    /// The share of the work that is done, from 0 to 1. One request can cost a thousand times
    /// another.
    pub share: f64,
    /// How long the rest is expected to take, where that is known.
    pub remaining: Option<Duration>,
    /// The limits that keep a run going under `stop: settled`, with their bounds so far.
    pub open_limits: Vec<String>,
}

impl Progress {
    #[cfg(feature = "harness")]
    pub(crate) fn new(task: &str, unit: Unit, done: u64, total: u64) -> Self {
        let share = done as f64 / total.max(1) as f64;
        Self {
            task: task.to_owned(),
            unit,
            done,
            total,
            share,
            remaining: None,
            open_limits: Vec::new(),
        }
    }
}

/// One line for a user.
#[cfg(feature = "harness")]
impl std::fmt::Display for Progress {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self {
            task, done, total, ..
        } = self;
        let unit = match self.unit {
            Unit::Bytes => {
                let [done, total] = [*done, *total].map(indicatif::HumanBytes);
                return write!(f, "{task}: {done} of {total}");
            }
            Unit::Requests => "requests",
            Unit::Rows => "rows",
        };
        let open = match &self.open_limits[..] {
            [] => String::new(),
            [only] => format!(" at most; {only}"),
            [first, rest @ ..] => format!(" at most; {first}, and {} more open", rest.len()),
        };
        let left = crate::console::clock(self.remaining.unwrap_or_default());
        let percent = 100.0 * self.share;
        write!(
            f,
            "{percent:.0}%, {done} of {total} {unit}, ETA {left}{open}"
        )
    }
}

thread_local! {
    static CURRENT: RefCell<Option<Arc<dyn Observer>>> = const { RefCell::new(None) };
}

/// Runs `work`, and tells `observer` what the library does on this thread meanwhile, such as
/// downloading a model.
pub fn observe<T>(observer: Arc<dyn Observer>, work: impl FnOnce() -> T) -> T {
    /// Puts the outer observer back, after a panic too.
    struct Outer(Option<Arc<dyn Observer>>);

    impl Drop for Outer {
        fn drop(&mut self) {
            CURRENT.set(self.0.take());
        }
    }

    let _outer = Outer(CURRENT.replace(Some(observer)));
    work()
}

#[cfg(feature = "harness")]
pub(crate) fn notice(text: impl std::fmt::Display) {
    if let Some(observer) = CURRENT.with_borrow(Clone::clone) {
        observer.notice(&text.to_string());
    }
}

#[cfg(feature = "harness")]
pub(crate) fn warn(text: impl std::fmt::Display) {
    notice(format_args!("warning: {text}"));
}

#[cfg(feature = "harness")]
pub(crate) fn progress(progress: Progress) {
    if let Some(observer) = CURRENT.with_borrow(Clone::clone) {
        observer.progress(&progress);
    }
}
