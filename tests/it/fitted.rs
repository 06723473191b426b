//! Remedies as axes of a sweep: what is run for them, and figures that are out of fold.

use std::fs;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

use crate::run::sandbox::Sandbox;
use crate::synthetic::{Row, Synthetic, cell, expected, isolab, leaning, rows};

fn number(row: &Row, column: &str) -> f64 {
    row.text(column)
        .parse()
        .unwrap_or_else(|_| panic!("{column} is null"))
}

fn summary(run: Synthetic) -> (Vec<Row>, String) {
    let run = run.write();
    let terminal = run.report();
    (rows(&run.run.join("summary.csv")), terminal)
}

fn calibrations(topologies: &[&str]) -> Vec<Value> {
    let cells = |topology: &&str| {
        ["none", "temperature"]
            .map(|name| cell(topology, json!({"questions": 1, "calibration": name})))
    };
    topologies.iter().flat_map(cells).collect()
}

/// Right in three states of four, at 99%. `chain` is less sure.
fn overconfident(cell: &Value, state: usize, question: usize) -> Value {
    let confidence = if cell["topology"] == "chain" {
        0.9
    } else {
        0.99
    };
    leaning(
        if state % 8 < 2 {
            1.0 - confidence
        } else {
            confidence
        },
        state,
        question,
    )
}

#[test]
fn a_temperature_brings_confidence_down_to_accuracy_and_the_drift_that_it_hides_is_reported() {
    let (rows, _) = summary(Synthetic {
        scores: overconfident,
        ..Synthetic::new(calibrations(&["independent", "chain"]), 400)
    });
    let [raw, fitted, _, chain] = &rows[..] else {
        panic!("a row per cell")
    };
    raw.assert(&[
        ("ece", Some(0.24)),
        ("before_ece", None),
        ("remedy_flips", None),
    ]);
    fitted.assert(&[
        ("accuracy", Some(0.75)),
        ("before_ece", Some(0.24)),
        ("remedy_flips", Some(0.0)),
    ]);
    // The entropy of a coin that is right 3 times in 4. No fit that saw its own labels could lose
    // to it.
    let entropy = -(0.75 * 0.75_f64.ln() + 0.25 * 0.25_f64.ln());
    assert!(
        (1e-6..0.02).contains(&(number(fitted, "nll") - entropy)),
        "{}",
        fitted.text("nll")
    );
    chain.assert(&[("before_max_drift", Some(0.09))]);
    assert!(number(chain, "max_drift") < 0.01);
}

#[test]
fn too_few_labels_leave_a_cell_without_figures_and_never_pass_a_gate() {
    let run = Synthetic::new(calibrations(&["independent", "tree"]), 3).write();
    let terminal = run.report();
    assert!(terminal.contains("Nothing was fitted"), "{terminal}");
    rows(&run.run.join("summary.csv"))[1].assert(&[
        ("decisions", Some(0.0)),
        ("ece", None),
        ("accuracy", None),
    ]);
    assert_eq!(
        isolab("check", &run.run, &["--budget", "tree.max_drift=0"]).code,
        3
    );
}

#[test]
fn the_error_of_a_score_is_in_levels_with_the_median_as_its_floor() {
    // The score's four levels are each expected once, and the answer is always level 0.
    fn lowest(_: &Value, state: usize, question: usize) -> Value {
        if question == 2 {
            json!({"probabilities": [0.7, 0.1, 0.1, 0.1]})
        } else {
            leaning(0.8, state, question)
        }
    }
    assert_eq!([0, 1, 2, 3].map(|state| expected(state, 2)), [2, 3, 0, 1]);
    let (rows, _) = summary(Synthetic {
        scores: lowest,
        ..Synthetic::new(vec![cell("tree", json!({}))], 4)
    });
    rows[0].assert(&[("mae", Some(1.5)), ("mae_floor", Some(1.0))]);
}

#[test]
fn a_threshold_takes_the_confident_answers_that_are_right_or_is_said_not_to_exist() {
    fn half_sure(_: &Value, state: usize, question: usize) -> Value {
        leaning([0.95, 0.95, 0.6, 0.4][state % 4], state, question)
    }
    let run = |states| Synthetic {
        scores: half_sure,
        ..Synthetic::new(vec![cell("tree", json!({"questions": 1}))], states)
    };
    summary(run(800)).0[0].assert(&[
        ("threshold_coverage", Some(0.5)),
        ("threshold_error", Some(0.0)),
    ]);
    let few = run(20).write();
    few.report();
    assert!(
        few.read("report/report.md")
            .contains("No threshold can be guaranteed")
    );
}

#[test]
fn rotations_give_one_answer_for_every_rotation_and_the_same_under_every_isolated_topology() {
    let sweep = "timed_states: 1\nsweep: {topology: [independent, tree], readout: letters, \
                 debias: [none, rotations], option_order: [original, rotation-1, reversed]}";
    let sandbox = Sandbox::new(2, sweep);
    sandbox.run("out", &[]);
    let rows = rows(&sandbox.path("out/summary.csv"));
    let find = |debias, order| {
        let is = |row: &&Row| {
            [
                row.text("topology"),
                row.text("debias"),
                row.text("option_order"),
            ] == ["tree", debias, order]
        };
        rows.iter().find(is).unwrap()
    };
    assert!(rows.iter().all(|row| number(row, "max_drift") == 0.0));
    assert!(number(find("none", "rotation-1"), "order_max_drift") > 1e-3);
    assert!(number(find("rotations", "rotation-1"), "order_max_drift") < 1e-12);
    assert!(
        number(find("rotations", "original"), "tokens_mean")
            > number(find("none", "original"), "tokens_mean")
    );
    // A rotation is no test of rotations. Three options in reverse are.
    assert_eq!(
        find("rotations", "rotation-1").text("unseen_order_flip_rate"),
        ""
    );
    assert_ne!(
        find("rotations", "reversed").text("unseen_order_flip_rate"),
        ""
    );
}

/// One question, whose answer is the tree that the state does not name: a random model only echoes.
fn probed(states: usize, keys: &str) -> Sandbox {
    let sandbox = Sandbox::new(0, keys);
    let row = |n: usize| {
        let (tree, question) = (
            ["oak", "elm"][n % 2],
            json!({"type": "choice", "criteria": {"oak": null, "elm": null}}),
        );
        let other = ["elm", "oak"][n % 2];
        json!({"state": format!("{n} {}", format!("{tree} ").repeat(12)), "id": format!("s{n}"), "questions": {"tree": question}, "expected": {"tree": other}})
    };
    sandbox.write(
        "data.jsonl",
        (0..states)
            .map(|n| format!("{}\n", row(n)))
            .collect::<String>(),
    );
    sandbox
}

#[test]
fn a_probe_learns_what_a_random_model_cannot_say_and_its_report_is_rebuilt_without_the_hidden_rows()
{
    let sandbox = probed(
        80,
        "timed_states: 2\nsweep: {topology: tree, layer: [1, last, best], probe: [none, ridge]}",
    );
    let run = sandbox.run("out", &[]);
    assert_eq!(
        run.entries("measurement").len(),
        2 * 80,
        "one inference per layer serves every probe"
    );
    for row in rows(&sandbox.path("out/summary.csv")) {
        assert_eq!(
            number(&row, "accuracy") > 0.9,
            row.text("probe") == "ridge",
            "layer {}",
            row.text("layer")
        );
    }
    let files = || ["out/summary.csv", "out/report/report.md"].map(|file| sandbox.read(file));
    let before = files();
    assert!(before[1].contains("Accuracy by depth"));
    fs::remove_file(sandbox.path("out/hidden.bin")).unwrap();
    sandbox.exits(0, &["report", "out"]);
    assert_eq!(files(), before);
    let (stdout, _) = sandbox.exits(0, &["run", "spec.yaml", "--out", "out", "--set", "folds=4"]);
    assert!(
        stdout.contains("hidden.bin"),
        "answers from five folds passed for those from four: {stdout}"
    );
}

#[test]
fn shards_carry_their_hidden_rows_into_the_merge() {
    let sandbox = probed(60, "timed_states: 0\nsweep: {topology: tree, probe: lda}");
    for (part, out) in [("1/2", "a"), ("2/2", "b")] {
        sandbox.exits(0, &["run", "spec.yaml", "--shard", part, "--out", out]);
    }
    sandbox.exits(0, &["merge", "a", "b", "--out", "all"]);
    sandbox.run("whole", &[]);
    assert_eq!(
        sandbox.read("all/probes.json"),
        sandbox.read("whole/probes.json")
    );
}

#[test]
fn a_layer_that_the_model_lacks_is_refused_and_its_last_has_one_name() {
    let sandbox = Sandbox::new(1, "sweep: {topology: tree}");
    let (_, stderr) = sandbox.exits(2, &["run", "spec.yaml", "--set", "sweep.layer=99"]);
    assert!(stderr.contains("there is no layer 99"), "{stderr}");
    let layers = serde_json::from_str::<Value>(&sandbox.read("model/config.json")).unwrap()
        ["num_hidden_layers"]
        .clone();
    let run = sandbox.run("out", &[&format!("sweep.layer=[{layers}, last]")]);
    assert_eq!(run.manifest["cells"].as_array().unwrap().len(), 1);
}

#[test]
fn one_text_in_several_groups_is_one_piece_of_evidence_and_never_leaks_between_folds() {
    let sandbox = Sandbox::new(
        0,
        "timed_states: 0\nsweep: {topology: [independent, tree], probe: ridge}",
    );
    let mut random = ChaCha8Rng::seed_from_u64(0);
    let coins: Vec<bool> = (0..40).map(|_| random.random()).collect();
    let row = |n: usize| {
        let (state, questions) = (
            format!("Plot {} has a gate.", n % 40),
            json!({"q": {"type": "noul", "instructions": "Odd?"}}),
        );
        json!({"id": format!("s{n}"), "group": format!("g{n}"), "state": state, "questions": questions, "expected": {"q": coins[n % 40]}})
    };
    sandbox.write(
        "data.jsonl",
        (0..160)
            .map(|n| format!("{}\n", row(n)))
            .collect::<String>(),
    );
    sandbox.run("out", &[]);
    let tree = &rows(&sandbox.path("out/summary.csv"))[1];
    tree.assert(&[
        ("states", Some(160.0)),
        ("paired_states", Some(40.0)),
        ("threshold", None),
    ]);
    let accuracy = number(tree, "accuracy");
    assert!(accuracy < 0.75, "a coin was learned: {accuracy}");
    // Student's t for 39 degrees of freedom, on 40 coins.
    let reach = 1.684_875 * (accuracy * (1.0 - accuracy) / 39.0).sqrt();
    assert!((number(tree, "accuracy_high") - accuracy - reach).abs() < 1e-6);
}

#[test]
fn a_profile_that_is_judged_on_its_own_states_is_said_to_be_flattered() {
    let sandbox = probed(80, "timed_states: 0\nsweep: {topology: tree}");
    sandbox.run("fit", &["states=60"]);
    sandbox.exits(0, &["calibrate", "fit", "--out", "profile.json"]);
    let (stdout, _) = sandbox.exits(
        0,
        &[
            "run",
            "spec.yaml",
            "--profile",
            "profile.json",
            "--out",
            "again",
        ],
    );
    assert!(
        stdout.contains("fitted on 60 of these 80 states"),
        "{stdout}"
    );
}
