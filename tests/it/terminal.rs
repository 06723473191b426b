//! Text from a dataset or a spec stays text on a terminal.

use serde_json::json;

use crate::run::sandbox::{Sandbox, row};

const RED: &str = "\u{1b}[31m\u{9b}2J";

#[test]
fn no_command_prints_an_escape_or_a_line_of_the_users_making() {
    let wordings = format!(
        "wordings={}",
        json!({"\u{1b}[31ma\n::error::": {"system": "One."}, "b": {"system": "Two."}})
    );
    let sandbox = Sandbox::new(1, "name: \"\\e[31mred\"\ngate: {tree: {max_drift: 0}}");
    let mut marked = row(0);
    marked["questions"]["tree"]["criteria"] =
        json!({format!("{RED}\n::error::"): null, "elm": null});
    sandbox.write("marked.jsonl", marked.to_string());
    for (code, args) in [
        (
            2,
            &["run", "spec.yaml", "--set", "dataset=marked.jsonl"][..],
        ),
        (0, &["run", "spec.yaml", "--set", &wordings, "--dry-run"]),
        (0, &["run", "spec.yaml", "--set", &wordings]),
        (
            2,
            &[
                "calibrate",
                "results/\u{1b}[31mred",
                "--out",
                "profile.json",
            ],
        ),
        (0, &["check", "results/\u{1b}[31mred", "--format", "json"]),
        (0, &["report", "results/\u{1b}[31mred"]),
        (0, &["ask", "--model", "./model", "marked.jsonl"]),
    ] {
        let printed = <[String; 2]>::from(sandbox.exits(code, args)).concat();
        assert!(
            printed.contains("[31m"),
            "{args:?} shows none of the text: {printed}"
        );
        assert!(
            !printed.contains(['\u{1b}', '\u{9b}']) && !printed.contains("\n::error::"),
            "{args:?}: {printed}"
        );
    }
}
