//! `isolab._native`: the library's calls, with text in and text out, and without the GIL.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use isolab::{Cancel, Finished, Observer, Progress, RunOptions};
use pyo3::exceptions::PyException;
use pyo3::prelude::*;

pyo3::create_exception!(
    isolab,
    Error,
    PyException,
    "What the command would print after `error:`."
);

fn raise(error: impl ToString) -> PyErr {
    Error::new_err(isolab::printable(&error.to_string()))
}

/// A Python object with the methods `notice` and `progress`.
struct Listener(Py<PyAny>);

// A line that cannot be shown must not end a study, so the listener's errors are dropped.
impl Observer for Listener {
    fn notice(&self, text: &str) {
        let text = isolab::printable(text);
        Python::try_attach(|py| drop(self.0.call_method1(py, "notice", (text,))));
    }

    fn progress(&self, progress: &Progress) {
        let text = isolab::printable(&progress.to_string());
        let is_done = progress.done == progress.total;
        Python::try_attach(|py| drop(self.0.call_method1(py, "progress", (text, is_done))));
    }
}

/// One piece of long work, which can be followed, and cancelled from another thread.
#[pyclass(frozen)]
struct Job {
    listener: Arc<Listener>,
    cancel: Cancel,
}

#[pymethods]
impl Job {
    #[new]
    fn new(listener: Py<PyAny>) -> Self {
        Self {
            listener: Arc::new(Listener(listener)),
            cancel: Cancel::default(),
        }
    }

    fn cancel(&self) {
        self.cancel.cancel();
    }
}

impl Job {
    fn run<T: Send>(
        &self,
        py: Python,
        work: impl Send + FnOnce() -> isolab::Result<T>,
    ) -> PyResult<T> {
        let observed = || isolab::observe(self.listener.clone(), || self.cancel.watch(work));
        py.detach(observed).map_err(raise)
    }

    fn options(&self, out: Option<PathBuf>, set: Vec<String>) -> RunOptions {
        let mut options = RunOptions::default();
        options.out = out;
        options.set = set;
        options.cancel = self.cancel.clone();
        options
    }
}

/// The folder of the tables, the report's page, and the summary.
type Written = (PathBuf, PathBuf, String);

fn written(finished: Finished) -> Written {
    let summary = isolab::printable(&finished.summary);
    (finished.folder, finished.report, summary)
}

#[pyfunction]
fn run(
    py: Python,
    job: &Job,
    spec: PathBuf,
    out: Option<PathBuf>,
    set: Vec<String>,
) -> PyResult<Written> {
    let options = job.options(out, set);
    job.run(py, || isolab::run(spec, &options)).map(written)
}

#[pyfunction]
fn run_json(
    py: Python,
    job: &Job,
    spec: &str,
    out: Option<PathBuf>,
    set: Vec<String>,
) -> PyResult<Written> {
    let spec = serde_json::from_str(spec).map_err(raise)?;
    let options = job.options(out, set);
    job.run(py, || isolab::run_json(&spec, &options))
        .map(written)
}

#[pyfunction]
fn report(py: Python, job: &Job, folder: PathBuf, out: PathBuf) -> PyResult<Written> {
    job.run(py, || isolab::report(folder, out)).map(written)
}

#[pyfunction]
fn check(
    py: Python,
    job: &Job,
    folder: PathBuf,
    budgets: Vec<String>,
) -> PyResult<(String, String)> {
    let checked = job.run(py, || isolab::check(folder, &budgets))?;
    Ok((isolab::printable(&checked.text), checked.json))
}

#[pyclass(frozen)]
struct Asker(isolab::Asker);

#[pymethods]
impl Asker {
    #[new]
    fn new(py: Python, job: &Job, flags: Vec<String>) -> PyResult<Self> {
        job.run(py, || isolab::Asker::open(&flags)).map(Self)
    }

    fn ask(&self, py: Python, job: &Job, request: &str) -> PyResult<String> {
        Ok(job.run(py, || self.0.ask(request))?.to_string())
    }
}

/// Runs the `isolab` command, and gives its exit code.
#[pyfunction]
fn command(py: Python, words: Vec<OsString>) -> Option<u8> {
    let status = py.detach(|| isolab::cli::main(words));
    // `ExitCode` can be compared, and not read.
    (0..=u8::MAX).find(|&code| ExitCode::from(code) == status)
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{Asker, Error, Job, check, command, report, run, run_json};
}
