//! What debiasing, calibration and probes gain, and what they cost.

use anyhow::Result;

use super::drift::flips_and_drift;
use super::quality::reliability_curve;
use crate::calibration::OperatingPoint;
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

/// The threshold that holds the run's target error, if one can be guaranteed.
fn threshold(summary: &Summary) -> Option<&OperatingPoint> {
    summary.escalation.as_ref()?.threshold.as_ref()
}

/// Of the remedies that are needed, or else of all, the one that lets most answers be acted on.
/// Among equals, it is the one with the lowest log loss, which rewards both being right and
/// knowing when.
pub fn best<'a>(group: &Group<'a>) -> Option<&'a Summary> {
    let coverage = |summary: &Summary| threshold(summary).map_or(0.0, |point| point.coverage);
    let plain = plainest(group);
    let mends = |summary: &&Summary| {
        let before = plain.quality.as_ref();
        summary.id != plain.id && before.is_some_and(|before| is_needed(summary, plain, before))
    };
    let any_mends = group.iter().any(mends);
    let scored = group
        .iter()
        .filter(|summary| !any_mends || mends(summary))
        .filter_map(|&summary| Some((summary, nll(summary)?)));
    scored
        .min_by(|a, b| {
            coverage(b.0)
                .total_cmp(&coverage(a.0))
                .then(a.1.total_cmp(&b.1))
        })
        .map(|(summary, _)| summary)
}

/// The group's cell without a remedy, or its first.
pub fn plainest<'a>(group: &Group<'a>) -> &'a Summary {
    group
        .iter()
        .find(|summary| summary.cell == summary.cell.raw())
        .unwrap_or(&group[0])
}

/// Whether `best` mends something that is shown to be wrong with the answers `before` it.
fn is_needed(best: &Summary, plain: &Summary, before: &Quality) -> bool {
    let loss = best
        .against(Against::Raw)
        .and_then(|drift| drift.loss.as_ref());
    let is_more_accurate = loss
        .and_then(|loss| loss.accuracy.interval)
        .is_some_and(|lost| lost.high < 0.0);
    let ece = |quality: &Quality| quality.ece.map(|ece| ece.value);
    let was_miscalibrated = ece(before)
        .zip(before.ece_floor)
        .is_some_and(|(ece, floor)| ece > floor);
    let is_better_calibrated = best
        .quality
        .as_ref()
        .and_then(ece)
        .zip(ece(before))
        .is_some_and(|(after, before)| after < before);
    let enables_acting = threshold(best).is_some() && threshold(plain).is_none();
    is_more_accurate || was_miscalibrated && is_better_calibrated || enables_acting
}

/// For the cell that the report opens with: whether a remedy is needed, which, and how much can then be acted on.
/// The sentences that back that come with it.
pub fn verdict(study: &Findings, opening: &Summary) -> Option<(String, Vec<String>)> {
    let has_opening = |group: &Group| group.iter().any(|summary| summary.id == opening.id);
    let group = study.remedies().into_iter().find(has_opening)?;
    let (best, plain) = (best(&group)?, plainest(&group));
    let name = CellNames::remedy(&best.cell, &[]);
    let (before, other) = match plain.id == best.id {
        true => (best.quality_before.as_ref(), "before the fit".to_owned()),
        false => (
            plain.quality.as_ref(),
            format!("for {}", CellNames::remedy(&plain.cell, &[])),
        ),
    };
    let (advice, chosen) = match before {
        Some(before) if is_needed(best, plain, before) => {
            (format!("Use the remedy \"{name}\"."), best)
        }
        None if best.cell != best.cell.raw() => (format!("The best remedy is \"{name}\"."), best),
        _ if plain.cell == plain.cell.raw() => (
            "No remedy is shown to be needed for accuracy or calibration.".to_owned(),
            plain,
        ),
        _ => (
            format!("\"{name}\" is the best remedy, and is not shown to be needed."),
            best,
        ),
    };

    let scores = |quality: &Quality| {
        format!(
            "accuracy {}, ECE {} and NLL {}",
            percent(quality.accuracy.value),
            or_missing(quality.ece, |ece| number(ece.value)),
            or_missing(quality.nll, number),
        )
    };
    let against = before.map(|before| format!(", against {} {other}", scores(before)));
    let mut backing = vec![format!(
        "The best is \"{name}\", with {}{}.",
        scores(best.quality.as_ref()?),
        against.unwrap_or_default()
    )];
    if group.len() > 1 {
        backing.push(format!(
            "It was picked from {} on these same states, which flatters its figures.",
            group.len()
        ));
    }
    let lowest = group
        .iter()
        .filter_map(|other| Some((other, nll(other)?)))
        .min_by(|a, b| a.1.total_cmp(&b.1));
    if let Some((other, _)) = lowest.filter(|&(_, loss)| Some(loss) < nll(best)) {
        backing.push(format!(
            "If nothing is to be escalated, prefer \"{}\", which has the lowest log loss, with {}.",
            CellNames::remedy(&other.cell, &[]),
            scores(other.quality.as_ref()?)
        ));
    }
    let floor = match chosen.id != plain.id && chosen.is_near_floor() {
        true => " Even with it, the model is near its floor.",
        false => "",
    };
    let advice = advice + floor + &acting(study, chosen).unwrap_or_default();
    match saving_of_depth(&group, plain) {
        Some(saving) => Some((saving, [advice].into_iter().chain(backing).collect())),
        None => Some((advice, backing)),
    }
}

/// What stopping early saves, where a timed study sweeps no remedy but the layer.
fn saving_of_depth(group: &Group, plain: &Summary) -> Option<String> {
    let rest = |summary: &Summary| Axis::key(&summary.cell, &[Axis::Layer]);
    let accuracy = |summary: &Summary| Some(percent(summary.quality.as_ref()?.accuracy.value));
    let saving = |summary: &&Summary| {
        let speedup = summary
            .remedy_speedup
            .filter(|_| rest(summary) == rest(plain))?;
        Some(format!(
            "at layer {} is {} as fast and {} right",
            Axis::Layer.of(&summary.cell)?,
            factor(speedup.value),
            accuracy(summary)?
        ))
    };
    let early = group.iter().filter(|summary| summary.id != plain.id);
    let savings: Vec<String> = early.map(saving).collect::<Option<_>>()?;
    let whole = accuracy(plain).filter(|_| !savings.is_empty())?;
    Some(format!(
        "Stopping {}. The whole model is {whole} right.",
        savings.join("; stopping ")
    ))
}

/// A sentence on whether debiasing steadies the answers, where the spec sweeps it with an order.
pub fn steadying(study: &Findings, opening: &Summary) -> Option<String> {
    let ignored = [&Axis::remedies()[..], &[Axis::OptionOrder]].concat();
    let is_alike = |summary: &&&Summary| {
        Axis::key(&summary.cell, &ignored) == Axis::key(&opening.cell, &ignored)
    };
    let mut alike = study.summaries.iter().filter(is_alike);
    let (summary, unseen) = alike.find_map(|summary| Some((summary, summary.unseen.as_ref()?)))?;
    let is_shown = unseen.saved.interval.is_some_and(|saved| saved.low > 0.0);
    Some(format!(
        "The remedy \"{}\" {} the answers: reordering the options changes {} of them with it, and {} without.",
        CellNames::remedy(&summary.cell, &[]),
        if is_shown {
            "steadies"
        } else {
            "is not shown to steady"
        },
        percent(unseen.with.value),
        percent(unseen.without.value),
    ))
}

/// A sentence on the share of `summary`'s answers that need no review.
fn acting(study: &Findings, summary: &Summary) -> Option<String> {
    let manifest = &study.run.manifest;
    // A profile that has seen these states guarantees nothing on them.
    if manifest
        .profile
        .as_ref()
        .is_some_and(|profile| profile.seen_states > 0)
    {
        return None;
    }
    let target = percent(manifest.target_error);
    Some(match &summary.escalation.as_ref()?.threshold {
        Some(point) => format!(
            " {} of the answers can then be acted on, at a target error of {target}.",
            percent(point.coverage)
        ),
        None => format!(" No share of the answers is shown to hold an error of {target}."),
    })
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
