//! Fits and thresholds where one answer is rare.

use super::*;
use crate::synthetic::rows;

fn run_of(states: usize, answer: fn(usize, usize) -> Vec<f64>) -> Sandbox {
    let sandbox = Sandbox::new(0, "");
    Planted::new(&FEELINGS, &["tree"], states).write(
        &sandbox,
        "run",
        rarely_yes,
        |_, state, question| answer(state, question),
    );
    sandbox
}

fn calibrate(sandbox: &Sandbox, flags: &[&str]) -> (String, Value) {
    let (stdout, _) = sandbox.exits(
        0,
        &[&["calibrate", "run", "--out", "profile.json"], flags].concat(),
    );
    (
        stdout,
        serde_json::from_str(&sandbox.read("profile.json")).unwrap(),
    )
}

#[test]
fn platt_keeps_the_ranking_of_a_biased_model_and_beats_the_base_rates() {
    let (sandbox, mut run) = (
        Sandbox::new(0, ""),
        Planted::new(&FEELINGS, &["tree"; 3], 200),
    );
    run.cells[1]["calibration"] = json!("temperature");
    run.cells[2]["calibration"] = json!("platt");
    run.write(&sandbox, "run", rarely_yes, |_, state, question| {
        biased(state, question)
    });
    sandbox.exits(0, &["report", "run"]);
    let summaries = rows(&sandbox.path("run/summary.csv"));
    let figure = |cell: usize, column| summaries[cell].text(column).parse::<f64>().unwrap();
    assert!(figure(0, "auroc") > 0.9 && figure(2, "auroc") > figure(0, "auroc") - 0.02);
    assert!(
        figure(2, "nll") < 0.6 * figure(2, "nll_floor")
            && figure(1, "nll") > figure(1, "nll_floor")
    );
    assert_eq!(
        calibrate(&run_of(200, biased), &[]).1["calibration"],
        "platt"
    );
}

#[test]
fn no_fit_is_chosen_for_a_model_that_knows_nothing_unless_one_is_named() {
    let sandbox = run_of(200, |state, question| yes(0.4 * scatter(state, question)));
    let (stdout, profile) = calibrate(&sandbox, &["--target-error", "0.1"]);
    assert!(
        stdout.contains("No fit does better than the base rates"),
        "{stdout}"
    );
    assert_eq!(
        json!([
            profile["calibration"],
            profile["fit"]["maps"],
            profile["acting"]["coverage"]
        ]),
        json!(["none", {}, 0.0])
    );

    let (stdout, profile) = calibrate(
        &sandbox,
        &["--target-error", "0.1", "--calibration", "platt"],
    );
    assert_eq!(profile["calibration"], "platt");
    assert!(
        stdout.contains("A constant answer meets this target too on 4 questions"),
        "{stdout}"
    );
    assert!(
        stdout.contains("it acted on 0 as Yes, dismissed 20 as No"),
        "{stdout}"
    );
}

#[test]
fn a_target_on_misses_dismisses_no_more_true_answers_than_the_binomial_allows() {
    // Of 30 true Yes answers at a rate of 0.2, scipy's binom.cdf gives 0.044 for 2 misses and 0.123
    // for 3.
    let sandbox = run_of(1200, biased);
    let (stdout, profile) = calibrate(
        &sandbox,
        &["--calibration", "platt", "--target-misses", "0.2"],
    );
    assert_eq!(stdout.matches(" 2 of 30").count(), 4, "{stdout}");
    assert!(
        stdout.contains("it acted on 0 as Yes, dismissed 8 as No, and escalated 112"),
        "{stdout}"
    );
    assert!(
        profile["acting"]["coverage"].as_f64().unwrap() > 0.5
            && profile["acting"]["rules"]["joy"]["no_below"].is_f64()
    );

    let (stdout, _) = calibrate(
        &sandbox,
        &["--calibration", "platt", "--target-misses", "0.05"],
    );
    assert!(
        stdout.contains(
            "That takes 59 true Yes answers to one question, and the most that any has is 30"
        ),
        "{stdout}"
    );
    let (stdout, profile) = calibrate(
        &sandbox,
        &["--calibration", "platt", "--target-precision", "0.6"],
    );
    assert!(
        stdout.contains("dismissed 0 as No")
            && profile["acting"]["rules"]["joy"]["yes_from"].is_f64(),
        "{stdout}"
    );
}

#[test]
fn a_target_on_precision_holds_for_each_option_of_a_choice() {
    // Option 0 is always right. Option 1 is selected on 40 states, as surely, and is never right.
    let (sandbox, questions) = (Sandbox::new(0, ""), [("team", "choice", 3)]);
    let expected = |state: usize, _| if state < 40 { 2 } else { 0 };
    let answer = |_, state, _| {
        if state < 40 {
            vec![0.05, 0.9, 0.05]
        } else {
            vec![0.9, 0.05, 0.05]
        }
    };
    Planted::new(&questions, &["tree"], 400).write(&sandbox, "run", expected, answer);
    let (stdout, profile) = calibrate(
        &sandbox,
        &["--calibration", "none", "--target-precision", "0.6"],
    );
    assert!(stdout.contains("360 of 400"), "{stdout}");
    let thresholds = profile["acting"]["rules"]["team"]["option_from"]
        .as_array()
        .unwrap();
    assert!(
        thresholds
            .iter()
            .map(Value::is_f64)
            .eq([true, false, false])
    );
}
