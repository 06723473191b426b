//! Shows the library's notices and progress on stderr: a bar on a terminal, and plain lines
//! elsewhere.

use std::io::IsTerminal;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{HumanBytes, ProgressBar, ProgressStyle};

use crate::{Observer, Progress, Unit, console};

const STEPS: u64 = 1000;
const BETWEEN_LINES: Duration = Duration::from_secs(15);

/// Draws only when it is told to, so that drawing never falls inside a timing.
#[derive(Default)]
pub struct Terminal {
    /// The task of the last plain line, and when that was printed.
    last_line: Mutex<Option<(String, Instant)>>,
}

impl Observer for Terminal {
    fn notice(&self, text: &str) {
        eprintln!("{text}");
    }

    fn progress(&self, progress: &Progress) {
        if std::io::stderr().is_terminal() {
            draw(progress)
        } else {
            self.print(progress)
        }
    }
}

impl Terminal {
    /// A download gets one line. A run gets its first and its last, and one now and then.
    fn print(&self, progress: &Progress) {
        let mut last_line = self
            .last_line
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let last_time = last_line
            .as_ref()
            .filter(|(task, _)| *task == progress.task)
            .map(|(_, time)| *time);
        match (progress.unit, last_time) {
            (Unit::Bytes, None) => eprintln!(
                "downloading {} ({})",
                progress.task,
                HumanBytes(progress.total)
            ),
            (Unit::Bytes, Some(_)) => return,
            (_, Some(time)) if time.elapsed() < BETWEEN_LINES && progress.done < progress.total => {
                return;
            }
            _ => eprintln!("{progress}"),
        }
        *last_line = Some((progress.task.clone(), Instant::now()));
    }
}

fn draw(progress: &Progress) {
    let bar = console::bar(|| {
        let style =
            ProgressStyle::with_template("{bar:30} {wide_msg}").expect("the template is fixed");
        ProgressBar::new(STEPS).with_style(style)
    });
    bar.set_position((progress.share * STEPS as f64) as u64);
    bar.set_message(console::line(&progress.to_string()));
    if progress.done == progress.total {
        console::clear_bar();
    }
}
