//! Asks the tasks one at a time, and stops where JevBench's runner would.

use anyhow::Result;

use super::{Attempt, Replay};
use crate::dataset::jevbench::Task;
use crate::{Progress, Unit, observer};

const FAILURES_IN_A_ROW: usize = 3;

/// Has `ask` attempt each task, by its place, in each replay that lacks it. Only the first `timed` keep their latency.
/// Returns why it stopped early, if it did.
pub fn play(
    tasks: &[Task],
    replays: &mut [Replay],
    timed: usize,
    mut ask: impl FnMut(usize, &Replay) -> Result<Attempt>,
) -> Result<Option<String>> {
    // The hard tier is half of the tasks and nine tenths of the work.
    let size = |task: &Task| task.body("").len();
    let all: usize = tasks.iter().map(size).sum();
    let (mut done, mut failures) = (0, 0);
    for (place, task) in tasks.iter().enumerate() {
        for replay in replays.iter_mut().filter(|replay| replay.attempt(task).is_none()) {
            let mut attempt = ask(place, replay)?;
            attempt.latency_s = attempt.latency_s.filter(|_| place < timed);
            // A 422, like a local model's refusal, is about this task alone.
            let is_outage = attempt.raw_sha256.is_some() && attempt.status_code != Some(422);
            failures = if attempt.answer.is_err() && is_outage { failures + 1 } else { 0 };
            let stop = match &attempt.answer {
                Err(why) if attempt.turned_away => Some(why.clone()),
                Err(why) if failures == FAILURES_IN_A_ROW => {
                    Some(format!("{failures} failures in a row, the last: {why}"))
                }
                _ => None,
            };
            replay.push(attempt)?;
            if stop.is_some() {
                return Ok(stop);
            }
        }
        done += size(task);
        let counted = Progress::new("jevbench", Unit::Requests, place as u64 + 1, tasks.len() as u64);
        observer::progress(Progress { share: done as f64 / all as f64, ..counted });
    }
    Ok(None)
}
