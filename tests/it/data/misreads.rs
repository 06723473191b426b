//! Files that could be read in two ways, or that hold what JSON and Parquet readers tend to change.

use serde_json::json;

use super::study;
use crate::run::sandbox::{ROOT, Sandbox};

fn asking(columns: &str, more: &str) -> Sandbox {
    study(&format!(
        "columns: {columns}\nquestions: {{q: {{type: noul, instructions: Late?{more}}}}}"
    ))
}

fn texts(sandbox: &Sandbox, file: &str, content: impl AsRef<[u8]>) -> serde_json::Value {
    sandbox
        .run_on(file, content)
        .rows()
        .as_array()
        .unwrap()
        .iter()
        .map(|row| row[1].clone())
        .collect()
}

#[test]
fn where_two_lines_could_be_the_header_the_spec_must_say_which() {
    let (sandbox, rows) = (
        asking("{state: feedback}", ""),
        "id,feedback,source\n1,Slow,mail\n2,Great,web\n",
    );
    let late = "x,Fine,web\n".repeat(30);
    for content in [
        format!("Feedback,,Customer\n{rows}"),
        format!("Feedback\n\n{}", rows.replace(',', ";")),
        format!("{rows}{late}source,feedback,id\n"),
        format!("{rows}{late}Id,Feedback,Source\n"),
        format!("{rows}{late}n,feedback,channel\n"),
    ] {
        sandbox.refuses(
            "t.csv",
            content,
            &["could both be a header", "columns: {header: 1}"],
        );
    }
    let quoted_again = format!("{rows}\"id\",\"feedback\",\"source\"\n3,Fine,web\n");
    assert_eq!(
        texts(&sandbox, "joined.csv", quoted_again),
        json!(["Slow", "Great", "Fine"])
    );

    let sandbox = asking("{state: feedback, header: 2}", "");
    sandbox.refuses(
        "t.csv",
        format!("Feedback,,\n{rows}source,feedback,id\n"),
        &["lines 2 and 5"],
    );
    sandbox.refuses(
        "t.csv",
        format!("Feedback,,\n{rows}id,note,feedback\n"),
        &["lines 2 and 5", "rename a column"],
    );
    let titled = format!("Feedback,,\n{rows}3,Fine,feedback\n");
    assert_eq!(
        texts(&sandbox, "titled.csv", titled),
        json!(["Slow", "Great", "Fine"])
    );
}

#[test]
fn quotation_marks_that_may_enclose_rows_and_a_table_by_columns_are_refused() {
    let sandbox = asking("{state: text}", "");
    for table in [
        r#"{"version": 1, "text": ["a", "b"]}"#,
        r#"{"name": "x", "text": {"0": "a", "1": "b"}}"#,
    ] {
        sandbox.refuses("t.json", table, &["a table as one object"]);
    }
    assert_eq!(
        texts(&sandbox, "one.jsonl", r#"{"text": "a", "data": [1]}"#),
        json!(["a"])
    );
    sandbox.refuses(
        "t.tsv",
        "text\tn\n\"Refund, he wrote\t1\nLost\t2\nIt is 15\"\t3\n",
        &["t.tsv:2: a quotation mark"],
    );
    let by_columns = "{\"text\": {\"0\": \"Slow\", \"1\": \"Great\"}}\n";
    for content in [
        by_columns.to_owned(),
        by_columns.repeat(2),
        "{\"text\": [\"Slow\", \"Great\"]}".into(),
    ] {
        sandbox.refuses("t.jsonl", content, &["not a list of rows"]);
    }
}

#[test]
fn empty_states_and_missing_labels_are_left_out_and_counted() {
    let sandbox = asking("{state: text}", ", expected: late");
    let lines = [
        r#"{"text": "A", "late": 1.0}"#,
        r#"{"text": NaN, "late": 0.0}"#,
        r#"{"text": "NaN", "late": NaN}"#,
    ];
    for (file, content) in [
        ("t.csv", "text,late\nA,1.0\n ,0.0\nNaN,nan\n".to_owned()),
        ("t.jsonl", lines.join("\n")),
        ("t.json", format!("[{}]", lines.join(","))),
    ] {
        assert_eq!(
            sandbox.run_on(file, content).rows(),
            json!([["row-1", "A", ["yes"]], ["row-3", "NaN", [null]]])
        );
        let (_, stderr) = sandbox.exits(
            0,
            &[
                "run",
                "spec.yaml",
                "--dry-run",
                "--set",
                &format!("dataset={file}"),
            ],
        );
        assert!(
            stderr.contains("1 row has an empty state") && stderr.contains("1 label is missing"),
            "{stderr}"
        );
        assert!(
            sandbox
                .read(&format!("{file}.out/report/report.md"))
                .contains("1 more row with an empty state")
        );
    }
    sandbox.refuses("t.csv", "text,late\n,1\n", &["every state is empty"]);
}

#[test]
fn numbers_keep_their_digits_and_half_an_emoji_stops_no_file() {
    let row = r#"{"id": 123456789012345678901234567890, "o": {"n": [19.90, 0.12345678901234567890123]}, "p": 1.50, "t": "\ud83d"}"#;
    let run = asking("{state: [id, o, p, t]}", "").run_on("t.jsonl", row);
    let state = "id: 123456789012345678901234567890\no: \
                 {\"n\":[19.90,0.12345678901234567890123]}\np: 1.50\nt: \u{fffd}";
    assert_eq!(
        run.rows(),
        json!([["123456789012345678901234567890", state, [null]]])
    );

    let sandbox = Sandbox::new(0, "");
    let ask = |code, state: &str| {
        sandbox.write(
            "r.json",
            format!(r#"{{"state": {state}, "questions": {{"q": {{"type": "noul", "instructions": "?"}}}}}}"#),
        );
        sandbox.exits(code, &["ask", "--model", "./model", "--trace", "r.json"])
    };
    assert!(
        ask(0, "[98765432109876543210987, 2.50]")
            .0
            .contains(r"98765432109876543210987,\n  2.50\n")
    );
    assert!(ask(2, r#""\ud83d""#).1.contains("half of an emoji"));
}

#[test]
fn parquets_times_read_as_pandas_prints_them_or_are_refused() {
    let file = std::fs::read(format!("{ROOT}/fixtures/tables/times.parquet")).unwrap();
    let state = [
        "ns: 2024-03-05 10:11:12",
        "ms: 2024-03-05 10:11:12.500",
        "utc: 2024-03-05 10:11:12+00:00",
        "clock: 10:11:12",
        "day: 2024-03-05",
        r#"events: [{"at":"2024-03-05 10:11:12"}]"#,
    ];
    let sandbox = asking("{state: [ns, ms, utc, clock, day, events]}", "");
    assert_eq!(
        texts(&sandbox, "t.parquet", &file),
        json!([state.join("\n")])
    );
    for (column, cause) in [
        ("wait", "holds durations"),
        ("tokyo", "holds times in Asia/Tokyo"),
    ] {
        asking(&format!("{{state: {column}}}"), "").refuses(
            "t.parquet",
            &file,
            &[cause, "store it as text"],
        );
    }
}

#[test]
fn labels_whose_own_meaning_contradicts_their_place_are_refused_unless_given_by_name() {
    for labels in ["[no, yes]", "[false, true]", "[0, 1]"] {
        let sandbox = asking(
            "{state: text}",
            &format!(", expected: late, labels: {labels}"),
        );
        sandbox.refuses(
            "t.csv",
            "text,late\nA,1\n",
            &["stands in the place of yes", "the order yes, no"],
        );
    }
    let choice =
        "questions: {q: {type: choice, criteria: [oak, elm], expected: tree, labels: [Elm, Oak]}}";
    study(choice).refuses(
        "t.csv",
        "state,tree\nA,oak\n",
        &["stands in the place of oak"],
    );
    let sandbox = asking(
        "{state: text}",
        ", expected: on_time, labels: {no: [1, early], yes: 0}",
    );
    let rows = json!([
        ["row-1", "A", ["no"]],
        ["row-2", "B", ["yes"]],
        ["row-3", "C", ["no"]]
    ]);
    assert_eq!(
        sandbox
            .run_on("t.csv", "text,on_time\nA,1\nB,0\nC,early\n")
            .rows(),
        rows
    );
}

#[test]
fn an_exam_may_key_its_options_with_letters_in_one_row_and_digits_in_another() {
    let row = |keys: [&str; 2], key| json!({"state": key, "c": {"text": ["oak", "elm"], "label": keys}, "key": key});
    let content = format!("{}\n{}", row(["A", "B"], "B"), row(["1", "2"], "1"));
    for labels in ["labels_from: c.label", "labels: [[A, 1], [B, 2]]"] {
        let sandbox = study(&format!(
            "questions: {{q: {{type: choice, criteria_from: c.text, expected: key, {labels}}}}}"
        ));
        assert_eq!(
            sandbox.run_on("t.jsonl", &content).rows(),
            json!([["row-1", "B", ["elm"]], ["row-2", "1", ["oak"]]])
        );
    }
}

#[test]
fn a_logged_request_s_picture_is_never_passed_over() {
    let mut request = crate::run::sandbox::row(0);
    request["images"] = json!(["aGk="]);
    study("").refuses("t.jsonl", request.to_string(), &["t.jsonl:1", "\"images\""]);
    let wrapped = study("columns: {state: request.state, questions: request.questions}");
    wrapped.refuses(
        "t.jsonl",
        format!("[{}]", json!({"request": request})),
        &["\"request.images\"", "no such file"],
    );
}
