//! Finds the cheapest margin at which rechecking holds a flip budget. It needs no labels.

use serde::{Deserialize, Serialize};

use super::rechecked::margin_of;
use super::{Decider, Local, Model, Recipe};
use crate::Result;
use crate::decision::{Decision, Request};
use crate::metrics::{ALPHA, Bounded, Sample, Tail};

/// Margins are multiples of one in this many.
const STEPS: u32 = 1000;

/// A margin, and what it did on the states that it was tuned on.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Tuning {
    /// None if the budget holds with no rechecking.
    pub margin: Option<f64>,
    pub budget: f64,
    pub states: usize,
    /// The flip rate that was left, before any fit.
    pub flip_rate: f64,
    /// Whether a 95% bound on that is within the budget. Otherwise only the estimate is.
    pub is_guaranteed: bool,
}

/// One question about one state, by its readings: one for each rotation, say.
struct Call {
    /// What the exact readings come to.
    exact: usize,
    /// What the topology comes to with no recheck.
    first: usize,
    /// The margin of each reading, from the smallest, with what the answer is once it and all before
    /// it are asked again.
    steps: Vec<(f64, usize)>,
}

impl Call {
    fn is_flip(&self, margin: Option<f64>) -> bool {
        let reached = self.steps.iter().rfind(|(own, _)| Some(*own) <= margin);
        reached.map_or(self.first, |(_, answer)| *answer) != self.exact
    }
}

impl Tuning {
    /// Asks `requests` under `recipe` and exactly. The first `spent` of them count towards an
    /// estimate and not towards a bound. None if there are no requests.
    pub fn new(
        model: &Model,
        recipe: &Recipe,
        requests: &[Request],
        spent: usize,
        budget: f64,
    ) -> Result<Option<Self>> {
        let calls = requests.iter().map(|request| calls(model, recipe, request));
        Ok(Self::of_calls(
            &calls.collect::<Result<Vec<_>>>()?,
            spent,
            budget,
        ))
    }

    /// Margins are tried from the widest down, and the first that fails ends the search, so trying
    /// many costs no confidence.
    fn of_calls(states: &[Vec<Call>], spent: usize, budget: f64) -> Option<Self> {
        let left = |states: &[Vec<Call>], margin: Option<f64>| {
            let share = |calls: &Vec<Call>| {
                calls.iter().filter(|call| call.is_flip(margin)).count() as f64 / calls.len() as f64
            };
            Sample::of_shares(&Vec::from_iter(states.iter().map(share)))
        };
        let unspent = &states[spent.min(states.len())..];
        let is_shown = |margin| {
            left(unspent, margin).is_some_and(|sample| sample.shows(Tail::Below, budget, ALPHA))
        };
        let is_guaranteed = is_shown(Some(1.0));
        let holds = |&margin: &Option<f64>| match is_guaranteed {
            true => is_shown(margin),
            false => left(states, margin).is_some_and(|sample| sample.figure() <= budget),
        };
        let margins = (0..=STEPS)
            .rev()
            .map(|step| Some(f64::from(step) / f64::from(STEPS)));
        let margin = margins.chain([None]).take_while(holds).last()?;
        Some(Self {
            margin,
            budget,
            states: states.len(),
            flip_rate: left(states, margin)?.figure(),
            is_guaranteed,
        })
    }
}

/// Each question of `request`, debiased as the recipe says.
fn calls(model: &Model, recipe: &Recipe, request: &Request) -> Result<Vec<Call>> {
    crate::cancel::check()?;
    let (debias, topology) = (recipe.debias, recipe.settings.topology);
    let local = recipe.local(model).keeping_states();
    let readings = |local: &Local| {
        let outcomes = recipe
            .requests(request)?
            .into_iter()
            .map(|request| local.decide(&request));
        Ok::<_, crate::Error>(debias.by_question(
            request,
            topology,
            outcomes.collect::<Result<_>>()?,
        ))
    };
    let answer = |readings: &[Decision]| {
        Ok::<_, crate::Error>(debias.decision(readings.to_vec())?.distribution.selected())
    };
    let call = |(mut own, exact): (Vec<Decision>, Vec<Decision>)| {
        let margins = own
            .iter()
            .enumerate()
            .filter_map(|(place, reading)| Some((margin_of(topology, reading)?, place)));
        let mut margins = Vec::from_iter(margins);
        margins.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut call = Call {
            exact: answer(&exact)?,
            first: answer(&own)?,
            steps: Vec::new(),
        };
        for (margin, place) in margins {
            own[place] = exact[place].clone();
            call.steps.push((margin, answer(&own)?));
        }
        Ok(call)
    };
    readings(&local)?
        .into_iter()
        .zip(readings(&local.exact())?)
        .map(call)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each state has 100 decisions, of which four flip.
    fn states(count: usize) -> Vec<Vec<Call>> {
        let call = |margin, first| Call {
            exact: 0,
            first,
            steps: vec![(margin, 0)],
        };
        let state = |_| {
            let flips = [0.0101, 0.1001, 0.2001, 0.6001].map(|margin| call(margin, 1));
            flips
                .into_iter()
                .chain((0..96).map(|_| call(0.05, 0)))
                .collect()
        };
        (0..count).map(state).collect()
    }

    #[test]
    fn few_states_go_by_the_estimate() {
        for (budget, margin) in [
            (0.045, None),
            (0.035, Some(0.011)),
            (0.015, Some(0.201)),
            (0.0, Some(0.601)),
        ] {
            let tuning = Tuning::of_calls(&states(10), 0, budget).unwrap();
            assert_eq!(
                (tuning.margin, tuning.is_guaranteed),
                (margin, false),
                "{budget}"
            );
        }
    }

    /// No valid test shows 4.5% on 65 states, since 0.955^65 is over 0.05.
    #[test]
    fn a_guarantee_costs_a_wider_margin_than_the_estimate_until_there_are_very_many_states() {
        assert!(
            !Tuning::of_calls(&states(150), 85, 0.045)
                .unwrap()
                .is_guaranteed
        );
        let [some, many] =
            [150, 1500].map(|count| Tuning::of_calls(&states(count), 0, 0.045).unwrap());
        assert!(some.is_guaranteed && some.margin.is_some());
        assert!(many.is_guaranteed && many.margin.is_none());
    }
}
