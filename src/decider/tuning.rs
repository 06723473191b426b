//! Finds the cheapest margin at which rechecking holds a flip budget. It needs no labels.

use serde::{Deserialize, Serialize};

use super::rechecked::margin_of;
use super::{Decider, Local};
use crate::Result;
use crate::decision::Request;
use crate::metrics::{ALPHA, Bounded, Sample, Tail};

/// A margin, and what it did on the states that it was tuned on.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Tuning {
    /// None if the budget holds with no rechecking.
    pub margin: Option<f64>,
    pub budget: f64,
    pub states: usize,
    /// The flip rate that was left.
    pub flip_rate: f64,
    /// Whether a 95% bound on that is within the budget. Otherwise only the estimate is.
    pub is_guaranteed: bool,
}

/// One decision of an inexact topology.
#[derive(Clone, Copy)]
struct Call {
    margin: f64,
    is_flip: bool,
}

impl Tuning {
    /// Asks each state's requests under `local` and exactly. None if there are no states.
    pub fn new(local: &Local, states: &[Vec<Request>], budget: f64) -> Result<Option<Self>> {
        let calls_of = |requests: &Vec<Request>| {
            let (local, mut calls) = (local.keeping_states(), Vec::new());
            for request in requests {
                let (own, exact) = (local.decide(request)?, local.exact().decide(request)?);
                calls.extend(
                    own.decisions
                        .iter()
                        .zip(&exact.decisions)
                        .map(|(own, exact)| Call {
                            margin: margin_of(local.settings.topology, own).unwrap_or(1.0),
                            is_flip: own.distribution.selected() != exact.distribution.selected(),
                        }),
                );
            }
            Ok(calls)
        };
        let calls: Vec<Vec<Call>> = states.iter().map(calls_of).collect::<Result<_>>()?;
        Ok(Self::of_calls(&calls, budget))
    }

    /// Margins are tried from the widest down, and the first that fails ends the search, so trying
    /// many costs no confidence.
    fn of_calls(states: &[Vec<Call>], budget: f64) -> Option<Self> {
        let flips = states.iter().flatten().filter(|call| call.is_flip);
        let mut margins: Vec<Option<f64>> = flips
            .map(|call| Some((1000.0 * call.margin).next_up().ceil().min(1000.0) / 1000.0))
            .collect();
        margins.sort_by(|a, b| b.partial_cmp(a).expect("a margin is a number"));
        margins.push(None);
        margins.dedup();

        let left = |margin: Option<f64>| {
            let is_left =
                |call: &&Call| call.is_flip && margin.is_none_or(|margin| call.margin > margin);
            let share = |calls: &Vec<Call>| {
                calls.iter().filter(is_left).count() as f64 / calls.len() as f64
            };
            Sample::of_shares(&Vec::from_iter(states.iter().map(share)))
        };
        let is_guaranteed = left(margins[0])?.shows(Tail::Below, budget, ALPHA);
        let holds = |&margin: &Option<f64>| {
            left(margin).is_some_and(|sample| match is_guaranteed {
                true => sample.shows(Tail::Below, budget, ALPHA),
                false => sample.figure() <= budget,
            })
        };
        let margin = margins.into_iter().take_while(holds).last()?;
        Some(Self {
            margin,
            budget,
            states: states.len(),
            flip_rate: left(margin)?.figure(),
            is_guaranteed,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each state has 100 decisions, of which four flip.
    fn states(count: usize) -> Vec<Vec<Call>> {
        let flips = [0.0101, 0.1001, 0.2001, 0.6001].map(|margin| Call {
            margin,
            is_flip: true,
        });
        let steady = [Call {
            margin: 0.05,
            is_flip: false,
        }; 96];
        vec![[&flips[..], &steady].concat(); count]
    }

    #[test]
    fn few_states_go_by_the_estimate() {
        for (budget, margin) in [
            (0.045, None),
            (0.035, Some(0.011)),
            (0.015, Some(0.201)),
            (0.0, Some(0.601)),
        ] {
            let tuning = Tuning::of_calls(&states(10), budget).unwrap();
            assert_eq!(
                (tuning.margin, tuning.is_guaranteed),
                (margin, false),
                "{budget}"
            );
        }
    }

    /// No valid test shows 4.5% on fewer than 66 states, since 0.955^65 is over 0.05.
    #[test]
    fn a_guarantee_costs_a_wider_margin_than_the_estimate_until_there_are_very_many_states() {
        assert!(!Tuning::of_calls(&states(65), 0.045).unwrap().is_guaranteed);
        let [some, many] =
            [150, 5000].map(|count| Tuning::of_calls(&states(count), 0.045).unwrap());
        assert!(some.is_guaranteed && some.margin.is_some());
        assert!(many.is_guaranteed && many.margin.is_none());
    }
}
