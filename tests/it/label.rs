//! `isolab label`, and a profile as the whole set-up.

use std::fs;

use parquet::file::reader::{FileReader, SerializedFileReader};
use polars::prelude::SerReader;
use serde_json::{Value, json};

use crate::run::sandbox::Sandbox;
use crate::serve::server::Server;
use crate::synthetic::rows;

const KEYS: &str = "timed_states: 0
columns: {state: text}
questions_from: trees.yaml
wordings: {terse: {system: Be terse., answer: 'Reply:'}}
sweep: {topology: tree, readout: letters, precision: f32}";

const TREES: &str = "trees:
  type: noul
  instructions: Is there {column}?
  for_columns: [oak, {elm: an elm tree}]
age: {type: score, instructions: How old?, criteria: [young, old]}";

/// A spec with a table of 40 labelled rows.
fn orchard() -> Sandbox {
    let sandbox = Sandbox::new(0, KEYS);
    sandbox.write("trees.yaml", TREES);
    let row = |n: usize| json!({"text": format!("Plot {n}."), "oak": n.is_multiple_of(2), "elm": n.is_multiple_of(3)});
    sandbox.write(
        "data.jsonl",
        (0..40).map(|n| format!("{}\n", row(n))).collect::<String>(),
    );
    sandbox
}

fn lines(sandbox: &Sandbox, file: &str) -> Vec<Value> {
    sandbox
        .read(file)
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

fn label(sandbox: &Sandbox, code: i32, table: &str, out: &str) -> String {
    let (stdout, stderr) =
        sandbox.exits(code, &["label", table, "--spec", "spec.yaml", "--out", out]);
    stdout + &stderr
}

#[test]
fn a_template_and_a_shared_file_give_the_questions_that_one_would_write_out() {
    let sandbox = orchard();
    let run = sandbox.run("run", &["states=1"]);
    let questions = run.entries("state")[0]["questions"].as_array().unwrap();
    let found = Value::from_iter(
        questions
            .iter()
            .map(|one| json!([one["id"], one["text"], one["expected"].is_u64()])),
    );
    assert_eq!(
        found,
        json!([
            ["oak", "Is there oak?", true],
            ["elm", "Is there an elm tree?", true],
            ["age", "How old?", false]
        ])
    );
    for (trees, cause) in [
        (
            TREES.replace("{column}", "a tree"),
            "trees.yaml:1: trees: its text has no {column}",
        ),
        (
            TREES.replace("age:", "oak:"),
            "trees.yaml:5: oak: there is already a question called \"oak\"",
        ),
    ] {
        sandbox.write("trees.yaml", trees);
        let (_, stderr) = sandbox.exits(2, &["run", "spec.yaml", "--dry-run"]);
        assert!(stderr.contains(cause), "{stderr}");
    }
}

#[test]
fn a_tuned_wording_gives_the_same_probabilities_in_run_ask_serve_and_label_with_no_flag_but_the_profile()
 {
    let sandbox = orchard();
    sandbox.run("run", &[]);
    sandbox.exits(
        0,
        &[
            "calibrate",
            "run",
            "--out",
            "kept/profile.json",
            "--calibration",
            "platt",
        ],
    );
    let run = sandbox.run("profiled", &["profile=kept/profile.json", "states=1"]);
    let state = run.entries("state")[0]["text"].clone();
    let measured = run.scores(json!({}))[&(0, 1)][0].exp();

    // From another folder, so that the profile's own path to the model is what counts.
    fs::create_dir(sandbox.path("elsewhere")).unwrap();
    let elsewhere = |args: &[&str]| {
        let mut command = sandbox.command(
            &[
                args,
                &["--profile", "../kept/profile.json", "--device", "cpu"],
            ]
            .concat(),
        );
        command.current_dir(sandbox.path("elsewhere"));
        command
    };
    let request = json!({"state": state});
    sandbox.write("elsewhere/request.json", request.to_string());
    sandbox.write("elsewhere/new.jsonl", json!({"text": state}).to_string());
    let asked: Value =
        serde_json::from_slice(&elsewhere(&["ask", "request.json"]).output().unwrap().stdout)
            .unwrap();
    let served: Value = serde_json::from_str(
        &Server::of(&mut elsewhere(&["serve", "--port", "0"]))
            .ask(&request)
            .text,
    )
    .unwrap();
    assert!(
        elsewhere(&["label", "new.jsonl", "--out", "out.jsonl"])
            .output()
            .unwrap()
            .status
            .success()
    );
    let labelled = &lines(&sandbox, "elsewhere/out.jsonl")[0];

    assert!((asked["answers"]["elm"]["noul"].as_f64().unwrap() - measured).abs() < 1e-12);
    assert_eq!(served["answers"], asked["answers"]);
    assert_eq!(
        [&labelled["elm_p_yes"], &labelled["elm_verdict"]],
        ["noul", "x_verdict"].map(|key| &asked["answers"]["elm"][key])
    );
}

#[test]
fn rows_come_back_in_order_in_every_format_and_one_that_cannot_be_asked_is_marked() {
    let sandbox = orchard();
    let long = "oak elm ash ".repeat(4000);
    let table = format!(
        "\u{feff}Export\r\nno;Text;note\r\n007;\"An \
         oak;\r\n\"\"old\"\"\";=1+1\r\n-2;;\r\n3;{long};\r\n4;An elm.;x\r\n"
    );
    sandbox.write("table.csv", table);
    assert!(label(&sandbox, 0, "table.csv", "out.csv").contains("2 of 4 rows answered"));
    let found = rows(&sandbox.path("out.csv"));
    assert!(
        found
            .iter()
            .map(|row| row.text("no"))
            .eq(["007", "-2", "3", "4"])
    );
    assert_eq!(
        [found[0].text("Text"), found[0].text("note")],
        ["An oak;\n\"old\"", "=1+1"]
    );
    assert!(
        found[1].text("isolab_error") == "the state is empty"
            && found[2]
                .text("isolab_error")
                .contains("over the model's context")
    );
    assert_eq!(
        [found[2].text("oak_answer"), found[3].text("isolab_error")],
        ["", ""]
    );

    sandbox.write(
        "data.jsonl",
        json!({"text": "An elm.", "oak": true, "elm": true}).to_string(),
    );
    let run = sandbox.run("run", &[]);
    found[3].assert(&[("oak_p_yes", Some(run.scores(json!({}))[&(0, 0)][0].exp()))]);

    sandbox.write(
        "typed.jsonl",
        "{\"text\": \"An elm.\", \"n\": 1, \"x\": 1}\n{\"text\": \"=Ash\", \"x\": 0.5, \"ok\": \
         true}",
    );
    for (table, out) in [
        ("typed.jsonl", "typed.parquet"),
        ("typed.jsonl", "typed.csv"),
    ] {
        label(&sandbox, 0, table, out);
    }
    assert_eq!(rows(&sandbox.path("typed.csv"))[1].text("text"), "'=Ash");
    assert!(
        label(&sandbox, 2, "typed.parquet", "again.parquet")
            .contains("already has a column \"oak_answer\"")
    );
    sandbox.exits(
        0,
        &[
            "label",
            "typed.parquet",
            "--spec",
            "spec.yaml",
            "--out",
            "again.parquet",
            "--prefix",
            "new_",
        ],
    );
    let again = SerializedFileReader::try_from(sandbox.path("again.parquet").as_path()).unwrap();
    let again = Vec::from_iter(again.into_iter().map(|row| row.unwrap().to_json_value()));
    assert_eq!(
        json!([again[0]["n"], again[1]["n"], again[1]["x"], again[1]["ok"]]),
        json!([1, null, 0.5, true])
    );
    assert!(
        again
            .iter()
            .all(|row| row["new_oak_p_yes"].is_f64() && row["new_oak_p_yes"] == row["oak_p_yes"])
    );
}

#[test]
fn parquet_columns_of_any_type_come_back_as_they_were() {
    let (sandbox, table) = (
        orchard(),
        format!(
            "{}/fixtures/tables/typed.parquet",
            env!("CARGO_MANIFEST_DIR")
        ),
    );
    label(&sandbox, 0, &table, "out.parquet");
    let open = |path: &std::path::Path| SerializedFileReader::try_from(path).unwrap();
    let (before, after) = (open(table.as_ref()), open(&sandbox.path("out.parquet")));
    let [own, all] = [&before, &after].map(|file| {
        file.metadata()
            .file_metadata()
            .schema()
            .get_fields()
            .to_vec()
    });
    assert_eq!(own, all[..own.len()]);
    let [before, after] =
        [before, after].map(|file| Vec::from_iter(file.into_iter().map(|row| row.unwrap())));
    assert_eq!((before.len(), after.len()), (3, 3));
    for (before, after) in before.iter().zip(&after) {
        assert!(
            before
                .get_column_iter()
                .eq(after.get_column_iter().take(own.len()))
        );
    }
    let answered = after
        .iter()
        .map(|row| row.to_json_value()["oak_p_yes"].is_f64());
    assert!(answered.eq([true, false, true]));

    // Only the Arrow schema holds a time zone.
    let mut arrow =
        polars::prelude::ParquetReader::new(fs::File::open(sandbox.path("out.parquet")).unwrap());
    let arrow = arrow.schema().unwrap();
    assert_eq!(arrow.len(), all.len());
    assert!(format!("{:?}", arrow.get("tokyo").unwrap()).contains("Asia/Tokyo"));
}

#[test]
fn a_spreadsheets_unnamed_columns_its_byte_order_mark_and_long_numbers_are_kept() {
    let sandbox = orchard();
    sandbox.write(
        "table.csv",
        "\u{feff}id,text,,\r\n007,An oak.,a,b\r\nid,text,,\r\n",
    );
    assert!(label(&sandbox, 0, "table.csv", "out.csv").contains("table.csv:3 repeats the header"));
    let written = sandbox.read("out.csv");
    assert!(
        written.starts_with("\u{feff}id,text,,Unnamed: 3,oak_answer")
            && written.contains("\n007,An oak.,a,b,")
    );

    sandbox.write(
        "long.jsonl",
        "{\"text\": \"Oak\", \"n\": 9007199254740993}\n{\"text\": \"Elm\", \"n\": 0.5}",
    );
    label(&sandbox, 0, "long.jsonl", "long.parquet");
    let mut rows = SerializedFileReader::try_from(sandbox.path("long.parquet").as_path())
        .unwrap()
        .into_iter();
    assert_eq!(
        rows.next().unwrap().unwrap().to_json_value()["n"],
        "9007199254740993"
    );
}

#[test]
fn a_set_up_that_answers_no_row_is_an_error() {
    let sandbox = orchard();
    let command = [
        "label",
        "data.jsonl",
        "--spec",
        "spec.yaml",
        "--out",
        "out.csv",
        "--set",
        "sweep.layer=99",
    ];
    assert!(
        sandbox
            .exits(2, &command)
            .1
            .contains("there is no layer 99")
    );
    assert!(!sandbox.path("out.csv").exists() && !sandbox.path("out.csv.partial").exists());
}

#[test]
fn cells_of_several_lines_are_whole_wherever_a_piece_of_the_file_ends() {
    let sandbox = orchard();
    let note = |n: usize| format!("{n}\n{}", "a line, \"quoted\"\n".repeat(3000 + n));
    let mut table = csv::Writer::from_path(sandbox.path("table.csv")).unwrap();
    table.write_record(["text", "note"]).unwrap();
    (0..20).for_each(|n| table.write_record([format!("Plot {n}."), note(n)]).unwrap());
    drop(table);
    label(&sandbox, 0, "table.csv", "out.jsonl");
    assert!(
        lines(&sandbox, "out.jsonl")
            .iter()
            .map(|row| row["note"].as_str().unwrap())
            .eq((0..20).map(note))
    );
}

#[test]
fn a_killed_labelling_resumes_to_the_same_file_and_nothing_is_overwritten_unasked() {
    let sandbox = orchard();
    sandbox.write(
        "table.csv",
        (0..300).fold("text\n".to_owned(), |table, n| {
            table + &format!("Plot {n}.\n")
        }),
    );
    label(&sandbox, 0, "table.csv", "whole.csv");
    let mut command = sandbox.command(&[
        "label",
        "table.csv",
        "--spec",
        "spec.yaml",
        "--out",
        "cut.csv",
    ]);
    let mut child = command
        .stderr(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    // Its first line of progress follows its first answer.
    let mut said = std::io::BufRead::lines(std::io::BufReader::new(child.stderr.take().unwrap()));
    assert!(said.any(|line| line.unwrap().contains("1 of 300 rows")));
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(!sandbox.path("cut.csv").exists());

    sandbox.write("cut.csv", "My notes");
    assert!(label(&sandbox, 2, "table.csv", "cut.csv").contains("add --overwrite"));
    fs::remove_file(sandbox.path("cut.csv")).unwrap();

    let other = [
        "label",
        "table.csv",
        "--spec",
        "spec.yaml",
        "--out",
        "cut.csv",
        "--set",
        "sweep.readout=names",
    ];
    assert!(
        sandbox
            .exits(2, &other)
            .1
            .contains("holds answers for another")
    );
    assert!(label(&sandbox, 0, "table.csv", "cut.csv").contains("resuming: "));
    assert!(
        sandbox.read("cut.csv") == sandbox.read("whole.csv")
            && !sandbox.path("cut.csv.partial").exists()
    );

    sandbox.write("other.csv", "body\nAn oak.\n");
    for (table, out, cause) in [
        ("table.csv", "cut.csv", "add --overwrite"),
        ("table.csv", "table.csv", "is the table itself"),
        ("table.csv", "out.xlsx", "has no known format"),
        ("other.csv", "out.csv", "columns.state"),
    ] {
        assert!(label(&sandbox, 2, table, out).contains(cause), "{cause}");
    }
}

#[test]
fn a_study_lists_every_state_over_the_context_and_can_leave_them_out() {
    let sandbox = orchard();
    let text = |n: usize| {
        format!(
            "Plot {n}. {}",
            "oak elm ash ".repeat(if n % 2 == 1 { 4000 } else { 1 })
        )
    };
    let row = |n: usize| json!({"id": format!("p{n}"), "text": text(n), "oak": true, "elm": false});
    sandbox.write(
        "data.jsonl",
        (0..5).map(|n| format!("{}\n", row(n))).collect::<String>(),
    );
    let (_, stderr) = sandbox.exits(2, &["run", "spec.yaml", "--out", "run"]);
    assert!(
        [
            "2 states are too long",
            "\"p1\" (data.jsonl:2)",
            "\"p3\" (data.jsonl:4)"
        ]
        .iter()
        .all(|part| stderr.contains(part)),
        "{stderr}"
    );
    let run = sandbox.run("run", &["too_long=skip"]);
    assert_eq!(
        (
            run.entries("measurement").len(),
            run.manifest["too_long"].as_array().unwrap().len()
        ),
        (3, 2)
    );
    assert!(
        sandbox
            .read("run/report/report.md")
            .contains("The figures leave out 2 drawn states")
    );
}
