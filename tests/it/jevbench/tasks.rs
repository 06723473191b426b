//! Reading and downloading the task files.

use std::process::Output;

use super::*;
use crate::remote::mock::Mock;

/// Replays the easy tier, with `mirror` in place of upstream and a cache of the sandbox's own.
pub fn download(sandbox: &Sandbox, mirror: &Mock, server: &Mock) -> Output {
    let mut command = sandbox.command(&["jevbench", "--tier", "easy", "--endpoint", &server.url]);
    command
        .env("ISOLAB_JEVBENCH_URL", &mirror.url)
        .env("HF_HOME", sandbox.path("cache"))
        .env("NO_PROXY", "127.0.0.1");
    command.output().unwrap()
}

#[test]
fn the_hash_is_pythons_however_the_file_was_saved() {
    let tasks = [
        with(
            task("é", "score", json!(0)),
            "provenance",
            json!({"z": 1e-5, "a": [1.0]}),
        ),
        nouls(1).remove(0),
    ];
    let sandbox = sandbox(&[]);
    let saved = format!(
        "\u{feff}{}\r\n\r\n{}",
        with(tasks[1].clone(), "note", json!("dropped")),
        tasks[0]
    );
    sandbox.write("tasks/hard.jsonl", saved);
    replay(
        &sandbox,
        0,
        &[
            "--endpoint",
            &Mock::start(|seen| answer(seen, json!(0.9))).url,
        ],
    );
    // SHA-256 of the sorted lines of json.dumps(nine_fields, sort_keys=True, ensure_ascii=False).
    assert_eq!(
        summary(&sandbox, "out")["dataset_hash"],
        "9b1936c9b5d23fb3888b39d5a03e1b4108f60c71432918cbb5c12de8c22279cf"
    );
}

#[test]
fn a_bad_task_is_refused_by_its_line_before_anything_is_sent() {
    let (noul, mock) = (
        task("t1", "noul", json!("yes")),
        Mock::start(|_| Say::HangUp),
    );
    for (bad, why) in [
        (
            task("t0", "noul", json!("yes")),
            "is repeated from tasks/easy.jsonl:1",
        ),
        (task("t1", "choice", json!("oka")), "did you mean \"oak\""),
        (task("t1", "score", json!("1")), "as an integer"),
        (task("t1", "essay", json!(1)), "unknown question type"),
        (with(noul.clone(), "labels", json!([])), "make them agree"),
        (with(noul.clone(), "split", json!("dev")), "unknown split"),
        (
            with(noul.clone(), "state", json!({"label": "yes"})),
            "give the answer away",
        ),
        (
            with(noul.clone(), "family", json!(3)),
            "family: invalid type",
        ),
        (with(noul, "question", json!("Is it?")), "needs a \"type\""),
    ] {
        let (_, stderr) = replay(
            &sandbox(&[nouls(1).remove(0), bad]),
            2,
            &["--endpoint", &mock.url],
        );
        assert!(
            stderr.contains("tasks/easy.jsonl:2") && stderr.contains(why),
            "{stderr}"
        );
    }
    assert!(mock.seen().is_empty());
}

#[test]
fn only_the_chosen_tiers_files_are_needed() {
    let (sandbox, mock) = (
        sandbox(&nouls(2)),
        Mock::start(|seen| answer(seen, json!(0.9))),
    );
    sandbox.write(
        "tasks/original.jsonl",
        task("s", "noul", json!("no")).to_string(),
    );
    std::fs::remove_file(sandbox.path("tasks/hard.jsonl")).unwrap();
    assert!(
        replay(&sandbox, 2, &["--endpoint", &mock.url])
            .1
            .contains("hard.jsonl is missing")
    );
    replay(
        &sandbox,
        0,
        &[
            "--endpoint",
            &mock.url,
            "--tier",
            "standard",
            "--tier",
            "easy",
            "--tier",
            "easy",
        ],
    );
    assert_eq!(column(&sandbox, "out", "task_id"), json!(["t0", "t1", "s"]));
    assert_eq!(
        summary(&sandbox, "out")["per_tier"]["standard"]["accuracy"],
        0.0
    );
    assert!(
        !sandbox.read("out/report/report.md").contains("86.6%"),
        "others' figures are for other tasks"
    );
}

#[test]
fn a_failed_or_altered_download_is_not_kept_and_says_where_to_get_the_files() {
    for (status, why) in [(404, "404"), (200, "not 231df3c2c8e8")] {
        let mirror = Mock::start(move |_| Say::Raw(status, "", nouls(1)[0].to_string()));
        let sandbox = sandbox(&[]);
        let output = download(&sandbox, &mirror, &Mock::start(|_| Say::HangUp));
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert_eq!(
            (output.status.code(), mirror.seen()[0].route.as_str()),
            (Some(2), "GET /easy.jsonl")
        );
        assert!(
            [why, "/datasets/public", "--tasks DIR"]
                .iter()
                .all(|words| stderr.contains(words)),
            "{stderr}"
        );
        assert!(!sandbox.path("cache").exists());
    }
}
