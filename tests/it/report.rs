//! What a report says, and that it can be rebuilt.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::synthetic::{Synthetic, TOPOLOGIES, cells, isolab, leaning, wide_sweep};

fn headline(run: Synthetic) -> String {
    let run = run.write();
    run.report();
    run.read("report/report.md")
        .lines()
        .nth(2)
        .unwrap()
        .trim_matches('*')
        .to_owned()
}

fn three_arms(states: usize) -> Synthetic {
    let scores = |cell: &serde_json::Value, state, question| {
        leaning(
            if cell["topology"] == "sheet-batch" && question < 3 {
                0.3
            } else {
                0.9
            },
            state,
            question,
        )
    };
    Synthetic {
        scores,
        timed_states: 3,
        ..Synthetic::new(cells(&["independent", "tree", "sheet-batch"]), states)
    }
}

#[test]
fn it_opens_with_the_fastest_topology_that_meets_its_budget() {
    // At the median state, independent takes 520 ms, tree 190 and sheet-batch 158.
    let claim = "is the fastest topology that meets the budget";
    assert_eq!(
        headline(three_arms(59)),
        format!("tree {claim}: 2.74× the speed of independent at 4 questions.")
    );
    let lenient = json!({"tree": {"max_drift": 0}, "sheet-batch": {"flip_rate": 0.95}});
    assert!(
        headline(Synthetic {
            gate: lenient,
            ..three_arms(59)
        })
        .starts_with(&format!("sheet-batch {claim}: 3.29×"))
    );
}

#[test]
fn a_speedup_is_recommended_only_when_its_lower_bound_is_above_1() {
    let doubt = "tree meets the budget but is not shown to be faster";
    assert!(
        headline(Synthetic {
            timed_states: 1,
            ..three_arms(59)
        })
        .starts_with(doubt)
    );
    // One of tree's three timings takes ten times as long, which leaves its median under
    // independent's.
    let run = Synthetic {
        gate: json!({"tree": {"max_drift": 0}}),
        ..three_arms(3)
    }
    .write();
    run.edit_journal(|lines| lines[5] = lines[5].replace("\"state_ms\":100", "\"state_ms\":1800"));
    assert!(run.report().contains(doubt));
}

#[test]
fn without_expected_answers_it_opens_with_accuracy_unknown() {
    let run = Synthetic {
        labelled: false,
        ..three_arms(59)
    }
    .write();
    let unknown = "Accuracy is unknown, so this run cannot tell whether the model is guessing";
    assert!(run.report().contains(unknown));
    assert!(
        run.read("report/report.md")
            .split("\n## ")
            .next()
            .unwrap()
            .contains(unknown)
    );
}

#[test]
fn it_says_when_the_evidence_is_too_thin_and_how_many_states_would_do() {
    let headline = headline(steady(&["chain"], 67));
    assert!(
        headline.contains("too thin to say whether chain") && headline.contains("68 states"),
        "{headline}"
    );
}

/// No answer changes under any of `rivals`.
fn steady(rivals: &[&str], states: usize) -> Synthetic {
    let scores = |_: &serde_json::Value, state, question| leaning(0.9, state, question);
    Synthetic {
        scores,
        timed_states: 6,
        ..Synthetic::new(cells(&[&["independent"], rivals].concat()), states)
    }
}

#[test]
fn a_pick_from_several_cells_takes_more_evidence_than_one_cell_does() {
    assert!(headline(steady(&["chain"], 70)).starts_with("chain is the fastest"));
    assert!(
        headline(steady(&["chain", "sheet", "sheet-batch"], 70))
            .starts_with("The evidence is too thin")
    );
    assert!(
        headline(steady(&["chain", "sheet", "sheet-batch"], 100))
            .starts_with("sheet-batch is the fastest")
    );
}

#[test]
fn of_two_cells_whose_times_cannot_be_told_apart_the_simpler_is_named() {
    // The journal has 6 states and a load, and then trie's request is every third line.
    let with_trie = |changes: [i64; 6]| {
        let run = steady(&["tree", "trie"], 6).write();
        run.edit_journal(|lines| {
            for (line, change) in lines[9..].iter_mut().step_by(3).zip(changes) {
                *line = line.replacen(
                    r#""branches_ms":77"#,
                    &format!(r#""branches_ms":{}"#, 77 + change),
                    1,
                );
            }
        });
        run.report()
    };
    assert!(with_trie([-20, 15, -10, -25, 20, -5]).contains("tree is the simplest of the fastest"));
    assert!(with_trie([-20, -15, -10, -25, -20, -15]).contains("trie is the fastest"));
}

#[test]
fn thin_evidence_points_to_a_topology_that_is_heading_for_a_pass() {
    // With one state, sheet-batch's three flips in four are no failure yet at this budget.
    let gate = json!({"chain": {"flip_rate": 0.3}, "sheet-batch": {"flip_rate": 0.3}});
    let cells = cells(&["independent", "chain", "sheet-batch"]);
    let headline = headline(Synthetic {
        gate,
        cells,
        timed_states: 1,
        ..three_arms(1)
    });
    assert!(
        headline.contains("whether chain") && headline.contains("would pass with about 12 states"),
        "{headline}"
    );
}

#[test]
fn it_says_when_nothing_meets_its_budget_or_there_is_no_reference() {
    let strict = Synthetic {
        gate: json!({"sheet-batch": {"max_drift": 0.1}}),
        ..three_arms(3)
    };
    assert!(headline(strict).starts_with("No topology faster than independent meets a budget"));
    assert!(
        headline(Synthetic::new(cells(&["tree", "chain"]), 2)).starts_with("There is no reference")
    );
    assert!(headline(Synthetic::new(cells(&["tree"]), 60)).starts_with("Accuracy with tree is"));
}

#[test]
fn it_opens_with_the_floor_when_the_model_guesses() {
    let first_option =
        |_: &_, _, question: usize| json!({"log": &[1.0, 0.0, 0.0, 0.0][..2 + question % 3]});
    assert!(
        headline(Synthetic {
            scores: first_option,
            ..three_arms(60)
        })
        .starts_with("The model is near its floor")
    );
    let alone = headline(Synthetic {
        scores: first_option,
        ..Synthetic::new(cells(&["tree", "chain"]), 60)
    });
    assert!(
        alone.starts_with("There is no reference") && alone.contains("near its floor"),
        "{alone}"
    );
    let single = headline(Synthetic {
        scores: first_option,
        ..Synthetic::new(cells(&["tree"]), 60)
    });
    assert!(
        single.starts_with("The model is near its floor"),
        "{single}"
    );
}

#[test]
fn an_unfinished_run_says_so_even_with_no_request_done() {
    let run = three_arms(3).write();
    run.edit_journal(|lines| drop(lines.pop()));
    assert!(run.report().contains("The run is unfinished"));
    run.edit_journal(|lines| lines.truncate(3));
    assert!(run.report().contains("0 of 9 requests"));
    assert!(!run.run.join("report/frontier.svg").exists());
}

#[test]
fn a_sheet_with_low_label_mass_is_a_failed_readout() {
    let warning = "The readout failed, with a low label mass, for sheet-batch: 30.0%";
    assert!(
        Synthetic {
            label_mass: 0.3,
            ..three_arms(2)
        }
        .write()
        .report()
        .contains(warning)
    );
    assert!(!three_arms(2).write().report().contains("warning"));
}

#[test]
fn uneven_timings_are_called_noisy() {
    let run = three_arms(3).write();
    run.edit_journal(|lines| lines[5] = lines[5].replace("\"state_ms\":100", "\"state_ms\":300"));
    assert!(run.report().contains("Timings are noisy for tree"));
}

#[test]
fn a_noise_floor_stands_beside_the_drift_only_where_it_was_recorded() {
    let run = Synthetic {
        noise_floor: Some(0.0034),
        ..three_arms(2)
    }
    .write();
    assert!(run.report().contains("Max drift  Noise floor"));
    assert!(run.read("report/report.md").contains("| 0.60 | 0.0034 |"));
    assert!(run.read("report/frontier.svg").contains("noise floor"));
    assert!(!three_arms(2).write().report().contains("Noise floor"));
}

#[test]
fn control_characters_never_reach_a_terminal_or_a_chart() {
    let mut run = three_arms(2);
    run.cells.push(crate::synthetic::cell(
        "sheet-batch",
        json!({"wording": "\u{1b}[2J"}),
    ));
    run.cells.push(crate::synthetic::cell(
        "independent",
        json!({"wording": "\u{1b}[2J"}),
    ));
    let run = run.write();
    for text in [
        run.report(),
        run.read("report/frontier-2.svg"),
        run.read("report/index.html"),
    ] {
        assert!(text.contains("\\u{1b}[2J") && !text.contains('\u{1b}'));
    }
}

fn files(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = [folder.to_owned(), folder.join("report")]
        .into_iter()
        .flat_map(|folder| fs::read_dir(folder).unwrap());
    let paths = paths
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.is_file() && !path.ends_with("journal.jsonl"));
    paths
        .map(|path| {
            (
                path.strip_prefix(folder).unwrap().to_owned(),
                fs::read(path).unwrap(),
            )
        })
        .collect()
}

#[test]
fn the_same_rows_give_the_same_bytes_in_any_folder_and_any_order() {
    let sweep = Synthetic::new(wide_sweep(), 2);
    let (first, second) = (sweep.write(), sweep.write());
    second.edit_journal(|lines| lines[3..].reverse());
    first.report();
    second.report();
    let (first, second) = (files(&first.run), files(&second.run));
    let charts = [
        "frontier",
        "latency",
        "flips",
        "phases",
        "heat-map",
        "place",
        "option-order",
        "reliability",
    ];
    assert!(
        charts
            .iter()
            .all(|chart| first.contains_key(Path::new(&format!("report/{chart}.svg"))))
    );
    assert!(first.keys().eq(second.keys()));
    for (path, bytes) in &first {
        assert!(second[path] == *bytes, "{} differs", path.display());
    }
}

#[test]
fn a_run_under_results_is_reported_under_reports_and_other_files_there_are_kept() {
    let project = tempfile::tempdir().unwrap();
    let (run, report) = (
        project.path().join("results/published/a"),
        project.path().join("reports/published/a"),
    );
    Synthetic::new(cells(&TOPOLOGIES), 2).write_to(&run);
    fs::create_dir_all(&report).unwrap();
    fs::write(report.join("logo.svg"), "<svg/>").unwrap();
    assert_eq!(isolab("report", &run, &[]).code, 0);
    assert!(report.join("index.html").exists() && report.join("logo.svg").exists());
}

#[test]
fn a_report_or_a_comparison_overwrites_no_file_of_the_users() {
    let run = three_arms(2).write();
    let (report, compare) = (("report", &[][..]), ("compare", &["run"][..]));
    for ((command, args), file) in [
        (report, "index.html"),
        (report, "frontier.svg"),
        (compare, "unpaired.csv"),
    ] {
        let out = tempfile::tempdir().unwrap();
        let args = [args, &["--out", out.path().to_str().unwrap()]].concat();
        let path = out.path().join(file);
        fs::write(&path, "mine").unwrap();
        assert_eq!(isolab(command, &run.run, &args).code, 2, "{file}");
        assert_eq!(fs::read_to_string(&path).unwrap(), "mine");
        fs::remove_file(path).unwrap();
        assert_eq!(
            [(); 2].map(|()| isolab(command, &run.run, &args).code),
            [0, 0],
            "it replaces its own {file}"
        );
    }
}

#[test]
fn a_run_whose_requests_all_failed_says_so_and_does_not_blame_the_model() {
    let failed = |_: &_, _, _| json!({"failed": "status 400"});
    let terminal = Synthetic {
        scores: failed,
        timed_states: 0,
        ..three_arms(3)
    }
    .write()
    .report();
    assert!(
        terminal.contains("Every request failed, the first with: status 400"),
        "{terminal}"
    );
    assert!(!terminal.contains("near"), "{terminal}");
}
