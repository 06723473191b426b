//! A replay is a run, so `report`, `compare` and `check` take it.

use std::path::Path;

use polars::prelude::{ParquetReader, SerReader};

use super::*;
use crate::remote::mock::Mock;
use crate::run::sandbox::ROOT;
use crate::synthetic::rows;

const MODEL: [&str; 4] = ["--model", "./model", "--device", "cpu"];

#[test]
fn report_rebuilds_every_file_of_a_replay_without_its_tasks_or_its_model() {
    let sandbox = sandbox(&nouls(3));
    replay(&sandbox, 0, &[&MODEL[..], &["--both-readouts"]].concat());
    let files = [
        "names/results.jsonl",
        "letters/summary.json",
        "letters/summary.csv",
        "report/report.md",
    ];
    let contents = || files.map(|file| sandbox.read(&format!("out/{file}")));
    let written = contents();
    files
        .iter()
        .for_each(|file| std::fs::remove_file(sandbox.path(&format!("out/{file}"))).unwrap());
    ["tasks", "model"]
        .iter()
        .for_each(|folder| std::fs::remove_dir_all(sandbox.path(folder)).unwrap());
    sandbox.exits(0, &["report", "out"]);
    assert_eq!(contents(), written);
}

#[test]
fn two_servers_are_compared_task_by_task_and_held_to_a_budget() {
    let sandbox = sandbox(&nouls(4));
    let right = Mock::start(|seen| answer(seen, json!(0.9)));
    let worse = Mock::start(|seen| {
        answer(
            seen,
            json!(if seen.body["state"] == "t1" { 0.3 } else { 0.9 }),
        )
    });
    for (out, mock) in [("right", &right), ("worse", &worse)] {
        sandbox.exits(
            0,
            &[
                "jevbench",
                "--tasks",
                "tasks",
                "--out",
                out,
                "--endpoint",
                &mock.url,
            ],
        );
    }
    let (stdout, _) = sandbox.exits(0, &["compare", "right", "worse", "--out", "both"]);
    assert!(
        stdout.contains("The answer changed in 1 of 4 paired decisions"),
        "{stdout}"
    );
    let figures = [
        ("max_drift", Some(0.6)),
        ("baseline_accuracy", Some(1.0)),
        ("accuracy", Some(0.75)),
    ];
    rows(&sandbox.path("both/comparison.csv"))[0].assert(&figures);
    sandbox.exits(
        1,
        &[
            "check",
            "worse",
            "--against",
            "right",
            "--budget",
            "together.max_drift=0.5",
        ],
    );
    sandbox.exits(
        0,
        &[
            "check",
            "worse",
            "--against",
            "right",
            "--budget",
            "together.max_drift=0.7",
        ],
    );

    // A local model is asked in another way, and pairs all the same.
    replay(&sandbox, 0, &MODEL);
    assert!(
        sandbox
            .exits(0, &["compare", "right", "out"])
            .0
            .contains("4 paired decisions")
    );
}

#[test]
fn a_replay_and_a_spec_on_the_same_tasks_agree_to_the_bit() {
    let sandbox = sandbox(&nouls(3));
    replay(&sandbox, 0, &MODEL);
    sandbox.run(
        "run",
        &[
            "dataset={jevbench: easy, tasks: tasks}",
            "sweep.topology=tree",
        ],
    );
    assert!(
        sandbox
            .exits(0, &["compare", "run", "out"])
            .0
            .contains("The runs agree exactly on 3 paired decisions")
    );
    assert!(
        sandbox
            .exits(
                2,
                &[
                    "run",
                    "spec.yaml",
                    "--set",
                    "dataset={jevbench: easy, tasks: tasks}",
                    "--out",
                    "out"
                ]
            )
            .1
            .contains("holds a JevBench replay;")
    );
}

#[test]
fn the_first_releases_published_replay_is_reported_and_compared_as_it_stands() {
    let sandbox = sandbox(&[]);
    sandbox.copy(&Path::new(ROOT).join("results/published/jevbench"), "old");
    let files = [
        "replay.json",
        "journal.jsonl",
        "results.jsonl",
        "summary.json",
        "summary.csv",
        "calibration.csv",
    ];
    let contents = || files.map(|file| sandbox.read(&format!("old/names/{file}")));
    let stored = contents();
    let (stdout, _) = sandbox.exits(0, &["report", "old"]);
    assert!(
        stdout.contains(
            "120 of 231 tasks right under names (51.9%) and 110 of 231 tasks right under letters"
        ),
        "{stdout}"
    );
    assert_eq!(contents(), stored);

    // The page has every row of figures that the release published.
    let published = include_str!("../../../fixtures/formats/jevbench-rows.md");
    let page = sandbox.read("old/report/report.md");
    let table_rows = published.lines();
    let (found, missing): (Vec<&str>, Vec<&str>) = table_rows.partition(|row| page.contains(row));
    assert!(found.len() > 50 && missing.is_empty(), "{missing:#?}");

    sandbox.exits(0, &["compare", "old/names", "old/letters", "--out", "both"]);
    let [names, letters] =
        ["old/names", "old/letters"].map(|folder| column(&sandbox, folder, "predicted"));
    let flips = (0..231)
        .filter(|&task| names[task] != letters[task])
        .count() as f64;
    let figures = [
        ("flips", flips),
        ("baseline_accuracy", 120.0 / 231.0),
        ("accuracy", 110.0 / 231.0),
    ];
    rows(&sandbox.path("both/comparison.csv"))[0]
        .assert(&figures.map(|(column, figure)| (column, Some(figure))));
}

#[test]
fn the_first_releases_replay_of_a_sheet_keeps_the_pointer_that_was_its_default() {
    let sandbox = sandbox(&[]);
    sandbox.copy(
        &Path::new(ROOT).join("results/published/jevbench/names"),
        "old",
    );
    let mut replay: Value = serde_json::from_str(&sandbox.read("old/replay.json")).unwrap();
    replay["key"]["topology"] = json!("sheet");
    sandbox.write("old/replay.json", replay.to_string());
    isolab::report(sandbox.path("old"), sandbox.path("new")).unwrap();
    let file = std::fs::File::open(sandbox.path("new/summary.parquet")).unwrap();
    let summary = ParquetReader::new(file).finish().unwrap();
    assert_eq!(summary["pointer"].str().unwrap().get(0), Some("{n}."));
}
