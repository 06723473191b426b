//! `keep_text: false`, by a search of everything that isolab writes.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::Path;

use polars::prelude::{ParquetReader, SerReader};

use crate::run::sandbox::Sandbox;

/// Each stands in one place that text can come from.
const SECRETS: [&str; 9] = [
    "Aardwolf", "Bilby", "Coypu", "Dugong", "Echidna", "Fossa", "Gerenuk", "Hyrax", "Indri",
];
const KEYS: &str = "\
columns: {state: text, group: text}
questions:
  tree: {type: choice, instructions: {ask: Bilby?}, criteria: {oak: Coypu, elm: null}, expected: \
                    tree}
  age: {type: score, instructions: Old?, criteria: [Dugong, old]}
  own: {type: noul, instructions_from: ask, criteria: {true: Echidna}}
companions:
  extra: {type: noul, instructions: Fossa?}
sweep: {topology: [independent, sheet, chain], distractors: contradictory}
gate: {chain: {max_drift: 0}}
timed_states: 1
time_cached: false";

/// Everything under `path` as text, with Parquet decoded, since it is compressed.
fn content(path: &Path) -> String {
    if path.is_dir() {
        return fs::read_dir(path)
            .unwrap()
            .map(|entry| content(&entry.unwrap().path()))
            .collect();
    }
    let mut text = String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned();
    if path
        .extension()
        .is_some_and(|extension| extension == "parquet")
    {
        for column in ParquetReader::new(File::open(path).unwrap())
            .finish()
            .unwrap()
            .columns()
        {
            let values = column.as_materialized_series().clone();
            let values = values
                .list()
                .map_or(vec![values.clone()], |lists| vec![lists.get_inner()]);
            text.extend(
                values
                    .iter()
                    .filter_map(|values| values.str().ok())
                    .flat_map(|values| values.iter().flatten()),
            );
        }
    }
    text
}

#[test]
fn no_state_question_or_description_is_in_any_output() {
    let sandbox = Sandbox::new(0, KEYS);
    sandbox.write(
        "t.csv",
        "text,ask,tree\nAn Aardwolf.,Gerenuk?,oak\nAnother Aardwolf.,Gerenuk?,elm\n",
    );
    let found = |out: &str, keep_text: &str| {
        let sets = [
            "dataset=t.csv",
            "questions.age.instructions=Hyrax?",
            "companions.set={type: noul, instructions: Indri}",
        ];
        let sets = sets
            .into_iter()
            .chain([keep_text])
            .flat_map(|set| ["--set", set]);
        let commands = [
            (
                0,
                Vec::from_iter(["run", "spec.yaml", "--out", out].into_iter().chain(sets)),
            ),
            (0, vec!["report", out]),
            (0, vec!["compare", out, out]),
            (1, vec!["check", out]),
            (1, vec!["check", out, "--format", "json"]),
            (1, vec!["check", out, "--format", "junit"]),
        ];
        let printed = commands
            .map(|(code, args)| <[String; 2]>::from(sandbox.exits(code, &args)).concat())
            .concat();
        let all = printed + &content(&sandbox.path(out));
        BTreeSet::from_iter(SECRETS.into_iter().filter(|secret| all.contains(secret)))
    };
    assert_eq!(found("withheld", "keep_text=false"), BTreeSet::new());
    assert!(
        content(&sandbox.path("withheld/decisions.parquet")).contains("oakelmoakelm"),
        "Parquet is not decoded"
    );
    assert_eq!(found("kept", "keep_text=true"), SECRETS.into());
    let (withheld, kept) = (sandbox.open("withheld"), sandbox.open("kept"));
    assert_eq!(withheld.decisions(), kept.decisions());
    assert_ne!(
        withheld.entries("state")[0]["group"],
        withheld.entries("state")[1]["group"]
    );
}

#[test]
fn no_refusal_quotes_a_row() {
    let table = "columns: {state: text}\nquestions: {q: {type: choice, criteria_from: options, \
                 expected: key}}";
    let row = |rest: &str| format!(r#"{{"state": "s", "questions": {{"q": {rest}}}}}"#);
    let noul = r#"{"type": "noul", "instructions": "?"}}, "expected": {"#;
    for (keys, file, content) in [
        (table, "t.csv", "Aardwolf,b,c\n".to_owned()),
        (table, "t.csv", "text,options,key\n\"Aardwolf,[],a\n".into()),
        (
            table,
            "t.csv",
            "text,options,key\nx,\"[\"\"Aardwolf\"\"]\",b\n".into(),
        ),
        (
            table,
            "t.csv",
            "text,options,key\nx,\"[\"\"a\"\"]\",Aardwolf\n".into(),
        ),
        (
            table,
            "t.jsonl",
            r#"{"text": "x", "options": ["Aardwolf", "Aardwolf"], "key": "a"}"#.into(),
        ),
        (
            table,
            "t.jsonl",
            r#"{"text": {"Aardwolf": 1, "Aardwolf": 2}}"#.into(),
        ),
        ("", "t.jsonl", row(r#"{"type": "Aardwolf"}"#)),
        (
            "",
            "t.jsonl",
            row(r#"{"type": "noul", "criteria": {"Aardwolf": "x"}}"#),
        ),
        ("", "t.jsonl", row(&format!(r#"{noul}"q": ["Aardwolf"]"#))),
    ] {
        let sandbox = Sandbox::new(0, keys);
        sandbox.write(file, &content);
        let quotes = |keep_text: &str| {
            let (_, stderr) = sandbox.exits(
                2,
                &[
                    "run",
                    "spec.yaml",
                    "--set",
                    &format!("dataset={file}"),
                    "--set",
                    keep_text,
                ],
            );
            assert!(stderr.contains(&format!("{file}:")), "{stderr}");
            stderr.contains("Aardwolf")
        };
        assert_eq!(
            ["keep_text=true", "keep_text=false"].map(quotes),
            [true, false],
            "{content}"
        );
    }
}

#[test]
fn options_that_belong_to_one_row_are_its_text() {
    let sandbox = Sandbox::new(
        0,
        "keep_text: false\nquestions: {q: {type: choice, criteria_from: options, expected: key}}",
    );
    let row = |state, first| {
        format!(
            "{}\n",
            serde_json::json!({"state": state, "options": [first, "no"], "key": first})
        )
    };
    sandbox.write(
        "data.jsonl",
        [
            row("One", "Aardwolf"),
            row("Two", "label"),
            row("Three", "label"),
        ]
        .concat(),
    );
    sandbox.run("out", &[]);
    let all = content(&sandbox.path("out"));
    assert!(!all.contains("Aardwolf") && all.contains(r#""options":["label","no"]"#));
}
