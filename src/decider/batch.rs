//! Answers several requests in the same passes: their plans become one forest, in which equal
//! states are one root.

use std::time::{Duration, Instant};

use super::planned::Planned;
use super::{Cost, Decider, Local, Outcome};
use crate::Result;
use crate::decision::Request;
use crate::engine::Plan;

impl Local {
    /// Each request is charged for the tokens that it adds to the forest, and for that share of the
    /// model's time. A state that an earlier one brought counts as cached.
    pub(super) fn decide_batch(&self, requests: &[&Request]) -> Vec<Result<Outcome>> {
        let one_by_one = || {
            requests
                .iter()
                .map(|request| self.decide(request))
                .collect()
        };
        // The reference shares nothing, not even a pass.
        if requests.len() < 2 || !self.settings.topology.shares_state() {
            return one_by_one();
        }
        let mut forest = Plan::default();
        forest.stop_at(self.settings.layer);
        let join = |request: &&Request| -> Result<(Planned, Cost)> {
            self.model.get_ready_for(request)?;
            let (clock, before) = (Instant::now(), forest.tokens());
            let planned = self.plan(request)?;
            forest.merge(&planned.plan);
            let tokens = forest.tokens() - before;
            let cached_tokens = planned.cached_tokens + planned.plan.tokens() - tokens;
            Ok((
                planned,
                Cost {
                    tokens,
                    cached_tokens,
                    tokenize: clock.elapsed(),
                    ..Cost::default()
                },
            ))
        };
        let members: Vec<_> = requests.iter().map(join).collect();
        // The engine checks a plan before it computes anything, so it costs little to find out
        // whose fault this is.
        let Ok(output) = self.model.engine.run(&forest) else {
            return one_by_one();
        };

        let (time, depth) = (
            output.pass_times.iter().sum::<Duration>(),
            self.model.engine.depth(&forest),
        );
        let tokens = forest.tokens() - forest.tokens_saved(depth);
        let share = |part: usize| time.mul_f64(part as f64 / tokens as f64);
        let (mut kept, mut hidden) = (output.kept.iter(), &output.hidden[..]);
        let is_encoded = |member: &Result<(Planned, Cost)>| {
            member.as_ref().is_ok_and(|(planned, cost)| {
                planned.prompts.pictures.is_some() && cost.cached_tokens == 0
            })
        };
        let encoded = members.iter().filter(|member| is_encoded(member)).count() as u32;
        let answer = |member: Result<(Planned, Cost)>| {
            let encoder = if is_encoded(&member) {
                output.encoder_time / encoded
            } else {
                Duration::ZERO
            };
            let (planned, cost) = member?;
            self.remember(&planned, &mut kept);
            let state = planned
                .prompts
                .state_length
                .saturating_sub(cost.cached_tokens);
            let saved = planned.plan.tokens_saved(depth);
            let (state, branches) = (share(state), share(cost.tokens - saved - state));
            let cost = Cost {
                tokens: cost.tokens - saved,
                cached_tokens: cost.cached_tokens + saved,
                encoder,
                state,
                branches,
                kv_bytes: output.kv_bytes,
                ..cost
            };
            self.answer(&planned, &mut hidden, cost)
        };
        members.into_iter().map(answer).collect()
    }
}
