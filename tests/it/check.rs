//! The gate's verdicts, exit codes and formats.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::run::sandbox::Sandbox;
use crate::synthetic::{Ran, Synthetic, Written, cells, isolab, leaning};

fn run(states: usize, gate: Value) -> Synthetic {
    Synthetic {
        gate,
        ..Synthetic::new(cells(&["independent", "tree", "chain"]), states)
    }
}

fn check(run: &Written, args: &[&str]) -> Ran {
    isolab("check", &run.run, args)
}

fn code(run: &Written, budget: &str) -> i32 {
    check(run, &["--budget", budget]).code
}

#[test]
fn tree_passes_at_zero_drift_chain_fails_and_three_states_cannot_show_one_percent() {
    assert_eq!(
        check(&run(3, json!({"tree": {"max_drift": 0}})).write(), &[]).code,
        0
    );
    assert_eq!(
        check(&run(3, json!({"chain": {"max_drift": 0}})).write(), &[]).code,
        1
    );
    let thin = check(&steady(3).write(), &["--budget", "chain.flip_rate=0.01"]);
    assert_eq!(thin.code, 3);
    assert!(thin.stdout.contains("347 states"), "{}", thin.stdout);
}

/// No answer changes, though only `tree` is promised that.
fn steady(states: usize) -> Synthetic {
    Synthetic {
        scores: |_, state, question| leaning(0.95, state, question),
        ..run(states, json!({}))
    }
}

#[test]
fn every_metric_can_pass_and_can_fail() {
    let scores = |cell: &Value, state, question: usize| {
        leaning(
            if cell["topology"] == "chain" && question < 2 {
                0.1
            } else {
                0.95
            },
            state,
            question,
        )
    };
    let run = Synthetic {
        scores,
        ..Synthetic::new(cells(&["independent", "sheet-batch", "chain"]), 100)
    }
    .write();
    for limit in [
        "flip_rate=0.05",
        "max_drift=0.5",
        "js_bits_mean=0.05",
        "accuracy_loss=0.05",
        "ece=0.1",
    ] {
        let codes =
            ["sheet-batch", "chain"].map(|topology| code(&run, &format!("{topology}.{limit}")));
        assert_eq!(codes, [0, 1], "{limit}");
    }
    assert_eq!(
        [code(&run, "chain.speedup=3"), code(&run, "chain.speedup=4")],
        [0, 1]
    );
    assert_eq!(
        [
            code(&run, "sheet-batch.flip_rate=0"),
            code(&run, "chain.flip_rate=0")
        ],
        [3, 1]
    );
}

#[test]
fn a_few_steady_states_pass_no_limit_that_a_rare_state_could_break() {
    let run = steady(20).write();
    for limit in [
        "flip_rate=0.05",
        "js_bits_mean=0.01",
        "accuracy_loss=0.05",
        "ece=0.1",
    ] {
        assert_eq!(code(&run, &format!("chain.{limit}")), 3, "{limit}");
    }
    assert_eq!(
        [4, 5].map(|states| code(&steady(states).write(), "chain.speedup=2")),
        [3, 0]
    );
    assert_eq!(code(&steady(70).write(), "chain.flip_rate=0.05"), 0);
}

#[test]
fn only_an_isolated_topology_on_exact_kernels_with_every_bit_equal_is_identical() {
    let said = |run: &Written, budget| {
        let ran = check(run, &["--budget", budget]);
        (
            ran.code,
            ran.stdout.contains("identical, 8 of 8 to the bit"),
        )
    };
    let exact = steady(2).write();
    for budget in [
        "tree.flip_rate=0",
        "tree.js_bits_mean=0",
        "tree.accuracy_loss=0",
        "tree.max_drift=0",
    ] {
        assert_eq!(said(&exact, budget), (0, true), "{budget}");
    }
    assert_eq!(said(&exact, "chain.flip_rate=0.05"), (3, false));
    assert_eq!(said(&exact, "tree.speedup=2"), (3, false));
    let against = check(
        &exact,
        &[
            "--against",
            steady(2).write().run.to_str().unwrap(),
            "--budget",
            "tree.flip_rate=0.05",
        ],
    );
    assert_eq!(
        (against.code, against.stdout.contains("identical")),
        (3, false)
    );

    // Both are probabilities of exactly 1 and 0.
    let saturated = |cell: &Value, _, question: usize| {
        let last = if cell["topology"] == "tree" {
            -900.0
        } else {
            -800.0
        };
        json!({"log": Vec::from_iter([0.0].into_iter().chain(vec![last; 1 + question % 3]))})
    };
    assert_eq!(
        said(
            &Synthetic {
                scores: saturated,
                ..steady(2)
            }
            .write(),
            "tree.flip_rate=0.05"
        ),
        (3, false)
    );
    let on_a_gpu = exact
        .read("manifest.json")
        .replace(r#""cpu","kernels":"plain""#, r#""cuda","kernels":"candle""#);
    fs::write(exact.run.join("manifest.json"), on_a_gpu).unwrap();
    assert_eq!(said(&exact, "tree.flip_rate=0.05"), (3, false));
}

#[test]
fn missing_evidence_never_passes() {
    let passing = || run(3, json!({"tree": {"max_drift": 0}}));
    let unfinished = passing().write();
    unfinished.edit_journal(|lines| drop(lines.pop()));
    let nearly = |cell: &Value, state, question| {
        leaning(
            if cell["topology"] == "tree" {
                0.91
            } else {
                0.9
            },
            state,
            question,
        )
    };
    let cases = [
        (unfinished, "8 of 9 requests"),
        (
            run(
                3,
                json!({"tree": {"max_drift": 0}, "trie": {"max_drift": 0}}),
            )
            .write(),
            "trie matches no cell",
        ),
        (
            Synthetic {
                cells: cells(&["tree"]),
                ..passing()
            }
            .write(),
            "needs a reference",
        ),
        (
            Synthetic {
                labelled: false,
                ..run(12, json!({"tree": {"ece": 1}}))
            }
            .write(),
            "needs expected answers",
        ),
        (
            Synthetic {
                stand_ins: true,
                timed_states: 3,
                scores: nearly,
                ..run(80, json!({"tree": {"flip_rate": 0.05}}))
            }
            .write(),
            "68 timed states",
        ),
    ];
    for (run, reason) in cases {
        let ran = check(&run, &[]);
        assert!(
            ran.code == 3 && ran.stdout.contains(reason),
            "{reason}: {}",
            ran.stdout
        );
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
        assert!(
            ran.code == 2 && ran.stderr.ends_with("name the folder that holds it\n"),
            "{}",
            ran.stderr
        );
    }
}

#[test]
fn every_format_carries_the_same_verdicts() {
    let run = run(
        3,
        json!({"tree": {"speedup": 2, "max_drift": 0}, "chain": {"max_drift": 0}}),
    )
    .write();
    let [terminal, json, junit, markdown] =
        ["terminal", "json", "junit", "markdown"].map(|format| {
            let ran = check(&run, &["--format", format]);
            assert_eq!(ran.code, 1);
            ran.stdout
        });
    assert!(terminal.ends_with("FAIL: 1 passed, 1 failed, 1 inconclusive.\n"));
    assert!(
        markdown.contains("| tree | pass | max_drift ≤ 0 | identical, 12 of 12 to the bit | 3 |"),
        "{markdown}"
    );
    assert!(
        junit.contains(r#"tests="3" failures="1" errors="1""#),
        "{junit}"
    );
    let json: Value = serde_json::from_str(&json).unwrap();
    let thin = &json["findings"][1];
    assert_eq!(
        (&json["verdict"], &thin["verdict"]),
        (&json!("fail"), &json!("inconclusive"))
    );
    assert_eq!(
        (&thin["cell"]["topology"], &thin["states_needed"]),
        (&json!("tree"), &json!(5))
    );
}

#[test]
fn a_spec_is_run_and_judged_on_a_tiny_model() {
    let folder = tempfile::tempdir().unwrap();
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let row = |n: usize| {
        let question =
            |what: &str| json!({"type": "noul", "instructions": format!("Is there {what}?")});
        let questions =
            json!({"a": question("an oak"), "b": question("a pond"), "c": question("a gate")});
        format!(
            "{}\n",
            json!({"id": format!("s{n}"), "state": format!("Plot {n} has an oak."), "questions": questions})
        )
    };
    fs::write(
        folder.path().join("data.jsonl"),
        [0, 1, 2].map(row).concat(),
    )
    .unwrap();
    let keys = json!({
        "model": root.join("fixtures/tiny/llama"), "dataset": "data.jsonl", "device": "cpu",
        "sweep": {"topology": ["independent", "tree", "chain"]},
    });
    let spec = folder.path().join("gate.yaml");
    fs::write(&spec, keys.to_string()).unwrap();

    assert_eq!(isolab("check", &spec, &[]).code, 2);
    assert!(
        !folder.path().join("results").exists(),
        "a spec with no gate is refused before it runs"
    );
    for (budget, code) in [
        ("tree.max_drift=0", 0),
        ("chain.max_drift=0", 1),
        ("tree.speedup=0.01", 3),
    ] {
        let ran = isolab(
            "check",
            &spec,
            &["--set", &format!("gate.{budget}"), "--format", "json"],
        );
        assert_eq!(ran.code, code, "{budget}: {}", ran.stderr);
        assert_eq!(
            serde_json::from_str::<Value>(&ran.stdout).unwrap()["findings"][0]["states"],
            3
        );
    }
    assert!(folder.path().join("reports/gate/frontier.svg").exists());
}

#[test]
fn a_limit_or_a_profile_with_no_value_is_an_error_and_never_left_out() {
    let sandbox = Sandbox::new(1, "gate:\n  tree:\n    max_drift:\n    ece: 1");
    assert!(
        sandbox
            .exits(2, &["check", "spec.yaml"])
            .1
            .contains("spec.yaml:6: gate.tree.max_drift: it has no value")
    );
    let sandbox = Sandbox::new(1, "gate: {tree: {max_drift: 0, speedup: 1000}}");
    assert!(
        sandbox
            .exits(2, &["check", "spec.yaml", "--set", "gate.tree.speedup="])
            .1
            .contains("it has no value")
    );
    sandbox.exits(
        0,
        &["check", "spec.yaml", "--set", "gate.tree.speedup=null"],
    );
    assert!(
        Sandbox::new(1, "profile:")
            .exits(2, &["run", "spec.yaml"])
            .1
            .contains("profile: it has no value")
    );
}

#[test]
fn a_run_or_a_copy_of_it_is_no_baseline_for_itself() {
    let sandbox = Sandbox::new(2, "sweep: {topology: chain}\ngate: {chain: {max_drift: 0}}");
    sandbox.exits(0, &["run", "spec.yaml"]);
    sandbox.copy(&sandbox.path("results/spec"), "copy");
    for (target, baseline) in [
        ("spec.yaml", "results/spec"),
        ("results/spec", "./results/spec/"),
        ("results/spec", "copy"),
    ] {
        assert!(
            sandbox
                .exits(3, &["check", target, "--against", baseline])
                .0
                .contains("this very run")
        );
    }
    sandbox.exits(
        0,
        &[
            "check",
            "spec.yaml",
            "--out",
            "again",
            "--against",
            "results/spec",
        ],
    );
}

#[test]
fn junit_has_a_time_everywhere_and_no_attribute_that_jenkins_refuses() {
    let run = Synthetic::new(cells(&["independent", "chain"]), 2).write();
    let xml = isolab(
        "check",
        &run.run,
        &["--budget", "chain.max_drift=0", "--format", "junit"],
    )
    .stdout;
    let counts = r#"tests="1" failures="1" errors="0" time="0""#;
    assert!(
        xml.contains(&format!("<testsuites name=\"isolab check\" {counts}>")),
        "{xml}"
    );
    assert!(
        xml.contains(&format!("{counts} skipped=\"0\">"))
            && xml.contains(r#"classname="chain" time="0">"#),
        "{xml}"
    );
}
