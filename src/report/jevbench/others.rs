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
const GEMMA: &str = "zozo123/gemma-to-jev, which also reports an ECE of 0.402";
const TRAINED: &str = "No: trained for such tasks, with its own readout";
const LETTERS: &str = "Yes: a chat model, read by its letters";

/// Each system, its accuracy on the 231 public tasks, whether it is like a chat model under
/// isolab, and who says so. A name holds the model's size where that is known.
const PUBLISHED: [(&str, f64, &str, &str); 7] = [
    ("Jev 1.13.0", 0.866, TRAINED, JEVBENCH),
    ("Qwen3.5-4B Q8_0", 0.797, LETTERS, L2S1),
    ("kev-4B", 0.662, TRAINED, JEVBENCH),
    ("gemma-3-4b-it Q8_0", 0.597, LETTERS, L2S1),
    (
        "gemma-3-4b-it Q4_K_M",
        0.589,
        "Yes: a chat model, read by its labels",
        GEMMA,
    ),
    ("Laya", 0.584, TRAINED, JEVBENCH),
    ("SmolLM2-135M Q8_0", 0.303, LETTERS, L2S1),
];

/// Others' figures are for all the public tasks, and for no other set.
fn is_comparable(replays: &[Scorecard]) -> bool {
    let is_whole = |replay: &Scorecard| replay.tasks.iter().all(|row| row.attempt.is_some());
    replays[0].dataset_hash() == PUBLIC_HASH && replays.iter().all(is_whole)
}

/// A sentence for each replay on where it stands among the published figures.
pub fn ranks(replays: &[Scorecard]) -> Vec<Block> {
    let rank = |replay: &Scorecard| {
        let accuracy = replay
            .overall()
            .accuracy
            .filter(|_| is_comparable(replays))?;
        Some(Block::Text(format!(
            "Its accuracy{} {}",
            replay.under(),
            standing(accuracy.value)
        )))
    };
    replays.iter().filter_map(rank).collect()
}

fn standing(accuracy: f64) -> String {
    // The published figures have three decimals, so an equal count of right answers is a tie.
    let accuracy = (accuracy * 1000.0).round() / 1000.0;
    let place = |with_trained: bool| {
        let others = PUBLISHED
            .iter()
            .filter(|other| with_trained || other.2 != TRAINED);
        let ahead = others.clone().filter(|other| other.1 > accuracy).count();
        format!("{} of {}", ahead + 1, others.count() + 1)
    };
    format!(
        "is in place {} beside the published figures below, and in place {} without the systems \
         that were trained for such tasks. This is no official rank.",
        place(true),
        place(false)
    )
}

pub fn section(replays: &[Scorecard]) -> Result<Option<Section>> {
    if !is_comparable(replays) {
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
            ["", "Measured here"],
        ))
    });
    let theirs = PUBLISHED.map(|(name, value, likeness, source)| {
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
            [likeness, source],
        )
    });
    let mut systems: Vec<_> = ours.chain(theirs).collect();
    systems.sort_by(|a, b| b.0.estimate.value.total_cmp(&a.0.estimate.value));

    let mut table = Table::new(
        "Accuracy on the 231 public tasks",
        &["System", "Like an untrained model here?", "Source"],
        &["Accuracy"],
    );
    for (row, [likeness, source]) in &systems {
        table.push(
            Some(row.arm),
            [
                row.name.clone(),
                (*likeness).to_owned(),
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rank_counts_the_systems_ahead_and_not_those_that_tie() {
        // Six published figures are above 120 of 231, and three of those are of untrained models.
        let low = standing(120.0 / 231.0);
        assert!(
            low.contains("place 7 of 8") && low.contains("place 4 of 5"),
            "{low}"
        );
        // 136 of 231 is the Gemma prototype's own count.
        let tied = standing(136.0 / 231.0);
        assert!(
            tied.contains("place 5 of 8") && tied.contains("place 3 of 5"),
            "{tied}"
        );
    }
}
