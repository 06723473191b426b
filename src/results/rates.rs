//! Accuracy, recall, precision and F1 as rates over states, which is the form that a limit can be
//! judged on.

use std::collections::{BTreeMap, BTreeSet};

use super::questions::{ByQuestion, LabelledDecision, QuestionScores};
use crate::decision::{Kind, YES};
use crate::metrics::{Average, Mean, Sample};

/// The questions that a limit covers.
pub struct Covered<'a>(Vec<&'a QuestionScores>);

/// Whether a decision counts towards a rate of the given option, and if so whether it is a success.
type Success = fn(&LabelledDecision, usize) -> Option<bool>;

impl ByQuestion {
    /// The question with this `id`, or else all.
    pub fn covered(&self, id: Option<&str>) -> Covered<'_> {
        Covered(
            self.0
                .iter()
                .filter(|question| id.is_none_or(|id| question.id == id))
                .collect(),
        )
    }
}

impl Covered<'_> {
    pub fn accuracy(&self) -> Option<Average> {
        let labelled = self.0.iter().flat_map(|question| &question.labelled);
        let sample = rate(labelled.map(|one| (one.unit, one.selected == Some(one.expected))));
        Average::new(vec![(1.0, sample)], |rate| rate, self.units())
    }

    pub fn recall(&self) -> Option<Average> {
        self.pooling_yes(|one, option| {
            (one.expected == option).then_some(one.selected == Some(option))
        })
    }

    pub fn precision(&self) -> Option<Average> {
        self.pooling_yes(|one, option| {
            (one.selected == Some(option)).then_some(one.expected == option)
        })
    }

    /// F1 is `2j / (1 + j)`, where `j` is the share of hits among the decisions that expect or
    /// select the option.
    pub fn macro_f1(&self) -> Option<Average> {
        let trial: Success = |one, option| {
            let (is_expected, is_selected) = (one.expected == option, one.selected == Some(option));
            (is_expected || is_selected).then_some(is_expected && is_selected)
        };
        let varied = self
            .0
            .iter()
            .filter(|question| question.confusion.has_variety());
        let parts = varied
            .flat_map(|question| by_option(question, trial))
            .collect();
        Average::new(parts, |hits| 2.0 * hits / (1.0 + hits), self.units())
    }

    /// The mean over the questions, in which the yes/no ones share one rate: each alone may have
    /// too few Yes answers.
    fn pooling_yes(&self, trial: Success) -> Option<Average> {
        let labelled = self
            .0
            .iter()
            .filter(|question| !question.labelled.is_empty());
        let (nouls, others): (Vec<&QuestionScores>, Vec<_>) =
            labelled.partition(|one| one.kind == Kind::Noul);
        let yes = nouls
            .iter()
            .flat_map(|noul| &noul.labelled)
            .filter_map(|one| Some((one.unit, trial(one, YES)?)));
        // They keep their weight with no Yes to go by, or else never saying Yes would raise the
        // precision.
        let mut parts =
            Vec::from_iter((!nouls.is_empty()).then(|| (nouls.len() as f64, rate(yes))));
        parts.extend(
            others
                .into_iter()
                .flat_map(|question| by_option(question, trial)),
        );
        Average::new(parts, |rate| rate, self.units())
    }

    fn units(&self) -> usize {
        BTreeSet::from_iter(
            self.0
                .iter()
                .flat_map(|question| &question.labelled)
                .map(|one| one.unit),
        )
        .len()
    }
}

/// A rate for each scored option. Together they weigh 1.
fn by_option(question: &QuestionScores, trial: Success) -> Vec<(f64, Option<Sample>)> {
    let options = question.confusion.scored_options();
    let trials = |option| {
        question
            .labelled
            .iter()
            .filter_map(move |one| Some((one.unit, trial(one, option)?)))
    };
    options
        .iter()
        .map(|&option| (1.0 / options.len() as f64, rate(trials(option))))
        .collect()
}

/// The share of successes among `trials`, each with its unit. For the bounds, each unit counts
/// once.
pub(super) fn rate(trials: impl Iterator<Item = (usize, bool)>) -> Option<Sample> {
    let (mut all, mut units) = (Mean::default(), BTreeMap::<usize, Mean>::new());
    for (unit, is_success) in trials {
        all.extend([f64::from(is_success)]);
        units
            .entry(unit)
            .or_default()
            .extend([f64::from(is_success)]);
    }
    let shares = Vec::from_iter(units.into_values().filter_map(Mean::value));
    Some(Sample::of_shares(&shares)?.with_figure(all.value()?))
}
