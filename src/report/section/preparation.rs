//! What was done ahead of the requests, and what was asked twice.

use crate::decider::Tuning;
use crate::decision::Kind;
use crate::report::document::{Block, Section};
use crate::report::figure::{bytes, count, duration, or_missing, percent};
use crate::report::findings::Findings;
use crate::results::Summary;
use crate::spec::Arm;

pub fn section(study: &Findings) -> Option<Section> {
    let share = |part: usize, summary: &Summary| percent(part as f64 / summary.decisions as f64);
    let figures = ["Time", "Memory", "Answers prepared", "States to repay it"];
    let costs = study.table("What it cost", figures, |summary| {
        let prepared = summary.preparation.as_ref()?;
        let repaid = saving_ms(study, summary).map(|saving| match saving > 0.0 {
            true => (prepared.ms / saving).ceil().to_string(),
            false => "never".to_owned(),
        });
        Some([
            duration(prepared.ms),
            bytes(prepared.bytes as f64),
            share(summary.prepared, summary),
            or_missing(repaid, |states| states),
        ])
    });
    let live = study.table(
        "What frozen computes afresh: the share of tokens, and the layers",
        ["choice", "score", "noul"],
        |summary| {
            let live = &summary.preparation.as_ref()?.frozen.as_ref()?.live;
            Some([Kind::Choice, Kind::Score, Kind::Noul].map(|kind| {
                or_missing(live.get(&kind), |live| {
                    format!(
                        "{:.0}%, {}{}",
                        100.0 * live.share,
                        if live.tapers { "up to " } else { "" },
                        live.window
                    )
                })
            }))
        },
    );
    let figures = [
        "Margin",
        "Asked again",
        "Tuned to",
        "Tuned on",
        "Flips left there",
    ];
    let rechecks = study.table("Close calls", figures, |summary| {
        let tuning = summary
            .preparation
            .as_ref()
            .and_then(|prepared| prepared.tuning);
        let is_fitted = summary.cell.is_fitted() || study.run.manifest.profile.is_some();
        let basis = |tuning: Tuning| match tuning.is_guaranteed {
            _ if is_fitted => "before the fit",
            true => "by its bound",
            false => "by estimate",
        };
        (tuning.is_some() || summary.margin().is_some()).then(|| {
            [
                summary
                    .margin()
                    .map_or("none needed".to_owned(), |margin| margin.to_string()),
                share(summary.rechecked, summary),
                or_missing(tuning, |tuning| {
                    format!("{}, {}", percent(tuning.budget), basis(tuning))
                }),
                or_missing(tuning, |tuning| count(tuning.states, "state")),
                or_missing(tuning, |tuning| percent(tuning.flip_rate)),
            ]
        })
    });
    let apart = match study.run.manifest.preparation_states.len() {
        0 => String::new(),
        states => format!(" It used {states} states of its own, on which nothing is judged."),
    };
    let introduction = format!(
        "Preparation is done once, before any state, and is in no latency.{apart} It is repaid by the time that each state saves over tree, or over the reference where tree was not swept. \
         A close call is an answer that leads the next by the margin or less. It is asked again exactly, and that time is in the latency."
    );
    Section::new(
        "Preparation and rechecks",
        &introduction,
        [costs, live, rechecks].into_iter().flat_map(Block::table),
    )
}

/// The time that one state saves.
fn saving_ms(study: &Findings, summary: &Summary) -> Option<f64> {
    let run = study.run;
    let reference = run.find(&run.manifest.reference(&summary.cell));
    let exact = &study.by_id[run.find(&summary.cell.on(Arm::TREE)).or(reference)?.0];
    Some(exact.speed.as_ref()?.p50_ms - summary.speed.as_ref()?.p50_ms)
}
