//! `isolab::run`, as a program calls it.

use std::sync::{Arc, Mutex};

use isolab::{Cancel, Error, Observer, Progress, RunOptions};

use super::sandbox::Sandbox;

/// Keeps what it hears, and cancels the run after so many requests.
#[derive(Default)]
struct Listener {
    notices: Mutex<Vec<String>>,
    counts: Mutex<Vec<(u64, u64)>>,
    cancel_at: Option<(u64, Cancel)>,
}

impl Observer for Listener {
    fn notice(&self, text: &str) {
        self.notices.lock().unwrap().push(text.to_owned());
    }

    fn progress(&self, progress: &Progress) {
        self.counts
            .lock()
            .unwrap()
            .push((progress.done, progress.total));
        if let Some((_, cancel)) = self
            .cancel_at
            .as_ref()
            .filter(|(after, _)| *after == progress.done)
        {
            cancel.cancel();
        }
    }
}

fn options(sandbox: &Sandbox, listener: &Arc<Listener>) -> RunOptions {
    let mut options = RunOptions::default();
    options.out = Some(sandbox.path("out"));
    options.set.push("states=3".to_owned());
    options.observer = Some(listener.clone());
    options
}

#[test]
fn a_cancelled_run_keeps_its_requests_and_resumes_to_what_the_command_gives() {
    let (sandbox, cancel) = (Sandbox::new(4, ""), Cancel::default());
    let first = Arc::new(Listener {
        cancel_at: Some((2, cancel.clone())),
        ..Listener::default()
    });
    let mut cancelled = options(&sandbox, &first);
    cancelled.cancel = cancel;
    assert!(matches!(
        isolab::run(sandbox.path("spec.yaml"), &cancelled),
        Err(Error::Cancelled)
    ));
    // Three states under `independent` and `tree`.
    assert_eq!(*first.counts.lock().unwrap(), [(1, 6), (2, 6)]);
    assert_eq!(sandbox.open("out").entries("measurement").len(), 2);

    let second = Arc::new(Listener::default());
    let finished = isolab::run(sandbox.path("spec.yaml"), &options(&sandbox, &second)).unwrap();
    assert_eq!(
        *second.counts.lock().unwrap(),
        [(3, 6), (4, 6), (5, 6), (6, 6)]
    );
    assert!(
        second
            .notices
            .lock()
            .unwrap()
            .iter()
            .any(|text| text.ends_with("2 of 6 requests are done"))
    );
    assert_eq!(
        (finished.folder, finished.report.is_file()),
        (sandbox.path("out"), true)
    );
    assert!(finished.summary.contains("tree"), "{}", finished.summary);
    sandbox.run("command", &["states=3"]);
    sandbox.assert_same_findings("out", "command");
}

#[test]
fn a_bad_spec_is_an_error_that_names_its_line() {
    let sandbox = Sandbox::new(4, "sweep: {topology: tre}");
    let error = isolab::run(
        sandbox.path("spec.yaml"),
        &options(&sandbox, &Arc::default()),
    )
    .unwrap_err();
    assert!(
        matches!(&error, Error::Run(why) if why.contains("spec.yaml:4: sweep.topology: unknown topology")),
        "{error}"
    );
}
