//! What is timed, in which order, and what a dry run foretells. No test here judges a duration.

use serde_json::{Value, json};

use super::sandbox::Sandbox;

#[test]
fn timed_states_run_first_with_their_arms_interleaved() {
    let run = Sandbox::new(3, "timed_states: 2\nrepeats: 2").run("out", &[]);
    let turn = |line: &&Value| {
        json!([
            line["state"],
            line["repeat"],
            line["cells"][0],
            !line["timing"].is_null()
        ])
    };
    let expected = json!([
        [0, 0, 0, true],
        [0, 0, 1, true],
        [0, 1, 1, true],
        [0, 1, 0, true],
        [1, 0, 1, true],
        [1, 0, 0, true],
        [1, 1, 0, true],
        [1, 1, 1, true],
        [2, 0, 0, false],
        [2, 0, 1, false],
    ]);
    assert_eq!(
        run.entries("measurement")
            .iter()
            .map(turn)
            .collect::<Value>(),
        expected
    );
}

#[test]
fn every_repeat_is_cold_and_is_then_timed_with_its_state_cached() {
    let run = Sandbox::new(1, "repeats: 2").run("out", &[]);
    let tokens = |topology, kind| -> Vec<Option<u64>> {
        let measurements = run.measurements(json!({"topology": topology}));
        measurements
            .iter()
            .map(|line| line["timing"][kind]["tokens"].as_u64())
            .collect()
    };
    let (cold, cached) = (tokens("tree", "cold"), tokens("tree", "cached"));
    assert_eq!((cold[0], cached[0]), (cold[1], cached[1]));
    assert!(
        Some(0) < cached[0] && cached[0] < cold[0] && cold[0] < tokens("independent", "cold")[0]
    );
    assert_eq!(tokens("independent", "cached"), [None, None]);
    let weights = run.entries("load")[0]["weight_bytes"].as_u64();
    assert!(run.entries("measurement")[0]["timing"]["resident_bytes"].as_u64() > weights);
}

#[test]
fn a_dry_run_counts_the_tokens_that_the_run_computes_and_writes_nothing() {
    let sandbox = Sandbox::new(
        2,
        "repeats: 2\nsweep: {topology: [independent, trie, sheet]}",
    );
    let (stdout, _) = sandbox.exits(0, &["run", "spec.yaml", "--dry-run"]);
    assert!(!sandbox.path("results").exists());
    let figure = |name| {
        stdout
            .lines()
            .find_map(|line| line.strip_prefix(name))
            .unwrap()
            .trim()
            .replace(',', "")
    };
    let run = sandbox.run("out", &[]);
    let tokens = run
        .entries("measurement")
        .into_iter()
        .map(|line| line["timing"]["cold"]["tokens"].as_u64().unwrap());
    assert_eq!(
        [figure("cells:"), figure("requests:"), figure("tokens:")],
        ["3", "12", &tokens.sum::<u64>().to_string()]
    );
    let cached = run
        .entries("measurement")
        .into_iter()
        .filter_map(|line| line["timing"]["cached"]["tokens"].as_u64());
    let retimed: u64 = figure("re-timing:")
        .trim_end_matches(" more tokens")
        .parse()
        .unwrap();
    assert!(retimed >= cached.sum(), "it is an upper bound");
}

#[test]
fn a_budget_with_no_cell_or_no_reference_is_warned_of_before_anything_runs() {
    let gate = "gate: {tree: {max_drift: 0}, trie: {max_drift: 0}, chain: {ece: 0.1}}";
    let sandbox = Sandbox::new(
        1,
        &format!("sweep: {{topology: [tree, chain], questions: 1}}\n{gate}"),
    );
    for (code, args) in [
        (0, &["run", "spec.yaml", "--dry-run"][..]),
        (3, &["check", "spec.yaml"]),
    ] {
        let (_, stderr) = sandbox.exits(code, args);
        let (early, _) = stderr.split_once("checking").unwrap();
        assert!(
            early.contains("trie matches no cell") && early.contains("tree has no reference"),
            "{stderr}"
        );
        assert!(!early.contains("chain"), "ECE needs no reference: {stderr}");
    }
}

#[test]
fn the_tensor_path_records_its_self_test_and_noise_floor() {
    let sandbox = Sandbox::new(1, "sweep: {precision: f32}");
    let recorded = |out, device| {
        let run = sandbox.run(out, &[device]);
        [
            run.manifest["self_test"].is_object(),
            run.entries("load")[0]["noise_floor"].is_number(),
        ]
    };
    assert_eq!(recorded("tensor", "device=cpu-tensor"), [true; 2]);
    assert_eq!(recorded("exact", "device=cpu"), [false; 2]);
}

#[test]
fn on_the_tensor_path_tree_is_no_reference_and_its_drift_is_called_rounding() {
    let keys =
        "timed_states: 1\nreference: tree\nsweep: {precision: f32}\ngate: {tree: {max_drift: 0}}";
    let sandbox = Sandbox::new(3, keys);
    for (device, is_exact) in [("cpu", true), ("cpu-tensor", false)] {
        let (summary, _) = sandbox.exits(
            0,
            &[
                "run",
                "spec.yaml",
                "--out",
                device,
                "--set",
                &format!("device={device}"),
            ],
        );
        assert_eq!(summary.contains("Rounding alone"), !is_exact, "{summary}");
        assert_eq!(
            sandbox
                .open(device)
                .entries("measurement")
                .iter()
                .any(|line| line["stand_in"] == true),
            is_exact
        );
    }
}

#[test]
fn timing_the_cached_state_changes_nothing_of_the_cold_request() {
    let sandbox = Sandbox::new(
        1,
        "sweep: {topology: [tree, sheet-batch], debias: [none, rotations]}",
    );
    let cold = |out, set| {
        let cost =
            |line: &&Value| json!([line["timing"]["cold"]["tokens"], line["timing"]["kv_bytes"]]);
        sandbox
            .run(out, &[set])
            .entries("measurement")
            .iter()
            .map(cost)
            .collect::<Value>()
    };
    assert_eq!(
        cold("cached", "time_cached=true"),
        cold("cold", "time_cached=false")
    );
}

#[test]
fn rounding_alone_fails_no_gate_and_the_starter_gate_passes_on_the_tensor_path() {
    let sandbox = Sandbox::new(0, "");
    sandbox.exits(0, &["init"]);
    let model = format!("model={}/fixtures/tiny/qwen2", super::sandbox::ROOT);
    let check = [
        "check",
        "experiment.yaml",
        "--set",
        &model,
        "--set",
        "device=cpu-tensor",
    ];
    sandbox.exits(0, &check);
    let (verdict, _) = sandbox.exits(
        3,
        &[&check[..], &["--set", "sweep.precision=bf16"]].concat(),
    );
    assert!(verdict.contains("rounding alone"), "{verdict}");
    sandbox.exits(
        1,
        &[
            "check",
            "results/experiment",
            "--budget",
            "chain.max_drift=0.0001",
        ],
    );
}
