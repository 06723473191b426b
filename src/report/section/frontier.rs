//! What each topology buys in latency and costs in drift.

use anyhow::Result;

use crate::metrics::Interval;
use crate::report::chart::{Heading, frontier};
use crate::report::document::{Block, Section};
use crate::report::figure::{
    count, duration, estimate, factor, flip_rate, number, or_missing, percent,
};
use crate::report::findings::{Findings, reference};
use crate::results::Summary;
use crate::spec::Arm;

pub fn section(study: &Findings) -> Result<Option<Section>> {
    if study.summaries.iter().all(|summary| {
        summary.speed.is_none() && summary.cell.topology == study.summaries[0].cell.topology
    }) {
        return Ok(None);
    }
    let mut charts = Vec::new();
    for workload in study.workloads() {
        let points: Vec<_> = workload
            .iter()
            .filter_map(|summary| point(study, summary, reference(&workload)?))
            .collect();
        if !points.is_empty() {
            let heading = Heading::new(
                "frontier",
                charts.len(),
                "Latency against drift",
                study.subject(workload[0], &[]),
            );
            charts.push(frontier::draw(heading, &points, workload[0].noise_floor)?);
        }
    }
    let figures = [
        "Latency",
        "Speedup",
        "Flips",
        "Flip rate",
        "Max drift",
        "Noise floor",
        "Mean JS, bits",
        "Accuracy",
    ];
    let table = study.table("Every cell", figures, |summary| {
        let drift = summary.drift();
        Some([
            or_missing(summary.speed.as_ref(), |speed| duration(speed.p50_ms)),
            or_missing(summary.speedup, |speedup| estimate(speedup, factor)),
            or_missing(drift, |drift| {
                format!("{} of {}", drift.flips, drift.decisions)
            }),
            or_missing(drift, flip_rate),
            or_missing(drift, |drift| number(drift.max_drift)),
            or_missing(summary.noise_floor, number),
            or_missing(drift, |drift| number(drift.js_bits.value)),
            or_missing(summary.quality.as_ref(), |quality| {
                percent(quality.accuracy.value)
            }),
        ])
    });
    let introduction = "Drift is the largest change in any of a decision's probabilities from \
                        independent, which asks each question alone. A flip is a changed answer. \
                        Lower and further left is better.";
    let blocks = stand_ins(study)
        .into_iter()
        .chain(Block::charts(charts))
        .chain(Block::table(table));
    Ok(Section::new("Frontier", introduction, blocks))
}

fn point(
    study: &Findings,
    summary: &Summary,
    reference: &Summary,
) -> Option<frontier::FrontierPoint> {
    let (drift, speedup) = (summary.drift()?, summary.speedup?);
    // This is the cell's own median, unless it was timed on other states or in another sitting than
    // the reference.
    let latency_ms = reference.speed.as_ref()?.p50_ms / speedup.value;
    let changes = match summary.cell.topology {
        Arm::INDEPENDENT => "reference".to_owned(),
        _ if drift.identical().is_some() => "identical".to_owned(),
        _ if summary.has_low_label_mass() => {
            format!("{} flips, low label mass", percent(drift.flip_rate.value))
        }
        _ => format!("{} flips", percent(drift.flip_rate.value)),
    };
    // Pairing takes out the states' own lengths, which the topologies share.
    let at = |bound: f64| latency_ms * speedup.value / bound;
    Some(frontier::FrontierPoint {
        arm: summary.cell.topology,
        name: study.labels.layout(&summary.cell),
        note: format!("{}, {changes}", factor(speedup.value)),
        drift: drift.mean,
        latency_ms,
        latency_bounds: speedup.interval.map(|bounds| Interval {
            low: at(bounds.high),
            high: at(bounds.low),
        }),
    })
}

/// Says so when `tree` stood in for the reference.
fn stand_ins(study: &Findings) -> Option<Block> {
    let references = study
        .summaries
        .iter()
        .filter(|summary| summary.cell.topology == Arm::INDEPENDENT);
    let reference = references
        .filter(|summary| summary.stand_in_states > 0)
        .max_by_key(|s| s.stand_in_states)?;
    Some(Block::Text(format!(
        "With reference: tree, {} of the {} took their reference from tree. That is allowed only \
         where tree drifts by exactly 0 on the other {}, which ran true independent prompts. \
         Tree's own drift and bounds count those alone.",
        reference.stand_in_states,
        count(reference.states, "state"),
        reference.states - reference.stand_in_states,
    )))
}
