//! A larger study takes a run's rows over, computes only what is new, and ends as a fresh run does.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::sandbox::{ROOT, Run, Sandbox, row};
use crate::synthetic::rows;

const SPEC: &str =
    "states: 12\ntimed_states: 2\nsweep: {topology: [independent, tree], questions: 4}";

/// What a measurement is known by, whichever cells it is filed under. No two runs take the same
/// time.
fn marks(run: &Run) -> Vec<Value> {
    let mark = |row: &&Value| json!([row["state"], row["repeat"], row["answers"], row["timing"]]);
    run.entries("measurement").iter().map(mark).collect()
}

/// Extends the spec's run by `sets`, holds it to a fresh one, and gives the requests that were run:
/// new and timed again.
fn extended(sandbox: &Sandbox, sets: &[&str]) -> [usize; 2] {
    for folder in ["out", "fresh"] {
        fs::remove_dir_all(sandbox.path(folder)).ok();
    }
    let before = marks(&sandbox.run("out", &[]));
    let run = sandbox.run("out", sets);
    assert_eq!(
        run.decisions(),
        sandbox.run("fresh", sets).decisions(),
        "{sets:?}"
    );
    sandbox.assert_same_findings("out", "fresh");
    assert_eq!(
        sandbox.run("out", sets).entries,
        run.entries,
        "{sets:?} again"
    );
    let after = marks(&run);
    let kept = before
        .iter()
        .zip(&after)
        .take_while(|(old, new)| old == new)
        .count();
    [after.len() - kept, run.entries("retiming").len()]
}

#[test]
fn more_states_cells_repeats_or_fits_cost_only_their_own_requests() {
    let sandbox = Sandbox::new(15, SPEC);
    assert_eq!(extended(&sandbox, &["states=15"]), [3 * 2, 0]);
    assert_eq!(extended(&sandbox, &["repeats=3"]), [2 * 2 * 2, 0]);
    assert_eq!(extended(&sandbox, &["sweep.questions=[2,4]"]), [12 * 2, 0]);
    // Its speedup needs the reference beside it on the two timed states.
    assert_eq!(
        extended(&sandbox, &["sweep.topology=[chain,independent,tree]"]),
        [12, 2]
    );
    for free in [
        "sweep.topology=[tree,independent]",
        "sweep.calibration=[temperature,none]",
        "sweep.temperature=[2,1]",
    ] {
        assert_eq!(extended(&sandbox, &[free]), [0, 0], "{free}");
    }
}

#[test]
fn another_model_wording_or_prior_is_an_extension_too() {
    let sandbox = Sandbox::new(
        12,
        "timed_states: 0\nsweep: {topology: tree, readout: letters, option_order: [original, \
         reversed]}",
    );
    sandbox.copy(&Path::new(ROOT).join("fixtures/tiny/qwen2"), "other");
    assert_eq!(
        extended(&sandbox, &["model=[./other,./model]"]),
        [12 * 2, 0]
    );
    assert_eq!(
        extended(
            &sandbox,
            &["wordings={brief: {system: Be brief.}, default: {}}"]
        ),
        [12 * 2, 0]
    );
    assert_eq!(extended(&sandbox, &["sweep.debias=[none,prior]"]), [0, 0]);
}

#[test]
fn a_state_that_is_newly_timed_gets_true_independent_prompts() {
    let sandbox = Sandbox::new(12, &format!("{SPEC}\nreference: tree"));
    extended(&sandbox, &["timed_states=4"]);
    assert_eq!(
        rows(&sandbox.path("out/summary.csv"))[0].text("stand_in_states"),
        "8"
    );
    sandbox.exits(0, &["report", "out/earlier/1"]);
}

#[test]
fn hidden_rows_move_with_their_cells_and_are_computed_where_a_new_probe_lacks_them() {
    let sandbox = Sandbox::new(
        80,
        "timed_states: 0\nsweep: {topology: tree, layer: [1], probe: [none, ridge]}",
    );
    let varied = (0..80)
        .map(row)
        .zip(["oak", "elm", "ash"].iter().cycle())
        .map(|(mut row, tree)| {
            row["expected"] = json!({"tree": tree});
            row["questions"]
                .as_object_mut()
                .unwrap()
                .retain(|id, _| id == "tree");
            format!("{row}\n")
        });
    sandbox.write("data.jsonl", varied.collect::<String>());
    assert_eq!(extended(&sandbox, &["sweep.layer=[best,last,1]"]), [80, 0]);
    assert!(
        rows(&sandbox.path("out/summary.csv"))
            .iter()
            .all(|row| row.text("decisions") == "80")
    );
    sandbox.write(
        "spec.yaml",
        sandbox.read("spec.yaml").replace("[none, ridge]", "none"),
    );
    assert_eq!(extended(&sandbox, &["sweep.probe=[none,ridge]"]), [80, 0]);
}

#[test]
fn states_with_another_number_of_questions_extend_a_run_of_all_questions() {
    let sandbox = Sandbox::new(
        6,
        "states: 2\ntimed_states: 0\nsweep: {topology: [independent, chain]}",
    );
    let drawn = sandbox.run("drawn", &["states=6"]);
    let last = drawn.entries("state")[5]["id"].clone();
    let shortened = (0..6).map(row).map(|mut row| {
        if row["id"] == last {
            row["questions"].as_object_mut().unwrap().remove("pond");
        }
        format!("{row}\n")
    });
    sandbox.write("data.jsonl", shortened.collect::<String>());
    assert_eq!(extended(&sandbox, &["states=6"]), [4 * 2, 0]);
}

#[test]
fn the_default_folder_is_extended_in_place_and_a_smaller_study_takes_nothing_away() {
    let sandbox = Sandbox::new(15, SPEC);
    let run = |states: &str| {
        sandbox.exits(0, &["run", "spec.yaml", "--set", states]);
        marks(&sandbox.open("results/spec"))
    };
    let (small, large) = (run("states=12"), run("states=15"));
    assert!(
        large.starts_with(&small) && fs::read_dir(sandbox.path("results")).unwrap().count() == 1
    );
    run("states=3");
    assert_eq!(run("states=15"), large);
    run("states=3");
    let grown = sandbox.exits(
        0,
        &[
            "run",
            "spec.yaml",
            "--set",
            "states=15",
            "--set",
            "repeats=2",
        ],
    );
    assert!(
        marks(&sandbox.open("results/spec")).starts_with(&large),
        "{grown:?}"
    );
    let (_, stderr) = sandbox.exits(2, &["run", "spec.yaml", "--out", "results/spec"]);
    assert!(
        stderr.contains("can gain states, cells and repeats, but lose none"),
        "{stderr}"
    );
}

#[test]
fn a_speedup_is_over_requests_of_its_own_sitting() {
    let sandbox = Sandbox::new(12, "sweep: {topology: [independent, tree], questions: 4}");
    sandbox.run("out", &[]);
    let mut run = sandbox.run("out", &["sweep.topology=[independent,tree,trie]"]);
    assert_eq!(run.entries("retiming").len(), 8);
    sandbox.copy(&sandbox.path("out"), "gated");
    let gated = sandbox.run(
        "gated",
        &[
            "sweep.topology=[independent,tree,trie]",
            "gate.trie.speedup=2",
        ],
    );
    assert_eq!(
        gated.entries("retiming").len(),
        8 + 2 * 4,
        "a limit on speed gets every timed state"
    );
    // Sharing takes a quarter of the time, on a machine that was ten times as slow in the second
    // sitting.
    for entry in &mut run.entries {
        let entry = entry.as_object_mut().unwrap();
        entry.remove("crc");
        for row in entry.values_mut().filter(|row| row.get("timing").is_some()) {
            let ms =
                if row["cells"][0] == 0 { 4 } else { 1 } * if row["sitting"] == 1 { 10 } else { 1 };
            row["timing"]["cold"] = json!({"tokens": 1, "tokenize_ms": 0, "state_ms": ms, "branches_ms": 0, "readout_ms": 0});
        }
    }
    sandbox.write(
        "out/journal.jsonl",
        run.entries
            .iter()
            .map(|entry| format!("{entry}\n"))
            .collect::<String>(),
    );
    assert!(
        sandbox
            .exits(0, &["report", "out"])
            .0
            .contains("timed in other sittings")
    );
    let [_, tree, trie] = &rows(&sandbox.path("out/summary.csv"))[..] else {
        panic!("a row per cell")
    };
    tree.assert(&[("speedup", Some(4.0)), ("latency_ms_p50", Some(1.0))]);
    trie.assert(&[("speedup", Some(4.0)), ("latency_ms_p50", Some(10.0))]);
}

#[test]
fn an_extension_that_is_cut_off_is_never_read_and_is_finished_by_the_next_run() {
    let sandbox = Sandbox::new(12, SPEC);
    let sets = ["sweep.topology=[tree,independent]"];
    sandbox.run("small", &[]);
    sandbox.copy(&sandbox.path("small"), "large");
    let whole = sandbox.run("large", &sets);
    for (out, moved) in [("before", &[][..]), ("amid", &["journal.jsonl"])] {
        sandbox.copy(&sandbox.path("small"), out);
        sandbox.copy(&sandbox.path("large"), &format!("{out}/.extending"));
        moved.iter().for_each(|file| {
            sandbox.write(
                &format!("{out}/{file}"),
                sandbox.read(&format!("large/{file}")),
            )
        });
        assert!(
            sandbox
                .exits(2, &["report", out])
                .1
                .contains("is being extended")
        );
        assert_eq!(sandbox.run(out, &sets).entries, whole.entries);
        assert!(!sandbox.path(&format!("{out}/.extending")).exists());
    }
}
