//! No state of a run's folders loses a run, blocks the next one, or lets one pass for another.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use super::sandbox::Sandbox;

fn run(sandbox: &Sandbox, code: i32, set: &str) -> String {
    sandbox.exits(code, &["run", "spec.yaml", "--set", set]).1
}

#[test]
fn a_run_that_was_set_aside_comes_back_to_a_deleted_folder_and_a_second_copy_blocks_nothing() {
    let sandbox = Sandbox::new(3, "");
    run(&sandbox, 0, "seed=2");
    let first = sandbox.read("results/spec/journal.jsonl");
    sandbox.copy(&sandbox.path("results/spec"), "copy");
    run(&sandbox, 0, "seed=3");
    fs::remove_dir_all(sandbox.path("results/spec")).unwrap();
    run(&sandbox, 0, "seed=2");
    assert_eq!(sandbox.read("results/spec/journal.jsonl"), first);

    run(&sandbox, 0, "seed=3");
    fs::remove_dir_all(sandbox.path("results/spec")).unwrap();
    sandbox.copy(&sandbox.path("copy"), "results/spec");
    run(&sandbox, 0, "seed=3");
    assert_eq!(fs::read_dir(sandbox.path("results")).unwrap().count(), 3);
}

#[test]
fn no_run_is_carried_off_inside_another() {
    let sandbox = Sandbox::new(2, "");
    run(&sandbox, 0, "states=1");
    assert!(run(&sandbox, 2, "name=spec/small").contains("inside the run results/spec"));
    sandbox.run("results/spec/mine", &[]);
    assert!(run(&sandbox, 2, "seed=2").contains("the run results/spec/mine lies inside it"));
    run(&sandbox, 0, "name=group/one");
}

#[test]
fn a_check_holds_its_folder_until_its_report_is_written() {
    let sandbox = Sandbox::new(
        12,
        "timed_states: 0\nsweep: {temperature: [1, 2, 3, 4]}\ngate: {tree: {max_drift: 0}}",
    );
    let mut check = sandbox
        .command(&["check", "spec.yaml"])
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    assert!(
        BufReader::new(check.stderr.take().unwrap())
            .lines()
            .any(|line| line.unwrap().starts_with("100%"))
    );
    File::open(sandbox.path("results/spec/journal.jsonl"))
        .unwrap()
        .lock()
        .unwrap();
    assert!(sandbox.path("reports/spec/index.html").exists());
    assert!(check.wait().unwrap().success());
}

#[test]
fn each_page_is_known_for_ours_by_itself_and_an_abandoned_draft_is_cleared() {
    let sandbox = Sandbox::new(1, "");
    sandbox.run("out", &[]);
    fs::remove_file(sandbox.path("out/report/report.md")).unwrap();
    let drafts = [
        "out/.isolab-draft-a",
        "out/report/.isolab-draft-b",
        "out/.isolab-draft-live",
    ];
    drafts.iter().for_each(|draft| sandbox.write(draft, "half"));
    let live = File::open(sandbox.path(drafts[2])).unwrap();
    live.lock().unwrap();
    sandbox.exits(0, &["report", "out"]);
    assert_eq!(
        drafts.map(|draft| sandbox.path(draft).exists()),
        [false, false, true]
    );

    sandbox.write("out/report/index.html", "mine");
    assert!(
        sandbox
            .exits(2, &["report", "out"])
            .1
            .contains("index.html is not from isolab")
    );
}
