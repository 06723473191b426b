//! A study that is split over machines, or killed again and again, makes the decisions of a whole
//! one.

use std::process::Stdio;
use std::time::{Duration, Instant};

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

use super::sandbox::Sandbox;

const SPEC: &str = "timed_states: 2\nrepeats: 2\nreference: tree\nsweep: {topology: [independent, \
                    tree, chain], questions: [2, 4], temperature: [1, 2]}";

fn shard(sandbox: &Sandbox, part: &str, out: &str) {
    sandbox.exits(0, &["run", "spec.yaml", "--shard", part, "--out", out]);
}

fn three_shards() -> Sandbox {
    let sandbox = Sandbox::new(5, SPEC);
    [("1/3", "a"), ("2/3", "b"), ("3/3", "c")]
        .into_iter()
        .for_each(|(part, out)| shard(&sandbox, part, out));
    sandbox
}

fn bytes(sandbox: &Sandbox, file: &str) -> Vec<u8> {
    std::fs::read(sandbox.path(file)).unwrap()
}

#[test]
fn three_shards_merged_equal_the_whole_run_bit_for_bit() {
    let sandbox = three_shards();
    let states = |out| {
        Vec::from_iter(
            sandbox
                .open(out)
                .scores(json!({"topology": "chain", "questions": 4}))
                .into_keys()
                .map(|key| key.0),
        )
    };
    assert_eq!(
        ["a", "b", "c"].map(states),
        [
            [[0; 4], [3; 4]].concat(),
            [[1; 4], [4; 4]].concat(),
            vec![2; 4]
        ]
    );
    let whole = sandbox.run("whole", &[]).decisions();
    // A second merge, as when a job is submitted again, changes nothing.
    for _ in 0..2 {
        sandbox.exits(0, &["merge", "c", "a", "b", "--out", "all"]);
        assert_eq!(sandbox.open("all").decisions(), whole);
        assert_eq!(
            bytes(&sandbox, "all/decisions.parquet"),
            bytes(&sandbox, "whole/decisions.parquet")
        );
    }
    sandbox.exits(0, &["check", "all", "--budget", "tree.max_drift=0"]);
    let (stdout, _) = sandbox.exits(3, &["check", "a", "--budget", "tree.max_drift=0"]);
    assert!(stdout.contains("only shard 1/3"), "{stdout}");
}

#[test]
fn a_merge_names_what_is_missing_repeated_unfinished_or_foreign_and_writes_nothing() {
    let sandbox = three_shards();
    let refuses = |folders: &[&str], why: &str| {
        let (_, stderr) = sandbox.exits(2, &[&["merge", "--out", "all"], folders].concat());
        assert!(stderr.contains(why), "{stderr}");
        assert!(!sandbox.path("all").exists());
    };
    refuses(&["a", "c"], "shard 2/3 is missing");
    refuses(&["b"], "shards 1/3, 3/3 are missing");
    refuses(&["a", "b", "b", "c"], "shard 2/3 is given twice");
    shard(&sandbox, "2/2", "half");
    refuses(&["a", "half"], "same N");
    sandbox.exits(
        0,
        &[
            "run",
            "spec.yaml",
            "--shard",
            "3/3",
            "--out",
            "other",
            "--set",
            "seed=1",
        ],
    );
    refuses(&["a", "b", "other"], "they differ in spec");
    sandbox.exits(
        0,
        &[
            "run",
            "spec.yaml",
            "--shard",
            "3/3",
            "--out",
            "refolded",
            "--set",
            "folds=2",
        ],
    );
    refuses(&["a", "b", "refolded"], "they differ in folds");
    sandbox.run("whole", &["states=2"]);
    refuses(&["whole"], "is no shard");
    let journal = sandbox.read("b/journal.jsonl");
    sandbox.write("b/journal.jsonl", journal.trim_end());
    refuses(&["a", "b", "c"], "shard 2/3 in b is unfinished");
}

#[test]
fn times_from_other_hardware_are_never_pooled() {
    let sandbox = Sandbox::new(3, "sweep: {topology: [independent, tree]}");
    for (part, out, threads) in [("1/3", "a", "1"), ("2/3", "b", "2"), ("3/3", "c", "2")] {
        let mut run = sandbox.command(&["run", "spec.yaml", "--shard", part, "--out", out]);
        assert!(
            run.env("RAYON_NUM_THREADS", threads)
                .output()
                .unwrap()
                .status
                .success()
        );
    }
    let (stdout, _) = sandbox.exits(0, &["merge", "a", "b", "c", "--out", "all"]);
    assert!(stdout.contains("other hardware"), "{stdout}");
    let run = sandbox.open("all");
    let timed = |row: &&Value| (row["state"].as_u64().unwrap(), !row["timing"].is_null());
    assert_eq!(
        Vec::from_iter(
            run.measurements(json!({"topology": "tree"}))
                .iter()
                .map(timed)
        ),
        [(0, false), (1, true), (2, true)]
    );
    assert_eq!(run.manifest["backend"]["threads"], 2);
}

#[test]
fn a_shard_that_cannot_exist_is_refused() {
    let sandbox = Sandbox::new(2, "");
    for (part, why) in [
        ("0/2", "I from 1 to N"),
        ("3/2", "I from 1 to N"),
        ("2", "I/N"),
        ("1/3", "use fewer shards"),
    ] {
        let (_, stderr) = sandbox.exits(2, &["run", "spec.yaml", "--shard", part]);
        assert!(stderr.contains(why), "{stderr}");
    }
}

/// The clock only spreads the kills over the run. Wherever they fall, the outcome must be the same.
#[test]
fn a_run_killed_at_twenty_random_moments_equals_a_whole_one() {
    let sandbox = Sandbox::new(12, SPEC);
    let started = Instant::now();
    let whole = sandbox.run("whole", &[]).decisions();
    let (span, mut random) = (started.elapsed(), ChaCha8Rng::seed_from_u64(0));
    let written =
        || std::fs::metadata(sandbox.path("out/journal.jsonl")).map_or(0, |file| file.len());
    for kill in 0..20 {
        let (mut run, before) = (
            sandbox.command(&["run", "spec.yaml", "--out", "out"]),
            written(),
        );
        let mut child = run
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        // Most wait for a new row, or they would all fall in the start-up.
        while kill % 4 != 0 && written() == before && child.try_wait().unwrap().is_none() {
            std::thread::sleep(Duration::from_millis(1));
        }
        std::thread::sleep(span.mul_f64(random.random_range(0.0..0.04)));
        child.kill().unwrap();
        assert_ne!(child.wait().unwrap().code(), Some(2), "a resume failed");
    }
    assert_eq!(sandbox.run("out", &[]).decisions(), whole);
    assert_eq!(
        bytes(&sandbox, "out/decisions.parquet"),
        bytes(&sandbox, "whole/decisions.parquet")
    );
}
