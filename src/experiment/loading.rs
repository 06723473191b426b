//! Loads what a stage asks, and notes what that took.

use std::time::Instant;

use anyhow::Result;

use super::Study;
use super::steps::Step;
use crate::dataset::Padding;
use crate::decider::{Decider, Factory, Local};
use crate::engine::Device;
use crate::observer;
use crate::record::Load;
use crate::spec::{Arm, Cell, Distractors};

/// The most questions that a noise floor is taken over.
const NOISE_QUESTIONS: usize = 32;

impl Study {
    /// Loads the subject of `first`. A model is warmed up on one of that step's questions, except
    /// in a replay, whose rules allow no warm-up.
    pub(super) fn load(&self, first: &Step) -> Result<(Factory, Option<Load>)> {
        let cell = Cell {
            distractors: Distractors::None,
            ..first.job.cell.on(Arm::TREE)
        };
        if self.spec.capabilities().has_model {
            observer::notice(format!(
                "loading {} in {} on {}",
                cell.weights(),
                cell.precision,
                self.backend.device
            ));
        }
        let started = Instant::now();
        let factory = self.subjects[&cell.weights()].load(cell.precision, self.backend.device)?;
        let load_ms = started.elapsed().as_secs_f64() * 1e3;
        let Some(model) = factory.model().filter(|_| !self.is_replay()) else {
            return Ok((factory, None));
        };

        let row = &self.rows[first.state.0];
        let settings = self.recipe(&cell).settings;
        let request = |questions| {
            let shaping = Cell {
                questions: Some(questions),
                ..cell.clone()
            }
            .shaping(Padding::default());
            row.shaped(shaping, self.seed).map(|asked| asked.request)
        };
        let first_request = Local::new(model, settings.clone())
            .decide(&request(1)?)?
            .cost
            .latency();
        let asked = self
            .cells
            .iter()
            .map(|cell| cell.questions.unwrap_or(row.request.questions().len()));
        let noise_floor = match self.backend.device == Device::Cpu {
            true => None,
            false => Some(model.noise_floor(
                &request(asked.fold(1, usize::max).min(NOISE_QUESTIONS))?,
                &settings,
            )?),
        };
        let load = Load {
            adapter: cell.weights().adapter,
            model: cell.model,
            precision: cell.precision,
            load_ms,
            first_request_ms: first_request.as_secs_f64() * 1e3,
            weight_bytes: model.weight_bytes(),
            noise_floor,
        };
        Ok((factory, Some(load)))
    }
}
