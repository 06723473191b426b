//! Shares the tasks of one step of a pass between the threads.
//!
//! A pass has hundreds of steps, and most take under a millisecond. Rayon would put a thread to
//! sleep at the end of each, and a virtual machine can take as long as the next step to wake it.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use rayon::prelude::*;

/// How long a thread that has no task left stays awake for the others.
const PATIENCE: Duration = Duration::from_millis(1);

/// Runs `work` on each task. A thread starts on its own run of them, so it meets the same rows in
/// each step and reads weights in their order. Then it helps the others.
pub fn share<T: Send>(tasks: impl IntoIterator<Item = T>, work: impl Fn(T) + Sync) {
    let tasks = Vec::from_iter(tasks);
    let threads = rayon::current_num_threads().min(tasks.len());
    if threads <= 1 {
        return tasks.into_iter().for_each(work);
    }
    let runs = cut_into_runs(tasks, threads);
    let busy = AtomicUsize::new(0);
    (0..threads).into_par_iter().with_max_len(1).for_each(|_| {
        busy.fetch_add(1, Ordering::Relaxed);
        let own = rayon::current_thread_index().unwrap_or(0) % threads;
        for run in runs[own..].iter().chain(&runs[..own]) {
            while let Some(task) = run.take() {
                work(task);
            }
        }
        busy.fetch_sub(1, Ordering::Relaxed);
        wait_awake(|| busy.load(Ordering::Relaxed) == 0);
    });
}

/// Tasks that any thread may take, in cache lines of their own.
#[repr(align(128))]
struct Run<T> {
    tasks: Mutex<std::vec::IntoIter<T>>,
    /// At the end of a step, this keeps every thread from locking every run.
    is_finished: AtomicBool,
}

fn cut_into_runs<T>(tasks: Vec<T>, count: usize) -> Vec<Run<T>> {
    let mut tasks = tasks.into_iter();
    let run = |runs_left: usize| {
        let length = tasks.len() / runs_left;
        Run {
            tasks: Mutex::new(Vec::from_iter(tasks.by_ref().take(length)).into_iter()),
            is_finished: AtomicBool::new(false),
        }
    };
    (1..=count).rev().map(run).collect()
}

impl<T> Run<T> {
    fn take(&self) -> Option<T> {
        if self.is_finished.load(Ordering::Relaxed) {
            return None;
        }
        let mut tasks = self.tasks.lock().unwrap_or_else(PoisonError::into_inner);
        self.is_finished.store(tasks.len() <= 1, Ordering::Relaxed);
        tasks.next()
    }
}

/// Nothing depends on this but speed: rayon still waits for every task.
fn wait_awake(is_over: impl Fn() -> bool) {
    let start = Instant::now();
    for turn in 1.. {
        if is_over() || start.elapsed() > PATIENCE {
            return;
        }
        match turn % 32 {
            // A thread that still has a task may be waiting for this core.
            0 => std::thread::yield_now(),
            _ => std::hint::spin_loop(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pool(threads: usize) -> rayon::ThreadPool {
        rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap()
    }

    #[test]
    fn every_task_runs_once_on_any_number_of_threads_and_inside_another_task() {
        for pool in [1, 2, 3, 7].map(pool) {
            for count in 0..20 {
                let mut runs = vec![[0; 5]; count];
                pool.install(|| share(&mut runs, |inner| share(inner, |runs| *runs += 1)));
                assert_eq!(runs, vec![[1; 5]; count]);
            }
        }
    }

    #[test]
    #[should_panic(expected = "task 5 fails")]
    fn a_tasks_panic_reaches_the_caller() {
        pool(3).install(|| share(0..9, |task| assert!(task != 5, "task 5 fails")));
    }
}
