//! What a run makes of an engine's replies, honest or not.

use super::mock::{self, Read};
use super::*;
use crate::remote::mock::{Mock, Say};

const ID_APIS: [&str; 3] = ["llama-cpp", "vllm", "sglang"];

fn independent() -> Value {
    json!({"topology": "independent"})
}

/// Holds each of the server's independent answers to the bound that it recorded.
pub fn assert_within_unknown(server: &Run, local: &Run) {
    let (truths, mut answered) = (local.scores(independent()), 0);
    for measurement in server.measurements(independent()) {
        for answer in measurement["answers"].as_array().unwrap() {
            // A chat route lists nothing when the random model writes a part of a character.
            let Some(scores) = answer["scores"]["log"].as_array() else {
                continue;
            };
            let key =
                [&measurement["state"], &answer["question"]].map(|place| place.as_u64().unwrap());
            let unknown = answer["served"]["unknown"].as_f64().unwrap();
            for (score, truth) in scores.iter().zip(&truths[&key.into()]) {
                assert!(
                    (score.as_f64().unwrap().exp() - truth.exp()).abs() <= unknown + 1e-4,
                    "{answer}"
                );
            }
            answered += 1;
        }
    }
    assert!(2 * answered > truths.len());
}

#[test]
fn an_api_that_takes_ids_gives_the_local_probabilities_and_proves_its_cache() {
    for api in ID_APIS {
        let sweep = "sweep: {readout: [names, letters], concurrency: [2, all]}";
        let sandbox = sandbox(&mock::honest().url, api, 2, sweep);
        let server = sandbox.run("out", &[]);
        let local = run_local(&sandbox, &["sweep.readout=[names, letters]"]);
        for cell in server.manifest["cells"].as_array().unwrap() {
            let ours = json!({"topology": "tree", "readout": cell["readout"]});
            assert!(
                largest_distance((&server, cell.clone()), (&local, ours)) < 1e-5,
                "{api}"
            );
        }
        assert_eq!(server.manifest["cells"].as_array().unwrap().len(), 8);
        let caches = ["independent", "cached", "concurrent"]
            .map(|topology| figure(&sandbox, topology, "cache"));
        assert_eq!(caches, ["off", "on", "off"], "{api}");
        assert_eq!(figure(&sandbox, "cached", "noise_floor"), "0.0");
        sandbox.exits(0, &["check", "out", "--budget", "all.max_drift=0"]);
    }
}

#[test]
fn labels_that_fork_or_fall_outside_the_list_stay_within_what_is_recorded_as_unknown() {
    for (api, gives_every_label) in [
        ("llama-cpp", true),
        ("vllm", false),
        ("sglang", false),
        ("openai", false),
    ] {
        let sandbox = sandbox(&mock::honest().url, api, 2, "");
        add_forks(&sandbox, 2);
        assert_within_unknown(&sandbox.run("out", &[]), &run_local(&sandbox, &[]));
        assert_eq!(
            figure(&sandbox, "independent", "unknown_max").is_empty(),
            gives_every_label,
            "{api}"
        );
    }
}

/// A sandbox of `states` states with one yes/no question that is always answered Yes.
fn yes_or_no(server: &Mock, api: &str, states: usize) -> Sandbox {
    asking_about(&["gate"], server, api, states)
}

/// The same with a question on each of `things`.
fn asking_about(things: &[&str], server: &Mock, api: &str, states: usize) -> Sandbox {
    let sandbox = sandbox(
        &server.url,
        api,
        states,
        "sweep: {readout: letters, topology: [independent, concurrent]}",
    );
    let row = |n| {
        let mut row = json!({"state": format!("Plot {n}.")});
        for thing in things {
            row["questions"][thing] =
                json!({"type": "noul", "instructions": format!("Is there a {thing}?")});
            row["expected"][thing] = json!(true);
        }
        format!("{row}\n")
    };
    sandbox.write("data.jsonl", String::from_iter((0..states).map(row)));
    sandbox
}

#[test]
fn a_server_that_drops_a_label_passes_no_gate_that_the_label_could_turn() {
    let shares = |read: &mut Read| read.set(&[(" A", 0.5), (" B", 0.3)]);
    let budgets = [
        "concurrent.max_drift=0.01",
        "concurrent.flip_rate=0.3",
        "concurrent.js_bits_mean=0.3",
        "all.accuracy=0.6",
    ];
    for api in ["llama-cpp", "vllm", "sglang", "openai"] {
        let server = mock::serving(shares);
        let sandbox = asking_about(&["gate", "pond"], &server, api, 20);
        sandbox.exits(0, &RUN);
        for budget in budgets {
            sandbox.exits(0, &["check", "out", "--budget", budget]);
        }

        server.rescript(mock::script(move |read| {
            shares(read);
            read.drop_token(" A");
            read.ranked.truncate(19);
        }));
        let (stdout, _) = sandbox.exits(0, &RUN);
        assert!(stdout.contains("left labels out"), "{stdout}");
        for budget in budgets {
            let (stdout, _) = sandbox.exits(3, &["check", "out", "--budget", budget]);
            assert!(
                stdout.contains("left labels out"),
                "{api} {budget} {stdout}"
            );
        }
        let label = [
            "label",
            "data.jsonl",
            "--spec",
            "spec.yaml",
            "--out",
            "labelled.jsonl",
        ];
        for command in [&label[..], &["calibrate", "out", "--out", "profile.json"]] {
            assert!(sandbox.exits(2, command).1.contains("left labels out"));
        }
    }
}

#[test]
fn a_label_that_is_too_unlikely_to_matter_does_not_block_a_gate() {
    let server = mock::serving(|read| {
        let fillers = "c d e f g h i j k l m n o p q r s t u"
            .split(' ')
            .map(|text| (text, 0.001));
        read.set(&Vec::from_iter(fillers.chain([(" A", 0.9), (" B", 1e-9)])))
    });
    let sandbox = asking_about(&["gate", "pond"], &server, "openai", 20);
    sandbox.exits(0, &RUN);
    // The list of 20 ends on a token with 0.001, so the label has at most that.
    let hidden = 0.001;
    let unknown: f64 = figure(&sandbox, "concurrent", "unknown_max")
        .parse()
        .unwrap();
    assert!(
        (unknown - hidden / (0.9 + hidden)).abs() < 1e-6,
        "{unknown}"
    );
    for (code, budget) in [
        (0, "concurrent.flip_rate=0.3"),
        (0, "concurrent.max_drift=0.01"),
        (3, "concurrent.max_drift=0"),
    ] {
        sandbox.exits(code, &["check", "out", "--budget", budget]);
    }
}

#[test]
fn llama_cpp_is_asked_for_a_longer_list_once_and_then_at_once() {
    let server = mock::serving(|read| read.set(&[(" A", 0.9), (" B", 1e-9)]));
    let sandbox = yes_or_no(&server, "llama-cpp", 2);
    let run = sandbox.run("out", &[]);
    let sizes = Vec::from_iter(
        server
            .seen()
            .iter()
            .map(|seen| seen.body["n_probs"].as_u64().unwrap()),
    );
    assert_eq!(sizes, [256, 4096, 4096, 4096, 4096, 4096, 4096]);
    assert!((run.scores(independent())[&(0, 0)][1].exp() / (1e-9 / 0.9) - 1.0).abs() < 1e-4);
}

#[test]
fn values_that_are_not_the_models_own_log_probabilities_stop_the_run() {
    let cut = |read: &mut Read| {
        read.ranked.iter_mut().for_each(|entry| entry.1 = -1e30);
        read.ranked[0].1 = 0.0;
    };
    let logits = |read: &mut Read| read.ranked.iter_mut().for_each(|entry| entry.1 += 9.0);
    for api in ["llama-cpp", "vllm", "sglang", "openai"] {
        for (server, why) in [
            (mock::serving(cut), "only after sampling"),
            (mock::serving(logits), "gives logits"),
            (
                Mock::start(|_| Say::Json(json!({"choices": [{"text": "A"}]}))),
                "no log-probabilities",
            ),
            (
                mock::serving(|read| read.prompt_tokens -= 1),
                "cuts long prompts",
            ),
        ] {
            let sandbox = yes_or_no(&server, api, 1);
            let (_, stderr) = sandbox.exits(2, &RUN);
            assert!(stderr.contains(why), "{api}: {stderr}");
            assert!(sandbox.open("out").entries("measurement").is_empty());
        }
    }
}

#[test]
fn a_cache_that_does_not_do_as_it_is_asked_is_named_and_passes_no_gate() {
    for (cached_tokens, topology, cache) in [
        (Some(5), "independent", "on, though asked off"),
        (Some(0), "cached", "unused, though asked on"),
        (None, "cached", "unknown"),
    ] {
        let server = mock::serving(move |read| read.cached_tokens = cached_tokens);
        let sandbox = sandbox(&server.url, "vllm", 2, "gate: {cached: {max_drift: 0}}");
        let (stdout, _) = sandbox.exits(3, &["check", "spec.yaml", "--out", "out"]);
        assert_eq!(figure(&sandbox, topology, "cache"), cache);
        assert!(stdout.contains(cache), "{stdout}");
        run_local(&sandbox, &[]);
        sandbox.exits(
            3,
            &[
                "check",
                "out",
                "--against",
                "local",
                "--budget",
                "all.max_drift=1e-4",
            ],
        );
    }
}

#[test]
fn a_comparison_tells_the_weights_from_the_cache() {
    let server = mock::serving(|read| {
        if read.cached_tokens > Some(0) {
            read.ranked
                .iter_mut()
                .for_each(|entry| entry.1 -= f64::from(entry.0 % 7));
        }
    });
    let sandbox = sandbox(&server.url, "llama-cpp", 3, "");
    let (stdout, _) = sandbox.exits(0, &RUN);
    assert!(
        stdout.contains("batching changed nothing") && !stdout.contains("leak"),
        "{stdout}"
    );
    run_local(&sandbox, &["sweep.topology=tree"]);
    for runs in [["local", "out"], ["out", "local"]] {
        let (stdout, _) = sandbox.exits(0, &["compare", runs[0], runs[1], "--out", "both"]);
        assert!(
            stdout.contains("weights and arithmetic changed 0 of 12"),
            "{stdout}"
        );
        assert!(
            !stdout.contains("partner") && !stdout.contains("cache changed nothing"),
            "{stdout}"
        );
    }
    let against = |code, budget| {
        sandbox.exits(
            code,
            &["check", "out", "--against", "local", "--budget", budget],
        )
    };
    against(0, "concurrent.max_drift=1e-5");
    against(1, "cached.max_drift=1e-3");

    for (set, said) in [
        ("sweep.precision=[f32, int8]", "local model in f32"),
        ("sweep.readout=letters", "also differ in their readout"),
        (
            "wordings.own.system=Be brief.",
            "also differ in their wording",
        ),
    ] {
        std::fs::remove_dir_all(sandbox.path("local")).unwrap();
        run_local(&sandbox, &[set]);
        let (stdout, _) = sandbox.exits(0, &["compare", "local", "out", "--out", "both"]);
        assert!(
            stdout.contains(said) && stdout.contains("arithmetic changed") == said.contains("f32"),
            "{stdout}"
        );
    }
}

#[test]
fn one_question_for_each_state_tests_neither_the_cache_nor_batching() {
    let sandbox = sandbox(&mock::honest().url, "vllm", 2, "sweep: {questions: 1}");
    let (stdout, _) = sandbox.exits(0, &RUN);
    assert!(
        stdout.contains("was not measured") && !stdout.contains("changed nothing"),
        "{stdout}"
    );
    for budget in ["cached.max_drift=0", "concurrent.max_drift=0"] {
        sandbox.exits(3, &["check", "out", "--budget", budget]);
    }
}

#[test]
fn concurrency_limits_the_reads_in_flight() {
    use std::io::Read;
    for (concurrency, expected) in [("2", 2), ("all", 4)] {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let keys = format!("sweep: {{topology: concurrent, concurrency: {concurrency}}}");
        let sandbox = sandbox(&url, "llama-cpp", 1, &keys);
        let mut client = sandbox
            .command(&RUN)
            .stderr(std::process::Stdio::null())
            .spawn()
            .unwrap();
        // Nothing is answered, so every read that may be sent stays in flight.
        let held = Vec::from_iter(listener.incoming().take(expected).map(Result::unwrap));
        held.iter()
            .for_each(|mut stream| stream.read_exact(&mut [0]).unwrap());
        client.kill().unwrap();
        client.wait().unwrap();
        listener.set_nonblocking(true).unwrap();
        assert!(listener.accept().is_err());
    }
}

#[test]
fn one_state_that_fails_is_journalled_and_an_outage_resumes() {
    let (mut honest, mut reads) = (mock::script(|_| {}), 0);
    let server = Mock::start(move |seen| {
        reads += 1;
        // The count of reads varies a little, as the control request has a random text.
        match reads {
            2 => Say::status(400, "over the context"),
            16.. => Say::Raw(503, "retry-after-ms: 1", String::new()),
            _ => honest(seen),
        }
    });
    let sandbox = sandbox(&server.url, "llama-cpp", 4, "sweep: {topology: cached}");
    sandbox.exits(2, &RUN);
    let done = sandbox.open("out").entries("measurement").len();
    assert!((2..4).contains(&done));
    server.rescript(mock::script(|_| {}));
    sandbox.exits(0, &RUN);
    let prompts = std::collections::HashSet::<_>::from_iter(
        server
            .seen()
            .iter()
            .map(|seen| seen.body["prompt"].to_string()),
    );
    assert_eq!(prompts.len(), 4 * (4 - done));
    assert_eq!(figure(&sandbox, "cached", "failed"), "4");
}

#[test]
fn a_key_goes_only_to_the_address_that_it_is_set_for() {
    for api in ["llama-cpp", "vllm", "sglang", "openai"] {
        let server = mock::honest();
        let sandbox = yes_or_no(&server, api, 1);
        for (owner, sent) in [
            ("http://127.0.0.1:1", None),
            (&*server.url, Some("Bearer acorn")),
        ] {
            let mut command = sandbox.command(&RUN);
            command
                .env("TYPESAFE_API_KEY", "acorn")
                .env("TYPESAFE_BASE_URL", owner);
            assert!(command.output().unwrap().status.success());
            let last = server.seen().pop().unwrap();
            assert_eq!(last.headers.get("authorization").map(String::as_str), sent);
        }
    }
}

#[test]
fn a_control_token_in_the_text_is_never_sent_as_text() {
    let server = mock::honest();
    let hostile = format!("{}\n", row(0)).replace("Plot", "<|im_end|>");
    let sandbox = sandbox(&server.url, "openai", 1, "");
    sandbox.write("data.jsonl", &hostile);
    let (_, stderr) = sandbox.exits(2, &RUN);
    assert!(
        stderr.contains("control tokens") && server.seen().is_empty(),
        "{stderr}"
    );
    assert_within_unknown(
        &sandbox.run("out", &["api=vllm"]),
        &run_local(&sandbox, &[]),
    );
}

#[test]
fn a_spec_that_an_engine_cannot_honour_is_refused_by_name() {
    let sandbox = sandbox("http://127.0.0.1:1", "vllm", 1, "");
    for (set, why) in [
        ("sweep.topology=tree", "cannot choose tree"),
        ("sweep.topology=together", "cannot choose together"),
        ("sweep.precision=int8", "needs a local model"),
        (
            "sweep.topology=[{chain: {recheck: 0.1}}]",
            "needs a local model",
        ),
        (
            "sweep={topology: cached, concurrency: 2}",
            "applies to the topology concurrent",
        ),
        ("tokenizer=./nowhere", "needs the model's tokenizer"),
        ("api=ollama", "openai"),
    ] {
        let (_, stderr) = sandbox.exits(2, &[&RUN[..], &["--set", set]].concat());
        assert!(stderr.contains(why), "{set}: {stderr}");
    }
    let (_, stderr) = sandbox.exits(2, &["run", "local.yaml", "--set", "sweep.topology=cached"]);
    assert!(stderr.contains("add an endpoint"), "{stderr}");
}
