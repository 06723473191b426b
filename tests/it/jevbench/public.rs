//! Checks against upstream's own files and figures:
//! `ISOLAB_JEVBENCH_DIR=DIR cargo test -- --ignored jevbench`.

use std::fs;

use super::*;
use crate::remote::mock::{Mock, files_with};

fn read(file: &str) -> String {
    fs::read_to_string(public_folder().join(file)).unwrap()
}

fn uniform(seen: &Seen) -> Say {
    let question = &seen.body["questions"]["decision"];
    let labels: Vec<String> = match &question["criteria"] {
        _ if question["type"] == "noul" => return answer(seen, json!(0.5)),
        Value::Array(levels) => (0..levels.len()).map(|level| level.to_string()).collect(),
        criteria => criteria.as_object().unwrap().keys().cloned().collect(),
    };
    answer(
        seen,
        labels
            .iter()
            .map(|label| (label, 1.0 / labels.len() as f64))
            .collect(),
    )
}

#[test]
#[ignore = "needs JevBench's files"]
fn the_231_tasks_have_upstreams_hash_and_chance() {
    let (sandbox, mock, folder) = (sandbox(&[]), Mock::start(uniform), public_folder());
    let args = [
        "jevbench",
        "--tasks",
        folder.to_str().unwrap(),
        "--out",
        "out",
        "--endpoint",
        &mock.url,
    ];
    let (stdout, _) = sandbox.exits(0, &args);
    let summary = summary(&sandbox, "out");
    assert_eq!(
        summary["dataset_hash"],
        "dc3995d8ae1e2fc8e81ce38431add509eb8bb39b85aadfd0c7c32079382dde51"
    );
    assert_eq!(
        json!([
            summary["n_valid"],
            summary["paraphrase_consistency"]["pairs"]
        ]),
        json!([231, 36])
    );
    assert!(stdout.contains("a uniform guess gets 31.8%"), "{stdout}");
    assert!(sandbox.read("out/report/report.md").contains("86.6%"));
}

#[test]
#[ignore = "needs JevBench's files, and scorer-oracle.json: rows of a published run with their \
            official figures"]
fn the_scorer_reproduces_the_official_figures() {
    let oracle: Value = serde_json::from_str(&read("scorer-oracle.json")).unwrap();
    let (rows, all) = (
        oracle["rows"].as_array().unwrap().clone(),
        lines(&read("original.jsonl")),
    );
    let task = |row: &Value| {
        all.iter()
            .find(|task| task["id"] == row["task_id"])
            .unwrap()
            .clone()
    };
    // The task of another family is dropped from the journal below, so that the replay resumes and
    // is not made anew.
    let spare = all.iter().find(|task| task["family"] == "routing").cloned();
    let (sandbox, mut replies) = (
        sandbox(&Vec::from_iter(rows.iter().map(task).chain(spare))),
        rows.clone().into_iter(),
    );
    let mock = Mock::start(move |seen| match replies.next() {
        Some(row) => answer(
            seen,
            row["probs"].get("yes").unwrap_or(&row["probs"]).clone(),
        ),
        None => uniform(seen),
    });
    replay(&sandbox, 0, &["--endpoint", &mock.url]);
    let mut journal = lines(&sandbox.read("out/journal.jsonl"));
    journal.pop();
    let measurements = journal
        .iter_mut()
        .filter(|line| line.get("measurement").is_some());
    for (line, row) in measurements.zip(&rows) {
        line.as_object_mut().unwrap().remove("crc");
        line["measurement"]["attempt"]["latency_s"] = row["latency_s"].clone();
    }
    sandbox.write(
        "out/journal.jsonl",
        journal
            .iter()
            .map(|line| format!("{line}\n"))
            .collect::<String>(),
    );
    replay(&sandbox, 0, &["--endpoint", &mock.url]);

    let summary = summary(&sandbox, "out");
    for family in ["policy", "ordinal"] {
        let (ours, official) = (
            &summary["per_family"][family],
            &oracle["official_per_family"][family],
        );
        for at in [
            "/accuracy",
            "/brier_mean",
            "/ece/ece",
            "/ordinal_mae",
            "/latency/p50_s",
            "/latency/p95_s",
        ] {
            let found = ours.pointer(at).unwrap();
            match official
                .get(at.rsplit('/').next().unwrap())
                .unwrap()
                .as_f64()
            {
                Some(figure) => assert_close(found, figure),
                None => assert!(found.is_null()),
            }
        }
        let sizes: Value = ours["ece"]["bins"]
            .as_array()
            .unwrap()
            .iter()
            .map(|bin| bin["n"].clone())
            .collect();
        assert_eq!(sizes, official["bin_n"]);
    }
}

#[test]
#[ignore = "needs JevBench's files"]
fn a_download_is_cached_and_a_damaged_copy_fetched_again() {
    let (sandbox, server) = (sandbox(&[]), Mock::start(uniform));
    let mirror =
        Mock::start(|seen| Say::Raw(200, "", read(seen.route.trim_start_matches("GET /"))));
    let downloads = || {
        assert!(tasks::download(&sandbox, &mirror, &server).status.success());
        mirror.seen().len()
    };
    assert_eq!([downloads(), downloads()], [1, 1]);
    fs::write(
        &files_with(&sandbox.path("cache"), "easy-intent-00")[0],
        "cut",
    )
    .unwrap();
    assert_eq!((downloads(), server.seen().len()), (2, 3 * 48));
}
