//! Whether the answers are any good: accuracy against its floors, and calibration.

use anyhow::Result;

use crate::report::chart::curves::{Curve, Point};
use crate::report::chart::{Heading, reliability};
use crate::report::document::{Block, Section};
use crate::report::figure::{estimate, number, or_missing, percent};
use crate::report::findings::Findings;
use crate::results::{Quality, Summary};
use crate::spec::Arm;

pub fn reliability_curve(summary: &Summary, quality: &Quality, name: String) -> Option<Curve> {
    let points = quality.reliability.bins().map(|bin| Point {
        x: bin.confidence,
        y: bin.accuracy,
        bounds: None,
    });
    quality.ece.map(|_| Curve {
        arm: summary.cell.topology,
        name,
        points: points.collect(),
    })
}

pub fn section(study: &Findings) -> Result<Option<Section>> {
    let curve = |summary: &&Summary| {
        reliability_curve(
            summary,
            summary.quality.as_ref()?,
            study.labels.layout(&summary.cell),
        )
    };
    let mut charts = Vec::new();
    for workload in study.largest_workloads() {
        let curves: Vec<Curve> = workload.iter().filter_map(curve).collect();
        if !curves.is_empty() {
            let heading = Heading::new(
                "reliability",
                charts.len(),
                "Reliability",
                study.subject(workload[0], &[]),
            );
            charts.push(reliability::draw(heading, &curves)?);
        }
    }
    let figures = [
        "Accuracy",
        "Majority",
        "Chance",
        "MAE",
        "MAE floor",
        "Label mass",
        "Unparsed",
    ];
    let table = study.table("Scores", figures, |summary| {
        let quality = summary.quality.as_ref();
        let levels = quality.and_then(|quality| quality.levels.as_ref());
        (quality.is_some() || summary.label_mass.is_some()).then(|| {
            [
                or_missing(quality, |quality| estimate(quality.accuracy, percent)),
                or_missing(quality, |quality| percent(quality.floors.majority)),
                or_missing(quality, |quality| percent(quality.floors.chance)),
                or_missing(levels, |levels| number(levels.selected.value)),
                or_missing(levels, |levels| number(levels.floor)),
                or_missing(summary.label_mass, percent),
                or_missing(
                    (summary.cell.topology == Arm::Generate).then_some(summary.unparsed),
                    |n| n.to_string(),
                ),
            ]
        })
    });
    let figures = [
        "ECE",
        "ECE floor",
        "Brier",
        "Brier floor",
        "NLL",
        "NLL floor",
    ];
    let probabilities = study.table("Scores of the probabilities", figures, |summary| {
        let quality = summary.quality.as_ref()?;
        Some([
            or_missing(quality.ece, |ece| number(ece.value)),
            or_missing(quality.ece_floor, number),
            or_missing(quality.brier, number),
            number(quality.floors.brier),
            or_missing(quality.nll, number),
            number(quality.floors.nll),
        ])
    });
    let introduction = "Majority and chance are the accuracies that need no model. A curve under \
                        the diagonal is overconfident. Each point is a bin a tenth wide, and one \
                        that holds few decisions is mostly luck. A perfectly calibrated model \
                        stays under the ECE floor 99 times in 100. The floors of Brier and NLL \
                        are those of always giving each question its base rates. MAE is in levels \
                        of a score.";
    Ok(Section::new(
        "Accuracy and calibration",
        introduction,
        Block::charts(charts)
            .into_iter()
            .chain(Block::table(table))
            .chain(Block::table(probabilities)),
    ))
}
