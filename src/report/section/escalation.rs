//! Act or escalate: the error among the most confident answers, and a threshold with a guarantee.

use anyhow::Result;

use super::remedies::{best, plainest};
use crate::calibration::units_to_guarantee;
use crate::report::chart::curves::{Curve, Point};
use crate::report::chart::{Heading, risk};
use crate::report::document::{Block, Section};
use crate::report::figure::{MISSING, percent};
use crate::report::findings::{Findings, group};
use crate::results::{CellNames, Summary};
use crate::spec::{Arm, Axis};

pub fn section(study: &Findings) -> Result<Option<Section>> {
    let target = study.run.manifest.target_error;
    // A generated answer has no confidence.
    let escalation = |summary: &Summary| {
        summary
            .escalation
            .clone()
            .filter(|_| summary.cell.topology != Arm::Generate)
    };
    let (mut charts, spread) = (Vec::new(), [Axis::layout(), Axis::remedies()].concat());
    for series in study.groups(&[&spread[..], &[Axis::Questions]].concat()) {
        let Some(workload) = group(series, &spread).into_iter().next() else {
            continue;
        };
        let mut curves = Vec::new();
        for remedies in group(workload.iter().copied(), &Axis::remedies()) {
            let plain = plainest(&remedies);
            for summary in [
                Some(plain),
                best(&remedies).filter(|best| best.id != plain.id),
            ]
            .into_iter()
            .flatten()
            {
                let Some(found) = escalation(summary) else {
                    continue;
                };
                let remedy = if remedies.len() > 1 {
                    format!(", {}", CellNames::remedy(&summary.cell, &[]))
                } else {
                    String::new()
                };
                let points = found.curve.iter().map(|point| Point {
                    x: point.coverage,
                    y: point.risk,
                    bounds: None,
                });
                let name = study.labels.layout(&summary.cell) + &remedy;
                curves.push(Curve {
                    arm: summary.cell.topology,
                    name,
                    points: points.collect(),
                });
            }
        }
        if !curves.is_empty() {
            let heading = Heading::new(
                "risk",
                charts.len(),
                "Risk against coverage",
                study.subject(workload[0], &Axis::remedies()),
            );
            charts.push(risk::draw(heading, &curves, target)?);
        }
    }
    let caption = format!(
        "Thresholds that hold the error at {} with 95% confidence",
        percent(target)
    );
    let table = study.table(
        &caption,
        ["Act at or above", "Acted on", "Error there"],
        |summary| {
            Some(match escalation(summary)?.threshold {
                Some(point) => [
                    format!("{:.4}", point.threshold),
                    percent(point.coverage),
                    percent(point.risk),
                ],
                None => ["none exists", MISSING, MISSING].map(str::to_owned),
            })
        },
    );
    let any = study
        .summaries
        .iter()
        .any(|summary| escalation(summary).is_some_and(|found| found.threshold.is_some()));
    let none = Block::Text(format!(
        "No threshold can be guaranteed to hold the error at {}. Even flawless answers need {} \
         states, and more if each has several questions; add labelled states, or raise \
         target_error.",
        percent(target),
        units_to_guarantee(target),
    ));
    let verdict = match &study.run.manifest.profile {
        Some(profile) if profile.seen_states > 0 => Vec::new(),
        _ if any || table.rows.is_empty() => Block::table(table),
        _ => vec![none],
    };
    let is_trivial = |summary: &&Summary| {
        let has_threshold = escalation(summary).is_some_and(|found| found.threshold.is_some());
        has_threshold
            && summary
                .quality
                .as_ref()
                .is_some_and(|quality| 1.0 - quality.floors.majority <= target)
    };
    let trivial = study.summaries.iter().any(is_trivial).then(|| {
        let why = "Giving each question its commonest answer meets this target too, so it says \
                   nothing of the rare answers. `isolab calibrate` can hold each question to a \
                   target on misses or on precision.";
        Block::Warning(why.to_owned())
    });
    let introduction = "Act on the answers whose top probability reaches a threshold, and \
                        escalate the rest. Coverage is the share acted on, and risk the error \
                        among them. The guarantee holds for states like these.";
    Ok(Section::new(
        "Act or escalate",
        introduction,
        Block::charts(charts)
            .into_iter()
            .chain(verdict)
            .chain(trivial),
    ))
}
