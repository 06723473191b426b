//! States with pictures: against transformers, against independent prompts, and as users give them.

mod inputs;
mod parity;
mod sharing;

use std::num::NonZeroU32;
use std::path::Path;

use isolab::decider::{Checkpoint, Decider, Local, Model, Outcome, Settings};
use isolab::decision::{Picture, Request};
use isolab::engine::{Device, Precision};
use isolab::prompt::Readout;
use isolab::topology::Topology;
use serde_json::{Value, json};

use crate::run::sandbox::{ROOT, row};

const MODELS: [&str; 2] = ["smolvlm", "gemma3"];

fn fixture(name: &str) -> String {
    format!("{ROOT}/fixtures/vision/{name}")
}

fn bytes(name: &str) -> Vec<u8> {
    std::fs::read(fixture(&format!("pictures/{name}"))).unwrap()
}

fn picture(name: &str) -> Picture {
    Picture::new(bytes(name)).unwrap()
}

fn load(name: &str, device: Device) -> Model {
    let checkpoint = Checkpoint::open(&fixture(name)).unwrap();
    checkpoint.load(Precision::F32, device).unwrap()
}

fn settings(topology: Topology) -> Settings {
    let mut settings = Settings::default();
    settings.topology = topology;
    settings
}

/// Four questions about `pictures`.
fn about(pictures: &[&str]) -> Request {
    let pictures = pictures.iter().map(|name| picture(name)).collect();
    Request::from_wire(&row(0))
        .unwrap()
        .with_pictures(pictures)
        .unwrap()
}

fn scores(outcome: &Outcome) -> Vec<Vec<f64>> {
    let decisions = outcome.decisions.iter();
    decisions
        .map(|decision| decision.log_scores.clone().unwrap())
        .collect()
}
