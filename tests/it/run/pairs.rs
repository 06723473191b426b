//! `compare` pairs two decisions only where the model was asked the same thing.

use std::collections::BTreeSet;

use super::sandbox::Sandbox;
use crate::synthetic::{Row, rows};

/// The unpaired decisions of the runs `a` and `b`. One model made both, so all that pair must
/// agree.
fn unpaired(sandbox: &Sandbox) -> Vec<Row> {
    let (stdout, _) = sandbox.exits(0, &["compare", "a", "b", "--out", "diff"]);
    assert!(
        stdout.contains("could not be compared. Nothing differs in the"),
        "{stdout}"
    );
    rows(&sandbox.path("diff/unpaired.csv"))
}

/// The values in `column` of the rows whose reason has the word `reason`.
fn because<'a>(unpaired: &'a [Row], reason: &str, column: &str) -> Vec<&'a str> {
    let rows = unpaired
        .iter()
        .filter(|row| row.text("reason").contains(reason));
    rows.map(|row| row.text(column))
        .collect::<BTreeSet<_>>()
        .into_iter()
        .collect()
}

#[test]
fn another_seed_unpairs_shuffles_and_the_companions_that_a_chain_sees() {
    let sweep =
        "sweep: {topology: [tree, chain], questions: 3, option_order: [original, shuffle-1]}";
    let sandbox = Sandbox::new(4, &format!("timed_states: 0\n{sweep}"));
    sandbox.run("a", &["seed=0"]);
    sandbox.run("b", &["seed=1"]);
    let unpaired = unpaired(&sandbox);
    assert_eq!(because(&unpaired, "companions", "topology"), ["chain"]);
    assert_eq!(because(&unpaired, "seed", "option_order"), ["shuffle-1"]);
    assert_eq!(
        unpaired
            .iter()
            .filter(|row| row.text("option_order") == "shuffle-1")
            .count(),
        2 * 2 * 4 * 3
    );
}

#[test]
fn an_edited_state_or_criterion_is_noticed_without_its_text() {
    let sandbox = Sandbox::new(
        2,
        "timed_states: 0\nkeep_text: false\nsweep: {topology: [tree, sheet]}",
    );
    sandbox.run("a", &[]);
    sandbox.write(
        "data.jsonl",
        sandbox
            .read("data.jsonl")
            .replace("grown", "mature")
            .replace("Plot 1", "Field 1"),
    );
    sandbox.run("b", &[]);
    let unpaired = unpaired(&sandbox);
    assert_eq!(
        because(&unpaired, "state has other text", "state_id"),
        ["s1"]
    );
    assert_eq!(
        because(&unpaired, "worded otherwise", "question_id"),
        ["age"]
    );
    assert_eq!(
        because(&unpaired, "companions", "question_id"),
        ["age", "gate", "pond", "tree"]
    );
}
