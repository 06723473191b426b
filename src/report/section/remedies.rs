//! What debiasing, calibration and probes gain, and what they cost.

use anyhow::Result;

use super::drift::flips_and_drift;
use super::quality::reliability_curve;
use crate::report::chart::curves::Curve;
use crate::report::chart::{Heading, Measure, intervals, reliability};
use crate::report::document::{Block, Section, Table};
use crate::report::figure::{estimate, factor, number, or_missing, percent, points};
use crate::report::findings::{Findings, Group};
use crate::results::{Against, CellNames, Quality, Summary};
use crate::spec::Axis;

fn nll(summary: &Summary) -> Option<f64> {
    summary.quality.as_ref()?.nll
}

/// The remedy with the lowest log loss, which rewards both being right and knowing when.
pub fn best<'a>(group: &Group<'a>) -> Option<&'a Summary> {
    let scored = group
        .iter()
        .filter_map(|&summary| Some((summary, nll(summary)?)));
    scored
        .min_by(|a, b| a.1.total_cmp(&b.1))
        .map(|(summary, _)| summary)
}

/// The group's cell without a remedy, or its first.
pub fn plainest<'a>(group: &Group<'a>) -> &'a Summary {
    group
        .iter()
        .find(|summary| summary.cell == summary.cell.raw())
        .unwrap_or(&group[0])
}

/// A sentence on the best remedy of the opening workload.
pub fn verdict(study: &Findings) -> Option<String> {
    let group = study.remedies().into_iter().next()?;
    let (best, plain) = (best(&group)?, plainest(&group));
    let scores = |quality: &Quality| {
        let (ece, nll) = (
            or_missing(quality.ece, |ece| number(ece.value)),
            or_missing(quality.nll, number),
        );
        format!(
            "accuracy {}, ECE {ece} and NLL {nll}",
            percent(quality.accuracy.value)
        )
    };
    let (name, after) = (
        CellNames::remedy(&best.cell, &[]),
        scores(best.quality.as_ref()?),
    );
    let before = if plain.id == best.id {
        best.quality_before.as_ref()
    } else {
        plain.quality.as_ref()
    };
    let other = if plain.id == best.id {
        "before the fit".to_owned()
    } else {
        format!("for {}", CellNames::remedy(&plain.cell, &[]))
    };
    let against = before.map_or(String::new(), |before| {
        format!(", against {} {other}", scores(before))
    });
    Some(format!(
        "The lowest log loss is that of \"{name}\", with {after}{against}."
    ))
}

pub fn section(study: &Findings) -> Result<Option<Section>> {
    let groups = study.remedies();
    let (mut reliabilities, mut errors) = (Vec::new(), Vec::new());
    for group in &groups {
        let (plain, Some(best)) = (plainest(group), best(group)) else {
            continue;
        };
        let subject = || {
            format!(
                "{}: {}",
                study.labels.layout(&plain.cell),
                study.subject(plain, &Axis::remedies())
            )
        };
        let named = |summary: &Summary| {
            reliability_curve(
                summary,
                summary.quality.as_ref()?,
                CellNames::remedy(&summary.cell, &[]),
            )
        };
        let before = || {
            reliability_curve(
                best,
                best.quality_before.as_ref()?,
                "before the fit".to_owned(),
            )
        };
        let curves: Vec<Curve> = [
            named(best),
            if plain.id == best.id {
                before()
            } else {
                named(plain)
            },
        ]
        .into_iter()
        .flatten()
        .collect();
        let heading = Heading::new(
            "remedy-reliability",
            reliabilities.len(),
            "Reliability with the best remedy",
            subject(),
        );
        reliabilities.push(reliability::draw(heading, &curves)?);

        let row = |summary: &&Summary| {
            let cost = summary
                .remedy_speedup
                .filter(|speedup| speedup.value != 1.0);
            let cost = cost.map_or(String::new(), |speedup| {
                format!(" ({} the time)", factor(1.0 / speedup.value))
            });
            let name = CellNames::remedy(&summary.cell, &[]) + &cost;
            Some(intervals::IntervalRow {
                arm: summary.cell.topology,
                name,
                estimate: summary.quality.as_ref()?.ece?,
            })
        };
        let rows: Vec<_> = group.iter().filter_map(row).collect();
        errors.push(intervals::draw(
            Heading::new("remedy-ece", errors.len(), "ECE by remedy", subject()),
            &rows,
            Measure::Plain,
            "ECE",
        )?);
    }
    let charts = reliabilities
        .into_iter()
        .zip(errors)
        .flat_map(<[_; 2]>::from)
        .collect();
    let tables = [gains(study), orders(study), hidden_drift(study)]
        .into_iter()
        .flat_map(Block::table);
    let introduction = format!(
        "Whatever is fitted is judged out of fold: each state is answered by a fit to the others, \
         in {} folds. A constant guess is well calibrated too, so read ECE beside accuracy and \
         NLL. The best of many remedies is flattered a little.",
        study.run.manifest.folds
    );
    Ok(Section::new(
        "Remedies",
        &introduction,
        Block::charts(charts).into_iter().chain(tables),
    ))
}

fn gains(study: &Findings) -> Table {
    let figures = [
        "Accuracy gained, points",
        "ECE before the fit",
        "ECE",
        "ECE floor",
        "NLL",
        "Brier",
        "Time",
        "Tokens",
    ];
    study.table("Against the raw readout", figures, |summary| {
        let raw = study.run.find(&summary.cell.raw());
        let quality = summary
            .quality
            .as_ref()
            .filter(|_| raw != Some(summary.id))?;
        let raw = raw.and_then(|raw| study.by_id[raw.0].speed.as_ref());
        let loss = summary
            .against(Against::Raw)
            .and_then(|drift| drift.loss.as_ref());
        Some([
            or_missing(loss, |loss| estimate(loss.accuracy.negated(), points)),
            or_missing(
                summary
                    .quality_before
                    .as_ref()
                    .and_then(|before| before.ece),
                |ece| number(ece.value),
            ),
            or_missing(quality.ece, |ece| number(ece.value)),
            or_missing(quality.ece_floor, number),
            or_missing(quality.nll, number),
            or_missing(quality.brier, number),
            or_missing(summary.remedy_speedup, |speedup| {
                factor(1.0 / speedup.value)
            }),
            or_missing(summary.speed.as_ref().zip(raw), |(own, raw)| {
                factor(own.tokens / raw.tokens)
            }),
        ])
    })
}

fn orders(study: &Findings) -> Table {
    let figures = ["Decisions", "Without debiasing", "With it", "Saved, points"];
    study.table(
        "Order flips, on orders that are no rotation of the original",
        figures,
        |summary| {
            let unseen = summary.unseen.as_ref()?;
            Some([
                unseen.decisions.to_string(),
                estimate(unseen.without, percent),
                estimate(unseen.with, percent),
                estimate(unseen.saved, points),
            ])
        },
    )
}

/// A fit that flattens probabilities shrinks every drift, and leaves the leak where it was.
fn hidden_drift(study: &Findings) -> Table {
    study.table(
        &format!(
            "Drift from {}, which a fit can hide: flip rate · mean drift",
            study.reference_name()
        ),
        ["Before the fit", "After it"],
        |summary| {
            let (before, after) = (summary.drift_before.as_ref()?, summary.drift()?);
            (before.max_drift.max(after.max_drift) > 0.0)
                .then(|| [before, after].map(flips_and_drift))
        },
    )
}
