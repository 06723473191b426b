//! The tables of a run, against arithmetic by hand.

use std::fs::File;
use std::path::Path;

use polars::prelude::*;
use serde_json::{Value, json};

use crate::synthetic::{Row, Synthetic, Written, cell, cells, isolab, leaning, rows, wide_sweep};

fn summary(run: &Written) -> Vec<Row> {
    run.report();
    rows(&run.run.join("summary.csv"))
}

fn parquet(path: &Path) -> DataFrame {
    ParquetReader::new(File::open(path).unwrap())
        .finish()
        .unwrap()
}

/// Right at 0.8 everywhere, but `chain` turns the first question of the first state round.
fn one_flip(cell: &Value, state: usize, question: usize) -> Value {
    leaning(
        if cell["topology"] == "chain" && (state, question) == (0, 0) {
            0.2
        } else {
            0.8
        },
        state,
        question,
    )
}

#[test]
fn the_summary_has_the_figures_worked_by_hand() {
    let run = Synthetic {
        scores: one_flip,
        ..Synthetic::new(cells(&["independent", "chain"]), 2)
    }
    .write();
    let [reference, chain] = &summary(&run)[..] else {
        panic!("a row per cell")
    };
    reference.assert(&[
        ("flips", Some(0.0)),
        ("flip_rate_high", Some(0.0)),
        ("speedup", Some(1.0)),
        ("ece", Some(0.2)),
    ]);
    let js_bits = 1.0 + 0.8 * 0.8_f64.log2() + 0.2 * 0.2_f64.log2();
    chain.assert(&[
        ("questions", Some(4.0)),
        ("decisions", Some(8.0)),
        ("flips", Some(1.0)),
        ("flip_rate", Some(0.125)),
        ("flip_margin_p50", Some(0.6)),
        ("max_drift", Some(0.6)),
        ("drift_mean", Some(0.6 / 8.0)),
        ("js_bits_mean", Some(js_bits / 8.0)),
        ("right_to_wrong", Some(1.0)),
        ("wrong_to_right", Some(0.0)),
        ("accuracy_loss", Some(0.125)),
        ("accuracy", Some(0.875)),
        ("chance_floor", Some((0.5 + 1.0 / 3.0 + 0.25 + 0.5) / 4.0)),
        ("ece", Some(0.075)),
        ("brier", Some((7.0 * 0.08 + 1.28) / 8.0)),
        ("nll", Some(-(7.0 * 0.8_f64.ln() + 0.2_f64.ln()) / 8.0)),
        // Level 2 leans to 3, and level 3 round to 0.
        ("ordinal_mae", Some((0.2 + 0.6) / 2.0)),
        // The chain takes 184 and 194 ms, and the reference 480 and 520.
        ("latency_ms_p50", Some(189.0)),
        ("latency_ms_p95", Some(193.5)),
        ("cached_latency_ms_p50", Some(84.0)),
        ("speedup", Some(500.0 / 189.0)),
        ("decisions_per_second", Some(8.0 / 0.378)),
        ("tokens_mean", Some(185.0)),
    ]);
}

#[test]
fn decisions_and_requests_have_a_row_each_with_the_axes_and_the_promised_columns() {
    let run = Synthetic {
        scores: one_flip,
        timed_states: 1,
        ..Synthetic::new(cells(&["independent", "chain"]), 2)
    };
    let run = run.write();
    run.report();
    let decisions = parquet(&run.run.join("decisions.parquet"));
    let value = |column: &str| decisions.column(column).unwrap().get(8).unwrap();
    assert_eq!(decisions.height(), 16);
    let texts = [
        ("state_id", "s0"),
        ("question_id", "q0"),
        ("topology", "chain"),
        ("state_tokens", "native"),
    ];
    for (column, text) in texts
        .into_iter()
        .chain([("selected", "no"), ("expected", "yes")])
    {
        assert_eq!(value(column), AnyValue::String(text));
    }
    assert_eq!(
        value("options"),
        AnyValue::List(Series::new("".into(), ["yes", "no"]))
    );
    assert_eq!(
        value("probabilities"),
        AnyValue::List(Series::new("".into(), [0.2, 0.8]))
    );
    assert_eq!(
        (value("flip"), value("order_flip")),
        (AnyValue::Boolean(true), AnyValue::Null)
    );
    assert!((value("js_bits").try_extract::<f64>().unwrap() - 0.278072).abs() < 5e-7);

    let requests = parquet(&run.run.join("requests.parquet"));
    assert_eq!(
        requests.column("latency_ms").unwrap(),
        &Column::new("latency_ms".into(), [480.0, 184.0])
    );
    assert_eq!(
        requests.column("tokens").unwrap(),
        &Column::new("tokens".into(), [480_i64, 180])
    );
    assert_eq!(parquet(&run.run.join("summary.parquet")).height(), 2);
}

/// pandas fails on a list of the string views that polars would name there.
#[test]
fn parquet_files_have_plain_types_and_no_arrow_schema() {
    let run = Synthetic::new(cells(&["independent"]), 1).write();
    run.report();
    let mut reader = ParquetReader::new(File::open(run.run.join("decisions.parquet")).unwrap());
    assert!(
        reader
            .get_metadata()
            .unwrap()
            .key_value_metadata()
            .iter()
            .flatten()
            .all(|pair| pair.key != "ARROW:schema")
    );
}

#[test]
fn what_cannot_be_measured_is_null_and_never_zero() {
    let cells = vec![cell(
        "sheet",
        json!({"precision": "bf16", "option_order": "reversed"}),
    )];
    let run = Synthetic {
        labelled: false,
        timed_states: 0,
        ..Synthetic::new(cells, 2)
    }
    .write();
    let columns = [
        "flips",
        "flip_rate",
        "max_drift",
        "js_bits_mean",
        "accuracy",
        "ece",
        "latency_ms_p50",
        "speedup",
    ];
    let comparisons = [
        "order_flips",
        "f32_max_drift",
        "wording_drift_mean",
        "companion_drift_mean",
    ];
    let nulls: Vec<_> = columns
        .into_iter()
        .chain(comparisons)
        .map(|column| (column, None))
        .collect();
    summary(&run)[0].assert(&nulls);
    assert_eq!(parquet(&run.run.join("requests.parquet")).height(), 0);
}

#[test]
fn sharing_order_precision_wording_and_companions_each_have_their_own_column() {
    let scores = |cell: &Value, state, question| {
        let causes = [
            (cell["topology"] == "sheet", 0.01),
            (cell["topology"] == "sheet" && cell["size"].is_null(), 0.02),
            (cell["option_order"] == "reversed", 0.08),
            (cell["precision"] == "bf16", 0.16),
        ];
        leaning(
            0.9 - causes
                .iter()
                .filter(|cause| cause.0)
                .map(|cause| cause.1)
                .sum::<f64>(),
            state,
            question,
        )
    };
    let at = |topology, size: Option<u8>, order, precision| {
        cell(
            topology,
            json!({"size": size, "option_order": order, "precision": precision}),
        )
    };
    let cells = vec![
        at("sheet", None, "reversed", "bf16"),
        at("sheet", Some(1), "reversed", "bf16"),
        at("independent", None, "reversed", "bf16"),
        at("sheet", None, "original", "bf16"),
        at("sheet", None, "reversed", "f32"),
    ];
    let rows = summary(
        &Synthetic {
            scores,
            ..Synthetic::new(cells, 2)
        }
        .write(),
    );
    let drifts = [
        ("", 0.03),
        ("wording_", 0.01),
        ("companion_", 0.02),
        ("order_", 0.08),
        ("f32_", 0.16),
    ];
    for (prefix, drift) in drifts {
        rows[0].assert(&[(&format!("{prefix}max_drift"), Some(drift))]);
    }
    rows[3].assert(&[("max_drift", None), ("order_max_drift", None)]);
}

#[test]
fn temperature_is_applied_to_the_recorded_scores() {
    let cells = vec![cell(
        "independent",
        json!({"questions": 1, "temperature": 2.0}),
    )];
    let run = Synthetic {
        scores: |_, _, _| json!({"log": [16_f64.ln(), 0.0]}),
        ..Synthetic::new(cells, 1)
    };
    summary(&run.write())[0].assert(&[("nll", Some(-(0.8_f64.ln())))]);
}

#[test]
fn an_exact_tie_goes_to_the_datasets_first_option_in_any_order() {
    let cells = ["original", "reversed"].map(|order| {
        cell(
            "independent",
            json!({"questions": 1, "option_order": order}),
        )
    });
    let run = Synthetic {
        scores: |_, _, _| json!({"log": [0.0, 0.0]}),
        ..Synthetic::new(cells.into(), 1)
    };
    summary(&run.write())[1].assert(&[("order_flips", Some(0.0)), ("accuracy", Some(1.0))]);
}

#[test]
fn an_unparsed_answer_is_counted_and_is_a_wrong_flip() {
    let scores =
        |cell: &Value, state, question| match cell["topology"] == "generate" && question == 0 {
            true => json!("unparsed"),
            false => leaning(1.0, state, question),
        };
    let run = Synthetic {
        scores,
        ..Synthetic::new(cells(&["independent", "generate"]), 2)
    }
    .write();
    let figures = [
        ("unparsed", 2.0),
        ("flips", 2.0),
        ("accuracy", 0.75),
        ("max_drift", 1.0),
        ("brier", 0.0),
    ];
    summary(&run)[1].assert(&figures.map(|(column, figure)| (column, Some(figure))));
}

fn standing_in() -> Synthetic {
    Synthetic {
        stand_ins: true,
        timed_states: 3,
        ..Synthetic::new(cells(&["independent", "tree", "chain"]), 10)
    }
}

#[test]
fn tree_as_a_stand_in_is_a_reference_for_others_and_no_evidence_on_itself() {
    let run = standing_in().write();
    let rows = summary(&run);
    rows[1].assert(&[("decisions", Some(40.0)), ("paired_states", Some(3.0))]);
    assert!(
        run.read("report/report.md")
            .contains("identical, 12 of 12 to the bit")
    );
    rows[2].assert(&[("paired_states", Some(10.0)), ("timed_requests", Some(3.0))]);
    assert!(
        run.read("report/report.md")
            .contains("7 of the 10 states took their reference from tree")
    );
}

#[test]
fn a_tree_that_drifted_is_no_reference() {
    let scores = |cell: &Value, state, question| {
        leaning(
            if cell["topology"] == "tree" {
                0.8001
            } else {
                0.8
            },
            state,
            question,
        )
    };
    let run = Synthetic {
        scores,
        ..standing_in()
    }
    .write();
    summary(&run)[2].assert(&[("paired_states", Some(3.0))]);
    assert!(run.report().contains("so it is no reference"));
}

#[test]
fn a_tree_that_was_never_compared_is_no_reference() {
    let run = Synthetic {
        cells: cells(&["independent", "chain"]),
        ..standing_in()
    }
    .write();
    summary(&run)[1].assert(&[("paired_states", Some(3.0))]);
}

#[test]
fn text_in_a_csv_cannot_run_as_a_formula() {
    let formulas = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", " =1"];
    let cells = formulas.map(|pointer| cell("sheet", json!({"pointer": pointer})));
    let run = Synthetic::new(cells.into(), 1).write();
    for (row, formula) in summary(&run).iter().zip(formulas) {
        assert_eq!(row.text("pointer"), format!("'{formula}"));
    }
    let kept = parquet(&run.run.join("summary.parquet"));
    assert_eq!(
        kept.column("pointer").unwrap(),
        &Column::new("pointer".into(), formulas)
    );
}

#[test]
fn a_journal_that_does_not_fit_is_refused_by_line() {
    let run = Synthetic::new(cells(&["independent"]), 1).write();
    run.edit_journal(|lines| lines.push(lines[2].clone()));
    let ran = isolab("report", &run.run, &[]);
    assert_eq!(ran.code, 2);
    assert!(
        ran.stderr.contains("line 4") && ran.stderr.contains("repeats an earlier request"),
        "{}",
        ran.stderr
    );
}

/// Leaves the run behind, for `isolab report` to be timed on.
#[test]
#[ignore = "writes 200 MB"]
fn a_million_decisions_are_all_in_the_tables() {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("million");
    Synthetic::new(wide_sweep(), 600).write_to(&folder);
    println!("the run is in {}", folder.display());
    assert_eq!(isolab("report", &folder, &[]).code, 0);
    let rows = ParquetReader::new(File::open(folder.join("decisions.parquet")).unwrap())
        .num_rows()
        .unwrap();
    assert_eq!(rows, 600 * 40 * (2 + 4 + 8 + 12 + 16));
}
