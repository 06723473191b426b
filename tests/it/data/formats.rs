//! One table in every format, and as people really save it.

use polars::prelude::{DataFrame, NamedFrom, ParquetWriter, Series, df};
use serde_json::{Value, json};

use super::{QUESTIONS, study};

const CLEAN: &str = "text,team,refund,urgency
\"Crème, brûlée; cold\",Café,yes,2
\"Two\nlines, \"\"quoted\"\"\",01,no,
Plain,true,,0
";
const TEXTS: [&str; 3] = ["Crème, brûlée; cold", "Two\nlines, \"quoted\"", "Plain"];

fn separated_by(separator: &str) -> String {
    CLEAN
        .replace(", ", "\0")
        .replace(',', separator)
        .replace('\0', ", ")
}

fn objects() -> [Value; 3] {
    [
        json!({"text": TEXTS[0], "team": "Café", "refund": true, "urgency": 2.0}),
        json!({"text": TEXTS[1], "team": "01", "refund": 0}),
        json!({"text": TEXTS[2], "team": true, "refund": null, "urgency": 0}),
    ]
}

fn parquet(mut frame: DataFrame) -> Vec<u8> {
    let mut bytes = Vec::new();
    ParquetWriter::new(&mut bytes).finish(&mut frame).unwrap();
    bytes
}

#[test]
fn a_table_gives_the_same_decisions_however_it_was_saved() {
    let sandbox = study(QUESTIONS);
    let clean = sandbox.run_on("clean.csv", CLEAN);
    let rows = json!([
        ["row-1", TEXTS[0], ["Café", "yes", "2"]],
        ["row-2", TEXTS[1], ["01", "no", null]],
        ["row-3", TEXTS[2], ["true", null, "0"]],
    ]);
    assert_eq!(clean.rows(), rows);
    let lines = objects().map(|row| row.to_string()).join("\n");
    let texts = [
        (
            "excel.csv",
            format!(
                "\u{feff}{}",
                CLEAN.replace('\n', "\r\n").replace("true", "TRUE")
            ),
        ),
        (
            "old-mac.CSV",
            CLEAN
                .replace('\n', "\r")
                .replace('è', "e\u{300}")
                .replace("Café", "CAFE\u{301}"),
        ),
        (
            "semicolons.csv",
            format!("sep=;\n{};;;\n;;;\n", separated_by(";")),
        ),
        (
            "title.csv",
            format!(
                "Tickets, March\n,,,\n{}",
                CLEAN.replace("\nPlain", "\n\n  \n,,,\nPlain").trim_end()
            ),
        ),
        (
            "typed.csv",
            CLEAN
                .replace("text,team", " Text , TEAM")
                .replace(",Café,yes,2", " , café ,Y,2.0"),
        ),
        (
            "joined.csv",
            CLEAN.replace("Plain", "\u{feff}text,team,refund,urgency\nPlain"),
        ),
        ("tabs.csv", separated_by("\t")),
        ("tabs.tsv", separated_by("\t")),
        ("list.json", format!("{:#}", json!(objects()))),
        ("list.jsonl", json!(objects()).to_string()),
        ("lines.json", lines.clone()),
        ("lines.jsonl", lines),
    ];
    let frame = df!(
        "unread" => [1, 2, 3],
        "text" => TEXTS.map(str::as_bytes),
        "team" => ["Café", "01", "true"],
        "refund" => [Some(true), Some(false), None],
        "urgency" => [2.0, f64::NAN, 0.0],
    );
    let files = texts
        .map(|(file, text)| (file, text.into_bytes()))
        .into_iter();
    for (file, content) in files.chain([("frame.parquet", parquet(frame.unwrap()))]) {
        let run = sandbox.run_on(file, content);
        assert_eq!(run.rows(), rows, "{file}");
        assert_eq!(run.decisions(), clean.decisions(), "{file}");
        assert_eq!(run.manifest["key"], clean.manifest["key"], "{file}");
    }
}

#[test]
fn text_that_was_never_quoted_is_read_as_it_stands() {
    let sandbox =
        study("columns: {state: text}\nquestions: {fine: {type: noul, instructions: Fine?}}");
    let rows = |one, two| json!([["row-1", one, [null]], ["row-2", two, [null]]]);
    let script = sandbox.run_on(
        "script.tsv",
        "n\ttext\n1\t\"Great\" film\n2\t\"Never closed\n",
    );
    assert_eq!(script.rows(), rows("\"Great\" film", "\"Never closed"));
    let one_column = sandbox.run_on(
        "one-column.csv",
        "text\nslow, but fine\n\"a 5\"\" disk; lost\"\n",
    );
    assert_eq!(
        one_column.rows(),
        rows("slow, but fine", "a 5\" disk; lost")
    );
}

#[test]
fn a_table_that_could_be_misread_is_refused_by_its_line() {
    let sandbox = study(QUESTIONS);
    let cases = [
        (
            CLEAN.replace("Plain", "Plain, then"),
            "t.csv:5: the header has 4 cells and this row has 5",
        ),
        (
            CLEAN.replace("Plain", "Plain\nthen"),
            "t.csv:5: the header has 4 cells and this row has 1",
        ),
        (
            CLEAN.replace(",yes,2", ",yes,\"2"),
            "t.csv:2: a quotation mark is left open",
        ),
        (
            CLEAN.replace(",,0", ",,\"0"),
            "t.csv:5: a quotation mark is left open",
        ),
        (
            CLEAN.replace("Plain", " \"Plain\""),
            "t.csv:5: a space comes before",
        ),
        (
            format!("{CLEAN}\nMore,,,7\n").replace('\n', "\r\n"),
            "t.csv:7: the column \"urgency\"",
        ),
        (
            CLEAN.replace(",01,", ",1,"),
            r#"t.csv:3: the column "team": unknown option "1"; did you mean "01"?"#,
        ),
        (
            CLEAN.replace(",2\n", ",3\n"),
            "use one of 0, 1, 2 (in the question \"urgency\", `labels` lists",
        ),
        (
            format!("Title\n{}", separated_by(";").replace("text", "test")),
            r#"t.csv:2: unknown column "text"; did"#,
        ),
        (
            CLEAN.replace("text,", "text,team,"),
            r#"t.csv:1: the column "team" is repeated"#,
        ),
        ("text,team,refund,urgency\n".to_owned(), "t.csv has no rows"),
    ];
    for (content, cause) in cases {
        sandbox.refuses("t.csv", content, &[cause]);
    }
    sandbox.refuses(
        "t.csv",
        b"text,team,refund,urgency\nCr\xe8me,01,no,0",
        &["t.csv:2", "save it as UTF-8"],
    );
}

#[test]
fn a_file_of_another_shape_is_refused_with_the_cure() {
    let sandbox = study(QUESTIONS);
    let by_columns = json!({"text": {"0": "a"}, "team": {"0": "01"}, "refund": {"0": true}, "urgency": {"0": 1}});
    sandbox.refuses(
        "t.json",
        by_columns.to_string(),
        &["not a list of rows", "orient=\"records\""],
    );
    sandbox.refuses(
        "t.json",
        json!({"version": 1, "data": objects()}).to_string(),
        &["jq .data"],
    );
    sandbox.refuses(
        "t.json",
        format!("[\n{},\n\n7]", objects()[0]),
        &["t.json:4, row 2: the row is no JSON object"],
    );
    sandbox.refuses(
        "t.json",
        format!("[\n{},\n]", objects()[0]),
        &["t.json:3", "trailing comma"],
    );
    sandbox.refuses("t.xlsx", "PK", &["save the sheet as CSV"]);
    sandbox.refuses("t.txt", CLEAN, &["read as JSON Lines, not being a .csv"]);
    sandbox.refuses("t.parquet", CLEAN, &["no Parquet file"]);
    sandbox.refuses(
        "t.parquet",
        parquet(df!("body" => ["a"]).unwrap()),
        &[r#"column "text"; use one of body"#],
    );
    let nested = df!("state" => ["a"], "questions" => [Series::new("".into(), ["b"])]).unwrap();
    study("").refuses("t.parquet", parquet(nested), &["store it as JSON text"]);
}

#[test]
#[cfg(unix)]
fn a_file_over_the_limit_is_refused_unread() {
    let sandbox = study(QUESTIONS);
    std::fs::File::create(sandbox.path("data.jsonl"))
        .unwrap()
        .set_len(1 << 31)
        .unwrap();
    assert!(
        sandbox
            .exits(2, &["run", "spec.yaml"])
            .1
            .contains("over the limit of 1 GiB")
    );
}

#[test]
fn a_row_over_the_limit_is_refused_by_its_place() {
    let (sandbox, long) = (
        study("questions: {fine: {type: noul, instructions: Fine?}}"),
        "a".repeat(17 << 20),
    );
    let cause = "the row is over the limit of 16 MiB";
    sandbox.refuses(
        "t.csv",
        format!("state\nshort\n{long}"),
        &["t.csv:3", cause],
    );
    sandbox.refuses(
        "t.jsonl",
        format!("\n{{\"state\": \"{long}\"}}"),
        &["t.jsonl:2", cause],
    );
    sandbox.refuses(
        "t.parquet",
        parquet(df!("state" => [long.as_str()]).unwrap()),
        &["t.parquet, row 1", cause],
    );
}

#[test]
fn no_flipped_bit_in_a_parquet_file_is_a_crash() {
    let sandbox = study("states: 2\nquestions: {fine: {type: noul, instructions: Fine?}}");
    let whole = parquet(df!("state" => ["only"]).unwrap());
    // The lowest bit of a stored integer is its sign. A file that survives is refused for its
    // single row.
    for byte in 0..whole.len() {
        let mut damaged = whole.clone();
        damaged[byte] ^= 1;
        assert!(
            !sandbox
                .refuses("t.parquet", damaged, &["error: "])
                .contains("panicked"),
            "byte {byte}"
        );
    }
}
