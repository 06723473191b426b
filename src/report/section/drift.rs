//! Where drift comes from: the request's size, a question's type and place, and a sheet's wording
//! and companions.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use crate::decision::Kind;
use crate::report::chart::curves::{self, Curve, Point};
use crate::report::chart::{Chart, Heading, heat_map};
use crate::report::document::{Block, Section, Table};
use crate::report::figure::{estimate, number, or_missing, percent, points};
use crate::report::findings::{Findings, Group};
use crate::results::{Against, Drift, Pair, Summary};
use crate::spec::Axis;

pub fn section(study: &Findings) -> Result<Option<Section>> {
    let charts = [
        Block::charts(heat_maps(study)?),
        Block::charts(places(study)?),
    ]
    .into_iter()
    .flatten();
    let tables = [types(study), directions(study), sheets(study)]
        .into_iter()
        .flat_map(Block::table);
    let introduction = "Cells that did not drift at all are left out.";
    Ok(Section::new(
        "Where drift comes from",
        introduction,
        charts.chain(tables),
    ))
}

/// The cell's drift, if it has any.
fn moved(summary: &Summary) -> Option<&Drift> {
    summary.drift().filter(|drift| drift.max_drift > 0.0)
}

fn pairs<'a>(study: &Findings<'a>, summary: &Summary) -> impl Iterator<Item = Pair<'a>> + use<'a> {
    study
        .run
        .pairing(summary.id, Against::Reference)
        .into_iter()
        .flat_map(|pairing| pairing.pairs())
}

pub fn flips_and_drift(drift: &Drift) -> String {
    format!(
        "{} · {}",
        percent(drift.flip_rate.value),
        number(drift.mean.value)
    )
}

fn heat_maps(study: &Findings) -> Result<Vec<Chart>> {
    const SPREAD: [Axis; 2] = [Axis::Questions, Axis::StateTokens];
    let darkest = study
        .summaries
        .iter()
        .filter_map(|s| moved(s))
        .map(|drift| drift.mean.value)
        .fold(0.0, f64::max);
    let mut charts = Vec::new();
    for cells in study
        .groups(&[Axis::Questions, Axis::StateTokens, Axis::Evidence])
        .iter()
        .flat_map(by_evidence)
    {
        if cells.len() == 1 || cells.iter().all(|summary| moved(summary).is_none()) {
            continue;
        }
        let counts: BTreeSet<_> = cells.iter().map(|summary| summary.cell.questions).collect();
        let lengths = Vec::from_iter(
            cells
                .iter()
                .map(|summary| summary.cell.state_tokens)
                .collect::<BTreeSet<_>>(),
        );
        let drift = |questions, length| {
            let found = cells
                .iter()
                .find(|s| s.cell.questions == questions && s.cell.state_tokens == length);
            Some(found?.drift()?.mean.value)
        };
        let named = cells
            .iter()
            .find(|summary| summary.cell.evidence.is_some())
            .unwrap_or(&cells[0]);
        for lengths in lengths.chunks(heat_map::MAX_COLUMNS) {
            let row = |&count: &Option<usize>| {
                let name = count.map_or("all".to_owned(), |count| count.to_string());
                (
                    name,
                    lengths.iter().map(|&length| drift(count, length)).collect(),
                )
            };
            let grid = heat_map::HeatMap {
                arm: named.cell.topology,
                lengths: lengths.iter().map(ToString::to_string).collect(),
                rows: counts.iter().map(row).collect(),
            };
            let subject = format!(
                "{}: {}",
                study.labels.layout(&named.cell),
                study.subject(named, &SPREAD)
            );
            let heading = Heading::new(
                "heat-map",
                charts.len(),
                "Mean drift by request size",
                subject,
            );
            charts.push(heat_map::draw(heading, &grid, darkest)?);
        }
    }
    Ok(charts)
}

/// One group per position of the evidence. A state at its native length has none, and belongs to
/// them all.
fn by_evidence<'a>(cells: &Group<'a>) -> Vec<Group<'a>> {
    let positions: BTreeSet<_> = cells
        .iter()
        .filter_map(|summary| summary.cell.evidence)
        .collect();
    let at = |position| {
        cells
            .iter()
            .copied()
            .filter(|s| s.cell.evidence.is_none_or(|e| e == position))
            .collect()
    };
    if positions.is_empty() {
        vec![cells.clone()]
    } else {
        positions.into_iter().map(at).collect()
    }
}

fn places(study: &Findings) -> Result<Vec<Chart>> {
    let curve = |summary: &&Summary| {
        let arm = summary.cell.topology;
        moved(summary).filter(|_| arm.mixes_questions())?;
        let mut by_place = BTreeMap::<usize, Vec<Pair>>::new();
        for pair in pairs(study, summary) {
            let place = summary
                .cell
                .size
                .map_or(pair.decided.place, |size| pair.decided.place % size);
            by_place.entry(place).or_default().push(pair);
        }
        let points = by_place.into_iter().filter_map(|(place, pairs)| {
            let mean = Drift::of(pairs)?.mean;
            Some(Point {
                x: (place + 1) as f64,
                y: mean.value,
                bounds: mean.interval,
            })
        });
        Some(Curve {
            arm,
            name: study.labels.layout(&summary.cell),
            points: points.collect(),
        })
    };
    let mut charts = Vec::new();
    for workload in study.largest_workloads() {
        let curves: Vec<Curve> = workload.iter().filter_map(curve).collect();
        if curves.iter().any(|curve| curve.points.len() > 1) {
            let title = "Drift by place on the sheet or in the chain";
            charts.push(curves::places(
                Heading::new(
                    "place",
                    charts.len(),
                    title,
                    study.subject(workload[0], &[]),
                ),
                &curves,
            )?);
        }
    }
    Ok(charts)
}

fn types(study: &Findings) -> Table {
    let kinds = [Kind::Choice, Kind::Score, Kind::Noul];
    study.table(
        "By question type: flip rate · mean drift",
        ["choice", "score", "noul", "Levels a score moved"],
        |summary| {
            let score_drift = or_missing(moved(summary)?.score, number);
            let [choice, score, noul] = kinds.map(|kind| {
                let drift =
                    Drift::of(pairs(study, summary).filter(|pair| pair.question.kind == kind));
                or_missing(drift.as_ref(), flips_and_drift)
            });
            Some([choice, score, noul, score_drift])
        },
    )
}

fn directions(study: &Findings) -> Table {
    let figures = [
        "Flips",
        "Right to wrong",
        "Wrong to right",
        "Accuracy lost, points",
        "Reference's median margin",
    ];
    study.table_with_flips(
        "Which way answers flipped",
        Some(Against::Reference),
        figures,
        |summary| {
            let drift = summary.drift().filter(|drift| drift.flips > 0)?;
            let loss = drift.loss.as_ref();
            Some([
                drift.flips.to_string(),
                or_missing(loss, |loss| loss.right_to_wrong.to_string()),
                or_missing(loss, |loss| loss.wrong_to_right.to_string()),
                or_missing(loss, |loss| estimate(loss.accuracy, points)),
                or_missing(drift.flip_margin, number),
            ])
        },
    )
}

/// The parts are distances between three sets of answers, so they need not add up to the whole.
fn sheets(study: &Findings) -> Table {
    let figures = [
        "In all",
        &format!("Wording (size 1 against {})", study.reference_name()),
        "Companions (against size 1)",
    ];
    study.table(
        "A sheet's wording and its companions: flip rate · mean drift",
        figures,
        |summary| {
            let companions = flips_and_drift(summary.against(Against::SheetOfOne)?);
            let [all, wording] = [summary.drift(), summary.wording_drift.as_ref()]
                .map(|d| or_missing(d, flips_and_drift));
            Some([all, wording, companions])
        },
    )
}
