//! The key that a run resumes on: a hash of each thing that decides its rows, under a name that
//! messages use.
//!
//! A cell enters it by its [content](Cell::content), with defaults left out, so a new axis changes
//! no stored run's key.

use anyhow::Result;
use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

use super::Manifest;
use crate::dataset::sha256;
use crate::spec::{Arm, Cell};
use crate::topology::Topology;

pub type ResumeKey = IndexMap<String, String>;

/// The parts that change when a study grows.
pub const SPEC: &str = "spec";
pub const MODEL: &str = "model";
pub const PREPARATION: &str = "preparation (its states, or the budget of recheck: auto)";

/// The parts in which the shards of one study may differ.
pub const SHARD: &str = "shard";
pub const MACHINE: &str = "processor, device or thread count";

pub const VERSION: &str = "version of isolab";

pub fn hashed<'a>(parts: impl IntoIterator<Item = (&'a str, Value)>) -> Result<ResumeKey> {
    parts
        .into_iter()
        .map(|(name, part)| Ok((name.to_owned(), sha256(&part)?)))
        .collect()
}

/// The parts in which two runs differ.
pub fn changes<'a>(old: &'a Manifest, new: &'a Manifest) -> Vec<&'a str> {
    let parts: IndexSet<&String> = new.key.keys().chain(old.key.keys()).collect();
    parts
        .into_iter()
        .filter(|part| old.key.get(*part) != new.key.get(*part))
        .map(String::as_str)
        .collect()
}

/// A replay has one cell, so each axis is a part of its own. `wording` is the hash of the one that
/// it was asked in.
pub fn of_replay(manifest: &Manifest, wording: &str, numerics_version: u32) -> Result<ResumeKey> {
    let cell = &manifest.cells[0];
    // With one question these two are the same plan, and under rotations `tree` runs as `trie`.
    let topology = if cell.topology == Arm::Local(Topology::Trie) {
        Arm::TREE
    } else {
        cell.topology
    };
    let mut parts = Cell {
        topology,
        ..cell.clone()
    }
    .content();
    parts.insert("dataset hash", json!(manifest.datasets[0].sha256));
    parts.extend(
        manifest
            .endpoint
            .as_ref()
            .map(|url| ("endpoint", json!(url))),
    );
    parts.extend(
        manifest
            .profile
            .as_ref()
            .map(|profile| ("profile", json!(profile.sha256))),
    );
    if let Some(model) = manifest.models.first() {
        // The fingerprint covers the adapter, wherever that lies.
        parts.remove("adapter");
        parts.insert(MODEL, json!(model.fingerprint));
        parts.insert("wording", json!(wording));
        parts.insert(MACHINE, json!([manifest.hardware.cpu, manifest.backend]));
        parts.insert(VERSION, json!(numerics_version));
    }
    hashed(parts)
}
