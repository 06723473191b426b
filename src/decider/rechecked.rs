//! Asks the close calls of an inexact topology again, exactly.

use super::{Decider, Local, Outcome};
use crate::Result;
use crate::decision::{Decision, Distribution, Request};
use crate::topology::Topology;

/// Answers as a [`Local`] does, and then asks each close call again under `tree`. Where the
/// topology computes the state first, the second asking starts from it.
pub struct Rechecked {
    local: Local,
    margin: f64,
}

impl Rechecked {
    /// A call is close if its answer leads the next by `margin` or less, at a temperature of 1.
    pub fn new(local: Local, margin: f64) -> Self {
        Self { local, margin }
    }

    /// The places of the close calls.
    fn close_calls(&self, outcome: &Outcome) -> Vec<usize> {
        let is_close = |&place: &usize| {
            margin_of(self.local.settings.topology, &outcome.decisions[place])
                .is_some_and(|margin| margin <= self.margin)
        };
        (0..outcome.decisions.len()).filter(is_close).collect()
    }
}

/// The lead of a decision's answer. None if it is exact already.
pub(super) fn margin_of(topology: Topology, decision: &Decision) -> Option<f64> {
    let is_exact = topology == Topology::Frozen && !decision.prepared;
    let scores = decision.log_scores.as_ref().filter(|_| !is_exact)?;
    Some(Distribution::from_log_scores(scores, 1.0).ok()?.margin())
}

impl Decider for Rechecked {
    fn decide(&self, request: &Request) -> Result<Outcome> {
        self.decide_all(&[request]).remove(0)
    }

    fn decide_all(&self, requests: &[&Request]) -> Vec<Result<Outcome>> {
        let local = self.local.keeping_states();
        let firsts = local.decide_all(requests);
        let places: Vec<Vec<usize>> = firsts
            .iter()
            .map(|first| {
                first
                    .as_ref()
                    .map_or(Vec::new(), |first| self.close_calls(first))
            })
            .collect();
        // There is no request where there is no close call.
        let again = |(request, places): (&&Request, &Vec<usize>)| {
            let asked = places
                .iter()
                .filter_map(|&place| request.questions().get_index(place));
            let asked = asked.map(|(id, question)| (id.clone(), question.clone()));
            Request::new(request.state().clone(), asked.collect()).ok()
        };
        let again: Vec<Request> = requests.iter().zip(&places).filter_map(again).collect();
        let mut seconds = local
            .exact()
            .decide_all(&Vec::from_iter(&again))
            .into_iter();
        let join = |(first, places): (Result<Outcome>, Vec<usize>)| {
            let mut first = first?;
            if places.is_empty() {
                return Ok(first);
            }
            let second = seconds.next().expect("its close calls were asked")?;
            for (place, exact) in places.into_iter().zip(second.decisions) {
                let prepared = first.decisions[place].prepared;
                first.decisions[place] = Decision {
                    prepared,
                    rechecked: true,
                    ..exact
                };
            }
            first.cost = first.cost.followed_by(second.cost);
            Ok(first)
        };
        firsts.into_iter().zip(places).map(join).collect()
    }
}
