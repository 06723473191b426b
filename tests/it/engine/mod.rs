//! The engine and the local deciders, against transformers and against themselves.

mod adapters;
mod ask;
mod checkpoints;
mod files;
mod forests;
mod frozen;
mod oracle;
mod parity;
mod prompts;
mod recurrent;
mod smollm;
mod tokenizers;

use std::path::{Path, PathBuf};

use isolab::decider::{Checkpoint, Decider, Local, Model, Outcome, Settings};
use isolab::decision::Request;
use isolab::engine::{Device, Precision};
use isolab::prompt::Readout;
use isolab::topology::Topology;
use serde_json::{Value, json};

const FAMILIES: [&str; 8] = [
    "llama", "llama3", "smollm3", "qwen2", "qwen3", "qwen3_5", "gemma3", "gemma4",
];
const SHARING: [Topology; 4] = [
    Topology::SharedPrefix,
    Topology::SharedBatch,
    Topology::Tree,
    Topology::Trie,
];
/// Where the tensor path is tested.
pub const TENSORS: Device = if cfg!(feature = "cuda") {
    Device::Cuda
} else {
    Device::CpuTensor
};

fn fixture(name: &str) -> String {
    format!("{}/fixtures/{name}", env!("CARGO_MANIFEST_DIR"))
}

fn read_json(path: impl AsRef<Path>) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

fn load(name: &str, precision: Precision, device: Device) -> Model {
    Checkpoint::open(&fixture(name))
        .unwrap()
        .load(precision, device)
        .unwrap()
}

fn settings(topology: Topology, readout: Readout) -> Settings {
    let mut settings = Settings::default();
    (settings.topology, settings.readout, settings.trace) = (topology, readout, true);
    settings
}

fn decide(model: &Model, topology: Topology, readout: Readout, request: &Request) -> Outcome {
    Local::new(model, settings(topology, readout))
        .decide(request)
        .unwrap()
}

fn drift(one: &Outcome, other: &Outcome) -> f64 {
    let all = |outcome: &Outcome| {
        outcome
            .decisions
            .iter()
            .flat_map(|d| d.distribution.probabilities().to_vec())
            .collect::<Vec<_>>()
    };
    assert_eq!(all(one).len(), all(other).len());
    all(one)
        .iter()
        .zip(all(other))
        .map(|(p, q)| (p - q).abs())
        .fold(0.0, f64::max)
}

fn ticket(state: &str) -> Value {
    json!({"state": state, "questions": {
        "action": {"type": "choice", "instructions": "What next?",
                   "criteria": {"pay": null, "pay_later": "Wait a month", "refund": null}},
        "late": {"type": "noul", "instructions": "Is it late?"},
        "again": {"type": "noul", "instructions": "Is it late?"},
        "mood": {"type": "score", "instructions": "How upset are they?", "criteria": ["calm", "annoyed", "furious"]},
    }})
}

fn request(state: &str) -> Request {
    Request::from_wire(&ticket(state)).unwrap()
}

/// A copy of a tiny model whose `config.json` is `edit` of the file called `config`.
fn edited(family: &str, config: &str, edit: impl FnOnce(&mut Value)) -> tempfile::TempDir {
    let (from, to) = (
        PathBuf::from(fixture(&format!("tiny/{family}"))),
        tempfile::tempdir().unwrap(),
    );
    for file in from.read_dir().unwrap().map(Result::unwrap) {
        std::fs::copy(file.path(), to.path().join(file.file_name())).unwrap();
    }
    let mut config = read_json(from.join(config));
    edit(&mut config);
    std::fs::write(to.path().join("config.json"), config.to_string()).unwrap();
    to
}
