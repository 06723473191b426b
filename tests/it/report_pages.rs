//! What a reader can find out from a report's page, and from an index of reports.

use std::fs;

use serde_json::{Value, json};

use crate::synthetic::{Synthetic, cell, cells, isolab, leaning};

/// `sheet` flips q0 on every state and q1 on the even ones. `chain` flips q2 on one state.
pub fn known_flips(states: usize) -> Synthetic {
    let scores = |cell: &Value, state: usize, question: usize| {
        let flips = match cell["topology"].as_str().unwrap() {
            "sheet" => question == 0 || question == 1 && state.is_multiple_of(2),
            "chain" => question == 2 && state == 3,
            _ => false,
        };
        leaning(if flips { 0.3 } else { 0.9 }, state, question)
    };
    Synthetic {
        scores,
        ..Synthetic::new(cells(&["independent", "tree", "sheet", "chain"]), states)
    }
}

fn markdown(run: Synthetic) -> String {
    let run = run.write();
    run.report();
    run.read("report/report.md")
}

#[test]
fn each_cell_s_flips_are_listed_by_question_with_both_distributions() {
    let page = markdown(known_flips(10));
    for expected in [
        "| q0 (10), q1 (5) | 15 |",
        "| q2 (1) | 1 |",
        "q1: 5 of 10 changed",
        "| s2 | oak became elm, right to wrong | oak 90.0%, elm 10.0%, ash 0% | elm 70.0%, oak 30.0%, ash 0% | 0.80 | 90.0% to 90.0% |",
        // The one flip of `chain` is among the worst, though `sheet` has enough to fill the list.
        "q2 of s3: 1 became 2, right to wrong",
    ] {
        assert!(page.contains(expected), "{expected}\n{page}");
    }
}

#[test]
fn a_page_stays_small_however_many_answers_flip_and_says_what_it_left_out() {
    let run = known_flips(4000).write();
    run.report();
    let page = run.read("report/index.html");
    assert!(page.contains("There is room for 300 of the 6000"));
    assert!(page.len() < 600_000, "{} bytes", page.len());
}

#[test]
fn every_link_leads_somewhere_and_a_chart_s_own_file_stays_white() {
    let run = known_flips(10).write();
    run.report();
    let page = run.read("report/index.html");
    let targets = page.split("href=\"").skip(1);
    let targets = Vec::from_iter(targets.map(|rest| rest.split('"').next().unwrap()));
    for expected in ["#flips-2", "#state-3", "frontier.svg"] {
        assert!(targets.contains(&expected), "{expected}");
    }
    for target in targets {
        match target.strip_prefix('#') {
            Some(id) => assert_eq!(page.matches(&format!("id=\"{id}\"")).count(), 1, "{id}"),
            None => assert!(!run.read(&format!("report/{target}")).contains("dark")),
        }
    }
    assert!(run.read("report/frontier.svg").contains("90% interval"));
}

#[test]
fn a_study_of_order_opens_with_what_order_changes() {
    let scores = |cell: &Value, state, question| {
        let moved = if cell["topology"] == "sheet" { 2 } else { 1 };
        let flips = cell["option_order"] == "reversed" && question < moved;
        leaning(if flips { 0.3 } else { 0.9 }, state, question)
    };
    let cells = ["original", "reversed"].into_iter().flat_map(|order| {
        ["independent", "sheet"].map(|topology| cell(topology, json!({"option_order": order})))
    });
    let page = markdown(Synthetic {
        scores,
        ..Synthetic::new(cells.collect(), 20)
    });
    let headline = page.lines().nth(2).unwrap();
    assert!(
        headline.contains("order of options that was tried changes 25.0%"),
        "{headline}"
    );
    assert!(
        headline.contains("under independent, and 50.0%"),
        "{headline}"
    );
}

#[test]
fn a_study_of_remedies_says_whether_one_is_needed() {
    let headline = |scores| {
        let cells = ["none", "temperature"].map(|fit| cell("tree", json!({"calibration": fit})));
        let page = markdown(Synthetic {
            scores,
            ..Synthetic::new(cells.into(), 200)
        });
        page.lines().nth(2).unwrap().to_owned()
    };
    // Both are right on 3 states in 4. The first says so, and the second claims 99%.
    let honest = headline(|_, state, question| {
        leaning(if state % 4 == 0 { 0.25 } else { 0.75 }, state, question)
    });
    assert!(
        honest.contains(
            "No remedy is shown to be needed for accuracy or calibration. No share of the answers"
        ),
        "{honest}"
    );
    let boastful = headline(|_, state, question| {
        leaning(if state % 4 == 0 { 0.01 } else { 0.99 }, state, question)
    });
    assert!(
        boastful.contains("Use the remedy \"calibration temperature\"."),
        "{boastful}"
    );
}

#[test]
fn a_folder_of_runs_gets_an_index_though_one_of_them_is_damaged() {
    let root = tempfile::TempDir::new().unwrap();
    let results = root.path().join("results");
    for name in ["first", "a #2", "damaged"] {
        known_flips(10).write_to(&results.join(name));
    }
    fs::write(results.join("damaged/manifest.json"), "{").unwrap();
    fs::create_dir(results.join("notes")).unwrap();

    let ran = isolab("report", &results, &[]);
    assert_eq!(ran.code, 2, "{}", ran.stderr);
    assert!(
        ran.stdout.contains("The run damaged has no report"),
        "{}",
        ran.stdout
    );
    let reports = root.path().join("reports");
    let index = fs::read_to_string(reports.join("index.html")).unwrap();
    assert!(index.contains("a%20%232") && !index.contains("notes"));
    let first = fs::read_to_string(reports.join("first/report.md")).unwrap();
    assert!(index.contains(first.lines().nth(2).unwrap().trim_matches('*')));
    assert!(reports.join("a #2/index.html").is_file());
}
