//! What a spec makes of columns: states, questions, labels, ids and groups.

use serde_json::{Value, json};

use super::study;
use crate::run::sandbox::{Run, row};

fn lines(rows: impl IntoIterator<Item = Value>) -> String {
    rows.into_iter().map(|row| format!("{row}\n")).collect()
}

fn groups(run: &Run) -> Value {
    run.entries("state")
        .iter()
        .map(|state| (state["id"].as_str().unwrap(), state["group"].clone()))
        .collect()
}

#[test]
fn questions_in_the_spec_ask_what_wire_requests_ask() {
    let wire = study("").run_on("wire.jsonl", lines([row(0), row(1)]));
    let sandbox = study(
        "questions:
  tree: {type: choice, instructions: Which tree?, criteria: [oak, elm, ash], expected: kind, \
         labels: [7, 8, 9]}
  gate: {type: noul, instructions: Is there a gate?, expected: way, labels: [gated, open]}
  age: {type: score, instructions: How old?, criteria: [young, grown, old], expected: age, labels: \
         [1, 2, 3]}
  pond:
    type: noul
    instructions: >
      Is there
      a pond?
    expected: [water, pond]
    unlabelled: [-1, n/a]",
    );
    let table = "id,state,kind,way,age,pond\ns0,Plot 0 has an old oak by the \
                 gate.,7,gated,3,-1\ns1,Plot 1 has an old oak by the gate.,Oak,yes,old,N/A\n";
    let table = sandbox.run_on("table.csv", table);
    assert_eq!(table.entries("state"), wire.entries("state"));
    assert_eq!(table.decisions(), wire.decisions());
}

#[test]
fn several_columns_make_one_state_and_a_group_is_recorded() {
    let sandbox = study(
        "columns: {state: [Subject, body, meta.size], id: ticket, group: customer}
questions: {late: {type: noul, criteria: {true: it is late, false: it is on time}}}",
    );
    let run = sandbox.run_on(
        "t.jsonl",
        lines([
            json!({"ticket": 7, "subject": "Hi", "body": "Where?", "meta": {"size": 3}, "customer": "ann"}),
            json!({"ticket": "007", "subject": "", "body": "Here"}),
        ]),
    );
    let rows = json!([
        ["007", "body: Here", [null]],
        ["7", "Subject: Hi\nbody: Where?\nmeta.size: 3", [null]]
    ]);
    assert_eq!(run.rows(), rows);
    assert_eq!(groups(&run), json!({"7": "ann", "007": null}));
}

#[test]
fn a_row_can_hold_its_own_instructions_and_options_or_a_list_of_them() {
    let sandbox = study(
        "questions:
  pick: {type: choice, instructions_from: ask, criteria_from: choices, expected: key, labels: [A, \
         B, C]}
  more: {type: noul, each: extra, instructions_from: q, expected: a}",
    );
    let extra = json!([{"q": "Tall?", "a": "FALSE"}, {"q": "Old?"}]);
    let rows = [
        json!({"state": "x", "ask": "Which?", "choices": ["oak", "elm"], "key": "b", "extra": extra}),
        json!({"state": "y", "ask": "What?", "choices": {"cat": "purrs", "dog": null, "hen": null}, "key": "C"}),
    ];
    let run = sandbox.run_on("t.jsonl", lines(rows.clone()));
    assert_eq!(
        run.rows(),
        json!([["row-1", "x", ["elm", "no", null]], ["row-2", "y", ["hen"]]])
    );
    let first = run
        .entries("state")
        .into_iter()
        .find(|state| state["id"] == "row-1")
        .unwrap();
    let asked: Value = first["questions"]
        .as_array()
        .unwrap()
        .iter()
        .map(|q| json!([q["id"], q["text"]]))
        .collect();
    assert_eq!(
        asked,
        json!([["pick", "Which?"], ["more.1", "Tall?"], ["more.2", "Old?"]])
    );
    sandbox.refuses(
        "t.jsonl",
        lines(rows).replace(r#""a":"#, r#""b":"#),
        &[r#"column "a""#, "questions.more.expected"],
    );
}

#[test]
fn logged_requests_need_no_ids_or_labels_and_are_asked_to_the_byte() {
    let request =
        json!({"model": "m", "state": " Same e\u{301}\r\n", "questions": row(0)["questions"]});
    let plain = study("").run_on("requests.log", lines([request.clone(), request.clone()]));
    let unlabelled = |id| json!([id, " Same e\u{301}\r\n", [null, null, null, null]]);
    assert_eq!(
        plain.rows(),
        json!([unlabelled("row-1"), unlabelled("row-2")])
    );

    let wrapped = study("columns: {state: body.state, questions: body.questions}");
    let exported = format!("noon,\"{}\"\n", request.to_string().replace('"', "\"\""));
    let logs = [
        ("t.jsonl", lines(vec![json!({"body": request}); 2])),
        ("t.csv", format!("at,body\n{exported}{exported}")),
    ];
    for (file, content) in logs {
        assert_eq!(
            wrapped.run_on(file, content).decisions(),
            plain.decisions(),
            "{file}"
        );
    }
}

#[test]
fn rows_are_numbered_across_files_or_on_request() {
    let sandbox = study("questions: {fine: {type: noul, instructions: Fine?}}");
    sandbox.refuses(
        "a.csv",
        "id,state,group\n1,x,g\n1,y,g\n",
        &["a.csv:3", "repeated from a.csv:2", r#"{id: ""}"#],
    );
    sandbox.write("b.tsv", "state\nz\n");
    let run = sandbox.run("out", &["dataset=[a.csv, b.tsv]", "columns.id=''"]);
    assert_eq!(
        groups(&run),
        json!({"file-1-row-1": null, "file-1-row-2": null, "file-2-row-1": null})
    );
}

#[test]
fn a_slip_in_the_mapping_is_refused_by_its_key() {
    let question = |keys: &str| format!("questions:\n  q: {{type: choice, {keys}}}");
    let cases = [
        (String::new(), "write them in the spec, under `questions`"),
        (
            question("criteria: [a, b], expected: lable"),
            r#"did you mean "label"? (see questions.q.expected"#,
        ),
        (
            question("criteria: [a, b], expect: label"),
            r#"spec.yaml:7: questions.q.expect: unknown key"#,
        ),
        (
            question("criteria: [a, 1.10]"),
            "spec.yaml:7: questions.q: YAML reads the option 1.1 as no text",
        ),
        (question("criteria: {True: x, b: y}"), "put it in quotes"),
        (question("criteria: [a, null]"), "put it in quotes"),
        (
            question("criteria: [a, a]"),
            r#"the option "a" is repeated"#,
        ),
        (
            question("criteria: [a, b], expected: label, labels: [0]"),
            "2 options and 1 labels",
        ),
        (
            question("criteria: [a, b], expected: State"),
            "the model would read the answer",
        ),
        (
            question("criteria: [a, b], criteria_from: label"),
            "both criteria and criteria_from",
        ),
        (
            "columns:\n  state:\u{a0}x\n  id: y".to_owned(),
            "this line has a no-break space",
        ),
        (
            "questions: [{type: noul}]".to_owned(),
            "expected questions by id",
        ),
        (
            "companions: {c: {type: noul, instructions: Fine?, expected: label}}".to_owned(),
            "never scored",
        ),
        (
            "keep_text: false\ncolumns: {id: state}".to_owned(),
            "columns.id: ids are recorded",
        ),
    ];
    for (keys, cause) in cases {
        study(&keys).refuses("t.csv", "state,label\nx,a\n", &[cause]);
    }
}
