//! Run folders written by hand, so that tables, reports and gates are tested on known answers with
//! no model.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};
use tempfile::TempDir;

pub const TOPOLOGIES: [&str; 8] = [
    "independent",
    "shared-prefix",
    "shared-batch",
    "tree",
    "trie",
    "sheet",
    "sheet-batch",
    "chain",
];

/// Gives the journal's `scores` for a cell, a state and a question.
pub type Scores = fn(&Value, usize, usize) -> Value;

/// A run to write. Question `q` is a noul, a choice or a score as `q % 3` is 0, 1 or 2.
pub struct Synthetic {
    pub cells: Vec<Value>,
    pub states: usize,
    pub timed_states: usize,
    pub gate: Value,
    pub scores: Scores,
    /// Added to every state's id and text, and to every question's text and a choice's options.
    pub text: &'static str,
    pub labelled: bool,
    pub label_mass: f64,
    /// As under `reference: tree`.
    pub stand_ins: bool,
    pub noise_floor: Option<f64>,
}

/// A cell of `topology` with the other axes at rest, but for `axes`.
pub fn cell(topology: &str, axes: Value) -> Value {
    let mut cell = json!({
        "model": "owner/model", "precision": "f32", "topology": topology, "size": null,
        "pointer": topology.starts_with("sheet").then_some("{n}."), "questions": 4, "state_tokens": "native",
        "evidence": null, "option_order": "original", "question_order": "original", "distractors": "none",
        "readout": "names", "wording": "default", "temperature": 1.0,
    });
    cell.as_object_mut()
        .unwrap()
        .extend(axes.as_object().unwrap().clone());
    cell
}

pub fn cells(topologies: &[&str]) -> Vec<Value> {
    topologies
        .iter()
        .map(|topology| cell(topology, json!({})))
        .collect()
}

/// 200 cells: ten arms at five question counts, two lengths and two option orders.
pub fn wide_sweep() -> Vec<Value> {
    let arms = TOPOLOGIES.map(|topology| (topology, None)).into_iter();
    let arms: Vec<_> = arms
        .chain([("sheet-batch", Some(1)), ("generate", None)])
        .collect();
    let mut cells = Vec::new();
    for (tokens, evidence) in [(json!("native"), None), (json!(2048), Some("end"))] {
        for (questions, order) in [2, 4, 8, 12, 16]
            .into_iter()
            .flat_map(|n| [(n, "original"), (n, "reversed")])
        {
            let axes = |size| {
                json!({
                    "size": size, "questions": questions, "state_tokens": tokens, "evidence": evidence,
                    "option_order": order,
                })
            };
            cells.extend(
                arms.iter()
                    .map(|&(topology, size)| cell(topology, axes(size))),
            );
        }
    }
    cells
}

fn options(question: usize) -> usize {
    2 + question % 3
}

pub fn expected(state: usize, question: usize) -> usize {
    (state + question) % options(question)
}

/// Scores that put `confidence` on the expected option and the rest on the next one.
pub fn leaning(confidence: f64, state: usize, question: usize) -> Value {
    let mut probabilities = vec![0.0; options(question)];
    probabilities[expected(state, question)] = confidence;
    probabilities[expected(state + 1, question)] = 1.0 - confidence;
    json!({"probabilities": probabilities})
}

/// A fair model. Isolated topologies equal the reference, and the others stray further with each
/// companion.
pub fn plausible(cell: &Value, state: usize, question: usize) -> Value {
    let noise = |cause: u64, size: f64| {
        let mut random =
            ChaCha8Rng::seed_from_u64(cause << 48 | (state as u64) << 16 | question as u64);
        (0..options(question)).map(move |_| size * random.random_range(-1.0..1.0))
    };
    let companions = cell["size"]
        .as_f64()
        .or(cell["questions"].as_f64())
        .unwrap()
        .ln();
    let leak = match cell["topology"].as_str().unwrap() {
        "sheet" | "sheet-batch" => noise(1, 0.3 + 0.4 * companions),
        "chain" => noise(2, 0.15 * (question as f64).sqrt()),
        "generate" if (state + question).is_multiple_of(23) => return json!("unparsed"),
        "generate" => noise(3, 9.0 * f64::from(question.is_multiple_of(7))),
        _ => noise(0, 0.0),
    };
    let order = noise(4, f64::from(cell["option_order"] != "original"));
    let scores = noise(5, 2.0).zip(leak).zip(order).enumerate();
    let scores = scores.map(|(option, ((a, b), c))| {
        a + b + c + 2.0 * f64::from(option == expected(state, question))
    });
    json!({"log": scores.collect::<Vec<_>>()})
}

impl Synthetic {
    pub fn new(cells: Vec<Value>, states: usize) -> Self {
        Self {
            cells,
            states,
            timed_states: states,
            gate: json!({}),
            scores: plausible,
            text: "",
            labelled: true,
            label_mass: 0.9,
            stand_ins: false,
            noise_floor: None,
        }
    }

    pub fn write(&self) -> Written {
        let parent = TempDir::new().unwrap();
        let run = parent.path().join("run");
        self.write_to(&run);
        Written {
            run,
            _parent: parent,
        }
    }

    pub fn write_to(&self, folder: &Path) {
        fs::create_dir_all(folder).unwrap();
        fs::write(folder.join("manifest.json"), self.manifest().to_string()).unwrap();
        let load = json!({"load": {
            "model": "owner/model", "precision": "f32", "load_ms": 900.0, "first_request_ms": 350.0,
            "weight_bytes": 720_000_000, "noise_floor": self.noise_floor,
        }});
        let requests = (0..self.states)
            .flat_map(|state| (0..self.cells.len()).map(move |id| self.request(id, state)));
        let mut journal = BufWriter::new(File::create(folder.join("journal.jsonl")).unwrap());
        for entry in (0..self.states)
            .map(|state| self.state(state))
            .chain([load])
            .chain(requests)
        {
            writeln!(journal, "{entry}").unwrap();
        }
        journal.flush().unwrap();
    }

    fn manifest(&self) -> Value {
        let hash = "0123456789abcdef".repeat(4);
        let fingerprint = json!({"weights": hash, "config": hash, "tokenizer": hash, "template": hash, "date": "2001-02-03"});
        json!({
            "format": 1, "name": "synthetic", "command": "isolab run synthetic.yaml",
            "spec": {"name": "synthetic", "states": self.states, "gate": self.gate}, "seed": 0, "states": self.states,
            "timed_states": self.timed_states, "repeats": 1, "gate": self.gate, "cells": self.cells,
            "models": [{"name": "owner/model", "revision": null, "fingerprint": fingerprint}],
            "datasets": [{"name": "synthetic.jsonl", "sha256": hash, "rows": self.states}],
            "hardware": {"cpu": "none", "cores": 2, "memory_bytes": 8_000_000_000_u64, "os": "linux x86_64"},
            "backend": {"device": "cpu", "kernels": "plain", "threads": 2}, "self_test": null,
            "build": "0.1.0", "key": {},
        })
    }

    fn state(&self, state: usize) -> Value {
        let text = self.text;
        let question = |question: usize| {
            let (kind, options) = match question % 3 {
                0 => ("noul", json!(["yes", "no"])),
                1 => (
                    "choice",
                    json!(["oak", "elm", "ash"].map(|name| format!("{text}{name}"))),
                ),
                _ => ("score", json!(["0", "1", "2", "3"])),
            };
            let expected = self.labelled.then(|| expected(state, question));
            json!({
                "id": format!("q{question}"), "kind": kind, "options": options, "expected": expected,
                "text": format!("{text}Which is it?"), "sha256": format!("hash of q{question}"),
            })
        };
        let most = self
            .cells
            .iter()
            .map(|cell| cell["questions"].as_u64().unwrap() as usize)
            .max()
            .unwrap();
        json!({"state": {
            "state": state, "id": format!("{text}s{state}"), "sha256": format!("hash of s{state}"),
            "text": format!("{text}The build failed.\nIt is number {state}."),
            "questions": (0..most).map(question).collect::<Vec<_>>(),
        }})
    }

    /// A state has 100 tokens and 10 more for each one before it, and a question has 20. A token
    /// takes 1 ms.
    fn request(&self, id: usize, state: usize) -> Value {
        let cell = &self.cells[id];
        let (topology, questions) = (
            cell["topology"].as_str().unwrap(),
            cell["questions"].as_u64().unwrap() as usize,
        );
        let length = cell["state_tokens"]
            .as_u64()
            .map_or(100 + 10 * (state % 50), |tokens| tokens as usize);
        let (prefix, each, overhead) = match topology {
            "independent" => (length * questions, 20, 0),
            "generate" => (length, 20, 30),
            "shared-prefix" => (length, 20, 8),
            "shared-batch" | "chain" => (length, 20, 1),
            "sheet" => (length, 12, 6),
            "sheet-batch" if cell["size"].is_null() => (length, 12, 0),
            "sheet-batch" => (length, 24, 0),
            _ => (length, 20, 0),
        };
        let phases = |prefix: usize| {
            let (tokens, branches_ms) =
                (prefix + each * questions, (each + overhead) * questions - 3);
            json!({"tokens": tokens, "tokenize_ms": 1, "state_ms": prefix, "branches_ms": branches_ms, "readout_ms": 2})
        };
        let is_timed = state < self.timed_states;
        let timing = is_timed.then(|| {
            let cached = (topology != "independent").then(|| phases(0));
            json!({
                "questions": questions, "cold": phases(prefix), "cached": cached, "kv_bytes": 40_000 * length,
                "resident_bytes": 900_000_000,
            })
        });
        let answer = |q| {
            json!({
                "question": q, "place": q, "scores": (self.scores)(cell, state, q), "label_mass": self.label_mass,
            })
        };
        json!({"measurement": {
            "cells": [id], "state": state, "repeat": 0, "answers": (0..questions).map(answer).collect::<Vec<_>>(),
            "timing": timing, "stand_in": self.stand_ins && !is_timed && ["independent", "tree"].contains(&topology),
        }})
    }
}

/// A run in a temporary folder.
pub struct Written {
    pub run: PathBuf,
    _parent: TempDir,
}

/// What a command did.
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// Runs `isolab COMMAND RUN ARGS...` in the run's parent folder.
pub fn isolab(command: &str, run: &Path, args: &[&str]) -> Ran {
    let mut isolab = Command::new(env!("CARGO_BIN_EXE_isolab"));
    let output = isolab
        .current_dir(run.parent().unwrap())
        .arg(command)
        .arg(run)
        .args(args)
        .output()
        .unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran {
        code: output.status.code().unwrap(),
        stdout: text(output.stdout),
        stderr: text(output.stderr),
    }
}

impl Written {
    /// Builds the tables and the report, and gives the terminal's summary.
    pub fn report(&self) -> String {
        let ran = isolab("report", &self.run, &[]);
        assert_eq!(ran.code, 0, "{}", ran.stderr);
        ran.stdout
    }

    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.run.join(file)).unwrap()
    }

    pub fn edit_journal(&self, edit: impl FnOnce(&mut Vec<String>)) {
        let mut lines = self
            .read("journal.jsonl")
            .lines()
            .map(String::from)
            .collect();
        edit(&mut lines);
        fs::write(self.run.join("journal.jsonl"), lines.join("\n") + "\n").unwrap();
    }
}

/// A CSV file's row, by column.
pub struct Row(std::collections::HashMap<String, String>);

pub fn rows(path: &Path) -> Vec<Row> {
    csv::Reader::from_path(path)
        .unwrap()
        .deserialize()
        .map(|row| Row(row.unwrap()))
        .collect()
}

impl Row {
    pub fn text(&self, column: &str) -> &str {
        &self.0[column]
    }

    /// Each column holds its figure, or is null for `None`.
    #[track_caller]
    pub fn assert(&self, figures: &[(&str, Option<f64>)]) {
        for &(column, expected) in figures {
            let found = Some(self.text(column))
                .filter(|text| !text.is_empty())
                .map(|text| text.parse::<f64>().unwrap());
            let agree = found
                .zip(expected)
                .map_or(found == expected, |(a, b)| (a - b).abs() < 1e-12);
            assert!(agree, "{column} is {found:?}, not {expected:?}");
        }
    }
}
