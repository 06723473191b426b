//! Topologies that are prepared, and `recheck`, from a spec to a profile.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::sandbox::{Run, Sandbox, row};
use crate::synthetic::rows;

const FROZEN: &str = "time_cached: false\nsweep: {topology: [tree, {frozen: {window: 2-2, share: 0.3}}], precision: f32}\nbaseline: {topology: tree}";

fn ids(run: &Run) -> Vec<Value> {
    run.entries("state")
        .iter()
        .map(|state| state["id"].clone())
        .collect()
}

fn is_yes(scores: &[f64]) -> f64 {
    scores[0].exp()
}

#[test]
fn frozen_needs_no_other_setting_and_is_judged_on_states_that_did_not_prepare_it() {
    let sandbox = Sandbox::new(12, "sweep: {topology: [independent, tree, frozen]}");
    let run = sandbox.run("run", &[]);
    let apart = run.manifest["preparation_states"].as_object().unwrap();
    assert_eq!((apart.len(), ids(&run).len()), (4, 8));
    assert!(
        ids(&run)
            .iter()
            .all(|id| !apart.contains_key(id.as_str().unwrap()))
    );

    let frozen = &rows(&sandbox.path("run/summary.csv"))[2];
    frozen.assert(&[("prepared", Some(32.0)), ("rechecked", Some(0.0))]);
    assert!(
        sandbox
            .read("run/report/report.md")
            .contains("It used 4 states of its own")
    );
}

#[test]
fn rows_with_the_group_or_the_text_of_a_preparation_state_are_not_judged() {
    let sandbox = Sandbox::new(
        0,
        &format!("{FROZEN}\npreparation_states: 4\ncolumns: {{group: pair}}"),
    );
    let line = |n: usize| {
        let mut row = row(n);
        (row["pair"], row["state"]) = (json!(n / 2), self::row(n % 10)["state"].clone());
        format!("{row}\n")
    };
    sandbox.write("data.jsonl", (0..20).map(line).collect::<String>());
    let run = sandbox.run("run", &[]);
    let number = |id: &Value| id.as_str().unwrap()[1..].parse::<usize>().unwrap();
    let (apart, judged) = (
        run.manifest["preparation_states"].as_object().unwrap(),
        ids(&run),
    );
    assert!(judged.len() < 16);
    for (apart, judged) in apart.keys().flat_map(|apart| {
        judged
            .iter()
            .map(move |judged| (number(&json!(apart)), number(judged)))
    }) {
        assert!(
            apart / 2 != judged / 2 && apart % 10 != judged % 10,
            "{apart} and {judged}"
        );
    }
}

#[test]
fn fewer_questions_distractors_shards_and_a_later_extension_change_no_frozen_answer() {
    let sandbox = Sandbox::new(18, FROZEN);
    let whole = sandbox
        .run("whole", &["states=6"])
        .scores(json!({"topology": "frozen"}));
    let varied = sandbox.run(
        "varied",
        &[
            "states=6",
            "sweep.questions=2",
            "sweep.distractors=contradictory",
        ],
    );
    let varied = varied.scores(json!({"topology": "frozen"}));
    assert!(varied.len() == 12 && varied.iter().all(|(key, scores)| whole[key] == *scores));

    sandbox.run("grown", &["states=3", "sweep.topology=tree"]);
    sandbox.run("grown", &["states=3"]);
    let grown = sandbox.run("grown", &["states=6"]);
    assert_eq!(grown.scores(json!({"topology": "frozen"})), whole);
    assert_eq!(grown.entries("prepared").len(), 1);
    sandbox.exits(
        2,
        &[
            "run",
            "spec.yaml",
            "--out",
            "grown",
            "--set",
            "states=6",
            "--set",
            "preparation_states=5",
        ],
    );

    for (shard, out) in [("1/2", "a"), ("2/2", "b")] {
        sandbox.exits(
            0,
            &[
                "run",
                "spec.yaml",
                "--set",
                "states=6",
                "--shard",
                shard,
                "--out",
                out,
            ],
        );
    }
    sandbox.exits(0, &["merge", "a", "b", "--out", "merged"]);
    assert_eq!(
        sandbox.open("merged").scores(json!({"topology": "frozen"})),
        whole
    );
}

#[test]
fn auto_rechecks_more_under_a_tighter_budget_and_few_states_leave_the_gate_inconclusive() {
    let sandbox = Sandbox::new(
        18,
        "sweep: {topology: [independent, sheet-batch], pointer: '{n}.', recheck: [none, auto], precision: f32}",
    );
    let [loose, tight] = ["1", "0.01"].map(|budget| {
        let run = sandbox.run(
            budget,
            &[&format!(
                "gate.sheet-batch={{flip_rate: {budget}, where: {{recheck: auto}}}}"
            )],
        );
        (run.entries("prepared")[0]["tuning"].clone(), run)
    });
    assert_eq!(loose.0["margin"], Value::Null);
    let (tuning, run) = tight;
    assert_eq!(
        (
            &tuning["is_guaranteed"],
            &tuning["states"],
            &tuning["flip_rate"]
        ),
        (&json!(false), &json!(3), &json!(0.0))
    );

    let scores = |topology, recheck| run.scores(json!({"topology": topology, "recheck": recheck}));
    let (exact, margin) = (
        scores("independent", "none"),
        tuning["margin"].as_f64().unwrap(),
    );
    let expected = scores("sheet-batch", "none")
        .into_iter()
        .map(|(key, first)| {
            let mut sorted = Vec::from_iter(first.iter().map(|score| score.exp()));
            sorted.sort_by(|a, b| b.total_cmp(a));
            (
                key,
                if sorted[0] - sorted[1] <= margin {
                    exact[&key].clone()
                } else {
                    first
                },
            )
        });
    assert_eq!(scores("sheet-batch", "auto"), BTreeMap::from_iter(expected));
    assert_ne!(scores("sheet-batch", "auto"), scores("sheet-batch", "none"));
    sandbox.exits(3, &["check", "0.01"]);
    // Another budget means another margin, so the answers cannot be kept.
    sandbox.exits(
        2,
        &[
            "run",
            "spec.yaml",
            "--out",
            "1",
            "--set",
            "gate.sheet-batch={flip_rate: 0.01}",
        ],
    );
}

#[test]
fn a_profile_from_a_run_with_no_labels_answers_as_the_run_did_in_ask_label_and_run() {
    let sandbox = Sandbox::new(0, FROZEN);
    let line = |n| {
        format!(
            "{}\n",
            json!({"id": row(n)["id"], "state": row(n)["state"], "questions": row(n)["questions"]})
        )
    };
    sandbox.write("data.jsonl", (0..12).map(line).collect::<String>());
    let run = sandbox.run("run", &["sweep.recheck=[none, 0.5]"]);
    let measured = run.scores(json!({"topology": "frozen", "recheck": 0.5}));
    assert_ne!(
        measured,
        run.scores(json!({"topology": "frozen", "recheck": "none"}))
    );
    assert_ne!(measured, run.scores(json!({"topology": "tree"})));
    sandbox.exits(
        0,
        &[
            "calibrate",
            "run",
            "--where",
            "recheck=0.5",
            "--out",
            "profile.json",
        ],
    );

    let mut request = row(ids(&run)[0].as_str().unwrap()[1..].parse().unwrap());
    request["questions"]["new"] = json!({"type": "noul", "instructions": "Is it fenced?"});
    sandbox.write("request.json", request.to_string());
    let ask = |flags: &[&str]| {
        let (reply, _) = sandbox.exits(
            0,
            &[&["ask", "request.json", "--device", "cpu"], flags].concat(),
        );
        let answers = serde_json::from_str::<Value>(&reply).unwrap()["answers"].clone();
        ["gate", "pond", "new"].map(|id| answers[id]["noul"].as_f64().unwrap())
    };
    let (deployed, exact) = (
        ask(&["--profile", "profile.json"]),
        ask(&["--model", "./model", "--precision", "f32"]),
    );
    let expected = [
        is_yes(&measured[&(0, 1)]),
        is_yes(&measured[&(0, 3)]),
        exact[2],
    ];
    assert!(
        deployed
            .iter()
            .zip(expected)
            .all(|(found, expected)| (found - expected).abs() < 1e-12)
    );

    sandbox.write("one.jsonl", format!("{request}\n"));
    sandbox.exits(
        0,
        &[
            "label",
            "one.jsonl",
            "--profile",
            "profile.json",
            "--out",
            "labelled.jsonl",
        ],
    );
    assert!(
        sandbox
            .read("labelled.jsonl")
            .contains(&deployed[0].to_string()[..10])
    );

    let again = sandbox.run(
        "again",
        &[
            "profile=profile.json",
            "sweep.topology=[tree, frozen]",
            "sweep.recheck=0.5",
            "states=8",
        ],
    );
    let again = again.scores(json!({"topology": "frozen"}));
    assert!(
        measured
            .iter()
            .all(|(key, scores)| (is_yes(scores) - is_yes(&again[key])).abs() < 1e-12)
    );
}

#[test]
fn what_cannot_be_prepared_is_refused_with_its_cure() {
    let sandbox = Sandbox::new(6, FROZEN);
    for (set, said) in [
        ("states=6", "need 3 rows of their own"),
        ("preparation_states=2", "at least 3"),
        (
            "sweep.topology=[tree, {frozen: {window: 2-9}}]",
            "the layers 1 to 3",
        ),
        ("sweep.window=[1, 2]", "as in 6-18"),
        ("sweep.share=50", "from 0 to 1"),
        ("sweep.recheck=yes", "none, auto, or a margin"),
        (
            "sweep.topology=[tree, {chain: {window: all}}]",
            "chain takes no window",
        ),
    ] {
        let (_, stderr) = sandbox.exits(2, &["run", "spec.yaml", "--set", set]);
        assert!(stderr.contains(said), "{set}: {stderr}");
    }
    sandbox.write("request.json", row(0).to_string());
    for flags in [
        &["--topology", "frozen"][..],
        &["--topology", "chain", "--recheck", "auto"],
    ] {
        let (_, stderr) = sandbox.exits(
            2,
            &[&["ask", "request.json", "--model", "./model"], flags].concat(),
        );
        assert!(stderr.contains("isolab calibrate"), "{stderr}");
    }

    sandbox.run("private", &["keep_text=false"]);
    assert!(!sandbox.read("private/journal.jsonl").contains("Plot"));
    let (_, stderr) = sandbox.exits(
        2,
        &[
            "calibrate",
            "private",
            "--where",
            "topology=frozen",
            "--out",
            "p.json",
        ],
    );
    assert!(stderr.contains("keep_text: true"), "{stderr}");
}

#[test]
fn beside_a_profile_a_window_is_refused_auto_is_tuned_anew_and_its_preparation_states_count_as_seen()
 {
    let sandbox = Sandbox::new(12, FROZEN);
    sandbox.run("run", &[]);
    let (_, stderr) = sandbox.exits(2, &["calibrate", "run", "--out", "p.json"]);
    assert!(stderr.contains("add --where topology=frozen"), "{stderr}");
    sandbox.exits(
        0,
        &[
            "calibrate",
            "run",
            "--where",
            "topology=frozen",
            "--out",
            "p.json",
        ],
    );

    let (_, stderr) = sandbox.exits(2, &["run", "spec.yaml", "--profile", "p.json"]);
    assert!(stderr.contains("its own window and share"), "{stderr}");
    let plain = ["profile=p.json", "sweep.topology=[tree, frozen]"];
    assert_eq!(
        sandbox.run("again", &plain).manifest["profile"]["seen_states"],
        12
    );
    let tuned = sandbox.run("tuned", &[&plain[..], &["sweep.recheck=auto"]].concat());
    assert_eq!(tuned.entries("prepared")[0]["tuning"]["states"], 2);
}

#[test]
fn under_rotations_the_margin_is_tuned_on_whole_answers() {
    let keys = "sweep: {topology: [tree, sheet-batch], pointer: '{n}.', recheck: auto, debias: rotations}\nbaseline: {topology: tree}";
    let sandbox = Sandbox::new(18, &format!("{keys}\ngate: {{all: {{flip_rate: 1}}}}"));
    let flip_rate = sandbox.run("run", &[]).entries("prepared")[0]["tuning"]["flip_rate"]
        .as_f64()
        .unwrap();
    let flips = 3.0 * 4.0 * flip_rate;
    assert!(
        flips > 0.5 && (flips - flips.round()).abs() < 1e-9,
        "{flips}"
    );
}
