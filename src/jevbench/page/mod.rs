//! The report of one replay, or of one model under both readouts.

mod calibration;
mod others;
mod sections;

use std::path::Path;

use anyhow::Result;

use super::figures::{Paraphrases, macro_accuracy};
use super::{Graded, Slice};
use crate::decision::LOW_LABEL_MASS;
use crate::report::document::{Block, Document, Table};
use crate::report::figure::{count, estimate, or_missing, percent};
use crate::report::format;
use crate::spec::Arm;
use crate::topology::Topology;

/// Returns the summary for the terminal.
pub fn write(replays: &[Graded], dataset_hash: &str, folder: &Path) -> Result<String> {
    let headline = headline(replays);
    let warnings = || replays.iter().flat_map(warnings).map(Block::Warning);
    let tiers = [Block::Table(sections::accuracies(replays, "tier")), Block::Table(scores(replays))];
    let terminal = format::terminal::render(&Vec::from_iter(tiers.into_iter().chain(warnings())), &headline);

    let sections = [
        others::section(replays, dataset_hash)?,
        sections::accuracy(replays)?,
        calibration::section(replays)?,
        sections::latency(replays),
        sections::provenance(replays),
    ];
    let document = Document {
        title: format!("isolab jevbench: {}", replays[0].identity.model),
        headline,
        lead: warnings().chain([Block::Table(scores(replays))]).collect(),
        sections: sections.into_iter().flatten().collect(),
    };
    format::write(&document, folder, &[])?;
    Ok(terminal)
}

impl Graded<'_> {
    fn overall(&self) -> &Slice {
        &self.slices[0]
    }

    /// What tells it from the report's other replay.
    fn name(&self) -> String {
        self.identity.readout().unwrap_or("server").to_owned()
    }

    /// Charts colour their marks by topology. A replay has one question per request, so it only borrows a colour.
    fn arm(&self) -> Arm {
        Arm::Local(if self.identity.readout() == Some("letters") { Topology::Sheet } else { Topology::Tree })
    }

    /// Such as ` under names`.
    fn under(&self) -> String {
        self.identity.readout().map_or(String::new(), |readout| format!(" under {readout}"))
    }
}

/// ECE and Brier scores are published to three places.
fn score(value: f64) -> String {
    format!("{value:.3}")
}

fn headline(replays: &[Graded]) -> String {
    let result = |replay: &Graded| {
        let Slice { figures, accuracy, .. } = replay.overall();
        let (tasks, accuracy) = (count(figures.n_scorable, "task"), percent((*accuracy)?.value));
        Some(format!("{} of {tasks} right{} ({accuracy})", figures.n_correct, replay.under()))
    };
    let (model, results) = (&replays[0].identity.model, Vec::from_iter(replays.iter().filter_map(result)));
    match replays[0].overall().chance {
        Some(chance) => format!("{model} got {}; a uniform guess gets {}.", results.join(" and "), percent(chance)),
        None => format!("{model} was asked no task that has an expected answer."),
    }
}

fn warnings(replay: &Graded) -> Vec<String> {
    let (Slice { figures, accuracy, chance, label_mass, .. }, under) = (replay.overall(), replay.under());
    let mut warnings = Vec::new();
    if figures.n_attempted < figures.n_planned {
        warnings.push(format!(
            "Only {} of {} were attempted{under}, and the figures are of those alone. The same command resumes.",
            figures.n_attempted,
            count(figures.n_planned, "task")
        ));
    }
    let faults = replay.rows.iter().filter_map(|row| Some((&row.task.id, row.fault()?)));
    if let Some((id, why)) = faults.clone().next() {
        let tasks = count(faults.count(), "task");
        warnings.push(format!("{tasks} got no valid answer{under}, which counts as wrong. The first is {id}: {why}"));
    }
    if let Some(mass) = label_mass.filter(|&mass| mass < LOW_LABEL_MASS) {
        let mass = percent(mass);
        warnings.push(format!("The labels hold only {mass} of the model's probability{under}; try a larger model."));
    }
    if accuracy.and_then(|accuracy| accuracy.interval).zip(*chance).is_some_and(|(ends, chance)| ends.low <= chance) {
        warnings.push(format!("The accuracy{under} is not shown to be above that of a uniform guess."));
    }
    warnings
}

fn scores(replays: &[Graded]) -> Table {
    let figures = ["Accuracy", "Mean of families", "ECE", "Brier", "Ordinal MAE", "Paraphrases agree", "Label mass"];
    let mut table = Table::new("JevBench's scores", &[""], &figures);
    for replay in replays {
        let (Slice { figures, accuracy, label_mass, .. }, rows) = (replay.overall(), Vec::from_iter(&replay.rows));
        let cells = [
            replay.name(),
            or_missing(*accuracy, |accuracy| estimate(accuracy, percent)),
            or_missing(macro_accuracy(&rows), percent),
            or_missing(figures.ece.as_ref(), |ece| score(ece.ece)),
            or_missing(figures.brier_mean, score),
            or_missing(figures.ordinal_mae, score),
            or_missing(Paraphrases::of(&rows).agreement, percent),
            or_missing(*label_mass, percent),
        ];
        table.push(Some(replay.arm()), cells);
    }
    table.trimmed()
}
