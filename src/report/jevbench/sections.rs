//! Accuracy by part, latency and provenance.

use anyhow::Result;

use crate::report::chart::{Heading, Measure, intervals};
use crate::report::document::{Block, Section, Table};
use crate::report::figure::{duration, estimate, or_missing, percent};
use crate::report::section::facts;
use crate::results::jevbench::{Scorecard, Slice};
use crate::spec::{Axis, Role};

/// Each part of the tasks, as every replay has it.
fn parts<'a>(replays: &'a [Scorecard], by: &'a str) -> impl Iterator<Item = Vec<&'a Slice>> {
    let places =
        (0..replays[0].slices.len()).filter(move |&place| replays[0].slices[place].by == by);
    places.map(|place| replays.iter().map(|replay| &replay.slices[place]).collect())
}

pub fn accuracies(replays: &[Scorecard], by: &str) -> Table {
    let titles = replays
        .iter()
        .flat_map(|replay| ["Right".to_owned(), format!("Accuracy{}", replay.under())]);
    let titles: Vec<String> = ["Tasks", "Chance"]
        .map(str::to_owned)
        .into_iter()
        .chain(titles)
        .collect();
    let mut table = Table::new(
        &format!("By {by}"),
        &[""],
        &Vec::from_iter(titles.iter().map(String::as_str)),
    );
    for part in parts(replays, by) {
        let shared = [
            part[0].name.clone(),
            part[0].figures.n_scorable.to_string(),
            or_missing(part[0].chance, percent),
        ];
        let own = part.iter().flat_map(|slice| {
            [
                slice.figures.n_correct.to_string(),
                or_missing(slice.accuracy, |accuracy| estimate(accuracy, percent)),
            ]
        });
        table.push(None, shared.into_iter().chain(own));
    }
    table
}

pub fn accuracy(replays: &[Scorecard]) -> Result<Option<Section>> {
    let mut charts = Vec::new();
    for by in ["tier", "type"] {
        let rows = parts(replays, by)
            .flat_map(|part| part.into_iter().zip(replays))
            .filter_map(|(slice, replay)| {
                let name = format!("{}{}", slice.name, replay.under());
                Some(intervals::IntervalRow {
                    arm: replay.arm(),
                    name,
                    estimate: slice.accuracy?,
                })
            });
        let rows: Vec<_> = rows.collect();
        if !rows.is_empty() {
            let heading = Heading::new(
                by,
                0,
                &format!("Accuracy by {by}"),
                replays[0].model().to_owned(),
            );
            charts.push(intervals::draw(
                heading,
                &rows,
                Measure::Percent,
                "accuracy",
            )?);
        }
    }
    let tables = ["tier", "type", "family"]
        .into_iter()
        .flat_map(|by| Block::table(accuracies(replays, by)));
    let introduction = "A failed or invalid answer counts as wrong. Intervals are Wilson's at \
                        90%, and count a pair of paraphrases as one trial. Chance is the accuracy \
                        of a uniform guess.";
    Ok(Section::new(
        "Accuracy",
        introduction,
        Block::charts(charts).into_iter().chain(tables),
    ))
}

pub fn latency(replays: &[Scorecard]) -> Option<Section> {
    let table = by_tier(
        replays,
        "Latency",
        ["Timed", "p50", "p95"],
        |Slice { figures, .. }| {
            let timed = format!("{} of {}", figures.latency.n, figures.n_planned);
            Some([
                timed,
                duration(1e3 * figures.latency.p50_s?),
                duration(1e3 * figures.latency.p95_s?),
            ])
        },
    );
    let figures = &replays[0].overall().figures;
    let note = match figures.latency.n {
        0 => "No task was timed.",
        timed if timed < figures.n_planned => {
            "Not every task was timed, so these are not the whole set's figures."
        }
        _ => "",
    };
    let note = (!note.is_empty()).then(|| Block::Text(note.to_owned()));
    let introduction = "One task at a time, each on a fresh state, with no warm-up. A server's \
                        time includes connecting.";
    Section::new(
        "Latency",
        introduction,
        note.into_iter().chain(Block::table(table)),
    )
}

/// A row for all tasks and one per tier, in each replay.
pub fn by_tier<const N: usize>(
    replays: &[Scorecard],
    caption: &str,
    figures: [&str; N],
    cells: impl Fn(&Slice) -> Option<[String; N]>,
) -> Table {
    let mut table = Table::new(caption, &["", "Tier"], &figures);
    for replay in replays {
        for slice in replay
            .slices
            .iter()
            .filter(|slice| ["all", "tier"].contains(&slice.by))
        {
            if let Some(cells) = cells(slice) {
                table.push(
                    Some(replay.arm()),
                    [replay.name(), slice.name.clone()].into_iter().chain(cells),
                );
            }
        }
    }
    table
}

pub fn provenance(replays: &[Scorecard]) -> Option<Section> {
    let manifest = &replays[0].run.manifest;
    let mut table = facts("What was replayed", manifest);
    let is_shown = |axis: &&Axis| {
        axis.role() != Role::Workload && ![Axis::Model, Axis::Adapter].contains(axis)
    };
    for axis in Axis::ALL.iter().filter(is_shown).filter(|axis| {
        manifest.endpoint.is_none()
            || (manifest.api.is_engine() && axis.refusal_for(manifest.api).is_none())
    }) {
        let mut values = Vec::from_iter(
            replays
                .iter()
                .filter_map(|replay| axis.of(&replay.run.manifest.cells[0])),
        );
        values.dedup();
        let is_usual = values.len() == 1
            && axis.is_at_rest(&manifest.cells[0])
            && axis.role() != Role::Subject;
        if !values.is_empty() && !is_usual {
            table.push(None, [axis.name().to_owned(), values.join(", ")]);
        }
    }
    let blocks = [
        Block::Table(table),
        Block::Text("To repeat it:".to_owned()),
        Block::Verbatim(manifest.command.clone()),
    ];
    Section::new(
        "Provenance",
        "The tasks and the scoring rules are from fstandhartinger/jevbench (MIT).",
        blocks,
    )
}
