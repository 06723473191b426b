//! Budgets that see a rare answer.

use super::*;

fn perfect(state: usize, question: usize) -> Vec<f64> {
    yes(if rarely_yes(state, question) == 0 {
        0.9
    } else {
        0.1
    })
}

/// `sheet` never says Yes to the first `lost` questions, which changes at most 2.5% of all answers.
fn losing(lost: usize, gate: Value) -> Sandbox {
    let (sandbox, run) = (
        Sandbox::new(0, ""),
        Planted {
            gate,
            ..Planted::new(&FEELINGS, &["independent", "sheet"], 800)
        },
    );
    let answer = |cell, state, question| {
        if cell == 1 && question < lost {
            yes(0.1)
        } else {
            perfect(state, question)
        }
    };
    run.write(&sandbox, "run", rarely_yes, answer);
    sandbox
}

#[test]
fn limits_on_quality_cover_all_questions_or_one_and_all_cells_or_some() {
    let sandbox = losing(1, json!({}));
    for (budget, code, observed) in [
        ("independent.recall=0.9", 0, 1.0),
        ("sheet.recall=0.9", 1, 0.75),
        ("sheet.recall=0.5", 0, 0.75),
        ("sheet.joy.recall=0.5", 1, 0.0),
        ("sheet.fear.recall=0.5", 0, 1.0),
        ("sheet.fear.recall=0.99", 3, 1.0),
        ("sheet.precision=0.9", 0, 1.0),
        ("sheet.accuracy=0.97", 0, 1.0 - 20.0 / 3200.0),
        ("sheet.macro_f1=0.95", 1, 0.75),
        ("sheet.rare_flip_rate=0.1", 1, 0.25),
    ] {
        let (verdict, _) = sandbox.exits(
            code,
            &["check", "run", "--format", "json", "--budget", budget],
        );
        let found = serde_json::from_str::<Value>(&verdict).unwrap()["findings"][0]["observed"]
            .as_f64()
            .unwrap();
        assert!((found - observed).abs() < 1e-12, "{budget}: {found}");
    }
    // Nothing is known of a question that was not asked, or of the precision of a model that never
    // says Yes.
    sandbox.exits(3, &["check", "run", "--budget", "sheet.jyo.recall=0.5"]);
    sandbox.exits(3, &["check", "run", "--budget", "sheet.joy.precision=0.5"]);
    sandbox.exits(2, &["check", "run", "--budget", "sheet.joy.flip_rate=0.5"]);
    sandbox.exits(1, &["check", "run", "--budget", "all.recall=0.9"]);

    let only = |topology| json!({"all": [{"accuracy": 0.9}, {"where": {"topology": topology}, "recall": 0.9}]});
    for (topology, code) in [("independent", 0), ("sheet", 1), ("chain", 3)] {
        losing(1, only(topology)).exits(code, &["check", "run"]);
    }
}

#[test]
fn never_saying_yes_leaves_half_of_the_precision_unknown() {
    let (sandbox, questions) = (
        Sandbox::new(0, ""),
        [("joy", "noul", 2), ("team", "choice", 2)],
    );
    let answer = |_, state, question| {
        yes(if question == 1 && state % 2 == 0 {
            0.9
        } else {
            0.1
        })
    };
    Planted::new(&questions, &["tree"], 200).write(&sandbox, "run", |state, _| state % 2, answer);
    sandbox.exits(0, &["check", "run", "--budget", "tree.team.precision=0.6"]);
    sandbox.exits(3, &["check", "run", "--budget", "tree.precision=0.6"]);
}

#[test]
fn by_default_a_topology_that_loses_the_rare_answers_is_not_recommended() {
    assert!(
        losing(0, json!({}))
            .exits(0, &["report", "run"])
            .0
            .contains("sheet is the fastest topology that meets")
    );
    let sandbox = losing(4, json!({}));
    sandbox.exits(0, &["check", "run", "--budget", "sheet.flip_rate=0.05"]);
    assert!(
        sandbox
            .exits(0, &["report", "run"])
            .0
            .contains("No topology faster than independent meets a budget")
    );
}

#[test]
fn a_reworded_question_pairs_by_its_id_on_request_and_compare_opens_with_what_it_lost() {
    let (sandbox, run) = (Sandbox::new(0, ""), Planted::new(&FEELINGS, &["tree"], 200));
    run.write(&sandbox, "before", rarely_yes, |_, state, question| {
        perfect(state, question)
    });
    Planted {
        wording: " strictly",
        ..run
    }
    .write(&sandbox, "after", rarely_yes, |_, _, _| yes(0.1));
    assert!(
        sandbox
            .exits(2, &["compare", "before", "after"])
            .1
            .contains("--by-id")
    );
    sandbox.exits(
        0,
        &["compare", "before", "after", "--by-id", "--out", "both"],
    );
    let page = sandbox.read("both/report.md");
    assert!(
        page.lines()
            .nth(2)
            .unwrap()
            .contains("The candidate finds 0 of the 20 Yes answers, down from"),
        "{page}"
    );
    sandbox.exits(
        0,
        &[
            "check",
            "after",
            "--against",
            "before",
            "--by-id",
            "--budget",
            "tree.accuracy_loss=0.1",
        ],
    );
    sandbox.exits(
        1,
        &[
            "check",
            "after",
            "--against",
            "before",
            "--by-id",
            "--budget",
            "tree.recall=0.5",
        ],
    );
}

#[test]
fn runs_with_unpaired_decisions_are_never_said_to_agree() {
    let sandbox = Sandbox::new(0, "");
    for (folder, states) in [("small", 5), ("large", 8)] {
        Planted::new(&FEELINGS, &["tree"], states).write(
            &sandbox,
            folder,
            rarely_yes,
            |_, state, q| perfect(state, q),
        );
    }
    let (stdout, _) = sandbox.exits(0, &["compare", "small", "large"]);
    assert!(
        stdout.contains("12 decisions could not be compared. Nothing differs in the 20")
            && !stdout.contains("agree")
    );
}
