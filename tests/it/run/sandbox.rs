//! A temporary folder with a model, a dataset and a spec, and a plain reading of the runs made in
//! it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

pub struct Sandbox(tempfile::TempDir);

impl Sandbox {
    /// Holds `model/`, `data.jsonl` with `states` rows of four questions, and `spec.yaml`, which
    /// ends with `keys`.
    pub fn new(states: usize, keys: &str) -> Self {
        let sandbox = Self(tempfile::tempdir().unwrap());
        sandbox.copy(&Path::new(ROOT).join("fixtures/tiny/llama"), "model");
        sandbox.write(
            "data.jsonl",
            (0..states)
                .map(|n| format!("{}\n", row(n)))
                .collect::<String>(),
        );
        sandbox.write(
            "spec.yaml",
            format!("model: ./model\ndataset: data.jsonl\ndevice: cpu\n{keys}\n"),
        );
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Copies a folder, and all that is in it, to `name`.
    pub fn copy(&self, from: &Path, name: &str) {
        fs::create_dir_all(self.path(name)).unwrap();
        for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
            let to = format!("{name}/{}", entry.file_name().display());
            if entry.path().is_dir() {
                self.copy(&entry.path(), &to)
            } else {
                self.write(&to, fs::read(entry.path()).unwrap())
            }
        }
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_isolab"));
        command
            .args(args)
            .current_dir(&self.0)
            .env("HF_HUB_OFFLINE", "1");
        command
    }

    /// The stdout and stderr of a command that must end with `code`.
    pub fn exits(&self, code: i32, args: &[&str]) -> (String, String) {
        let output = self.command(args).output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(
            output.status.code(),
            Some(code),
            "isolab {args:?}\n{stdout}\n{stderr}"
        );
        (stdout, stderr)
    }

    /// Runs the spec into `out`, with each of `sets` as a `--set`.
    pub fn run(&self, out: &str, sets: &[&str]) -> Run {
        let sets = sets.iter().flat_map(|set| ["--set", set]);
        self.exits(
            0,
            &Vec::from_iter(["run", "spec.yaml", "--out", out].into_iter().chain(sets)),
        );
        self.open(out)
    }

    /// What a run's tables say, apart from timings: each summary row, and the bytes of its
    /// decisions.
    pub fn findings(&self, folder: &str) -> (Vec<BTreeMap<String, String>>, Vec<u8>) {
        let is_timing = |column: &str| {
            ["_ms", "speedup", "per_second", "resident", "timing_noise"]
                .iter()
                .any(|part| column.contains(part))
        };
        let mut table =
            csv::Reader::from_path(self.path(&format!("{folder}/summary.csv"))).unwrap();
        let mut rows: Vec<BTreeMap<String, String>> =
            table.deserialize().map(Result::unwrap).collect();
        rows.iter_mut()
            .for_each(|row| row.retain(|column, _| !is_timing(column)));
        (
            rows,
            fs::read(self.path(&format!("{folder}/decisions.parquet"))).unwrap(),
        )
    }

    #[track_caller]
    pub fn assert_same_findings(&self, one: &str, other: &str) {
        let (one, other) = (self.findings(one), self.findings(other));
        assert_eq!(one.0, other.0);
        assert!(one.1 == other.1, "the decisions differ");
    }

    pub fn open(&self, folder: &str) -> Run {
        let journal = self.read(&format!("{folder}/journal.jsonl"));
        Run {
            manifest: serde_json::from_str(&self.read(&format!("{folder}/manifest.json"))).unwrap(),
            entries: journal
                .lines()
                .map(|line| serde_json::from_str(line).unwrap())
                .collect(),
        }
    }
}

pub fn row(n: usize) -> Value {
    json!({
        "id": format!("s{n}"),
        "state": format!("Plot {n} has an old oak by the gate."),
        "questions": {
            "tree": {"type": "choice", "instructions": "Which tree?", "criteria": {"oak": null, "elm": null, "ash": null}},
            "gate": {"type": "noul", "instructions": "Is there a gate?"},
            "age": {"type": "score", "instructions": "How old?", "criteria": ["young", "grown", "old"]},
            "pond": {"type": "noul", "instructions": "Is there a pond?"},
        },
        "expected": {"tree": "oak", "gate": true, "age": 2},
    })
}

pub struct Run {
    pub manifest: Value,
    pub entries: Vec<Value>,
}

impl Run {
    pub fn entries(&self, kind: &str) -> Vec<&Value> {
        self.entries
            .iter()
            .filter_map(|entry| entry.get(kind))
            .collect()
    }

    /// The measurements of the cells that have the values in `axes`.
    pub fn measurements(&self, axes: Value) -> Vec<&Value> {
        let matches = |id: &Value| {
            let cell = &self.manifest["cells"][id.as_u64().unwrap() as usize];
            axes.as_object()
                .unwrap()
                .iter()
                .all(|(axis, value)| cell[axis] == *value)
        };
        let mut measurements = self.entries("measurement");
        measurements
            .retain(|measurement| measurement["cells"].as_array().unwrap().iter().any(matches));
        assert!(!measurements.is_empty(), "nothing was measured at {axes}");
        measurements
    }

    /// One cell's log-scores by state and question.
    pub fn scores(&self, axes: Value) -> BTreeMap<(u64, u64), Vec<f64>> {
        let mut scores = BTreeMap::new();
        for measurement in self.measurements(axes) {
            for answer in measurement["answers"].as_array().unwrap() {
                let key = (
                    measurement["state"].as_u64().unwrap(),
                    answer["question"].as_u64().unwrap(),
                );
                let repeated = scores.insert(
                    key,
                    serde_json::from_value(answer["scores"]["log"].clone()).unwrap(),
                );
                assert!(repeated.is_none(), "{key:?} was answered twice");
            }
        }
        scores
    }

    /// Every request's cells, state, repeat and answers, in a fixed order.
    pub fn decisions(&self) -> Vec<String> {
        let decided = |line: &&Value| {
            json!([
                line["cells"],
                line["state"],
                line["repeat"],
                line["answers"]
            ])
            .to_string()
        };
        let mut decisions: Vec<String> = self.entries("measurement").iter().map(decided).collect();
        decisions.sort();
        decisions
    }
}
