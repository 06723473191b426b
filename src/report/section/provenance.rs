//! What was run, on what, and how to run it again.

use anyhow::Result;
use indexmap::IndexSet;

use crate::record::{Manifest, Responder};
use crate::report::document::{Block, Section, Table};
use crate::report::figure::{bytes, count, number};
use crate::results::Run;

pub fn section(run: &Run) -> Result<Option<Section>> {
    let manifest = &run.manifest;
    let mut facts = facts("Hardware and hashes", manifest);
    for Responder { asked, named } in &run.responders {
        facts.push(
            None,
            [
                "Answered by".to_owned(),
                format!("{named}, when asked for {asked}"),
            ],
        );
    }
    let blocks = [
        Block::Verbatim(crate::spec::to_yaml(&manifest.spec)?),
        Block::Table(facts),
        Block::Text("To repeat the run:".to_owned()),
        Block::Verbatim(manifest.command.clone()),
    ];
    Ok(Section::new(
        "Provenance",
        "The spec, with its defaults filled in:",
        blocks,
    ))
}

/// The machine, the build, and the SHA-256 of everything that was read.
pub fn facts(caption: &str, manifest: &Manifest) -> Table {
    let Manifest {
        hardware, backend, ..
    } = manifest;
    let mut table = Table::new(caption, &["Item", "Value"], &[]);
    let mut fact = |item: &str, value: &str| table.push(None, [item.to_owned(), value.to_owned()]);
    let memory = bytes(hardware.memory_bytes as f64);
    fact(
        if manifest.capabilities().has_model {
            "Machine"
        } else {
            "Client"
        },
        &format!(
            "{}, {}, {memory}, {}",
            hardware.cpu,
            count(hardware.cores, "core"),
            hardware.os
        ),
    );
    match &manifest.endpoint {
        Some(endpoint) if manifest.api.is_engine() => {
            fact("Server", &format!("{endpoint}, asked as {}", manifest.api))
        }
        Some(endpoint) => fact("Server", endpoint),
        None => fact(
            "Device",
            &format!(
                "{}, {} kernels, {}",
                backend.name(),
                backend.kernels,
                count(backend.threads, "thread")
            ),
        ),
    }
    if let Some(merged) = &manifest.merged {
        let machines =
            IndexSet::<_>::from_iter(merged.hardware.iter().map(|machine| machine.cpu.as_str()));
        fact(
            "Merged from",
            &format!(
                "{} on {}",
                count(merged.hardware.len(), "shard"),
                Vec::from_iter(machines).join("; ")
            ),
        );
    }
    for (family, error) in manifest.self_test.iter().flat_map(|test| &test.errors) {
        fact(
            "Self-test",
            &format!("{family}: largest logit error {}", number(*error)),
        );
    }
    fact("isolab", &manifest.build);
    for model in &manifest.models {
        let revision = model
            .revision
            .as_ref()
            .map_or(String::new(), |revision| format!(" at {revision}"));
        fact("Model", &format!("{}{revision}", model.name));
        model
            .adapter
            .iter()
            .for_each(|adapter| fact("Adapter", adapter));
        if manifest.capabilities().has_model {
            fact("Weights SHA-256", &model.fingerprint.weights);
            fact("Config SHA-256", &model.fingerprint.config);
        }
        model
            .fingerprint
            .vision
            .iter()
            .for_each(|hash| fact("Vision SHA-256", hash));
        fact("Tokenizer SHA-256", &model.fingerprint.tokenizer);
        fact("Template SHA-256", &model.fingerprint.template);
        fact("Template's date", &model.fingerprint.date);
    }
    if let Some(profile) = &manifest.profile {
        fact("Profile", &profile.name);
        fact("Profile SHA-256", &profile.sha256);
    }
    for dataset in &manifest.datasets {
        fact(
            "Dataset",
            &format!("{}, {}", dataset.name, count(dataset.rows, "row")),
        );
        if dataset.empty_states > 0 {
            fact(
                "Left out",
                &format!(
                    "{} with an empty state",
                    count(dataset.empty_states, "more row")
                ),
            );
        }
        fact("Rows SHA-256", &dataset.sha256);
    }
    table
}
