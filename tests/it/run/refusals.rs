//! Bad input exits 2 with its place and its cure, before weights load and before anything is
//! written.

use super::sandbox::{Sandbox, row};

fn assert_refused(sandbox: &Sandbox, parts: &[&str]) {
    let (stdout, stderr) = sandbox.exits(2, &["run", "spec.yaml"]);
    assert!(
        parts.iter().all(|part| stderr.contains(part)),
        "{parts:?} are not all in: {stderr}"
    );
    assert!(stdout.is_empty() && !stderr.contains("loading") && !sandbox.path("results").exists());
}

/// A sandbox whose model is gone, so that any message but the model's was reached without one.
fn without_model(keys: &str) -> Sandbox {
    let sandbox = Sandbox::new(2, keys);
    std::fs::remove_dir_all(sandbox.path("model")).unwrap();
    sandbox
}

#[test]
fn a_bad_spec_is_refused_before_the_model_is_looked_for() {
    assert_refused(
        &without_model("repeets: 2"),
        &["spec.yaml:4", r#"did you mean "repeats"?"#],
    );
    assert_refused(
        &without_model("seed: 1\nseed: 2"),
        &["spec.yaml:5", r#""seed" is repeated"#],
    );
    assert_refused(
        &without_model("sweep:\n\tquestions: 2"),
        &["spec.yaml:5", "indent with spaces"],
    );
    assert_refused(
        &without_model("states: 3"),
        &["spec.yaml:4", "the dataset has 2"],
    );
    assert_refused(
        &without_model("sweep: {questions: 5}"),
        &["data.jsonl:", "has 4 questions", "at most 4"],
    );
    assert_refused(
        &without_model("sweep: {pointer: next}"),
        &["spec.yaml:4: sweep.pointer", "{n}"],
    );
    assert_refused(
        &without_model("wordings: {w: {state: '{{'}}"),
        &["spec.yaml:4: wordings.w"],
    );
    assert_refused(&without_model(""), &["spec.yaml:1: model", "./model"]);
}

#[test]
fn a_bad_row_is_refused_by_its_line() {
    let good = row(1).to_string();
    let cases = [
        (good[..60].to_owned(), "cut off"),
        ("[".to_owned(), "a JSON array; write one object per line"),
        (
            row(0).to_string(),
            r#"the id "s0" is repeated from data.jsonl:1"#,
        ),
        (
            good.replace(r#""tree":"oak""#, r#""tree":"yew""#),
            r#"unknown option "yew"; use one of oak, elm, ash"#,
        ),
        (
            good.replace(r#""age":2"#, r#""age":3"#),
            r#""expected" of "age""#,
        ),
        (
            good.replace(r#""gate":true"#, r#""gates":true"#),
            r#"did you mean "gate"?"#,
        ),
        (
            good.replace(r#""pond":"#, r#""gate":"#),
            r#"the key "gate" is repeated"#,
        ),
        (good.replace(r#""id":"s1","#, ""), r#"needs an "id""#),
        (good.replace("noul", "nool"), r#"did you mean "noul"?"#),
    ];
    for (line, cause) in cases {
        let sandbox = without_model("");
        sandbox.write("data.jsonl", format!("{}\n\n{line}\n", row(0)));
        assert_refused(&sandbox, &["data.jsonl:3: ", cause]);
    }
}

#[test]
fn a_missing_or_empty_dataset_is_refused() {
    let sandbox = without_model("");
    sandbox.write("data.jsonl", "\n");
    assert_refused(&sandbox, &["data.jsonl has no rows"]);
    std::fs::remove_file(sandbox.path("data.jsonl")).unwrap();
    assert_refused(
        &sandbox,
        &["spec.yaml:2: dataset: there is no file data.jsonl"],
    );
}

#[test]
fn a_state_is_refused_rather_than_cut() {
    assert_refused(
        &Sandbox::new(1, "sweep: {state_tokens: 4}"),
        &["data.jsonl:1", "never cut", "state_tokens"],
    );
    assert_refused(
        &Sandbox::new(1, "sweep: {state_tokens: 8190}"),
        &["data.jsonl:1", "context of 8192"],
    );
}

#[test]
fn a_file_in_another_encoding_is_refused_with_the_cure() {
    for (file, place) in [("spec.yaml", "spec.yaml:5"), ("data.jsonl", "data.jsonl:3")] {
        let sandbox = without_model("");
        sandbox.write(file, [sandbox.read(file).as_bytes(), b"# caf\xe9"].concat());
        assert_refused(&sandbox, &[place, "save it as UTF-8"]);
    }
}
