//! A run folder of each released format opens whole. The fixtures are never written again.

use std::path::Path;

use serde_json::Value;

use super::sandbox::{ROOT, Sandbox};
use crate::synthetic::rows;

fn holding(fixture: &str, name: &str) -> Sandbox {
    let sandbox = Sandbox::new(0, "");
    sandbox.copy(
        &Path::new(ROOT).join("fixtures/formats").join(fixture),
        name,
    );
    sandbox
}

fn format_1() -> Sandbox {
    holding("run-1", "run")
}

/// Numbers may differ in their last digits, since `exp` and `ln` do from one system to another.
#[track_caller]
fn assert_same(found: &Value, stored: &Value) {
    match (found, stored) {
        (Value::Array(found), Value::Array(stored)) => {
            assert_eq!(found.len(), stored.len());
            found
                .iter()
                .zip(stored)
                .for_each(|(found, stored)| assert_same(found, stored));
        }
        (Value::Object(found), Value::Object(stored)) => stored
            .iter()
            .for_each(|(key, stored)| assert_same(&found[key], stored)),
        _ => {
            let is_close = found
                .as_f64()
                .zip(stored.as_f64())
                .is_some_and(|(a, b)| (a - b).abs() <= 1e-9 * b.abs().max(1.0));
            assert!(is_close || found == stored, "{found} is not {stored}");
        }
    }
}

fn json(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

fn summary(sandbox: &Sandbox, run: &str) -> Value {
    let mut table = csv::Reader::from_path(sandbox.path(&format!("{run}/summary.csv"))).unwrap();
    let rows = table
        .deserialize::<std::collections::HashMap<String, String>>()
        .map(Result::unwrap);
    let cell = |(column, text): (String, String)| {
        (column, text.parse::<f64>().map_or(text.into(), Value::from))
    };
    rows.map(|row| row.into_iter().map(cell).collect::<Value>())
        .collect()
}

/// The bounds that are now got by betting. The figures that they lie around are as they were.
fn is_betting_bound(column: &str) -> bool {
    let figure = column.strip_suffix("_low").or(column.strip_suffix("_high"));
    let kinds = [
        "flip_rate",
        "js_bits_mean",
        "accuracy_loss",
        "leak_rate",
        "flips_saved",
    ];
    figure.is_some_and(|figure| kinds.iter().any(|kind| figure.ends_with(kind)))
}

/// Each object of `list`, without the keys that are `dropped`.
fn without(mut list: Value, dropped: impl Fn(&str) -> bool) -> Value {
    list.as_array_mut()
        .unwrap()
        .iter_mut()
        .for_each(|item| item.as_object_mut().unwrap().retain(|key, _| !dropped(key)));
    list
}

#[test]
fn the_first_releases_runs_report_and_check_with_every_figure_as_it_was() {
    let sandbox = holding("release-1", ".");
    for run in ["fitted", "merged", "server"] {
        let stored = without(summary(&sandbox, run), is_betting_bound);
        sandbox.exits(0, &["report", run]);
        assert_same(&summary(&sandbox, run), &stored);
        let (verdict, _) = sandbox.exits(1, &["check", run, "--format", "json"]);
        let stored = json(&sandbox.read(&format!("{run}/check.json")))["findings"].clone();
        let is_from_bounds =
            |key: &str| ["low", "high", "verdict", "states_needed", "note"].contains(&key);
        assert_same(
            &json(&verdict)["findings"],
            &without(stored, is_from_bounds),
        );
    }
    sandbox.exits(0, &["merge", "shard-1", "shard-2", "--out", "again"]);
    assert_same(&summary(&sandbox, "again"), &summary(&sandbox, "merged"));
}

#[test]
fn the_first_releases_profile_is_made_again_from_its_run_and_answers_as_it_did() {
    let sandbox = holding("release-1", ".");
    sandbox.exits(
        0,
        &[
            "calibrate",
            "fitted",
            "--where",
            "probe=none",
            "--where",
            "calibration=vector",
            "--out",
            "new.json",
        ],
    );
    let mut stored = json(&sandbox.read("profile.json"));
    stored["format"] = 2.into();
    assert_same(&json(&sandbox.read("new.json")), &stored);
    // It was stored on a processor that multiplies BF16 weights in f32, as the plain kernel does
    // everywhere.
    let mut ask = sandbox.command(&[
        "ask",
        "--model",
        "./model",
        "--device",
        "cpu",
        "--profile",
        "profile.json",
        "request.json",
    ]);
    let reply =
        String::from_utf8(ask.env("ISOLAB_KERNELS", "plain").output().unwrap().stdout).unwrap();
    assert_same(&json(&reply), &json(&sandbox.read("reply.json")));
}

#[test]
fn the_first_releases_replay_is_migrated_by_its_command_and_scores_as_it_did() {
    let sandbox = holding("release-1", ".");
    let files = |folder| {
        ["replay.json", "journal.jsonl"].map(|file| sandbox.read(&format!("{folder}/{file}")))
    };
    let (record, stored) = (files("replay"), json(&sandbox.read("replay/summary.json")));
    let results = sandbox.read("replay/results.jsonl");
    let command = [
        "jevbench", "--model", "./model", "--tasks", "tasks", "--tier", "easy", "--out", "replay",
    ];
    assert!(
        sandbox
            .exits(2, &[&command[..], &["--readout", "letters"]].concat())
            .1
            .contains("readout")
    );
    assert_eq!(files("replay"), record);

    for command in [&command[..], &command, &["report", "replay"]] {
        std::fs::remove_file(sandbox.path("replay/summary.json")).unwrap();
        sandbox.exits(0, command);
        assert_same(&json(&sandbox.read("replay/summary.json")), &stored);
        assert_eq!(sandbox.read("replay/results.jsonl"), results);
    }
    assert_eq!(files("replay/earlier/1"), record);
}

#[test]
fn a_run_resumes_on_cells_that_were_stored_before_some_axes_existed() {
    let sandbox = Sandbox::new(2, "");
    let mut run = sandbox.run("run", &[]);
    for cell in run.manifest["cells"].as_array_mut().unwrap() {
        cell.as_object_mut()
            .unwrap()
            .retain(|axis, _| ["model", "precision", "topology", "questions"].contains(&&**axis));
    }
    sandbox.write("run/manifest.json", run.manifest.to_string());
    assert_eq!(sandbox.run("run", &[]).entries, run.entries);
}

#[test]
fn a_run_of_format_1_gives_the_summary_that_was_stored_with_it() {
    let sandbox = format_1();
    let stored = rows(&sandbox.path("run/summary.csv"));
    sandbox.exits(0, &["check", "run"]);
    sandbox.exits(0, &["report", "run"]);
    let rebuilt = rows(&sandbox.path("run/summary.csv"));
    assert_eq!(stored.len(), rebuilt.len());
    for (stored, rebuilt) in stored.iter().zip(&rebuilt) {
        for column in [
            "topology",
            "option_order",
            "calibration",
            "decisions",
            "flips",
        ] {
            assert_eq!(stored.text(column), rebuilt.text(column));
        }
        let figures = [
            "max_drift",
            "accuracy",
            "js_bits_mean",
            "order_flip_rate",
            "latency_ms_p50",
            "speedup",
        ];
        let fitted = stored.text("calibration") != "none";
        rebuilt.assert(
            &figures.map(|column| (column, stored.text(column).parse().ok()))
                [if fitted { 4.. } else { 0.. }],
        );
    }
}

#[test]
fn a_newer_format_is_refused_by_name() {
    let sandbox = format_1();
    sandbox.write(
        "run/manifest.json",
        r#"{"format": 99, "cells": "in a shape to come"}"#,
    );
    for command in [
        &["report", "run"][..],
        &["check", "run"],
        &["merge", "run", "--out", "all"],
    ] {
        let (_, stderr) = sandbox.exits(2, command);
        assert!(
            stderr.contains("has format 99, and this isolab reads 2; upgrade it"),
            "{stderr}"
        );
    }
}
