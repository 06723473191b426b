//! The adapter's and the scorer's rules, against a mock. The expected figures are worked by hand.

use super::*;
use crate::remote::mock::{Mock, closed_port, files_with};

/// Replays tasks on a server that gives each its probabilities.
fn scored(cases: Vec<(Value, Value)>) -> Sandbox {
    let sandbox = sandbox(&Vec::from_iter(cases.iter().map(|case| case.0.clone())));
    let mock = Mock::start(move |seen| {
        answer(
            seen,
            cases
                .iter()
                .find(|case| case.0["state"] == seen.body["state"])
                .unwrap()
                .1
                .clone(),
        )
    });
    replay(&sandbox, 0, &["--endpoint", &mock.url]);
    sandbox
}

fn sure(seen: &Seen) -> Say {
    answer(seen, json!(0.9))
}

#[test]
fn the_summary_has_the_official_arithmetic() {
    let paired = |task, group: &str| with(task, "group", json!(group));
    let excluded = with(
        task("x", "noul", json!("no")),
        "provenance",
        json!({"exclude_reason": "unclear"}),
    );
    let sandbox = scored(vec![
        (paired(task("a0", "noul", json!("yes")), "a"), json!(0.92)),
        (paired(task("a1", "noul", json!("yes")), "a"), json!(0.0)),
        (
            paired(task("b0", "choice", json!("elm")), "b"),
            json!({"ash": 0.1, "elm": 0.7, "oak": 0.2}),
        ),
        (
            paired(task("b1", "choice", json!("elm")), "b"),
            json!({"ash": 0.25, "elm": 0.75, "oak": 0}),
        ),
        (
            paired(task("c0", "score", json!(2)), "c"),
            json!({"0": 0.1, "1": 0.5, "2": 0.4}),
        ),
        (
            paired(task("c1", "score", json!(2)), "c"),
            json!({"0": 0.1, "1": 0.1, "2": 0.1}),
        ),
        (excluded, json!(0.9)),
        (
            task("u", "score", Value::Null),
            json!({"0": 1, "1": 0, "2": 0}),
        ),
    ]);
    let summary = summary(&sandbox, "out");
    let counts = [
        "n_planned",
        "n_attempted",
        "n_scorable",
        "n_valid",
        "n_correct",
        "calibration_n",
    ];
    assert_eq!(
        counts.map(|key| summary[key].as_u64().unwrap()),
        [8, 8, 6, 7, 3, 5]
    );
    assert_close(&summary["accuracy"], 0.5);
    assert_close(&summary["macro_accuracy"], (0.5 + 1.0 + 0.0) / 3.0);
    assert_close(
        &summary["brier_mean"],
        (0.0128 + 2.0 + 0.14 + 0.125 + 0.62) / 5.0,
    );
    // 0.92 and 1.0 share the last bin, and 0.7 is in the bin that it opens.
    assert_close(
        &summary["ece"]["ece"],
        (2.0 * 0.46 + 2.0 * 0.275 + 0.5) / 5.0,
    );
    let sizes: Value = summary["ece"]["bins"]
        .as_array()
        .unwrap()
        .iter()
        .map(|bin| bin["n"].clone())
        .collect();
    assert_eq!(sizes, json!([0, 0, 0, 0, 0, 1, 0, 2, 0, 2]));
    assert_close(&summary["ordinal_mae"], 0.7);
    assert_eq!(
        summary["paraphrase_consistency"],
        json!({"pairs": 3, "both_valid": 2, "agree": 1, "agreement": 0.5, "both_correct_rate_all_pairs": 1.0 / 3.0})
    );
    assert_eq!(
        json!([summary["schema_validity"], summary["operational_success"]]),
        json!([0.875, 1.0])
    );
    assert_eq!(
        json!([summary["model_identities"], summary["complete"]]),
        json!([["mock-1"], true])
    );
    assert_eq!(summary["per_family"]["choice"]["ordinal_mae"], Value::Null);
    assert_eq!(
        column(&sandbox, "out", "predicted"),
        json!(["yes", "no", "elm", "elm", "1", null, "yes", null])
    );
    assert!(
        sandbox
            .read("out/summary.csv")
            .contains("\nfamily,choice,2,2,2,2,1.0,")
    );
}

#[test]
fn a_tie_goes_to_the_label_that_sorts_first_as_a_string() {
    let levels = Vec::from_iter((0..11).map(|level| level.to_string()));
    let mut long = with(task("long", "score", json!(10)), "labels", json!(levels));
    long["question"]["criteria"] = json!(levels);
    let halves = levels
        .iter()
        .map(|level| {
            (
                level,
                if level == "2" || level == "10" {
                    0.5
                } else {
                    0.0
                },
            )
        })
        .collect();
    let sandbox = scored(vec![
        (task("even", "noul", json!("yes")), json!(0.5)),
        (
            task("trees", "choice", json!("oak")),
            json!({"oak": 0.4, "elm": 0.4, "ash": 0.2}),
        ),
        (long, halves),
    ]);
    assert_eq!(
        column(&sandbox, "out", "predicted"),
        json!(["no", "elm", "10"])
    );
}

#[test]
fn a_sum_is_kept_rescaled_or_invalid_by_its_distance_from_1() {
    let probs = [
        (0.6, 0.3999),
        (0.66, 0.33),
        (0.49, 0.49),
        (0.51, 0.51),
        (1.1, -0.1),
    ];
    let probs = probs.map(|(oak, elm)| json!({"oak": oak, "elm": elm, "ash": 0}));
    let cases = probs
        .into_iter()
        .chain([json!({"oak": 1}), json!({"oak": true, "elm": 0, "ash": 0})])
        .enumerate();
    let sandbox = scored(
        cases
            .map(|(n, probs)| (task(&format!("t{n}"), "choice", json!("oak")), probs))
            .collect(),
    );
    let column = |key| column(&sandbox, "out", key);
    assert_eq!(column("ok"), json!(vec![true; 7]));
    assert_eq!(
        column("correct"),
        json!([true, true, false, false, false, false, false])
    );
    assert_eq!(column("valid"), column("correct"));
    assert_eq!(
        column("renormalized"),
        json!([false, true, false, false, false, false, false])
    );
    assert_eq!(column("probs")[0]["oak"], 0.6);
    assert_close(&column("probs")[1]["oak"], 2.0 / 3.0);
}

#[test]
fn the_request_is_the_adapters_byte_for_byte_and_has_no_key_unless_one_is_set() {
    let mut task = with(
        task("t", "noul", json!("no")),
        "state",
        json!({"z": "café ", "a": [1.0]}),
    );
    task["question"]["criteria"] = Value::Null;
    let (sandbox, mock) = (sandbox(&[task]), Mock::start(sure));
    let mut command = sandbox.command(&[
        "jevbench",
        "--tasks",
        "tasks",
        "--endpoint",
        &format!("{}//", mock.url),
    ]);
    assert!(
        command
            .env_remove("TYPESAFE_API_KEY")
            .env_remove("TYPESAFE_MODEL")
            .output()
            .unwrap()
            .status
            .success()
    );
    let [seen] = &mock.seen()[..] else {
        panic!("one request, and no warm-up")
    };
    assert_eq!(seen.route, "POST /v1/systemone");
    assert_eq!(
        seen.text,
        r#"{"state": {"z": "caf\u00e9 ", "a": [1.0]}, "model": "jev-latest", "questions": {"decision": {"type": "noul", "instructions": "What of the tree?"}}}"#
    );
    assert!(!seen.headers.contains_key("authorization"));
}

#[test]
fn failures_are_not_retried_and_count_as_wrong() {
    let sandbox = sandbox(&nouls(11));
    let mock = Mock::start(|seen| match seen.body["state"].as_str().unwrap() {
        "t0" => Say::status(500, "out of memory"),
        "t1" => Say::Hang,
        "t2" | "t5" => Say::status(422, "too long"),
        "t3" => Say::Raw(200, "", "{\"answers\": ".into()),
        "t4" => Say::Json(json!({"answers": {}})),
        "t6" => answer(seen, json!(true)),
        "t7" => Say::HangUp,
        _ => sure(seen),
    });
    let (stdout, _) = replay(&sandbox, 0, &["--endpoint", &mock.url, "--timeout", "3"]);
    assert!(
        stdout.contains("8 tasks got no valid answer") && stdout.contains("3 of 11 tasks right"),
        "{stdout}"
    );
    // Each failure but a 422 is followed by a control request.
    assert_eq!(mock.seen().len(), 11 + 6);
    let errors = column(&sandbox, "out", "error");
    assert_eq!(
        json!([errors[0], errors[1]]),
        json!(["status 500: out of memory", "no reply within 3 s"])
    );
    let summary = summary(&sandbox, "out");
    assert_close(&summary["accuracy"], 3.0 / 11.0);
    assert_eq!(
        json!([
            summary["calibration_n"],
            summary["latency"]["n"],
            summary["latency_failures"]["n"]
        ]),
        json!([3, 11, 8])
    );
}

#[test]
fn three_failures_in_a_row_stop_it_and_stay_wrong_when_it_resumes() {
    let sandbox = sandbox(&nouls(6));
    let mock = Mock::start(|seen| match seen.body["state"].as_str().unwrap() {
        "t1" | "t2" | "t3" => Say::status(500, "out of memory"),
        _ => sure(seen),
    });
    let (stdout, stderr) = replay(&sandbox, 3, &["--endpoint", &mock.url]);
    assert!(
        stderr.contains("3 failures in a row") && stdout.contains("Only 4 of 6 tasks"),
        "{stdout}{stderr}"
    );
    let stopped = summary(&sandbox, "out");
    assert_eq!(
        json!([
            stopped["accuracy"],
            stopped["coverage"],
            stopped["complete"]
        ]),
        json!([0.25, 4.0 / 6.0, false])
    );

    mock.rescript(sure);
    replay(&sandbox, 0, &["--endpoint", &mock.url]);
    assert_eq!(mock.seen().len(), 2);
    assert_eq!(
        column(&sandbox, "out", "correct"),
        json!([true, false, false, false, true, true])
    );
}

#[test]
fn a_refusal_stops_it_at_once_and_that_task_is_asked_again() {
    const KEY: &str = "sk-mock/5e1f";
    for status in [401, 402, 403, 429, 501] {
        let sandbox = sandbox(&nouls(4));
        let mock = Mock::start(move |seen| match seen.body["state"] == "t2" {
            true => Say::status(
                status,
                &format!("not with {}", seen.headers["authorization"]),
            ),
            false => sure(seen),
        });
        let mut command = sandbox.command(&[
            "jevbench",
            "--tasks",
            "tasks",
            "--out",
            "out",
            "--endpoint",
            &mock.url,
        ]);
        let output = command
            .env("TYPESAFE_BASE_URL", &mock.url)
            .env("TYPESAFE_API_KEY", KEY)
            .output()
            .unwrap();
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.code(), Some(3), "{said}");
        assert_eq!(
            mock.seen()[0].headers["authorization"],
            format!("Bearer {KEY}")
        );
        assert!(
            said.contains("not with Bearer [key]") && !said.contains(KEY),
            "{said}"
        );
        assert_eq!(files_with(&sandbox.path("out"), KEY), [] as [PathBuf; 0]);
        assert_eq!(column(&sandbox, "out", "status_code"), json!([200, 200]));

        mock.rescript(sure);
        replay(&sandbox, 0, &["--endpoint", &mock.url]);
        assert_eq!(mock.seen().len(), 2);
        assert_eq!(column(&sandbox, "out", "correct"), json!(vec![true; 4]));
    }
}

#[test]
fn a_last_task_that_is_turned_away_or_a_server_that_fails_everything_leaves_the_replay_open() {
    for (status, served) in [(429, 2), (400, 0), (500, 1)] {
        let (sandbox, mut sent) = (sandbox(&nouls(3)), 0);
        let mock = Mock::start(move |seen| {
            sent += 1;
            if sent <= served {
                sure(seen)
            } else {
                Say::status(status, "no")
            }
        });
        replay(&sandbox, 3, &["--endpoint", &mock.url]);
        assert_eq!(summary(&sandbox, "out")["n_attempted"], served);
        mock.rescript(sure);
        replay(&sandbox, 0, &["--endpoint", &mock.url]);
        assert_eq!(column(&sandbox, "out", "correct"), json!(vec![true; 3]));
    }
}

#[test]
fn a_finished_replay_in_the_default_folder_does_not_pass_for_a_new_one() {
    let (sandbox, mock) = (sandbox(&nouls(2)), Mock::start(sure));
    let replay = || {
        sandbox
            .exits(
                0,
                &["jevbench", "--tasks", "tasks", "--endpoint", &mock.url],
            )
            .0
    };
    assert!(replay().contains("2 of 2 tasks right"));
    mock.rescript(|seen| answer(seen, json!(0.1)));
    assert!(replay().contains("0 of 2 tasks right"));
}

#[test]
fn a_server_that_is_down_is_named() {
    let (url, _held) = closed_port();
    let (_, stderr) = replay(&sandbox(&nouls(5)), 3, &["--endpoint", &url]);
    assert!(
        stderr.contains(&format!("cannot connect to {url}")),
        "{stderr}"
    );
}

#[test]
fn flags_for_a_local_model_are_refused() {
    let (sandbox, mock) = (sandbox(&nouls(1)), Mock::start(sure));
    for flag in ["--readout=letters", "--precision=f32", "--both-readouts"] {
        let (_, stderr) = replay(&sandbox, 2, &["--endpoint", &mock.url, flag]);
        assert!(stderr.contains(flag.split('=').next().unwrap()), "{stderr}");
    }
    assert!(mock.seen().is_empty());
}
