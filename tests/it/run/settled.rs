//! `stop: settled` and `repeats: auto`: a run does as much as its questions need.

use super::sandbox::Sandbox;
use crate::synthetic::rows;

const SPEC: &str = "stop: settled\ntimed_states: 2\nsweep: {topology: [independent, tree, \
                    chain]}\ngate: {tree: {max_drift: 0}, chain: {accuracy_loss: 0.25}}";

fn states(sandbox: &Sandbox, out: &str) -> Vec<usize> {
    rows(&sandbox.path(&format!("{out}/summary.csv")))
        .iter()
        .map(|row| row.text("states").parse().unwrap())
        .collect()
}

#[test]
fn each_cell_stops_at_the_first_look_that_decides_it_and_the_reference_with_the_last() {
    let sandbox = Sandbox::new(40, SPEC);
    let (_, stderr) = sandbox.exits(0, &["check", "spec.yaml", "--out", "out"]);
    let [reference, tree, chain] = states(&sandbox, "out")[..] else {
        panic!("a row per cell")
    };
    assert!(
        tree == 5 && reference == chain && (6..20).contains(&chain),
        "{reference} {tree} {chain}"
    );
    assert_eq!(
        sandbox.open("out").entries("measurement").len(),
        reference + tree + chain
    );
    assert!(
        stderr.contains(&format!("chain stops after {chain} states: accuracy_loss")),
        "{stderr}"
    );
    let report = sandbox.read("out/report/report.md");
    assert!(
        report.contains("| tree | 5 | max_drift ≤ 0: pass, with identical, 20 of 20 to the bit. |"),
        "{report}"
    );
    assert!(
        report.contains(&format!("4 questions, 5 to {chain} states"))
            && report.contains("over different states")
    );
    for (code, states) in [(3, chain - 1), (0, chain)] {
        let states = format!("states={states}");
        sandbox.exits(
            code,
            &[
                "check",
                "spec.yaml",
                "--set",
                "stop=never",
                "--set",
                &states,
            ],
        );
    }
}

#[test]
fn a_cell_that_is_not_exact_passes_max_drift_only_on_every_state() {
    let sandbox = Sandbox::new(12, SPEC);
    sandbox.run("out", &["gate.chain={max_drift: 1}"]);
    assert_eq!(states(&sandbox, "out"), [12, 5, 12]);
    let check = [
        "check",
        "spec.yaml",
        "--out",
        "out",
        "--budget",
        "chain.max_drift=0",
        "--set",
    ];
    sandbox.exits(1, &[&check[..], &["gate.chain={max_drift: 1}"]].concat());
    assert_eq!(
        states(&sandbox, "out"),
        [12, 5, 12],
        "the spec's own limit is still to be settled"
    );
    sandbox.exits(1, &[&check[..], &["gate.chain={max_drift: 0}"]].concat());
    assert_eq!(states(&sandbox, "out"), [5, 5, 5]);
    assert!(
        sandbox
            .exits(3, &["check", "out", "--budget", "chain.max_drift=1"])
            .0
            .contains("--set stop=never")
    );
}

#[test]
fn a_run_stops_in_the_same_place_however_it_came_about() {
    let sandbox = Sandbox::new(40, SPEC);
    sandbox.run("fresh", &[]);
    for (out, first) in [
        ("grown", "states=6"),
        ("cut", "stop=never"),
        ("eased", "gate.chain.accuracy_loss=0.9"),
    ] {
        sandbox.run(out, &[first]);
        sandbox.run(out, &[]);
        sandbox.assert_same_findings(out, "fresh");
    }
    for shard in ["1", "2"] {
        sandbox.exits(
            0,
            &[
                "run",
                "spec.yaml",
                "--shard",
                &format!("{shard}/2"),
                "--out",
                shard,
            ],
        );
    }
    sandbox.exits(0, &["merge", "1", "2", "--out", "merged"]);
    sandbox.assert_same_findings("merged", "fresh");

    let journal = sandbox.read("fresh/journal.jsonl");
    sandbox.copy(&sandbox.path("fresh"), "resumed");
    sandbox.write(
        "resumed/journal.jsonl",
        String::from_iter(journal.split_inclusive('\n').take(40 + 12)),
    );
    sandbox.exits(3, &["check", "resumed"]);
    sandbox.run("resumed", &[]);
    sandbox.assert_same_findings("resumed", "fresh");
}

#[test]
fn a_fit_a_lone_cell_and_a_baseline_take_every_state() {
    let sandbox = Sandbox::new(12, SPEC);
    sandbox.run("fitted", &["sweep.calibration=[none,temperature]"]);
    sandbox.run("lone", &["sweep.topology=independent"]);
    assert_eq!(
        (
            sandbox.open("fitted").entries("measurement").len(),
            states(&sandbox, "lone")
        ),
        (3 * 12, vec![12])
    );

    sandbox.run("before", &[]);
    assert!(
        sandbox
            .exits(2, &["calibrate", "before", "--out", "profile.json"])
            .1
            .contains("stop=never")
    );
    let against = |code, target: &[&str]| {
        sandbox.exits(
            code,
            &[
                &["check"],
                target,
                &["--against", "before", "--budget", "tree.max_drift=0"],
            ]
            .concat(),
        )
    };
    assert!(
        against(2, &["spec.yaml", "--out", "after"])
            .1
            .contains("stopped after 5 of 12 states")
    );
    sandbox.run("after", &[]);
    assert!(
        against(3, &["after"])
            .0
            .contains("stopped after 5 of 12 states")
    );
    sandbox.run("before", &["stop=never"]);
    against(0, &["spec.yaml", "--out", "after"]);
    assert_eq!(states(&sandbox, "after"), [12; 3]);
}

#[test]
fn auto_repeats_add_times_alone_and_keep_to_their_seconds() {
    // One timed state has no interval, so it is always repeated.
    let sandbox = Sandbox::new(3, "timed_states: 1\nsweep: {topology: [independent, tree]}");
    let once = sandbox.run("once", &[]);
    let brief = sandbox.run("out", &["repeats={auto: 0.000001}"]);
    assert_eq!(
        (brief.decisions(), brief.entries("retiming").len()),
        (once.decisions(), 2)
    );
    assert_eq!(
        sandbox.run("out", &["repeats={auto: 0.000001}"]).entries,
        brief.entries
    );

    let longer = sandbox.run("out", &["repeats={auto: 2}"]);
    assert!(longer.entries.starts_with(&brief.entries));
    let report = sandbox.read("out/report/report.md");
    assert!(
        report.contains("for at most 2 s a model") && !report.contains("Still open"),
        "{report}"
    );
    for wrong in ["0", "often", "{auto: 0}", "{auto: 1, max: 2}"] {
        let (_, stderr) = sandbox.exits(
            2,
            &["run", "spec.yaml", "--set", &format!("repeats={wrong}")],
        );
        assert!(
            stderr.contains("give 1 to 10000, auto, or its seconds"),
            "{stderr}"
        );
    }
}
