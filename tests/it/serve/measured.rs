//! What is served is what the other commands measure.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::server::{Server, isolab, refused, serve};
use super::{MODEL, noul, ticket};

/// The stdout of a command that must succeed.
fn output(folder: &Path, args: &[&str]) -> String {
    let output = isolab(args).current_dir(folder).output().unwrap();
    assert!(
        output.status.success(),
        "{args:?}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

fn assert_answers_as_ask_does(folder: &Path, flags: &[&str]) -> Value {
    let request = ticket(json!({"tree": "oak"}));
    fs::write(folder.join("request.json"), request.to_string()).unwrap();
    let asked = output(
        folder,
        &[
            &["ask", "request.json", "--model", MODEL, "--device", "cpu"],
            flags,
        ]
        .concat(),
    );
    let (server, asked) = (
        Server::of(serve(flags).current_dir(folder)),
        serde_json::from_str::<Value>(&asked).unwrap(),
    );
    for _fresh_and_cached in 0..2 {
        assert_eq!(server.ask(&request).json(200), asked, "{flags:?}");
    }
    asked
}

#[test]
fn the_server_answers_as_ask_does_with_the_same_flags() {
    let folder = tempfile::tempdir().unwrap();
    let flags: [&[&str]; 4] = [
        &[],
        &["--temperature", "2.5"],
        &["--readout", "letters", "--precision", "int8", "--trace"],
        &["--debias", "rotations", "--layer", "2"],
    ];
    let answers = flags.map(|flags| assert_answers_as_ask_does(folder.path(), flags));
    assert!(
        answers[1..]
            .iter()
            .all(|other| other["answers"] != answers[0]["answers"])
    );
    assert!(
        answers[2]["x_trace"]["late"]["prompt"]
            .as_str()
            .unwrap()
            .contains("Is it late?")
    );
}

#[test]
fn recorded_traffic_is_a_dataset_that_runs() {
    let folder = tempfile::tempdir().unwrap();
    let (path, mut ids) = (folder.path().join("traffic.jsonl"), Vec::new());
    let states = [
        json!("An oak.\nIt is \"old\"."),
        json!({"z": 1, "a": ["elm"]}),
    ];
    for _restart in 0..2 {
        let server = Server::start(&["--record", path.to_str().unwrap()]);
        server.ask(&json!({"state": "Refused."})).json(422);
        ids.extend(states.iter().map(|state| {
            server
                .ask(&ticket(state.clone()))
                .header("x-typesafe-request-id")
                .to_owned()
        }));
        // As an editor may leave it.
        fs::write(&path, fs::read_to_string(&path).unwrap().trim_end()).unwrap();
    }
    let rows: Vec<Value> = fs::read_to_string(&path)
        .unwrap()
        .lines()
        .map(|line| line.parse().unwrap())
        .collect();
    assert_eq!(
        rows.iter()
            .map(|row| row["id"].as_str().unwrap())
            .collect::<Vec<_>>(),
        ids
    );
    assert_eq!(rows[3]["state"].to_string(), r#"{"z":1,"a":["elm"]}"#);
    assert!(rows[0]["group"] == rows[2]["group"] && rows[0]["group"] != rows[1]["group"]);
    assert_eq!(
        std::os::unix::fs::MetadataExt::mode(&fs::metadata(&path).unwrap()) & 0o077,
        0
    );

    let spec = format!(
        "model: {MODEL}\ndataset: traffic.jsonl\ndevice: cpu\nsweep:\n  topology: [independent, \
         tree]\n"
    );
    fs::write(folder.path().join("spec.yaml"), spec).unwrap();
    output(folder.path(), &["run", "spec.yaml", "--out", "run"]);
    assert_eq!(summary(folder.path(), "decisions"), ["12", "12"]);
}

#[test]
fn recording_leaves_a_file_that_is_no_dataset_alone() {
    let notes = tempfile::NamedTempFile::new().unwrap();
    fs::write(&notes, "My notes").unwrap();
    assert!(
        refused(&mut serve(&["--record", notes.path().to_str().unwrap()]))
            .contains("record to another file")
    );
    assert_eq!(fs::read_to_string(&notes).unwrap(), "My notes");
    let table = notes.path().with_extension("csv");
    assert!(
        refused(&mut serve(&["--record", table.to_str().unwrap()])).contains(".jsonl")
            && !table.exists()
    );
}

#[test]
fn a_profiles_fit_and_verdict_come_back() {
    let folder = tempfile::tempdir().unwrap();
    let row = |n: usize| json!({"id": n, "state": n.to_string(), "questions": {"late": noul("Is it late?")}, "expected": {"late": n < 30}});
    study(
        folder.path(),
        (0..48).map(row),
        &format!("model: {MODEL}\ndevice: cpu\ntimed_states: 0\nsweep: {{topology: tree}}"),
    );
    output(
        folder.path(),
        &[
            "calibrate",
            "run",
            "--calibration",
            "platt",
            "--out",
            "profile.json",
        ],
    );
    let answers =
        assert_answers_as_ask_does(folder.path(), &["--profile", "profile.json"])["answers"].take();
    assert_eq!(
        [&answers["late"]["x_fit"], &answers["late"]["x_verdict"]],
        ["question", "escalate"]
    );
}

#[test]
fn jevbench_gets_the_same_probabilities_from_the_server_as_from_the_model() {
    let (folder, server) = (tempfile::tempdir().unwrap(), Server::start(&[]));
    let task = |kind: &str, criteria: Value, labels: &[&str]| {
        let expected = if kind == "score" {
            json!(0)
        } else {
            json!(labels[0])
        };
        let question =
            json!({"type": kind, "instructions": "What of the tree?", "criteria": criteria});
        json!({"id": kind, "family": kind, "state": "An oak.", "question": question, "labels": labels, "expected": expected, "split": "public"})
    };
    let tasks = [
        task(
            "noul",
            json!({"false": "It is young.", "true": "It is old."}),
            &["no", "yes"],
        ),
        task(
            "choice",
            json!({"oak": "An oak", "elm": "An elm", "ash": "An ash"}),
            &["elm", "ash", "oak"],
        ),
        task("score", json!(["young", "grown", "old"]), &["0", "1", "2"]),
    ];
    fs::write(
        folder.path().join("easy.jsonl"),
        tasks.map(|task| format!("{task}\n")).concat(),
    )
    .unwrap();
    let probabilities = |out: &str, flags: &[&str]| -> Vec<Value> {
        output(
            folder.path(),
            &[
                &["jevbench", "--tasks", ".", "--tier", "easy", "--out", out],
                flags,
            ]
            .concat(),
        );
        let results = fs::read_to_string(folder.path().join(out).join("results.jsonl")).unwrap();
        results
            .lines()
            .map(|line| line.parse::<Value>().unwrap()["probs"].take())
            .collect()
    };
    let local = probabilities("local", &["--model", MODEL, "--device", "cpu"]);
    assert!(local.len() == 3 && local.iter().all(Value::is_object));
    assert_eq!(
        probabilities(
            "served",
            &["--endpoint", &format!("http://{}", server.address)]
        ),
        local
    );
}

#[test]
fn the_remote_audit_finds_no_drift_unless_the_server_leaks() {
    let drift = |flags: &[&str]| {
        let (folder, server) = (tempfile::tempdir().unwrap(), Server::start(flags));
        let keys = format!(
            "endpoint: http://{}\nsweep: {{topology: [independent, together]}}",
            server.address
        );
        study(folder.path(), ["An oak.", "An elm."].map(ticket), &keys);
        assert_eq!(
            summary(folder.path(), "topology"),
            ["independent", "together"]
        );
        summary(folder.path(), "max_drift")[1]
            .parse::<f64>()
            .unwrap()
    };
    assert_eq!(drift(&[]), 0.0);
    assert!(drift(&["--topology", "chain", "--allow-leakage"]) > 0.0);
}

/// Runs a spec of `keys` on `rows`, into `run` in `folder`.
fn study(folder: &Path, rows: impl IntoIterator<Item = Value>, keys: &str) {
    fs::write(
        folder.join("data.jsonl"),
        rows.into_iter()
            .map(|row| format!("{row}\n"))
            .collect::<String>(),
    )
    .unwrap();
    fs::write(
        folder.join("spec.yaml"),
        format!("dataset: data.jsonl\n{keys}\n"),
    )
    .unwrap();
    output(folder, &["run", "spec.yaml", "--out", "run"]);
}

/// A column of the summary of the run in `folder`.
fn summary(folder: &Path, column: &str) -> Vec<String> {
    let mut table = csv::Reader::from_path(folder.join("run/summary.csv")).unwrap();
    let place = table
        .headers()
        .unwrap()
        .iter()
        .position(|name| name == column)
        .unwrap();
    table
        .records()
        .map(|row| row.unwrap()[place].to_owned())
        .collect()
}
