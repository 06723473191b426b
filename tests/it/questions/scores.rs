//! The figures of each question and slice.

use parquet::file::reader::SerializedFileReader;

use super::*;
use crate::synthetic::rows;

#[test]
fn every_figure_is_scikit_learns() {
    // `tools/metrics/questions.py` wrote it.
    let oracle: serde_json::Map<String, Value> =
        serde_json::from_str(include_str!("../../../fixtures/questions.json")).unwrap();
    let cases = Vec::from_iter(oracle.values());
    let options = |case: &Value| case["probabilities"][0].as_array().unwrap().len();
    let shapes = Vec::from_iter(
        oracle
            .iter()
            .map(|(id, case)| (&**id, case["kind"].as_str().unwrap(), options(case))),
    );
    let sandbox = Sandbox::new(0, "");
    Planted::new(&shapes, &["tree"], 60).write(
        &sandbox,
        "run",
        |state, question| cases[question]["expected"][state].as_u64().unwrap() as usize,
        |_, state, question| {
            serde_json::from_value(cases[question]["probabilities"][state].clone()).unwrap()
        },
    );
    sandbox.exits(0, &["report", "run"]);

    let table =
        SerializedFileReader::try_from(sandbox.path("run/questions.parquet").as_path()).unwrap();
    let found = Vec::from_iter(table.into_iter().map(|row| row.unwrap().to_json_value()));
    assert!(
        found
            .iter()
            .map(|row| row["question_id"].as_str().unwrap())
            .eq(oracle.keys())
    );
    for (row, case) in found.iter().zip(&cases) {
        assert_eq!(row["confusion"], case["scores"]["confusion"]);
        for column in [
            "accuracy",
            "balanced_accuracy",
            "precision_score",
            "recall",
            "f1",
            "auroc",
        ] {
            let (ours, theirs) = (row[column].as_f64(), case["scores"][column].as_f64());
            assert!(
                ours.zip(theirs)
                    .map_or(ours == theirs, |(a, b)| (a - b).abs() < 1e-12),
                "{column}: {row}"
            );
        }
    }
    let mean = |key: &str| {
        Some(
            cases
                .iter()
                .map(|case| case["scores"][key].as_f64().unwrap())
                .sum::<f64>()
                / 5.0,
        )
    };
    let means = ["balanced_accuracy", "auroc", "nll_floor", "brier_floor"]
        .map(|column| (column, mean(column)));
    rows(&sandbox.path("run/summary.csv"))[0]
        .assert(&[&means[..], &[("macro_f1", mean("f1"))]].concat());
}

#[test]
fn the_report_prefers_a_biased_model_that_ranks_to_an_accurate_one_that_knows_nothing() {
    let (sandbox, mut run) = (
        Sandbox::new(0, ""),
        Planted::new(&FEELINGS, &["tree", "tree"], 400),
    );
    run.cells[0]["model"] = json!("noise");
    run.cells[1]["model"] = json!("eager");
    let answer = |cell, state, question| {
        if cell == 0 {
            yes(0.4 * scatter(state, question))
        } else {
            biased(state, question)
        }
    };
    run.write(&sandbox, "run", rarely_yes, answer);
    let (stdout, _) = sandbox.exits(0, &["report", "run"]);
    assert!(
        stdout.contains("Prefer eager: it ranks the answers with an AUROC of 0.9"),
        "{stdout}"
    );
    assert!(
        stdout.contains("near the majority floor for tree (noise): 97.5% against 97.5%. "),
        "{stdout}"
    );
    assert!(
        stdout.contains("ranks well but is biased for tree (eager): AUROC 0.9"),
        "{stdout}"
    );
}

#[test]
fn slices_split_the_states_by_a_column_and_cost_a_finished_run_no_request() {
    let keys = "columns: {state: text}\nquestions: {oak: {type: noul, instructions: An oak?, \
                expected: oak}}";
    let sandbox = Sandbox::new(0, keys);
    let row = |n: usize| json!({"text": format!("Plot {n}."), "oak": n.is_multiple_of(2), "wood": if n < 2 { "east" } else { "west" }});
    sandbox.write(
        "data.jsonl",
        (0..7).map(|n| format!("{}\n", row(n))).collect::<String>(),
    );
    let before = sandbox.run("run", &[]);
    let after = sandbox.run("run", &["columns.slice=wood"]);
    assert_eq!(after.entries("measurement"), before.entries("measurement"));

    let slices = rows(&sandbox.path("run/slices.csv"));
    let names = slices.iter().map(|slice| {
        [
            slice.text("topology"),
            slice.text("value"),
            slice.text("states"),
        ]
        .join(" ")
    });
    assert!(names.eq([
        "independent east 2",
        "independent west 5",
        "tree east 2",
        "tree west 5"
    ]));
    let accuracy = |row: &crate::synthetic::Row| row.text("accuracy").parse::<f64>().unwrap();
    let whole = (2.0 * accuracy(&slices[0]) + 5.0 * accuracy(&slices[1])) / 7.0;
    rows(&sandbox.path("run/summary.csv"))[0].assert(&[("accuracy", Some(whole))]);
    slices[1].assert(&[("majority_floor", Some(0.6))]);
    assert!(sandbox.read("run/report/report.md").contains("wood = west"));
}
