//! Damage to a record is noticed, and costs only what it touches.

use std::fs;

use super::sandbox::{Sandbox, row};

const GATE: &str = "timed_states: 1\ngate: {tree: {max_drift: 0}}";

/// `line` with its last digit before the checksum made another.
fn with_a_digit_changed(line: &str) -> String {
    let at = line[..line.rfind("\"crc\"").unwrap()]
        .rfind(|c: char| c.is_ascii_digit())
        .unwrap();
    format!(
        "{}{}{}",
        &line[..at],
        if &line[at..=at] == "1" { 2 } else { 1 },
        &line[at + 1..]
    )
}

#[test]
fn a_changed_digit_in_any_line_bars_a_pass_until_the_same_command_has_redone_that_line_alone() {
    let sandbox = Sandbox::new(2, GATE);
    let whole = sandbox.run("out", &[]);
    let journal = sandbox.read("out/journal.jsonl");
    for (number, line) in (1..).zip(journal.lines()) {
        sandbox.write(
            "out/journal.jsonl",
            journal.replace(line, &with_a_digit_changed(line)),
        );
        assert!(
            sandbox
                .exits(3, &["check", "out"])
                .0
                .contains(&format!("Line {number} of the journal"))
        );
        assert!(
            sandbox
                .exits(2, &["calibrate", "out", "--out", "profile.json"])
                .1
                .contains("damaged")
        );

        sandbox.exits(0, &["check", "spec.yaml", "--out", "out"]);
        let mended = sandbox.read("out/journal.jsonl");
        assert!(
            journal
                .lines()
                .all(|kept| kept == line || mended.contains(kept)),
            "line {number}"
        );
        assert_eq!(sandbox.open("out").decisions(), whole.decisions());
        assert!(
            sandbox
                .read(&format!("out/earlier/{number}/journal.jsonl"))
                .contains(&with_a_digit_changed(line))
        );
    }
}

#[test]
fn a_lost_or_repeated_line_is_mended_and_windows_line_ends_are_no_damage() {
    let sandbox = Sandbox::new(2, GATE);
    let whole = sandbox.run("out", &[]).decisions();
    let journal = sandbox.read("out/journal.jsonl");
    let lines: Vec<&str> = journal.split_inclusive('\n').collect();
    for edited in [lines[1..].concat(), journal.clone() + lines[4]] {
        sandbox.write("out/journal.jsonl", edited);
        assert_eq!(sandbox.run("out", &[]).decisions(), whole);
        assert_eq!(sandbox.read("out/journal.jsonl"), journal);
    }
    sandbox.write("out/journal.jsonl", journal.replace('\n', "\r\n"));
    sandbox.exits(0, &["check", "out"]);
}

#[test]
fn a_damaged_shard_is_named_and_hidden_rows_that_come_back_are_merged() {
    let sandbox = Sandbox::new(
        0,
        "timed_states: 0\nsweep: {topology: tree, questions: 1, probe: ridge}",
    );
    let labelled = |n: usize| {
        let mut row = row(n);
        row["questions"] = serde_json::json!({"gate": row["questions"]["gate"]});
        row["expected"] = serde_json::json!({"gate": n.is_multiple_of(2)});
        format!("{row}\n")
    };
    sandbox.write("data.jsonl", String::from_iter((0..40).map(labelled)));
    for (shard, out) in [("1/2", "a"), ("2/2", "b")] {
        sandbox.exits(0, &["run", "spec.yaml", "--shard", shard, "--out", out]);
    }
    let merge = ["merge", "a", "b", "--out", "all"];
    let rows = fs::read(sandbox.path("b/hidden.bin")).unwrap();
    let mut damaged = rows.clone();
    damaged[20] ^= 1;
    for (content, is_whole) in [(Vec::new(), false), (damaged, false), (rows, true)] {
        sandbox.write("b/hidden.bin", content);
        assert_eq!(
            sandbox
                .exits(0, &merge)
                .0
                .contains("hidden rows are missing or damaged"),
            !is_whole
        );
    }
    let journal = sandbox.read("b/journal.jsonl");
    let last = journal.lines().last().unwrap();
    sandbox.write(
        "b/journal.jsonl",
        journal.replace(last, &with_a_digit_changed(last)),
    );
    assert!(
        sandbox
            .exits(2, &merge)
            .1
            .contains("of shard 2/2 in b is damaged")
    );
}
