//! Accuracy and latency against the layer at which the answer is read.

use anyhow::Result;

use crate::report::chart::curves::{self, Curve, Point};
use crate::report::chart::{Heading, Measure};
use crate::report::document::{Block, Section};
use crate::report::figure::{duration, estimate, or_missing, percent, points};
use crate::report::findings::{Findings, Group, group};
use crate::results::{Against, CellNames, Summary};
use crate::spec::{Axis, Calibration, Layer, Probe};

type Height = fn(&Summary) -> Option<Point>;

pub fn section(study: &Findings) -> Result<Option<Section>> {
    if study
        .summaries
        .iter()
        .all(|summary| summary.cell.layer == Layer::Last)
    {
        return Ok(None);
    }
    let accuracy: Height = |summary| {
        let accuracy = summary.quality.as_ref()?.accuracy;
        Some(Point {
            x: 0.0,
            y: accuracy.value,
            bounds: accuracy.interval,
        })
    };
    let latency: Height = |summary| {
        Some(Point {
            x: 0.0,
            y: summary.speed.as_ref()?.p50_ms,
            bounds: None,
        })
    };
    let kinds = [
        (
            "depth-accuracy",
            "Accuracy by depth",
            accuracy,
            (Measure::Percent, "accuracy"),
        ),
        (
            "depth-latency",
            "Latency by depth",
            latency,
            (Measure::Milliseconds, "median latency"),
        ),
    ];
    let mut charts = Vec::new();
    for (index, cells) in study.remedies().into_iter().enumerate() {
        let subject = format!(
            "{}: {}",
            study.labels.layout(&cells[0].cell),
            study.subject(cells[0], &Axis::remedies())
        );
        // A calibration changes no time and hardly an answer, so its curves would only hide the
        // others.
        let least = cells
            .iter()
            .map(|summary| summary.cell.calibration)
            .min()
            .unwrap_or(Calibration::None);
        let lines = group(
            cells
                .into_iter()
                .filter(|summary| summary.cell.calibration == least),
            &[Axis::Layer],
        );
        for (stem, title, height, y) in kinds {
            let mut curves =
                Vec::from_iter(lines.iter().filter_map(|line| curve(study, line, height)));
            if curves.iter().any(|curve| curve.points.len() > 1) {
                curves.retain(|curve| curve.points.len() > 1);
            }
            if !curves.is_empty() {
                charts.push(curves::depth(
                    Heading::new(stem, index, title, subject.clone()),
                    &curves,
                    y,
                )?);
            }
        }
    }
    let figures = [
        "Layer read",
        "Accuracy",
        "Gained, points",
        "Latency",
        "Time saved",
    ];
    let table = study.table(
        "Against the model's own head at its last layer",
        figures,
        |summary| {
            let chosen = summary
                .fitting
                .layers
                .iter()
                .map(usize::to_string)
                .collect::<Vec<_>>()
                .join(", ");
            let loss = summary
                .against(Against::Raw)
                .and_then(|drift| drift.loss.as_ref());
            Some([
                study
                    .run
                    .depth(&summary.cell)
                    .map_or(chosen, |depth| depth.to_string()),
                or_missing(summary.quality.as_ref(), |quality| {
                    estimate(quality.accuracy, percent)
                }),
                or_missing(loss, |loss| estimate(loss.accuracy.negated(), points)),
                or_missing(summary.speed.as_ref(), |speed| duration(speed.p50_ms)),
                or_missing(summary.remedy_speedup, |speedup| {
                    estimate(speedup.map(|ratio| 1.0 - 1.0 / ratio), percent)
                }),
            ])
        },
    );
    let introduction = "The forward pass stops at the layer that is read. Under layer best, each \
                        fold's probe chose its layer without seeing the states that it then \
                        answered, and the time is that of the commonest choice.";
    Ok(Section::new(
        "Depth",
        introduction,
        Block::charts(charts).into_iter().chain(Block::table(table)),
    ))
}

fn curve(study: &Findings, line: &Group, height: Height) -> Option<Curve> {
    let point = |summary: &&Summary| {
        Some(Point {
            x: study.run.depth(&summary.cell)? as f64,
            ..height(summary)?
        })
    };
    let (mut points, cell) = (Vec::from_iter(line.iter().filter_map(point)), &line[0].cell);
    points.sort_by(|a, b| a.x.total_cmp(&b.x));
    let name = match CellNames::remedy(cell, &[Axis::Layer]) {
        raw if cell.probe == Probe::None => format!("the model's head, {raw}"),
        probe => probe,
    };
    (!points.is_empty()).then_some(Curve {
        arm: cell.topology,
        name,
        points,
    })
}
