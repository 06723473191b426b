//! Reliability as answered, and after calibration.

use anyhow::Result;

use super::score;
use super::sections::by_tier;
use crate::calibration::Calibration;
use crate::report::chart::curves::{Curve, Point};
use crate::report::chart::{Chart, Heading, reliability};
use crate::report::document::{Block, Section, Table};
use crate::report::figure::{or_missing, percent};
use crate::results::jevbench::Scorecard;
use crate::spec::default_folds;

pub fn section(replays: &[Scorecard]) -> Result<Option<Section>> {
    let answered = replays.iter().filter_map(|replay| {
        let bins = replay.overall().figures.ece.as_ref()?.bins.iter();
        let points = bins.filter_map(|bin| {
            Some(Point {
                x: bin.mean_confidence?,
                y: bin.accuracy?,
                bounds: None,
            })
        });
        Some(Curve {
            arm: replay.arm(),
            name: replay.name(),
            points: points.collect(),
        })
    });
    let tempered = replays.iter().filter_map(|replay| {
        let fit = replay
            .fits
            .iter()
            .find(|fit| fit.calibration == Calibration::Temperature)?;
        let bins = fit.scores.as_ref().ok()?.reliability.as_ref()?.bins();
        let points = bins.map(|bin| Point {
            x: bin.confidence,
            y: bin.accuracy,
            bounds: None,
        });
        Some(Curve {
            arm: replay.arm(),
            name: replay.name(),
            points: points.collect(),
        })
    });
    let charts = [
        chart(0, "As answered", answered)?,
        chart(1, "With a temperature, out of fold", tempered)?,
    ];
    let table = by_tier(replays, "As answered", ["ECE", "Brier"], |slice| {
        Some([
            score(slice.figures.ece.as_ref()?.ece),
            or_missing(slice.figures.brier_mean, score),
        ])
    });
    let blocks = Block::charts(charts.into_iter().flatten().collect())
        .into_iter()
        .chain(Block::table(table));
    let introduction = "A curve under the diagonal is overconfident. Each point is a bin a tenth \
                        wide, and one that holds few tasks is mostly luck.";
    Ok(Section::new(
        "Calibration",
        introduction,
        blocks.chain(fits(replays)),
    ))
}

fn chart(
    index: usize,
    subtitle: &str,
    curves: impl Iterator<Item = Curve>,
) -> Result<Option<Chart>> {
    let (heading, curves) = (
        Heading::new("reliability", index, "Reliability", subtitle.into()),
        Vec::from_iter(curves),
    );
    (!curves.is_empty())
        .then(|| reliability::draw(heading, &curves))
        .transpose()
}

fn fits(replays: &[Scorecard]) -> Vec<Block> {
    let figures = ["Accuracy", "ECE", "ECE floor", "NLL", "Brier"];
    let (mut table, mut notes) = (
        Table::new("After calibration", &["", "Calibration", "Fit"], &figures),
        Vec::new(),
    );
    for (replay, fit) in replays
        .iter()
        .flat_map(|replay| replay.fits.iter().map(move |fit| (replay, fit)))
    {
        match &fit.scores {
            Ok(scores) => {
                let words = [
                    replay.name(),
                    fit.calibration.to_string(),
                    or_missing(fit.source.clone(), |name| name),
                ];
                let figures = [scores.ece, scores.ece_floor, scores.nll, scores.brier].map(score);
                table.push(
                    Some(replay.arm()),
                    words
                        .into_iter()
                        .chain([percent(scores.accuracy)])
                        .chain(figures),
                );
            }
            Err(why) => notes.push(Block::Text(format!(
                "No {} fit{}: {why}",
                fit.calibration,
                replay.under()
            ))),
        }
    }
    let method = format!(
        "These come from the recorded log-scores, and change no official figure. Out of fold, \
         each task is scored by a fit on the other {} of {} folds, with paraphrases in one fold. \
         A perfectly calibrated model stays under the floor 99 times in 100.",
        default_folds() - 1,
        default_folds()
    );
    let blocks = (!table.rows.is_empty()).then_some([Block::Table(table), Block::Text(method)]);
    blocks.into_iter().flatten().chain(notes).collect()
}
