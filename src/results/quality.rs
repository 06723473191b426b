//! How right, and how well calibrated, a cell's decisions are.

use super::{Decided, Run, units};
use crate::calibration::ece_floor;
use crate::decision::{Distribution, Kind};
use crate::metrics::{self, Estimate, Floors, Gaps, Mean, Reliability};
use crate::record::{CellId, QuestionRecord};

/// The scores of the decisions that have an expected answer. An unparsed or failed one counts in
/// accuracy alone, as wrong.
#[derive(Debug, Clone)]
pub struct Quality {
    pub labelled: usize,
    pub accuracy: Estimate,
    pub floors: Floors,
    pub reliability: Reliability,
    pub ece: Option<Estimate>,
    /// What a limit on the ECE is judged on.
    pub gaps: Option<Gaps>,
    /// The ECE that a perfectly calibrated model with these confidences stays under 99 times in
    /// 100.
    pub ece_floor: Option<f64>,
    pub brier: Option<f64>,
    pub nll: Option<f64>,
    /// None without a score question.
    pub levels: Option<LevelErrors>,
}

/// How many levels the answers to score questions are from the expected ones.
#[derive(Debug, Clone)]
pub struct LevelErrors {
    /// Of the selected level.
    pub selected: Estimate,
    /// Of the mean level.
    pub mean: Estimate,
    /// Of always giving each question its median expected level.
    pub floor: f64,
}

pub(super) type JudgedAnswer<'a> = (&'a QuestionRecord, &'a Decided);

impl Run {
    /// What `pick` takes from each of the cell's decisions, one list per unit of evidence.
    pub(super) fn asked(
        &self,
        id: CellId,
        pick: fn(&Decided) -> Option<&Decided>,
    ) -> Vec<Vec<JudgedAnswer<'_>>> {
        let units = units::split(&self.rows(id).responses, |&(&state, _)| {
            self.state(state).unit
        });
        let units = units.into_iter().map(|unit| {
            let asked = unit.into_iter().flat_map(|(&state, response)| {
                let decisions = response.decisions.iter().filter_map(pick);
                decisions
                    .map(move |decided| (&self.state(state).questions[decided.question], decided))
            });
            asked.collect()
        });
        units.collect()
    }
}

impl Quality {
    /// None if no decision has an expected answer.
    pub(super) fn of(states: &[Vec<JudgedAnswer>]) -> Option<Self> {
        let all = || states.iter().flatten().copied();
        let mean = |metric: fn(&Distribution, usize) -> f64| {
            all()
                .filter_map(scorable)
                .map(|(_, found, expected)| metric(found, expected))
                .collect::<Mean>()
                .value()
        };
        let accuracy = by_state(states, |(question, decided)| {
            decided.is_right(question).map(f64::from)
        })?;
        let reliabilities: Vec<_> = states
            .iter()
            .map(|state| reliability(state.iter().copied()))
            .collect();
        Some(Self {
            labelled: all().filter_map(label).count(),
            accuracy: accuracy.map(|accuracy| accuracy.clamp(0.0, 1.0)),
            floors: Floors::of(all().filter_map(label))?,
            reliability: reliabilities
                .iter()
                .fold(Reliability::default(), |all, &state| all + state),
            ece: metrics::ece_by_state(&reliabilities),
            gaps: Gaps::of(&reliabilities),
            ece_floor: ece_floor(
                &Vec::from_iter(all().filter_map(scorable).map(|(_, found, _)| found.top())),
                0,
            ),
            brier: mean(metrics::brier),
            nll: mean(metrics::nll),
            levels: LevelErrors::of(states),
        })
    }
}

impl LevelErrors {
    fn of(states: &[Vec<JudgedAnswer>]) -> Option<Self> {
        let score = |asked| scorable(asked).filter(|(question, ..)| question.kind == Kind::Score);
        let error = |metric: fn(&Distribution, usize) -> f64| {
            let errors = by_state(states, |asked| {
                score(asked).map(|(_, found, expected)| metric(found, expected))
            });
            Some(errors?.map(|levels| levels.max(0.0)))
        };
        let scores = states
            .iter()
            .flatten()
            .copied()
            .filter(|&asked| score(asked).is_some());
        Some(Self {
            selected: error(|found, expected| found.selected().abs_diff(expected) as f64)?,
            mean: error(metrics::ordinal_error)?,
            floor: metrics::level_error_floor(scores.filter_map(label))?,
        })
    }
}

fn by_state<'a>(
    states: &[Vec<JudgedAnswer<'a>>],
    metric: impl Fn(JudgedAnswer<'a>) -> Option<f64>,
) -> Option<Estimate> {
    metrics::mean_by_state(
        states
            .iter()
            .map(|state| state.iter().copied().filter_map(&metric).collect()),
    )
}

/// Bins the decisions that have both a distribution and an expected answer.
pub(super) fn reliability<'a>(decisions: impl Iterator<Item = JudgedAnswer<'a>>) -> Reliability {
    let mut reliability = Reliability::default();
    for (_, distribution, expected) in decisions.filter_map(scorable) {
        reliability.push(distribution.top(), distribution.selected() == expected);
    }
    reliability
}

fn label<'a>((question, _): JudgedAnswer<'a>) -> Option<(&'a str, &'a [String], usize)> {
    Some((&question.id, &question.options, question.expected?))
}

fn scorable<'a>(
    (question, decided): JudgedAnswer<'a>,
) -> Option<(&'a QuestionRecord, &'a Distribution, usize)> {
    Some((question, decided.distribution.as_ref()?, question.expected?))
}
