//! Replays on the tiny Llama.

use std::collections::HashMap;

use super::*;
use crate::remote::mock::files_with;
use crate::run::sandbox::row;

const MODEL: [&str; 4] = ["--model", "./model", "--device", "cpu"];

fn mixed() -> Vec<Value> {
    let tasks = [
        task("a", "choice", json!("elm")),
        task("b", "noul", json!("no")),
        task("c", "score", json!(1)),
    ];
    tasks
        .map(|task| {
            with(
                task.clone(),
                "state",
                json!(format!("A hornbeam grows in plot {}.", task["id"])),
            )
        })
        .to_vec()
}

fn local(sandbox: &Sandbox, code: i32, args: &[&str]) -> (String, String) {
    replay(sandbox, code, &[&MODEL, args].concat())
}

#[test]
fn both_readouts_give_what_ask_gives_and_keep_no_text() {
    let (tasks, sandbox) = (mixed(), sandbox(&mixed()));
    local(&sandbox, 0, &["--both-readouts", "--timed", "1"]);
    let questions = json!({"q": tasks[2]["question"]});
    sandbox.write(
        "request.json",
        json!({"state": tasks[2]["state"], "questions": questions}).to_string(),
    );
    for readout in ["names", "letters"] {
        let (asked, _) = sandbox.exits(
            0,
            &[&["ask", "request.json", "--readout", readout], &MODEL[..]].concat(),
        );
        let (asked, folder) = (
            serde_json::from_str::<Value>(&asked).unwrap(),
            format!("out/{readout}"),
        );
        assert_eq!(
            column(&sandbox, &folder, "probs")[2],
            asked["answers"]["q"]["probabilities"]
        );
        assert_eq!(column(&sandbox, &folder, "usage")[2], asked["usage"]);
        let latencies = column(&sandbox, &folder, "latency_s");
        assert!(latencies[0].is_f64() && latencies[1].is_null() && latencies[2].is_null());
    }
    assert!(
        sandbox
            .read("out/report/report.md")
            .contains("Not every task was timed")
    );
    for text in ["hornbeam", "What of the tree", "An oak"] {
        assert_eq!(files_with(&sandbox.path("out"), text), [] as [PathBuf; 0]);
    }
}

#[test]
fn it_resumes_after_a_half_written_line_and_only_the_same_replay() {
    let sandbox = sandbox(&mixed());
    local(&sandbox, 0, &[]);
    let [probs, times] = ["probs", "ts"].map(|key| column(&sandbox, "out", key));
    let journal = sandbox.read("out/journal.jsonl");
    sandbox.write("out/journal.jsonl", &journal[..journal.len() - 20]);
    local(&sandbox, 0, &[]);
    let resumed = column(&sandbox, "out", "ts");
    assert!(resumed[0] == times[0] && resumed[1] == times[1] && resumed[2] != times[2]);
    assert_eq!(column(&sandbox, "out", "probs"), probs);

    assert!(
        local(&sandbox, 2, &["--readout", "letters"])
            .1
            .contains("a different readout;")
    );
    sandbox.write("tasks/hard.jsonl", nouls(1)[0].to_string());
    assert!(
        local(&sandbox, 2, &[])
            .1
            .contains("a different dataset hash;")
    );
    let (_, stderr) = sandbox.exits(
        2,
        &[
            &["jevbench", "--tasks", "tasks", "--out", "tasks"],
            &MODEL[..],
        ]
        .concat(),
    );
    assert!(
        stderr.contains("holds \"easy.jsonl\" and no run"),
        "{stderr}"
    );
    assert_eq!(column(&sandbox, "out", "ts"), resumed);
}

#[test]
fn tasks_over_the_context_are_failed_and_never_cut_short() {
    let mut tasks = nouls(5);
    tasks[..4]
        .iter_mut()
        .for_each(|task| task["state"] = json!("oak elm ash ".repeat(4000)));
    let sandbox = sandbox(&tasks);
    let (stdout, _) = local(&sandbox, 0, &[]);
    assert!(
        stdout.contains("4 tasks got no valid answer")
            && stdout.contains("over the model's context"),
        "{stdout}"
    );
    assert_eq!(
        column(&sandbox, "out", "ok"),
        json!([false, false, false, false, true])
    );
}

#[test]
fn rescoring_recorded_scores_equals_a_replay_with_the_profile() {
    let tasks = (0..50).map(|n| task(&format!("plot {n}"), "noul", json!(["yes", "no"][n % 2])));
    let sandbox = sandbox(&Vec::from_iter(tasks));
    sandbox.write(
        "data.jsonl",
        (0..20).map(|n| format!("{}\n", row(n))).collect::<String>(),
    );
    sandbox.run("run", &["sweep.topology=tree", "timed_states=0"]);
    sandbox.exits(
        0,
        &[
            "calibrate",
            "run",
            "--out",
            "profile.json",
            "--calibration",
            "temperature",
        ],
    );
    let profiled = [
        "jevbench",
        "--tasks",
        "tasks",
        "--out",
        "profiled",
        "--profile",
        "profile.json",
    ];
    sandbox.exits(0, &[&profiled, &MODEL[..]].concat());

    local(&sandbox, 0, &[]);
    let journal = sandbox.read("out/journal.jsonl");
    local(&sandbox, 0, &["--rescore", "profile.json"]);
    assert_eq!(sandbox.read("out/journal.jsonl"), journal);
    let mut table = csv::Reader::from_path(sandbox.path("out/calibration.csv")).unwrap();
    let fits: Vec<HashMap<String, String>> = table.deserialize().map(Result::unwrap).collect();
    let figure = |source: &str, name: &str| -> f64 {
        fits.iter().find(|fit| fit["source"] == source).unwrap()[name]
            .parse()
            .unwrap()
    };
    for (folder, source) in [("out", ""), ("profiled", "profile.json")] {
        assert_close(
            &summary(&sandbox, folder)["ece"]["ece"],
            figure(source, "ece"),
        );
        assert_close(
            &summary(&sandbox, folder)["brier_mean"],
            figure(source, "brier"),
        );
    }
    assert_ne!(figure("", "brier"), figure("profile.json", "brier"));
    // The labels are a coin's, so an honest fit can do no better than a coin.
    assert!(
        (figure("out of fold", "brier") - 0.5).abs() < 0.05
            && figure("out of fold", "nll") != figure("", "nll")
    );

    assert!(
        local(&sandbox, 2, &["--profile", "profile.json"])
            .1
            .contains("a different profile;")
    );
    let (_, stderr) = local(
        &sandbox,
        2,
        &["--rescore", "profile.json", "--readout", "letters"],
    );
    assert!(stderr.contains("fitted with the readout names"), "{stderr}");
}
