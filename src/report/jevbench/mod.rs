//! The report of one replay, or of one model under both readouts.

mod calibration;
mod others;
mod sections;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::decision::LOW_LABEL_MASS;
use crate::prompt::Readout;
use crate::record::{CellId, Manifest, OldReplay};
use crate::report::document::{Block, Document, Table};
use crate::report::figure::{count, estimate, or_missing, percent};
use crate::report::format;
use crate::results::jevbench::{Paraphrases, Rescore, Scorecard, Slice, macro_accuracy};
use crate::results::{Run, table};
use crate::spec::Arm;
use crate::topology::Topology;

/// The replays that `folder` holds: itself, or one inside it for each readout.
pub fn replays_in(folder: &Path) -> Vec<PathBuf> {
    let is_replay = |folder: &PathBuf| {
        OldReplay::exists(folder) || Manifest::read(folder).is_ok_and(|run| run.is_replay)
    };
    if Manifest::exists(folder) || OldReplay::exists(folder) {
        return [folder.to_owned()].into_iter().filter(is_replay).collect();
    }
    Readout::ALL
        .iter()
        .map(|readout| folder.join(readout.name()))
        .filter(is_replay)
        .collect()
}

/// Writes each replay's results and tables into its folder, and one report of them all into
/// `report_dir`. Returns the summary for the terminal.
pub fn publish(
    folders: &[PathBuf],
    rescore: Option<&Rescore>,
    report_dir: &Path,
) -> Result<String> {
    let runs = folders
        .iter()
        .map(|folder| Run::read(folder))
        .collect::<Result<Vec<_>>>()?;
    let subject = |run: &Run| {
        (
            run.manifest.cells[0].model.clone(),
            run.manifest.datasets[0].sha256.clone(),
        )
    };
    ensure!(
        runs.iter().all(|run| subject(run) == subject(&runs[0])),
        "the replays in this folder are of different models or tasks; report each by its own \
         folder"
    );
    let mut replays = Vec::new();
    for (run, folder) in runs.iter().zip(folders) {
        replays.push(Scorecard::publish(run, folder, rescore, folder)?);
        table::write(run, &run.summaries(), folder)?;
    }
    write(&replays, report_dir)
}

/// Writes the results, tables and report of the replay in `folder` into `out`.
pub fn publish_apart(run: &Run, folder: &Path, out: &Path) -> Result<String> {
    let scorecard = Scorecard::publish(run, folder, None, out)?;
    table::write(run, &run.summaries(), out)?;
    write(&[scorecard], out)
}

fn write(replays: &[Scorecard], folder: &Path) -> Result<String> {
    let headline = headline(replays);
    let warnings = || replays.iter().flat_map(warnings).map(Block::Warning);
    let tiers = [
        Block::Table(sections::accuracies(replays, "tier")),
        Block::Table(scores(replays)),
    ];
    let terminal = format::terminal::render(
        &Vec::from_iter(tiers.into_iter().chain(warnings())),
        &headline,
    );

    let sections = [
        others::section(replays)?,
        sections::accuracy(replays)?,
        calibration::section(replays)?,
        sections::latency(replays),
        sections::provenance(replays),
    ];
    let document = Document {
        title: format!("isolab jevbench: {}", replays[0].model()),
        headline,
        lead: others::ranks(replays)
            .into_iter()
            .chain(warnings())
            .chain([Block::Table(scores(replays))])
            .collect(),
        sections: sections.into_iter().flatten().collect(),
    };
    format::write(&document, folder, &[])?;
    Ok(terminal)
}

impl Scorecard<'_> {
    /// What tells it from the report's other replay.
    fn name(&self) -> String {
        self.readout().map_or("server", Readout::name).to_owned()
    }

    /// Charts colour their marks by topology. A replay has one question per request, so it only
    /// borrows a colour.
    fn arm(&self) -> Arm {
        Arm::Local(if self.readout() == Some(Readout::Letters) {
            Topology::Sheet
        } else {
            Topology::Tree
        })
    }

    /// Such as ` under names`.
    fn under(&self) -> String {
        self.readout()
            .map_or(String::new(), |readout| format!(" under {readout}"))
    }
}

/// ECE and Brier scores are published to three places.
fn score(value: f64) -> String {
    format!("{value:.3}")
}

fn headline(replays: &[Scorecard]) -> String {
    let result = |replay: &Scorecard| {
        let Slice {
            figures, accuracy, ..
        } = replay.overall();
        let (tasks, accuracy) = (
            count(figures.n_scorable, "task"),
            percent((*accuracy)?.value),
        );
        Some(format!(
            "{} of {tasks} right{} ({accuracy})",
            figures.n_correct,
            replay.under()
        ))
    };
    let (model, results) = (
        replays[0].model(),
        Vec::from_iter(replays.iter().filter_map(result)),
    );
    match replays[0].overall().chance {
        Some(chance) => format!(
            "{model} got {}; a uniform guess gets {}.",
            results.join(" and "),
            percent(chance)
        ),
        None => format!("{model} was asked no task that has an expected answer."),
    }
}

fn warnings(replay: &Scorecard) -> Vec<String> {
    let (
        Slice {
            figures,
            accuracy,
            chance,
            label_mass,
            ..
        },
        under,
    ) = (replay.overall(), replay.under());
    let mut warnings = Vec::from_iter(replay.run.damage());
    warnings.extend(
        replay
            .run
            .unknown(CellId(0))
            .map(|unknown| format!("The figures{under} rest on estimates: {unknown}.")),
    );
    if figures.n_attempted < figures.n_planned {
        warnings.push(format!(
            "Only {} of {} were attempted{under}, and the figures are of those alone. The same \
             command resumes.",
            figures.n_attempted,
            count(figures.n_planned, "task")
        ));
    }
    let faults = replay
        .tasks
        .iter()
        .filter_map(|row| Some((&row.state.id, row.fault()?)));
    if let Some((id, why)) = faults.clone().next() {
        let tasks = count(faults.count(), "task");
        warnings.push(format!(
            "{tasks} got no valid answer{under}, which counts as wrong. The first is {id}: {why}"
        ));
    }
    if let Some(mass) = label_mass.filter(|&mass| mass < LOW_LABEL_MASS) {
        let mass = percent(mass);
        warnings.push(format!(
            "The labels hold only {mass} of the model's probability{under}; try a larger model."
        ));
    }
    if accuracy
        .and_then(|accuracy| accuracy.interval)
        .zip(*chance)
        .is_some_and(|(ends, chance)| ends.low <= chance)
    {
        warnings.push(format!(
            "The accuracy{under} is not shown to be above that of a uniform guess."
        ));
    }
    warnings
}

fn scores(replays: &[Scorecard]) -> Table {
    let figures = [
        "Accuracy",
        "Mean of families",
        "ECE",
        "Brier",
        "Ordinal MAE",
        "Paraphrases agree",
        "Label mass",
    ];
    let mut table = Table::new("JevBench's scores", &[""], &figures);
    for replay in replays {
        let (
            Slice {
                figures,
                accuracy,
                label_mass,
                ..
            },
            rows,
        ) = (replay.overall(), Vec::from_iter(&replay.tasks));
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
