//! The report on two runs.

use std::path::Path;

use anyhow::Result;
use indexmap::IndexSet;

use super::chart::{Chart, Heading, Measure, intervals};
use super::deployment::Audit;
use super::document::{Block, Document, Section, Table};
use super::figure::{count, estimate, factor, number, or_missing, percent, points};
use super::{check, format, section};
use crate::gate::Check;
use crate::metrics::Estimate;
use crate::record::Manifest;
use crate::results::{CellNames, Comparison, Difference, Shortfall, table};
use crate::spec::{Cell, Gate};

/// Fewer lost answers than this make no headline.
const MIN_LOST: usize = 3;

/// Writes the report and its tables into `folder`, and returns the summary for the terminal.
pub fn publish(comparison: &Comparison, gate: &Gate, folder: &Path) -> Result<String> {
    let (baseline, candidate) = (
        &comparison.baseline.manifest,
        &comparison.candidate.manifest,
    );
    let labels = CellNames::new(&candidate.cells);
    let check = (!gate.is_empty()).then(|| Check::of_comparison(gate, comparison));
    let verdict = || {
        let headline = |check| Block::Text(format!("Budgets: {}", check::headline(check)));
        Vec::from_iter(check.iter().flat_map(|check| {
            check::blocks(check, &labels)
                .into_iter()
                .chain([headline(check)])
        }))
    };
    let differences = differences(comparison, &labels);
    let unpaired = || Block::table(unpaired(comparison));
    let warnings = warnings(comparison);
    let warnings = || warnings.iter().cloned().map(Block::Warning);
    let audit = Audit::of(comparison);
    let headline = headline(comparison, audit.as_ref());

    let brief = audit
        .iter()
        .flat_map(|audit| Block::table(audit.causes()))
        .chain([Block::Table(differences.clone())])
        .chain(Block::table(rare_answers(comparison, &labels)))
        .chain(unpaired())
        .chain(verdict())
        .chain(warnings());
    let terminal = format::terminal::render(&brief.collect::<Vec<_>>(), &headline);

    let pairs = comparison
        .differences
        .iter()
        .flat_map(|found| found.pairs.iter().map(|&pair| (found.cell, pair)));
    let sections = [
        audit.as_ref().and_then(Audit::section),
        Section::new(
            "Paired differences",
            "Each decision of the candidate is compared with the baseline's on the same state and \
             question. Ranges are 90% intervals over states. The runs were timed apart, so a \
             speedup also holds any change in the machine.",
            Block::charts(charts(comparison, &labels)?)
                .into_iter()
                .chain(Block::table(differences)),
        ),
        Section::new(
            "Rare answers",
            "Each figure is the baseline's and then the candidate's, on the paired decisions.",
            Block::table(rare_answers(comparison, &labels)),
        ),
        Section::new(
            "Budgets",
            "The baseline takes the place of independent.",
            verdict(),
        ),
        Section::new(
            "Without a partner",
            "These are in no figure above. unpaired.csv lists each one.",
            unpaired(),
        ),
        section::worst(pairs, &labels, "baseline"),
        Section::new(
            "Provenance",
            "What each run measured, and on what.",
            [("Baseline", baseline), ("Candidate", candidate)]
                .into_iter()
                .flat_map(|(side, manifest)| {
                    [
                        Block::Table(section::facts(side, manifest)),
                        Block::Verbatim(manifest.command.clone()),
                    ]
                }),
        ),
    ];
    let title = format!(
        "isolab compare: {} (candidate) against {} (baseline)",
        candidate.name, baseline.name
    );
    let sections = sections.into_iter().flatten().collect();
    let sides = format!(
        "The candidate is {}. The baseline is {}.",
        subject(candidate),
        subject(baseline)
    );
    let lead = [Block::Text(sides)].into_iter().chain(warnings()).collect();
    format::write(
        &Document {
            title,
            headline,
            lead,
            sections,
        },
        folder,
        &table::COMPARISON_FILES,
    )?;
    table::write_comparison(comparison, folder)?;
    Ok(terminal)
}

/// What two runs of one spec may differ in.
fn subject(manifest: &Manifest) -> String {
    let name = |cell: &Cell| match &manifest.endpoint {
        Some(url) => format!("{} at {url}", cell.model),
        None if manifest.is_replay => format!(
            "{} in {} under {}",
            cell.weights(),
            cell.precision,
            cell.readout
        ),
        None => format!("{} in {}", cell.weights(), cell.precision),
    };
    let models =
        Vec::from_iter(manifest.cells.iter().map(name).collect::<IndexSet<_>>()).join(", ");
    let device = if manifest.capabilities().has_model {
        format!(" on {}", manifest.backend.name())
    } else {
        String::new()
    };
    format!("{models}{device} with isolab {}", manifest.build)
}

fn headline(comparison: &Comparison, audit: Option<&Audit>) -> String {
    let drifts = || {
        comparison
            .differences
            .iter()
            .map(|difference| &difference.drift)
    };
    let decisions = count(
        drifts().map(|drift| drift.decisions).sum(),
        "paired decision",
    );
    let flips: usize = drifts().map(|drift| drift.flips).sum();
    let paired = match (
        drifts().map(|drift| drift.max_drift).fold(0.0, f64::max),
        comparison.unpaired.len(),
    ) {
        (0.0, 0) => format!("The runs agree exactly on {decisions}."),
        (0.0, _) => format!("Nothing differs in the {decisions}."),
        (most, _) => {
            format!(
                "The answer changed in {flips} of {decisions}, and the largest drift is {}.",
                number(most)
            )
        }
    };
    let unpaired = (!comparison.unpaired.is_empty()).then(|| {
        format!(
            "{} could not be compared.",
            count(comparison.unpaired.len(), "decision")
        )
    });
    Vec::from_iter(
        lost_answers(comparison)
            .into_iter()
            .chain(unpaired)
            .chain([audit.and_then(Audit::headline).unwrap_or(paired)]),
    )
    .join(" ")
}

/// A sentence on the cell that loses the most Yes answers, if that is a quarter or more of the
/// baseline's. Where Yes is rare, such a loss passes for a gain in accuracy.
fn lost_answers(comparison: &Comparison) -> Option<String> {
    let names = CellNames::new(&comparison.candidate.manifest.cells);
    let losses = comparison.differences.iter().filter_map(
        |Difference {
             cell, by_question, ..
         }| {
            let said = |side: usize| by_question[side].yes_selected();
            let (before, after, what) =
                match by_question[0].yes_found().zip(by_question[1].yes_found()) {
                    Some(((before, all), (after, _))) => (
                        before,
                        after,
                        format!("finds {after} of the {all} Yes answers"),
                    ),
                    None => (
                        said(0),
                        said(1),
                        format!("says Yes {}", count(said(1), "time")),
                    ),
                };
            let place = if comparison.differences.len() > 1 {
                format!(" under {}", names.cell(cell))
            } else {
                String::new()
            };
            let sentence =
                format!("The candidate {what}{place}, down from the baseline's {before}.");
            (before >= MIN_LOST + after && 4 * after <= 3 * before)
                .then(|| (before - after, sentence))
        },
    );
    losses
        .max_by_key(|(lost, _)| *lost)
        .map(|(_, sentence)| sentence)
}

/// What weakens a comparison without deciding it.
pub fn warnings(comparison: &Comparison) -> Vec<String> {
    let runs = [
        ("baseline", comparison.baseline),
        ("candidate", comparison.candidate),
    ];
    let unfinished = runs
        .iter()
        .filter(|(_, run)| !run.is_finished())
        .map(|(side, _)| format!("The {side} is unfinished."));
    let data = "The runs differ in their data or their questions, and only what they have in \
                common is paired.";
    let unpaired = comparison.unpaired.len();
    let unpaired = (unpaired > 0).then(|| {
        format!(
            "{} had no partner; compare lists them in unpaired.csv.",
            count(unpaired, "decision")
        )
    });
    let stopped = runs.iter().filter_map(|(_, run)| run.early_stop());
    unfinished
        .chain(stopped)
        .chain((!comparison.has_same_data()).then(|| data.to_owned()))
        .chain(unpaired)
        .chain(Audit::of(comparison).iter().flat_map(Audit::warnings))
        .collect()
}

fn differences(comparison: &Comparison, labels: &CellNames) -> Table {
    let figures = [
        "Flips",
        "Flip rate",
        "Max drift",
        "Accuracy gained, points",
        "ECE change",
        "Speedup",
    ];
    let mut table = Table::new("Every pair of cells", &["Cell"], &figures);
    for difference @ Difference { cell, drift, .. } in &comparison.differences {
        let cells = [
            labels.cell(cell),
            format!("{} of {}", drift.flips, drift.decisions),
            estimate(drift.flip_rate, percent),
            number(drift.max_drift),
            or_missing(accuracy_gain(difference), |gain| estimate(gain, points)),
            or_missing(difference.ece_change, |change| estimate(change, number)),
            or_missing(difference.speedup, |speedup| estimate(speedup, factor)),
        ];
        table.push(Some(cell.topology), cells);
    }
    table.trimmed()
}

fn accuracy_gain(difference: &Difference) -> Option<Estimate> {
    Some(difference.drift.loss.as_ref()?.accuracy.negated())
}

fn charts(comparison: &Comparison, labels: &CellNames) -> Result<Vec<Chart>> {
    const ROWS: usize = 16;
    type Figure = fn(&Difference) -> Option<Estimate>;
    let kinds: [(&str, &str, Measure, &str, Figure); 3] = [
        (
            "flips",
            "Changed answers",
            Measure::Percent,
            "flip rate",
            |difference| Some(difference.drift.flip_rate),
        ),
        (
            "accuracy",
            "Accuracy gained",
            Measure::Percent,
            "candidate less baseline",
            accuracy_gain,
        ),
        (
            "speedup",
            "Speedup",
            Measure::Plain,
            "baseline's latency over candidate's",
            |difference| difference.speedup,
        ),
    ];
    let subject = format!(
        "{} against {}",
        comparison.candidate.manifest.name, comparison.baseline.manifest.name
    );
    let mut charts = Vec::new();
    for (index, differences) in comparison.differences.chunks(ROWS).enumerate() {
        for (stem, title, unit, axis, figure) in kinds {
            let row = |found: &Difference| {
                Some(intervals::IntervalRow {
                    arm: found.cell.topology,
                    name: labels.cell(found.cell),
                    estimate: figure(found)?,
                })
            };
            let rows: Vec<_> = differences.iter().filter_map(row).collect();
            if !rows.is_empty() {
                charts.push(intervals::draw(
                    Heading::new(stem, index, title, subject.clone()),
                    &rows,
                    unit,
                    axis,
                )?);
            }
        }
    }
    Ok(charts)
}

fn rare_answers(comparison: &Comparison, labels: &CellNames) -> Table {
    let mut table = Table::new(
        "",
        &["Cell"],
        &["Said Yes", "Yes answers found", "Macro F1", "AUROC"],
    );
    for Difference {
        cell,
        by_question,
        macro_scores,
        ..
    } in &comparison.differences
    {
        let both = |figure: &dyn Fn(usize) -> Option<String>| {
            or_missing(figure(0).zip(figure(1)), |(before, after)| {
                format!("{before} → {after}")
            })
        };
        let has_yes = by_question.iter().any(|side| side.yes_selected() > 0);
        let cells = [
            labels.cell(cell),
            both(&|side| has_yes.then(|| by_question[side].yes_selected().to_string())),
            both(&|side| {
                by_question[side]
                    .yes_found()
                    .map(|(found, all)| format!("{found} of {all}"))
            }),
            both(&|side| Some(number(macro_scores[side]?.f1.value))),
            both(&|side| Some(number(macro_scores[side]?.auroc?.value))),
        ];
        if has_yes || macro_scores[1].is_some() {
            table.push(Some(cell.topology), cells);
        }
    }
    table.trimmed()
}

fn unpaired(comparison: &Comparison) -> Table {
    let mut table = Table::new(
        "Decisions without a partner",
        &["Cell", "Only in", "Because"],
        &["Decisions"],
    );
    for Shortfall {
        side,
        cell,
        label,
        reason,
        decisions,
    } in comparison.shortfalls()
    {
        table.push(
            Some(cell.topology),
            [
                label,
                side.name().to_owned(),
                reason.to_owned(),
                decisions.to_string(),
            ],
        );
    }
    table
}
