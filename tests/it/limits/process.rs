//! Runs that meet on one folder, and output that nobody reads.

use std::process::Stdio;

use super::*;

fn closed_pipe() -> Stdio {
    std::io::pipe().unwrap().1.into()
}

#[test]
fn runs_that_start_together_on_one_folder_make_one_whole_run() {
    let sandbox = sandbox(3, "");
    let start = || {
        sandbox
            .command(&RUN)
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    };
    let outputs = [start(), start(), start()].map(|child| child.wait_with_output().unwrap());
    assert!(outputs.iter().any(|output| output.status.success()));
    for output in outputs.iter().filter(|output| !output.status.success()) {
        assert_ends(output, 2, &["another run is writing to out"]);
    }
    assert_eq!(
        sandbox.open("out").decisions(),
        sandbox.run("whole", &[]).decisions()
    );
}

#[test]
fn a_closed_stdout_ends_each_command_in_silence_and_never_as_a_success() {
    let sandbox = sandbox(1, "gate: {tree: {max_drift: 0}}");
    for args in [
        &RUN[..],
        &["run", "spec.yaml", "--dry-run"],
        &["report", "out"],
        &["check", "out"],
        &["compare", "out", "out"],
        &ASK,
        &["doctor"],
        &["init", "new"],
        &["schema"],
        &["completions", "bash"],
    ] {
        let output = sandbox
            .command(args)
            .stdout(closed_pipe())
            .output()
            .unwrap();
        assert_ends(&output, 141, &[]);
        assert!(
            !String::from_utf8_lossy(&output.stderr).contains("error"),
            "{args:?}"
        );
    }
    assert!(
        sandbox.path("out/report/index.html").exists()
            && sandbox.path("new/spec.schema.json").exists()
    );
}

#[test]
fn a_closed_stderr_ends_no_run_and_changes_no_exit_code() {
    let sandbox = sandbox(2, "");
    let ends = |args: &[&str]| {
        sandbox
            .command(args)
            .stderr(closed_pipe())
            .output()
            .unwrap()
    };
    assert_ends(&ends(&RUN), 0, &[]);
    assert_eq!(
        sandbox.open("out").decisions(),
        sandbox.run("whole", &[]).decisions()
    );
    assert_ends(&ends(&["run", "missing.yaml"]), 2, &[]);
}
