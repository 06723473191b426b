//! What each topology buys in latency and costs in drift.

use anyhow::Result;

use crate::metrics::Interval;
use crate::report::chart::Heading;
use crate::report::chart::frontier::{self, Price};
use crate::report::document::{Block, Section};
use crate::report::figure::{
    count, duration, estimate, factor, flip_rate, number, or_missing, percent,
};
use crate::report::findings::{Findings, reference};
use crate::results::{Against, Summary};
use crate::spec::Arm;

pub fn section(study: &Findings) -> Result<Option<Section>> {
    if study.summaries.iter().all(|summary| {
        summary.speed.is_none() && summary.cell.topology == study.summaries[0].cell.topology
    }) {
        return Ok(None);
    }
    let (mut charts, mut fronts) = (Vec::new(), Vec::new());
    let prices: &[(Price, &str, &str)] = match study.has_baseline() {
        true => &[
            (Price::Flips, "frontier", "Latency against changed answers"),
            (
                Price::Errors,
                "frontier-accuracy",
                "Latency against accuracy",
            ),
        ],
        false => &[(Price::Drift, "frontier", "Latency against drift")],
    };
    let mut drawn = 0;
    for workload in study.workloads() {
        let before = charts.len();
        for &(price, stem, title) in prices {
            let points: Vec<_> = workload
                .iter()
                .filter_map(|summary| point(study, price, summary, reference(&workload)?))
                .collect();
            if points.is_empty() {
                continue;
            }
            if drawn == 0 && study.has_baseline() {
                fronts.push(front(title, &points));
            }
            let heading = Heading::new(stem, drawn, title, study.subject(workload[0], &[]));
            let noise_floor = workload[0].noise_floor.filter(|_| price == Price::Drift);
            charts.push(frontier::draw(heading, price, &points, noise_floor)?);
        }
        drawn += usize::from(charts.len() > before);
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
    let table =
        study.table_with_flips("Every cell", Some(Against::Reference), figures, |summary| {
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
    let reference = if study.has_baseline() {
        "the baseline's"
    } else {
        "independent, which asks each question alone"
    };
    let introduction = format!(
        "Drift is the largest change in any of a decision's probabilities from {reference}. A flip is a changed answer. Lower and further left is better."
    );
    let blocks = stand_ins(study)
        .into_iter()
        .chain(Block::charts(charts))
        .chain(fronts)
        .chain(other_loads(study))
        .chain(Block::table(table));
    Ok(Section::new("Frontier", &introduction, blocks))
}

/// Names the points that none beats on both axes.
fn front(title: &str, points: &[frontier::FrontierPoint]) -> Block {
    let mut front = Vec::from_iter(points.iter().filter(|point| point.is_on_front(points)));
    front.sort_by(|a, b| b.latency_ms.total_cmp(&a.latency_ms));
    let names = Vec::from_iter(front.iter().map(|point| point.name.as_str())).join("; ");
    Block::Text(format!(
        "{title}: nothing beats these on both, from the slowest: {names}."
    ))
}

/// Says so when some cells were not timed side by side with the baseline.
fn other_loads(study: &Findings) -> Option<Block> {
    let baseline = study.run.manifest.baseline.as_ref()?;
    let is_apart = |summary: &&Summary| {
        summary.speedup.is_some() && !summary.cell.shares_weights_with(baseline)
    };
    study.summaries.iter().any(is_apart).then(|| {
        Block::Text("Each model and precision runs in its turn, and not side by side with the baseline. If the machine's load changed in between, their speedups are off by more than their ranges say.".to_owned())
    })
}

fn point(
    study: &Findings,
    price: Price,
    summary: &Summary,
    reference: &Summary,
) -> Option<frontier::FrontierPoint> {
    let (drift, speedup) = (summary.drift()?, summary.speedup?);
    // This is the cell's own median, unless it was timed on other states or in another sitting than
    // the reference.
    let latency_ms = reference.speed.as_ref()?.p50_ms / speedup.value;
    let accuracy = summary.quality.as_ref().map(|quality| quality.accuracy);
    let changes = match price {
        Price::Errors => format!("{} right", percent(accuracy?.value)),
        _ if summary.is_reference => if study.has_baseline() {
            "baseline"
        } else {
            "reference"
        }
        .to_owned(),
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
        price: match price {
            Price::Drift => drift.mean,
            Price::Flips => drift.flip_rate,
            Price::Errors => accuracy?.negated().map(|negated| 1.0 + negated),
        },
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
