//! Changes that are not drift: those that come from the order of options or questions, and from
//! precision.

use anyhow::Result;

use crate::report::chart::{Heading, Measure, intervals};
use crate::report::document::{Block, Section, Table};
use crate::report::figure::{estimate, number, percent};
use crate::report::findings::Findings;
use crate::results::{Against, Summary};

/// A sentence on what reordering does to the answers of `workload`, where the spec sweeps an order.
pub fn verdict(study: &Findings, workload: &[&Summary]) -> Option<String> {
    let orders = [
        (Against::OptionOrder, "options"),
        (Against::QuestionOrder, "questions"),
    ];
    let sentences = orders.into_iter().filter_map(|(against, things)| {
        // For each of the workload's cells, the order that changed most of its answers.
        let worst = |own: &&Summary| {
            let is_reordered = |other: &&&Summary| {
                let pairing = study.run.pairing(other.id, against);
                pairing.is_some_and(|pairing| pairing.base == own.id)
            };
            let reordered = study.summaries.iter().filter(is_reordered);
            let rates = reordered.filter_map(|other| Some(other.against(against)?.flip_rate));
            let rate = rates.max_by(|a, b| a.value.total_cmp(&b.value))?;
            Some((rate, study.labels.layout(&own.cell)))
        };
        let mut rates = workload.iter().filter_map(worst);
        let (rate, name) = rates.next()?;
        let higher = rates
            .filter(|(other, _)| other.value > rate.value)
            .max_by(|a, b| a.0.value.total_cmp(&b.0.value))
            .map(|(rate, name)| format!(", and {} under {name}", estimate(rate, percent)));
        Some(format!(
            "The worst order of {things} that was tried changes {} of the answers under {name}{}.",
            estimate(rate, percent),
            higher.unwrap_or_default()
        ))
    });
    Some(Vec::from_iter(sentences).join(" ")).filter(|text| !text.is_empty())
}

pub fn order(study: &Findings) -> Result<Option<Section>> {
    let kinds = [
        (
            Against::OptionOrder,
            "option-order",
            "Flips when options are reordered",
        ),
        (
            Against::QuestionOrder,
            "question-order",
            "Flips when questions are reordered",
        ),
    ];
    let mut blocks = Vec::new();
    for (against, stem, title) in kinds {
        let mut charts = Vec::new();
        for workload in study.largest_workloads() {
            let row = |summary: &&Summary| {
                let (arm, name) = (summary.cell.topology, study.labels.layout(&summary.cell));
                Some(intervals::IntervalRow {
                    arm,
                    name,
                    estimate: summary.against(against)?.flip_rate,
                })
            };
            let rows: Vec<_> = workload.iter().filter_map(row).collect();
            if !rows.is_empty() {
                let heading =
                    Heading::new(stem, charts.len(), title, study.subject(workload[0], &[]));
                charts.push(intervals::draw(
                    heading,
                    &rows,
                    Measure::Percent,
                    "flip rate against the original order",
                )?);
            }
        }
        blocks.extend(
            Block::charts(charts)
                .into_iter()
                .chain(Block::table(table(study, title, against))),
        );
    }
    let introduction = "Each topology is compared with itself in the original order. This is not \
                        drift, and it gives drift a scale: a topology that flips fewer answers \
                        than a reordering does is the smaller problem.";
    Ok(Section::new("Order sensitivity", introduction, blocks))
}

pub fn precision(study: &Findings) -> Option<Section> {
    let introduction = "Each topology is compared with itself in f32. This is the price of the \
                        arithmetic, not of sharing.";
    Section::new(
        "Precision",
        introduction,
        Block::table(table(study, "Against f32", Against::F32)),
    )
}

fn table(study: &Findings, caption: &str, against: Against) -> Table {
    study.table_with_flips(
        caption,
        Some(against),
        [
            "Flips",
            "Flip rate",
            "Mean drift",
            "Max drift",
            "Mean JS, bits",
        ],
        |summary| {
            let drift = summary.against(against)?;
            Some([
                format!("{} of {}", drift.flips, drift.decisions),
                estimate(drift.flip_rate, percent),
                estimate(drift.mean, number),
                number(drift.max_drift),
                number(drift.js_bits.value),
            ])
        },
    )
}
