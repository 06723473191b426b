//! The short table for the terminal.

use crate::report::document::Block;
use crate::report::figure::{duration, factor, number, or_missing, percent};
use crate::report::findings::Findings;

const MAX_ROWS: usize = 24;

pub fn brief(study: &Findings) -> Vec<Block> {
    let figures = [
        "Latency",
        "Speedup",
        "Flips",
        "Max drift",
        "Noise floor",
        "Accuracy",
        "Floor",
        "AUROC",
    ];
    let mut table = study.table("", figures, |summary| {
        let (drift, quality) = (summary.drift(), summary.quality.as_ref());
        Some([
            or_missing(summary.speed.as_ref(), |speed| duration(speed.p50_ms)),
            or_missing(summary.speedup, |speedup| factor(speedup.value)),
            or_missing(drift, |drift| {
                format!("{}/{}", drift.flips, drift.decisions)
            }),
            or_missing(drift, |drift| number(drift.max_drift)),
            or_missing(summary.noise_floor, number),
            or_missing(quality, |quality| percent(quality.accuracy.value)),
            or_missing(quality, |quality| percent(quality.floors.majority)),
            or_missing(
                summary.macro_scores.and_then(|scores| scores.auroc),
                |auroc| number(auroc.value),
            ),
        ])
    });
    let hidden = table.rows.len().saturating_sub(MAX_ROWS);
    table.rows.truncate(MAX_ROWS);
    let rest = (hidden > 0).then(|| {
        Block::Text(format!(
            "... and {hidden} more in summary.csv and the report."
        ))
    });
    (!table.rows.is_empty())
        .then_some(Block::Table(table))
        .into_iter()
        .chain(rest)
        .collect()
}
