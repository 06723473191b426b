//! Rows from elsewhere: a mock of the hub on loopback, and JevBench's task files.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use serde_json::{Value, json};

use super::{QUESTIONS, study};
use crate::run::sandbox::Sandbox;

const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";
const TABLE: &str = "text,team,refund,urgency\nLate,01,no,1\n";

/// Serves `data/t.csv` of the dataset `acme/tickets` at the tag `v1`.
fn hub() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().map(Result::unwrap) {
            let head = BufReader::new(&stream)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty());
            let request = Vec::from_iter(head).into_iter().next().unwrap_or_default();
            let asks = |revision| {
                request.contains(&format!(
                    " /datasets/acme/tickets/resolve/{revision}/data/t.csv "
                ))
            };
            let (status, body) = match asks("v1") || asks(COMMIT) {
                true => ("200 OK", TABLE),
                false => ("404 Not Found\r\nX-Error-Code: EntryNotFound", ""),
            };
            let headers = format!(
                "X-Repo-Commit: {COMMIT}\r\nETag: \"abc\"\r\nContent-Length: {}",
                body.len()
            );
            let body = if request.starts_with("HEAD") {
                ""
            } else {
                body
            };
            write!(
                stream,
                "HTTP/1.1 {status}\r\n{headers}\r\nConnection: close\r\n\r\n{body}"
            )
            .ok();
        }
    });
    address
}

#[test]
fn a_file_on_the_hub_is_fetched_cached_and_recorded_with_its_commit() {
    let (sandbox, hub) = (study(QUESTIONS), hub());
    let run = |out: &str, file: &str, offline: &str| {
        let set = format!("dataset=hf://datasets/acme/tickets@v1{file}");
        let mut command = sandbox.command(&["run", "spec.yaml", "--out", out, "--set", &set]);
        command
            .env("HF_ENDPOINT", &hub)
            .env("HF_HUB_OFFLINE", offline)
            .env("NO_PROXY", "127.0.0.1");
        command
            .env("HF_HOME", sandbox.path("home"))
            .env_remove("HF_HUB_CACHE")
            .env_remove("HF_TOKEN");
        let output = command.output().unwrap();
        (
            output.status.success(),
            String::from_utf8(output.stderr).unwrap(),
        )
    };
    for (file, offline, cause) in [
        ("/data/t.csv", "1", "--set dataset=FILE"),
        ("/data/u.csv", "0", "has no data/u.csv"),
        ("", "0", "name one file of the dataset"),
    ] {
        let (succeeded, stderr) = run("refused", file, offline);
        assert!(!succeeded && stderr.contains(cause), "{stderr}");
    }
    for (out, offline) in [("fetched", "0"), ("cached", "1")] {
        let (succeeded, stderr) = run(out, "/data/t.csv", offline);
        assert!(succeeded, "{stderr}");
        let run = sandbox.open(out);
        assert_eq!(run.rows(), json!([["row-1", "Late", ["01", "no", "1"]]]));
        assert_eq!(
            run.manifest["datasets"][0]["name"],
            format!("hf://datasets/acme/tickets@{COMMIT}/data/t.csv")
        );
    }
}

/// Writes two tiers of one task each into `tasks/`.
fn write_tasks(sandbox: &Sandbox) {
    let task = |id: &str, question: Value, labels: &[&str], expected: Value| {
        let state = format!("The {id} plot has an oak.");
        let task = json!({"id": id, "family": "f", "split": "public", "group": "plots", "state": state,
            "question": question, "labels": labels, "expected": expected});
        task.to_string()
    };
    let choice = json!({"type": "choice", "instructions": "Which tree?", "criteria": {"ash": "grey", "oak": "broad"}});
    let noul = json!({"type": "noul", "instructions": "Is there a pond?"});
    std::fs::create_dir(sandbox.path("tasks")).unwrap();
    sandbox.write(
        "tasks/easy.jsonl",
        task("north", choice, &["oak", "ash"], json!("oak")),
    );
    sandbox.write(
        "tasks/original.jsonl",
        task("south", noul, &["no", "yes"], json!("no")),
    );
}

#[test]
fn companions_reach_a_jevbench_task_through_a_chain_and_not_through_a_tree() {
    let sandbox = study(
        "companions: {wet: {type: noul, instructions: Is it wet?}, dry: {type: noul, \
         instructions: Dry?}}",
    );
    write_tasks(&sandbox);
    let sets = [
        "dataset={jevbench: [easy, standard], tasks: tasks}",
        "sweep.topology=[tree, chain]",
        "companions=",
    ];
    let (joined, alone) = (
        sandbox.run("joined", &sets[..2]),
        sandbox.run("alone", &sets),
    );
    let rows = json!([
        ["north", "The north plot has an oak.", ["oak"]],
        ["south", "The south plot has an oak.", ["no"]]
    ]);
    assert_eq!(joined.rows(), rows);
    assert_eq!(joined.entries("state")[0]["group"], "plots");
    for measurement in joined.entries("measurement") {
        let places: Value = measurement["answers"]
            .as_array()
            .unwrap()
            .iter()
            .map(|at| at["place"].clone())
            .collect();
        assert_eq!(places, json!([2]));
    }
    let is_unmoved = |topology| {
        joined.scores(json!({"topology": topology})) == alone.scores(json!({"topology": topology}))
    };
    assert_eq!(["tree", "chain"].map(is_unmoved), [true, false]);
    assert_ne!(joined.manifest["key"], alone.manifest["key"]);

    sandbox.refuses(
        "easy.jsonl",
        sandbox.read("tasks/easy.jsonl"),
        &["holds JevBench tasks", "tasks: FOLDER"],
    );
    let (_, stderr) = sandbox.exits(2, &["run", "spec.yaml", "--set", "dataset={jevbench: esy}"]);
    assert!(stderr.contains(r#"did you mean "easy"?"#), "{stderr}");
}
