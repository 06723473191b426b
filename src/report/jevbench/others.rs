//! The accuracies that others have published on the same tasks.

use anyhow::Result;

use crate::dataset::jevbench::PUBLIC_HASH;
use crate::metrics::Estimate;
use crate::report::chart::{Heading, Measure, intervals};
use crate::report::document::{Block, Section, Table};
use crate::report::figure::{estimate, percent};
use crate::results::jevbench::Scorecard;
use crate::spec::Arm;

const TITLE: &str = "Beside other systems";
const JEVBENCH: &str = "JevBench's v1.2 outcomes, as counted by zozo123/gemma-to-jev";
const L2S1: &str = "LuticaCANARD/L2S1, with an untrained letter readout";
/// Each system, its accuracy on the 231 public tasks, and who says so.
const PUBLISHED: [(&str, f64, &str); 7] = [
    ("Jev 1.13.0", 0.866, JEVBENCH),
    ("Qwen3.5-4B Q8_0", 0.797, L2S1),
    ("kev-4B", 0.662, JEVBENCH),
    ("gemma-3-4b-it Q8_0", 0.597, L2S1),
    (
        "gemma-3-4b-it Q4_K_M",
        0.589,
        "zozo123/gemma-to-jev, which also reports an ECE of 0.402",
    ),
    ("Laya", 0.584, JEVBENCH),
    ("SmolLM2-135M Q8_0", 0.303, L2S1),
];

pub fn section(replays: &[Scorecard], dataset_hash: &str) -> Result<Option<Section>> {
    let is_whole = |replay: &Scorecard| replay.tasks.iter().all(|row| row.attempt.is_some());
    if dataset_hash != PUBLIC_HASH || !replays.iter().all(is_whole) {
        let why = "Other systems' figures are for all 231 public tasks, so they stand only beside \
                   a replay of those.";
        return Ok(Some(Section {
            title: TITLE,
            blocks: vec![Block::Text(why.to_owned())],
        }));
    }
    let ours = replays.iter().filter_map(|replay| {
        let name = format!("This replay{}", replay.under());
        Some((
            intervals::IntervalRow {
                arm: replay.arm(),
                name,
                estimate: replay.overall().accuracy?,
            },
            "Measured here",
        ))
    });
    let theirs = PUBLISHED.map(|(name, value, source)| {
        let estimate = Estimate {
            value,
            interval: None,
            states: 0,
        };
        (
            intervals::IntervalRow {
                arm: Arm::INDEPENDENT,
                name: name.to_owned(),
                estimate,
            },
            source,
        )
    });
    let mut systems: Vec<_> = ours.chain(theirs).collect();
    systems.sort_by(|a, b| b.0.estimate.value.total_cmp(&a.0.estimate.value));

    let mut table = Table::new(
        "Accuracy on the 231 public tasks",
        &["System", "Source"],
        &["Accuracy"],
    );
    for (row, source) in &systems {
        table.push(
            Some(row.arm),
            [
                row.name.clone(),
                (*source).to_owned(),
                estimate(row.estimate, percent),
            ],
        );
    }
    let rows: Vec<_> = systems.into_iter().map(|(row, _)| row).collect();
    let heading = Heading::new(
        "systems",
        0,
        "Accuracy on the public tasks",
        "No official rank".to_owned(),
    );
    let chart = intervals::draw(heading, &rows, Measure::Percent, "accuracy")?;
    let introduction = "This is no official rank: JevBench's own score also uses held-out tasks, \
                        speed and cost. The other figures are quoted, not measured here. Their \
                        prompts differ, and each is about as uncertain as ours.";
    Ok(Section::new(
        TITLE,
        introduction,
        [Block::Charts(vec![chart]), Block::Table(table)],
    ))
}
