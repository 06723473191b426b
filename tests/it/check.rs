//! The gate's verdicts, exit codes and formats.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::run::sandbox::Sandbox;
use crate::synthetic::{Ran, Synthetic, Written, cells, isolab};

fn run(states: usize, gate: Value) -> Synthetic {
    Synthetic { gate, ..Synthetic::new(cells(&["independent", "tree", "chain"]), states) }
}

fn check(run: &Written, args: &[&str]) -> Ran {
    isolab("check", &run.run, args)
}

fn code(run: &Written, budget: &str) -> i32 {
    check(run, &["--budget", budget]).code
}

#[test]
fn tree_passes_at_zero_drift_chain_fails_and_three_states_cannot_show_one_percent() {
    assert_eq!(check(&run(3, json!({"tree": {"max_drift": 0}})).write(), &[]).code, 0);
    assert_eq!(check(&run(3, json!({"chain": {"max_drift": 0}})).write(), &[]).code, 1);
    let thin = check(&run(3, json!({"tree": {"flip_rate": 0.01}})).write(), &[]);
    assert_eq!(thin.code, 3);
    assert!(thin.stdout.contains("299 states"), "{}", thin.stdout);
}

#[test]
fn every_metric_can_pass_and_can_fail() {
    let scores = |cell: &Value, state, question: usize| {
        crate::synthetic::leaning(if cell["topology"] == "chain" && question < 2 { 0.1 } else { 0.95 }, state, question)
    };
    let run = Synthetic { scores, ..run(100, json!({})) }.write();
    for limit in ["flip_rate=0.05", "max_drift=0.5", "js_bits_mean=0.01", "accuracy_loss=0.05", "ece=0.1"] {
        assert_eq!([code(&run, &format!("tree.{limit}")), code(&run, &format!("chain.{limit}"))], [0, 1], "{limit}");
    }
    assert_eq!([code(&run, "tree.speedup=3"), code(&run, "tree.speedup=4")], [0, 1]);
    assert_eq!([code(&run, "tree.flip_rate=0"), code(&run, "chain.flip_rate=0")], [3, 1]);
}

#[test]
fn few_states_without_a_change_settle_no_mean() {
    let run = run(3, json!({})).write();
    for limit in ["js_bits_mean=0.01", "accuracy_loss=0.05", "ece=1"] {
        assert_eq!(code(&run, &format!("tree.{limit}")), 3, "{limit}");
    }
}

#[test]
fn missing_evidence_never_passes() {
    let passing = || run(3, json!({"tree": {"max_drift": 0}}));
    let unfinished = passing().write();
    unfinished.edit_journal(|lines| drop(lines.pop()));
    let cases = [
        (unfinished, "8 of 9 requests"),
        (run(3, json!({"tree": {"max_drift": 0}, "trie": {"max_drift": 0}})).write(), "trie matches no cell"),
        (Synthetic { cells: cells(&["tree"]), ..passing() }.write(), "needs a reference"),
        (Synthetic { labelled: false, ..run(12, json!({"tree": {"ece": 1}})) }.write(), "needs expected answers"),
        (
            Synthetic { stand_ins: true, timed_states: 3, ..run(80, json!({"tree": {"flip_rate": 0.05}})) }.write(),
            "59 timed states",
        ),
    ];
    for (run, reason) in cases {
        let ran = check(&run, &[]);
        assert!(ran.code == 3 && ran.stdout.contains(reason), "{reason}: {}", ran.stdout);
    }
}

#[test]
fn no_budget_and_a_bad_budget_are_errors() {
    let run = run(1, json!({})).write();
    let cases = [
        (&[][..], "no budget to check"),
        (&["--budget", "tre.max_drift=0"], "did you mean \"tree\""),
        (&["--budget", "tree.flip_rate=5"], "from 0 to 1"),
    ];
    for (args, cure) in cases {
        let ran = check(&run, args);
        assert!(ran.code == 2 && ran.stderr.contains(cure), "{}", ran.stderr);
    }
}

#[test]
fn a_file_of_a_run_is_refused_with_a_pointer_to_its_folder() {
    let run = run(1, json!({})).write();
    run.report();
    for file in ["summary.csv", "decisions.parquet"] {
        let ran = isolab("check", &run.run.join(file), &[]);
        assert!(ran.code == 2 && ran.stderr.ends_with("name the folder that holds it\n"), "{}", ran.stderr);
    }
}

#[test]
fn every_format_carries_the_same_verdicts() {
    let run = run(3, json!({"tree": {"flip_rate": 0.01, "max_drift": 0}, "chain": {"max_drift": 0}})).write();
    let [terminal, json, junit, markdown] = ["terminal", "json", "junit", "markdown"].map(|format| {
        let ran = check(&run, &["--format", format]);
        assert_eq!(ran.code, 1);
        ran.stdout
    });
    assert!(terminal.ends_with("FAIL: 1 passed, 1 failed, 1 inconclusive.\n"));
    assert!(markdown.contains("| tree | pass | max_drift ≤ 0 | 0 | 3 |"), "{markdown}");
    assert!(junit.contains(r#"tests="3" failures="1" errors="1""#), "{junit}");
    let json: Value = serde_json::from_str(&json).unwrap();
    let thin = &json["findings"][0];
    assert_eq!((&json["verdict"], &thin["verdict"]), (&json!("fail"), &json!("inconclusive")));
    assert_eq!((&thin["cell"]["topology"], &thin["states_needed"]), (&json!("tree"), &json!(299)));
}

#[test]
fn a_spec_is_run_and_judged_on_a_tiny_model() {
    let folder = tempfile::tempdir().unwrap();
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let row = |n: usize| {
        let question = |what: &str| json!({"type": "noul", "instructions": format!("Is there {what}?")});
        let questions = json!({"a": question("an oak"), "b": question("a pond"), "c": question("a gate")});
        format!(
            "{}\n",
            json!({"id": format!("s{n}"), "state": format!("Plot {n} has an oak."), "questions": questions})
        )
    };
    fs::write(folder.path().join("data.jsonl"), [0, 1, 2].map(row).concat()).unwrap();
    let keys = json!({
        "model": root.join("fixtures/tiny/llama"), "dataset": "data.jsonl", "device": "cpu",
        "sweep": {"topology": ["independent", "tree", "chain"]},
    });
    let spec = folder.path().join("gate.yaml");
    fs::write(&spec, keys.to_string()).unwrap();

    assert_eq!(isolab("check", &spec, &[]).code, 2);
    assert!(!folder.path().join("results").exists(), "a spec with no gate is refused before it runs");
    for (budget, code) in [("tree.max_drift=0", 0), ("chain.max_drift=0", 1), ("tree.flip_rate=0.01", 3)] {
        let ran = isolab("check", &spec, &["--set", &format!("gate.{budget}"), "--format", "json"]);
        assert_eq!(ran.code, code, "{budget}: {}", ran.stderr);
        assert_eq!(serde_json::from_str::<Value>(&ran.stdout).unwrap()["findings"][0]["states"], 3);
    }
    assert!(folder.path().join("reports/gate/frontier.svg").exists());
}

#[test]
fn a_limit_or_a_profile_with_no_value_is_an_error_and_never_left_out() {
    let sandbox = Sandbox::new(1, "gate:\n  tree:\n    max_drift:\n    ece: 1");
    assert!(sandbox.exits(2, &["check", "spec.yaml"]).1.contains("spec.yaml:6: gate.tree.max_drift: it has no value"));
    let sandbox = Sandbox::new(1, "gate: {tree: {max_drift: 0, speedup: 1000}}");
    assert!(sandbox.exits(2, &["check", "spec.yaml", "--set", "gate.tree.speedup="]).1.contains("it has no value"));
    sandbox.exits(0, &["check", "spec.yaml", "--set", "gate.tree.speedup=null"]);
    assert!(Sandbox::new(1, "profile:").exits(2, &["run", "spec.yaml"]).1.contains("profile: it has no value"));
}

#[test]
fn a_run_or_a_copy_of_it_is_no_baseline_for_itself() {
    let sandbox = Sandbox::new(2, "sweep: {topology: chain}\ngate: {chain: {max_drift: 0}}");
    sandbox.exits(0, &["run", "spec.yaml"]);
    sandbox.copy(&sandbox.path("results/spec"), "copy");
    for (target, baseline) in
        [("spec.yaml", "results/spec"), ("results/spec", "./results/spec/"), ("results/spec", "copy")]
    {
        assert!(sandbox.exits(3, &["check", target, "--against", baseline]).0.contains("this very run"));
    }
    sandbox.exits(0, &["check", "spec.yaml", "--out", "again", "--against", "results/spec"]);
}

#[test]
fn junit_has_a_time_everywhere_and_no_attribute_that_jenkins_refuses() {
    let run = Synthetic::new(cells(&["independent", "chain"]), 2).write();
    let xml = isolab("check", &run.run, &["--budget", "chain.max_drift=0", "--format", "junit"]).stdout;
    let counts = r#"tests="1" failures="1" errors="0" time="0""#;
    assert!(xml.contains(&format!("<testsuites name=\"isolab check\" {counts}>")), "{xml}");
    assert!(
        xml.contains(&format!("{counts} skipped=\"0\">")) && xml.contains(r#"classname="chain" time="0">"#),
        "{xml}"
    );
}
