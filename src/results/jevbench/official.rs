//! `results.jsonl` and `summary.json`, with JevBench's keys.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use super::GradedTask;
use super::figures::{COST_BASIS, Figures, Paraphrases, by, macro_accuracy};
use crate::whole::write_whole;

const PROBS_SOURCE: &str = "native";

pub fn write(rows: &[GradedTask], dataset_hash: &str, folder: &Path) -> Result<()> {
    let mut records = rows.iter().filter_map(record);
    write_whole(&folder.join("results.jsonl"), |file| {
        Ok(records.try_for_each(|record| writeln!(file, "{record}"))?)
    })?;
    let summary = summary(&Vec::from_iter(rows), dataset_hash);
    write_whole(&folder.join("summary.json"), |file| {
        Ok(writeln!(file, "{summary:#}")?)
    })
}

fn record(row: &GradedTask) -> Option<Value> {
    let (task, attempt, valid) = (row.task, row.attempt?, row.valid.as_ref());
    Some(json!({
        "task_id": row.state.id,
        "family": task.family,
        "split": task.split,
        "group": row.state.group,
        "ts": attempt.ts,
        "status": if row.is_failed() { "failed" } else { "ok" },
        "ok": !row.is_failed(),
        "valid": valid.is_some(),
        "correct": if valid.is_some() { row.correct() } else { Some(false) },
        "predicted": row.predicted(),
        "ordinal_ev": row.ordinal_ev(),
        "probs": valid.map(|valid| &valid.probs),
        "probs_as_returned": attempt.answer.as_ref().ok(),
        "strict_valid": valid.is_some_and(|valid| !valid.renormalized),
        "renormalized": valid.is_some_and(|valid| valid.renormalized),
        "probs_source": PROBS_SOURCE,
        "model": attempt.model,
        "error": attempt.answer.as_ref().err(),
        "schema_error": row.schema_error,
        "status_code": attempt.status_code,
        "latency_s": attempt.latency_s,
        "usage": attempt.usage,
        "cost_usd": null,
        "cost_basis": COST_BASIS,
        "reserved_usd": null,
        "charged_usd": null,
        "raw_sha256": attempt.raw_sha256,
        "runtime": attempt.runtime,
    }))
}

fn summary(rows: &[&GradedTask], dataset_hash: &str) -> Value {
    let per = |name: fn(&GradedTask) -> String| -> Value {
        by(rows, name)
            .into_iter()
            .map(|(name, rows)| (name, json!(Figures::of(&rows))))
            .collect()
    };
    let attempts = || rows.iter().filter_map(|row| row.attempt);
    let mut summary = json!(Figures::of(rows));
    for (key, value) in [
        ("version", json!("jevbench-v1")),
        ("macro_accuracy", json!(macro_accuracy(rows))),
        ("per_family", per(|row| row.task.family.clone())),
        ("complete", json!(attempts().count() == rows.len())),
        ("paraphrase_consistency", json!(Paraphrases::of(rows))),
        (
            "model_identities",
            json!(
                attempts()
                    .map(|attempt| &attempt.model)
                    .collect::<BTreeSet<_>>()
            ),
        ),
        (
            "probability_sources",
            attempts().take(1).map(|_| PROBS_SOURCE).collect(),
        ),
        ("splits", per(|row| row.task.split.clone())),
        ("ledger_charged_usd", Value::Null),
        ("dataset_hash", json!(dataset_hash)),
        ("per_tier", per(|row| row.task.tier.to_string())),
        ("per_type", per(|row| row.question.kind.to_string())),
    ] {
        summary[key] = value;
    }
    summary
}
