//! `ask`, `jevbench`, `calibrate` and `serve` in front of an engine's server.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use super::*;
use crate::remote::mock::Say;

fn ask(sandbox: &Sandbox, flags: &[&str]) -> Value {
    sandbox.write("request.json", row(0).to_string());
    let (stdout, _) = sandbox.exits(0, &[&["ask", "request.json"], flags].concat());
    serde_json::from_str::<Value>(&stdout).unwrap()["answers"].clone()
}

fn yes(answers: &Value) -> f64 {
    answers["gate"]["noul"].as_f64().unwrap()
}

#[test]
fn ask_gives_the_local_answers_and_traces_the_same_ids() {
    let server = mock::honest();
    let sandbox = sandbox(&server.url, "vllm", 1, "");
    let engine = [
        "--endpoint",
        &server.url,
        "--api",
        "vllm",
        "--tokenizer",
        "model",
    ];
    let local = ["--model", "model", "--device", "cpu", "--precision", "f32"];
    assert!((yes(&ask(&sandbox, &engine)) - yes(&ask(&sandbox, &local))).abs() < 1e-5);
    let (stdout, _) = sandbox.exits(
        0,
        &[&["ask", "request.json", "--trace"], &local[..]].concat(),
    );
    let trace: Value = serde_json::from_str(&stdout).unwrap();
    assert_eq!(
        server.seen()[0].body["prompt"],
        trace["x_trace"]["tree"]["prompt_ids"]
    );
    let (_, stderr) = sandbox.exits(
        2,
        &[&["ask", "request.json", "--layer", "1"], &engine[..]].concat(),
    );
    assert!(
        stderr.contains("--layer: it needs a local model"),
        "{stderr}"
    );
}

#[test]
fn a_replay_through_an_engine_scores_as_the_local_model_does() {
    let server = mock::honest();
    let sandbox = crate::jevbench::sandbox(&crate::jevbench::nouls(3));
    let replay = |out, flags: &[&str]| {
        sandbox.exits(
            0,
            &[
                &[
                    "jevbench",
                    "--tasks",
                    "tasks",
                    "--model",
                    "model",
                    "--readout",
                    "letters",
                    "--out",
                    out,
                ],
                flags,
            ]
            .concat(),
        );
        sandbox.open(out)
    };
    let theirs = replay("out", &["--endpoint", &server.url, "--api", "sglang"]);
    let ours = replay("local", &["--device", "cpu", "--precision", "f32"]);
    assert!(largest_distance((&theirs, json!({})), (&ours, json!({}))) < 1e-5);
}

#[test]
fn a_profile_of_a_server_is_served_in_front_of_that_server_alone() {
    let server = mock::honest();
    let sandbox = sandbox(&server.url, "llama-cpp", 40, "sweep: {topology: cached}");
    sandbox.exits(0, &RUN);
    run_local(&sandbox, &["sweep.topology=tree"]);
    for (run, profile) in [("out", "server.json"), ("local", "local.json")] {
        sandbox.exits(
            0,
            &[
                "calibrate",
                run,
                "--calibration",
                "temperature",
                "--out",
                profile,
            ],
        );
    }
    assert!(!sandbox.read("server.json").contains(&server.url));
    let flags = ["--profile", "server.json", "--endpoint", &server.url];
    let answers = ask(&sandbox, &flags);
    let local = ask(&sandbox, &["--profile", "local.json", "--device", "cpu"]);
    assert!((yes(&answers) - yes(&local)).abs() < 1e-4 && answers["gate"]["x_verdict"].is_string());

    let mut command = sandbox.command(&[&["serve", "--port", "0"], &flags[..]].concat());
    let mut serving = command.stderr(Stdio::piped()).spawn().unwrap();
    let mut log = BufReader::new(serving.stderr.take().unwrap()).lines();
    let address =
        log.find_map(|line| Some(line.unwrap().strip_prefix("listening on ")?.to_owned()));
    let post = || {
        let client = reqwest::blocking::Client::builder()
            .no_proxy()
            .build()
            .unwrap();
        let body =
            json!({"model": "tiny", "state": row(0)["state"], "questions": row(0)["questions"]});
        let request = client.post(format!("{}/v1/systemone", address.as_ref().unwrap()));
        let reply = request
            .header("content-type", "application/json")
            .body(body.to_string())
            .send()
            .unwrap();
        (reply.status().as_u16(), reply.text().unwrap())
    };
    let served = post();
    let mut honest = mock::script(|_| {});
    server.rescript(move |seen| match honest(seen) {
        Say::Json(mut reply) => {
            reply["model"] = "other.gguf".into();
            Say::Json(reply)
        }
        other => other,
    });
    let swapped = post();
    serving.kill().unwrap();
    serving.wait().unwrap();
    assert_eq!(
        serde_json::from_str::<Value>(&served.1).unwrap()["answers"],
        answers
    );
    assert!(
        swapped.0 == 502 && !swapped.1.contains(&server.url),
        "{swapped:?}"
    );

    for (flags, why) in [
        (&flags[..], "answers as other.gguf"),
        (&flags[..2], "give its address with --endpoint"),
        (
            &["--profile", "local.json", "--endpoint", &server.url],
            "fitted on a local model",
        ),
    ] {
        let (_, stderr) = sandbox.exits(2, &[&["ask", "request.json"], flags].concat());
        assert!(stderr.contains(why), "{stderr}");
    }
}
