//! The worst changed answers, each with its state, its question and both distributions.

use std::collections::{HashMap, HashSet};

use crate::report::document::{Block, Section, Table};
use crate::report::figure::{number, or_missing, percent};
use crate::report::findings::Findings;
use crate::results::{Against, CellNames, Decided, Pair};
use crate::spec::{Arm, Cell};

const SHOWN: usize = 10;
const STATE_CHARACTERS: usize = 4000;

pub fn section(study: &Findings) -> Option<Section> {
    let pairs = study.summaries.iter().flat_map(|summary| {
        let pairing = study.run.pairing(summary.id, Against::Reference);
        pairing
            .into_iter()
            .flat_map(|pairing| pairing.pairs())
            .map(|pair| (&summary.cell, pair))
    });
    worst(pairs, &study.labels, study.reference_name())
}

/// The flips among `pairs` with the largest drift, one per state and question. `base` names the other side.
pub fn worst<'a>(
    pairs: impl Iterator<Item = (&'a Cell, Pair<'a>)>,
    labels: &CellNames,
    base: &str,
) -> Option<Section> {
    let mut flips: Vec<_> = pairs
        .filter(|(_, pair)| pair.is_flip())
        .map(|flip| (flip.1.max_drift(), flip))
        .collect();
    // A generated answer is all or nothing, so its large drift says little: such flips come last.
    let is_generated = |cell: &Cell| cell.topology == Arm::Generate;
    flips.sort_by(|(a, (left, _)), (b, (right, _))| {
        is_generated(left)
            .cmp(&is_generated(right))
            .then(b.total_cmp(a))
    });
    // The cells take turns, so that the one with the largest drift does not fill the list.
    let (mut seen, mut taken) = (HashSet::new(), HashMap::<&Cell, usize>::new());
    flips.retain(|(_, (_, pair))| seen.insert((pair.state.state, pair.decided.question)));
    let mut turns = Vec::from_iter(flips.into_iter().map(|(_, (cell, pair))| {
        let turn = taken.entry(cell).or_default();
        *turn += 1;
        ((is_generated(cell), *turn), (cell, pair))
    }));
    turns.sort_by_key(|(turn, _)| *turn);
    let cases = turns
        .into_iter()
        .take(SHOWN)
        .map(|(_, (cell, pair))| case(pair, &labels.cell(cell), base));
    Section::new(
        "Worst changed answers",
        "The flips with the largest drift, from each cell in turn.",
        cases,
    )
}

/// Such as `yes became no, right to wrong`.
pub fn change(pair: Pair) -> String {
    let answer = |decided: &Decided| {
        decided
            .selected()
            .map_or("no option", |option| &pair.question.options[option])
    };
    let direction = match pair.loss() {
        Some(1.0) => ", right to wrong",
        Some(-1.0) => ", wrong to right",
        Some(_) => ", wrong both times",
        None => "",
    };
    format!(
        "{} became {}{direction}",
        answer(pair.base),
        answer(pair.decided)
    )
}

/// Such as `97.0% to 2.1%`.
pub fn label_masses(pair: Pair) -> Option<String> {
    let [before, after] = [pair.base.label_mass?, pair.decided.label_mass?].map(percent);
    Some(format!("{before} to {after}"))
}

fn case(pair: Pair, cell: &str, base: &str) -> Block {
    let Pair {
        state, question, ..
    } = pair;
    let asked = question
        .text
        .as_deref()
        .map_or(String::new(), |text| format!(": {text}"));
    let mut table = Table::new("", &["Option"], &[base, "changed"]);
    for (option, name) in question.options.iter().enumerate() {
        let probability = |decided: &Decided| {
            or_missing(decided.distribution.as_ref(), |d| {
                percent(d.probabilities()[option])
            })
        };
        let name = if question.expected == Some(option) {
            format!("{name} (expected)")
        } else {
            name.clone()
        };
        table.push(
            None,
            [name, probability(pair.base), probability(pair.decided)],
        );
    }
    let blocks = [
        Some(Block::Text(format!("Question {}{asked}", question.id))),
        Some(Block::Table(table)),
        Some(Block::Text(format!(
            "Drift {} in {cell}, on state {}.",
            number(pair.max_drift()),
            state.id
        ))),
        label_masses(pair).map(|masses| Block::Text(format!("The label mass went from {masses}."))),
        state
            .text
            .as_deref()
            .filter(|text| !text.is_empty())
            .map(|text| Block::Verbatim(excerpt(text, STATE_CHARACTERS))),
    ];
    let summary = format!("{} of {}: {}", question.id, state.id, change(pair));
    Block::Folded {
        summary,
        blocks: blocks
            .into_iter()
            .chain(state.pictures.iter().map(|url| Block::picture(url)))
            .flatten()
            .collect(),
    }
}

pub fn excerpt(text: &str, characters: usize) -> String {
    match text.char_indices().nth(characters) {
        Some((cut, _)) => {
            format!(
                "{}\n[{} more characters are in the journal]",
                &text[..cut],
                text[cut..].chars().count()
            )
        }
        None => text.to_owned(),
    }
}
