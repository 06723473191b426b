//! Two runs, paired.

use serde_json::{Value, json};

use crate::synthetic::{Ran, Row, Synthetic, Written, cell, cells, isolab, leaning, rows};

fn baseline() -> Synthetic {
    Synthetic {
        scores: |_, state, question| leaning(0.9, state, question),
        ..Synthetic::new(cells(&["tree"]), 4)
    }
}

/// Another model, which gets the first question of every state wrong.
fn candidate() -> Synthetic {
    let scores = |_: &Value, state, question| {
        leaning(if question == 0 { 0.4 } else { 0.9 }, state, question)
    };
    let cells = vec![cell(
        "tree",
        json!({"model": "owner/other", "precision": "int8"}),
    )];
    Synthetic {
        scores,
        cells,
        gate: json!({"tree": {"max_drift": 0.1, "speedup": 2}}),
        ..baseline()
    }
}

fn compare(baseline: &Written, candidate: &Written) -> (Ran, impl Fn(&str) -> Vec<Row> + use<>) {
    let folder = baseline.run.with_file_name("reports").join("run-vs-run");
    (
        isolab("compare", &baseline.run, &[candidate.run.to_str().unwrap()]),
        move |file: &str| rows(&folder.join(file)),
    )
}

#[test]
fn two_models_are_paired_decision_by_decision() {
    let (baseline, candidate) = (baseline().write(), candidate().write());
    let (ran, table) = compare(&baseline, &candidate);
    assert!(
        ran.code == 0
            && ran
                .stdout
                .contains("Budgets: FAIL: 0 passed, 1 failed, 0 inconclusive"),
        "{}",
        ran.stdout
    );
    let figures = [
        ("flips", 4.0),
        ("flip_rate", 0.25),
        ("max_drift", 0.5),
        ("baseline_accuracy", 1.0),
        ("accuracy", 0.75),
        ("accuracy_loss", 0.25),
        ("ece_change", (0.75 * 0.1 + 0.25 * 0.6) - 0.1),
        ("speedup", 1.0),
    ];
    table("comparison.csv")[0].assert(&figures.map(|(column, figure)| (column, Some(figure))));
    assert!(table("unpaired.csv").is_empty());
    assert!(
        baseline
            .read("../reports/run-vs-run/flips.svg")
            .contains("tree")
    );
}

#[test]
fn rows_without_a_partner_are_listed_and_count_in_nothing() {
    let (baseline, candidate) = (
        baseline().write(),
        Synthetic {
            cells: cells(&["tree", "chain"]),
            states: 3,
            timed_states: 3,
            ..baseline()
        }
        .write(),
    );
    candidate.edit_journal(|lines| lines[0] = lines[0].replace("hash of s0", "another hash"));
    let (ran, table) = compare(&baseline, &candidate);
    let opening = "24 decisions could not be compared. Nothing differs in the 8 paired decisions.";
    assert!(ran.stdout.contains(opening), "{}", ran.stdout);
    let count = |run, reason| {
        table("unpaired.csv")
            .iter()
            .filter(|row| row.text("run") == run && row.text("reason").contains(reason))
            .count()
    };
    assert_eq!(
        [
            count("baseline", "lacks the state"),
            count("candidate", "lacks the cell")
        ],
        [4, 12]
    );
    assert_eq!(
        [
            count("baseline", "other text"),
            count("candidate", "other text")
        ],
        [4, 4]
    );
}

#[test]
fn runs_with_nothing_in_common_are_refused() {
    let (ran, _) = compare(
        &baseline().write(),
        &Synthetic::new(cells(&["chain"]), 1).write(),
    );
    assert!(
        ran.code == 2 && ran.stderr.contains("no decision in common"),
        "{}",
        ran.stderr
    );
}

#[test]
fn check_against_a_run_turns_the_comparison_into_an_exit_code() {
    let (baseline, twin, candidate) =
        (baseline().write(), candidate().write(), candidate().write());
    let unrelated = Synthetic::new(cells(&["chain"]), 1).write();
    let code = |run: &Written| {
        isolab(
            "check",
            &candidate.run,
            &["--against", run.run.to_str().unwrap()],
        )
        .code
    };
    assert_eq!([code(&twin), code(&baseline), code(&unrelated)], [0, 1, 3]);
}

#[test]
fn a_budgeted_decision_or_cell_without_a_partner_is_a_gap_in_every_format() {
    let run = |states, topologies| {
        Synthetic {
            cells: cells(topologies),
            states,
            timed_states: 1,
            ..baseline()
        }
        .write()
    };
    let (whole, few, narrow) = (
        run(4, &["tree", "chain"]),
        run(1, &["tree", "chain"]),
        run(4, &["tree"]),
    );
    let wide = Synthetic {
        cells: vec![
            cell("tree", json!({})),
            cell("tree", json!({"questions": 2})),
        ],
        ..baseline()
    };
    let wide = wide.write();
    let check = |candidate: &Written, baseline: &Written, format| {
        let against = baseline.run.to_str().unwrap();
        isolab(
            "check",
            &candidate.run,
            &[
                "--against",
                against,
                "--budget",
                "tree.max_drift=0",
                "--format",
                format,
            ],
        )
    };
    for (candidate, baseline, decisions) in
        [(&whole, &few, 12), (&few, &whole, 12), (&narrow, &wide, 8)]
    {
        for format in ["terminal", "json", "junit", "markdown"] {
            let ran = check(candidate, baseline, format);
            assert!(
                ran.code == 3
                    && ran
                        .stdout
                        .contains(&format!("no partner for {decisions} of")),
                "{}",
                ran.stdout
            );
        }
    }
    assert_eq!(
        check(&narrow, &whole, "terminal").code,
        0,
        "chain has no budget"
    );
}
