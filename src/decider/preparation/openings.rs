//! Keeps the questions that stand before the state.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::Preparation;
use crate::Result;
use crate::decider::{Model, Settings};
use crate::decision::Request;
use crate::engine::{Plan, Retained};
use crate::hash::sha256;

/// Openings past this are computed with each request.
const MAX_BYTES: usize = 4 << 30;

impl Preparation {
    /// Keeps each question or sheet that opens a prompt in two or more of `requests`. Nothing of
    /// their states goes into it, and it changes no answer. It comes with the model's time on it.
    pub fn of_openings(
        model: &Model,
        settings: &Settings,
        requests: impl IntoIterator<Item = Request>,
    ) -> Result<(Self, Duration)> {
        let (mut preparation, mut seen) = (Self::default(), HashSet::new());
        let (mut time, mut bytes) = (Duration::ZERO, 0);
        for request in requests {
            crate::cancel::check()?;
            let prompts = settings.prompts(&model.prompter, &request)?.questions;
            let openings = prompts.iter().map(|prompt| &prompt.ids[..prompt.opening]);
            for ids in openings
                .filter(|ids| !ids.is_empty())
                .collect::<indexmap::IndexSet<_>>()
            {
                let is_first_sight = seen.insert(sha256(bytemuck::cast_slice::<u32, u8>(ids)));
                if is_first_sight || bytes >= MAX_BYTES || preparation.openings.contains_key(ids) {
                    continue;
                }
                let (clock, mut plan) = (Instant::now(), Plan::default());
                plan.stop_at(settings.layer);
                let opening = plan.extend(None, ids);
                plan.keep(opening);
                let kept = model.engine.run(&plan)?.kept.remove(0);
                time += clock.elapsed();
                bytes += kept.bytes();
                preparation.openings.insert(ids.to_vec(), kept);
            }
        }
        Ok((preparation, time))
    }

    pub(in crate::decider) fn opening(&self, ids: &[u32]) -> Option<&Retained> {
        self.openings.get(ids)
    }
}
