//! A cell's timings, and which of them may be compared with another cell's.

use std::collections::{BTreeMap, BTreeSet};

use crate::metrics::Timings;
use crate::record::{StateId, Timing};

/// One turn of every cell on one state. Its requests ran side by side, under the same load.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Round {
    pub state: StateId,
    pub repeat: usize,
    /// See [`Measurement::sitting`](crate::record::Measurement::sitting).
    pub sitting: usize,
}

#[derive(Clone, Default)]
pub struct Times(pub BTreeMap<Round, Timing>);

impl Times {
    /// Each request's own timing, without those that later sittings added for a comparison.
    pub fn own(&self) -> impl Iterator<Item = (&Round, &Timing)> {
        let mut last = None;
        self.0.iter().filter(move |(round, _)| {
            last.replace((round.state, round.repeat)) != Some((round.state, round.repeat))
        })
    }

    /// The latency of every repeat of a state's request.
    pub fn latencies(&self, state: StateId) -> Vec<f64> {
        let rounds = self
            .0
            .range(
                Round {
                    state,
                    repeat: 0,
                    sitting: 0,
                }..,
            )
            .take_while(|(round, _)| round.state == state);
        rounds.map(|(_, timing)| timing.cold.latency_ms()).collect()
    }

    /// For a comparison with other weights, which never ran side by side with these.
    pub fn as_one_sitting(&self) -> Self {
        Self(
            self.own()
                .map(|(round, timing)| {
                    (
                        Round {
                            sitting: 0,
                            ..*round
                        },
                        *timing,
                    )
                })
                .collect(),
        )
    }

    pub fn sittings(&self) -> BTreeSet<usize> {
        self.own().map(|(round, _)| round.sitting).collect()
    }

    /// State by state, the latencies of the rounds in which `reference` was timed too.
    pub fn beside(&self, reference: &Self) -> Vec<Timings> {
        let mut states = BTreeMap::new();
        for (round, own) in &self.0 {
            let Some(base) = reference.0.get(round) else {
                continue;
            };
            let state = round.state.0;
            let timings = states.entry(state).or_insert_with(|| Timings {
                state,
                ..Timings::default()
            });
            timings.reference.push(base.cold.latency_ms());
            timings.candidate.push(own.cold.latency_ms());
        }
        states.into_values().collect()
    }
}
