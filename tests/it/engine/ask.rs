//! `isolab ask` and `isolab doctor`, driven as a user would.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Output, Stdio};

use isolab::decision::{Decision, Distribution, wire_answers};

use super::*;

fn isolab(args: &[&str], input: &str, environment: &[(&str, &str)]) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_isolab"));
    command.args(args).envs(environment.iter().copied());
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    // A refusal may come before the input is read.
    let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
    child.wait_with_output().unwrap()
}

fn ask(flags: &[&str], input: &str) -> Output {
    isolab(
        &[&["ask", "--model", &fixture("tiny/llama"), "-"], flags].concat(),
        input,
        &[],
    )
}

fn refusal(output: Output) -> String {
    assert_eq!((output.status.code(), output.stdout.len()), (Some(2), 0));
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn the_answer_is_the_softmax_of_the_traced_logits() {
    let output = ask(
        &["--trace", "--readout", "letters", "--temperature", "2"],
        &ticket("late").to_string(),
    );
    let reply: Value = serde_json::from_slice(&output.stdout).unwrap();
    let logits: Vec<f64> =
        serde_json::from_value(reply["x_trace"]["late"]["logits"].clone()).unwrap();
    let yes = 1.0 / (1.0 + ((logits[1] - logits[0]) / 2.0).exp());
    assert!((reply["answers"]["late"]["noul"].as_f64().unwrap() - yes).abs() < 1e-6);
    assert_eq!(
        reply["answers"]["mood"]["legend"],
        json!({"0": "calm", "1": "annoyed", "2": "furious"})
    );
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    let clean = format!("{:#}", ticket("late"));
    let saved = ask(
        &[],
        &format!("\u{feff}{}\r\n\r\n", clean.replace('\n', "\r\n")),
    );
    assert!(saved.status.success());
    assert_eq!(saved.stdout, ask(&[], &clean).stdout);
}

#[test]
fn a_bad_request_exits_2_and_names_its_fault() {
    for (input, named) in [
        (
            r#"{"state": "s", "questions": {"q": {"type": "noul", "instr"#,
            "line 1",
        ),
        (
            r#"{"state": "s", "questions": {"q": {"type": "noul"}, "q": {}}}"#,
            "\"q\" is repeated",
        ),
        (
            r#"{"state": "s", "questions": {"q": {"type": "choise"}}}"#,
            "did you mean \"choice\"",
        ),
        (r#"{"state": 3, "questions": {}}"#, "\"state\" is 3"),
        (r#"{"state": "s", "questions": {}}"#, "is empty"),
    ] {
        let error = refusal(ask(&[], input));
        assert!(
            error.contains("standard input") && error.contains(named),
            "{error}"
        );
    }
}

#[test]
#[cfg(not(any(feature = "cuda", target_os = "macos")))]
fn a_missing_device_is_an_error_and_never_a_cpu_run() {
    for device in ["cuda", "metal"] {
        assert!(
            refusal(ask(&["--device", device], &ticket("late").to_string()))
                .contains("is not available")
        );
    }
}

#[test]
fn a_gated_repository_gets_a_message_about_tokens() {
    let (hub, cache) = (
        std::net::TcpListener::bind("127.0.0.1:0").unwrap(),
        tempfile::tempdir().unwrap(),
    );
    let endpoint = format!("http://{}", hub.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in hub.incoming().flatten() {
            BufReader::new(&stream)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .for_each(drop);
            let _ = stream.write_all(
                b"HTTP/1.1 403 Forbidden\r\ncontent-length: 0\r\nconnection: close\r\n\r\n",
            );
        }
    });
    let cache = cache.path().to_str().unwrap();
    for (offline, named) in [("0", "HF_TOKEN"), ("1", "not in the cache")] {
        let environment = [
            ("HF_ENDPOINT", &*endpoint),
            ("HF_HUB_CACHE", cache),
            ("HF_HUB_OFFLINE", offline),
            ("NO_PROXY", "*"),
        ];
        let error = refusal(isolab(
            &["ask", "--model", "owner/gated", "-"],
            &ticket("late").to_string(),
            &environment,
        ));
        assert!(
            error.contains("owner/gated") && error.contains(named),
            "{error}"
        );
    }
}

#[test]
fn doctor_passes_every_family_on_both_paths_and_shows_a_models_labels() {
    for device in ["cpu", "cpu-tensor"] {
        let output = isolab(
            &[
                "doctor",
                "--device",
                device,
                "--model",
                &fixture("gguf/gemma3.gguf"),
            ],
            "",
            &[],
        );
        let text = String::from_utf8(output.stdout).unwrap();
        assert!(
            output.status.success() && text.matches("  ok\n").count() == FAMILIES.len() + 17 + 3,
            "{text}"
        );
        assert!(
            text.contains("\" Yes\"=") && text.contains("noise floor"),
            "{text}"
        );
        assert!(device != "cpu" || text.contains("changes no bit"), "{text}");
    }
}

#[test]
fn confidence_follows_the_published_examples() {
    let examples: [(&str, &[f64], f64); 5] = [
        ("choice", &[0.61, 0.35, 0.04], 0.42),
        ("choice", &[0.40, 0.34, 0.24, 0.02], 0.20),
        ("score", &[0.0, 0.57, 0.43], 0.35),
        ("score", &[0.0, 0.0, 0.48, 0.52], 0.52),
        ("score", &[0.0, 0.14, 0.86, 0.0, 0.0], 0.89),
    ];
    for (kind, probabilities, expected) in examples {
        let names = (0..probabilities.len()).map(|option| option.to_string());
        let criteria: Value = if kind == "score" {
            names.collect()
        } else {
            names.map(|name| (name, Value::Null)).collect()
        };
        let request = Request::from_wire(
            &json!({"state": "", "questions": {"q": {"type": kind, "criteria": criteria}}}),
        )
        .unwrap();
        let decision = Decision::from(Distribution::try_from(probabilities.to_vec()).unwrap());
        assert!(
            (wire_answers(&request, &[decision])["q"]["confidence"]
                .as_f64()
                .unwrap()
                - expected)
                .abs()
                <= 0.01
        );
    }
}

#[test]
fn nan_scores_are_an_error_and_a_tie_goes_to_the_first_option() {
    assert!(Distribution::from_log_scores(&[f64::NAN, 2.0], 1.0).is_err());
    assert_eq!(
        Distribution::from_log_scores(&[1.0, 2.0, 2.0], 1.0)
            .unwrap()
            .selected(),
        1
    );
}
