//! A cell's figures on the states that share a value in one of the dataset's columns.

use std::collections::{BTreeMap, BTreeSet};

use super::questions::{Answered, ByQuestion, MacroScores};
use super::{Against, Drift, Quality, Run, units};
use crate::record::CellId;
use crate::spec::Cell;

pub struct SliceScores<'a> {
    pub cell: &'a Cell,
    pub column: &'a str,
    pub value: &'a str,
    pub states: usize,
    pub decisions: usize,
    pub quality: Option<Quality>,
    pub macro_scores: Option<MacroScores>,
    pub drift: Option<Drift>,
}

impl Run {
    /// By cell, column and value. There are none unless the spec has `columns.slice`.
    pub fn slices(&self) -> Vec<SliceScores<'_>> {
        let mut slices = Vec::new();
        for id in self.cell_ids() {
            let mut members = BTreeMap::<(&String, &String), Vec<Answered>>::new();
            for answer in self.answered(id) {
                answer
                    .state
                    .slices
                    .iter()
                    .for_each(|slice| members.entry(slice).or_default().push(answer));
            }
            slices.extend(
                members
                    .into_iter()
                    .map(|((column, value), answers)| self.slice(id, column, value, &answers)),
            );
        }
        slices
    }

    fn slice<'a>(
        &'a self,
        id: CellId,
        column: &'a str,
        value: &'a str,
        answers: &[Answered],
    ) -> SliceScores<'a> {
        let by_unit = units::split(answers, |answer| answer.state.unit).into_iter();
        let by_unit = by_unit.map(|unit| {
            unit.into_iter()
                .map(|answer| (answer.question(), answer.decided))
                .collect()
        });
        let reference = self.pairing(id, Against::Reference);
        let pairs = answers
            .iter()
            .filter_map(|answer| reference?.pair(answer.state.state, answer.decided));
        SliceScores {
            cell: self.cell(id),
            column,
            value,
            states: BTreeSet::from_iter(answers.iter().map(|answer| answer.state.state)).len(),
            decisions: answers.len(),
            quality: Quality::of(&Vec::from_iter(by_unit)),
            macro_scores: ByQuestion::of(answers.iter().copied()).macro_scores(),
            drift: self.drift_from_reference(id, pairs.collect()),
        }
    }
}
