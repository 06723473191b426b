//! Runs one step on a loaded model, and times it if it is timed.

use std::collections::HashSet;
use std::path::Path;
use std::time::Instant;

use anyhow::Result;

use super::steps::Step;
use super::{Study, memory};
use crate::dataset::Padding;
use crate::decider::{Debiased, Decider, Generate, Local, Model, Outcome, Profiled, Settings, StateCache};
use crate::decision::Request;
use crate::record::{Answer, CellId, Load, Measurement, StateId, Timing, hidden};
use crate::spec::{Arm, Cell, Debias, Distractors};

/// Holds one state of 4,096 tokens of a 2B model in f32.
const UNTIMED_CACHE_BYTES: usize = 2 << 30;
/// The most questions that a noise floor is taken over.
const NOISE_QUESTIONS: usize = 32;

/// A loaded model.
pub struct Meter<'a> {
    study: &'a Study,
    model: Model,
    warmed: HashSet<(CellId, StateId)>,
    /// What the untimed requests about the latest state share.
    cache: Option<(StateId, StateCache)>,
    hidden: Option<hidden::Writer>,
}

impl Study {
    /// Whether the step's request is first run off the record. A GPU builds its kernels anew for each shape.
    pub(super) fn warms_up(&self, step: &Step) -> bool {
        step.timed && !self.backend.is_exact()
    }
}

impl<'a> Meter<'a> {
    /// Loads the model of `first`, and warms it up on one of that step's questions.
    pub fn load(study: &'a Study, first: &Step, folder: &Path) -> Result<(Self, Load)> {
        let cell = Cell { distractors: Distractors::None, ..first.job.cell.on(Arm::TREE) };
        let started = Instant::now();
        let model = study.checkpoints[&cell.model].load(cell.precision, study.backend.device)?;
        let load_ms = started.elapsed().as_secs_f64() * 1e3;

        let (row, settings) = (&study.rows[first.state.0], study.settings(&cell));
        let request = |questions| {
            let shape = Cell { questions: Some(questions), ..cell.clone() }.shape(Padding::default());
            row.shaped(shape, study.seed).map(|asked| asked.request)
        };
        let first_request = Local::new(&model, settings.clone()).decide(&request(1)?)?.cost.latency();
        let asked = study.cells.iter().map(|cell| cell.questions.unwrap_or(row.request.questions().len()));
        let noise_floor = match study.backend.is_exact() {
            true => None,
            false => Some(model.noise_floor(&request(asked.fold(1, usize::max).min(NOISE_QUESTIONS))?, &settings)?),
        };
        let load = Load {
            model: cell.model,
            precision: cell.precision,
            load_ms,
            first_request_ms: first_request.as_secs_f64() * 1e3,
            weight_bytes: model.weight_bytes(),
            noise_floor,
        };
        let hidden = study.has_probes().then(|| hidden::Writer::open(folder)).transpose()?;
        Ok((Self { study, model, warmed: HashSet::new(), cache: None, hidden }, load))
    }

    /// One measurement for each group of cells that the step serves.
    pub fn measure(&mut self, step: &Step) -> Result<Vec<Measurement>> {
        let (study, job) = (self.study, &step.job);
        let asked = study.shaped(&job.cell, step)?;
        let (outcome, timing) = if step.timed {
            if study.warms_up(step) && self.warmed.insert((step.cell(), step.state)) {
                self.time(step, &asked.request)?;
            }
            self.time(step, &asked.request).map(|(outcome, timing)| (outcome, Some(timing)))?
        } else {
            (self.answer(step, &asked.request)?, None)
        };
        let decision = |question| &outcome.decisions[asked.targets[&question]];
        let measurements = study.measurements(step, timing, |question, place| {
            let decision = decision(question);
            let listing = asked.request.questions()[asked.targets[&question]].listing();
            let listing = (!listing.is_sorted()).then(|| listing.to_vec());
            let hidden_crc = self.hidden.as_ref().and(decision.hidden.as_deref()).map(hidden::checksum);
            let (scores, label_mass) = (decision.into(), decision.label_mass);
            Answer { question, place, scores, label_mass, again: None, listing, hidden_crc }
        })?;
        for Measurement { cells, answers, .. } in &measurements {
            for &Answer { question, .. } in answers {
                if let Some((file, row)) = self.hidden.as_mut().zip(decision(question).hidden.as_ref()) {
                    file.append((cells[0], step.state, question), row)?;
                }
            }
        }
        Ok(measurements)
    }

    /// The cold request has no cache, since filling one costs time and memory.
    fn time(&self, step: &Step, request: &Request) -> Result<(Outcome, Timing)> {
        let cell = &step.job.cell;
        let (cold, resident_bytes) = memory::watch(|| self.decide(cell, request, None, step.repeat == 0));
        let cold = cold?;
        let times_cached = self.study.times_cached(cell) && !step.is_retiming;
        let cached = times_cached.then(|| self.decide_cached(cell, request)).transpose()?;
        let timing = Timing {
            questions: request.questions().len(),
            cold: cold.cost.into(),
            cached: cached.map(|cached| cached.cost.into()),
            kv_bytes: cold.cost.kv_bytes,
            resident_bytes,
        };
        Ok((cold, timing))
    }

    /// Asks once to fill a new cache, and gives what asking again comes to.
    fn decide_cached(&self, cell: &Cell, request: &Request) -> Result<Outcome> {
        let cache = StateCache::new(usize::MAX);
        // One question brings the state in, unless it tokenizes the state's end otherwise than the whole request does.
        let first = request.questions().clone().into_iter().take(1).collect();
        self.decide(cell, &Request::new(request.state().clone(), first)?, Some(&cache), false)?;
        let filled = cache.bytes();
        let outcome = self.decide(cell, request, Some(&cache), false)?;
        if cache.bytes() == filled { Ok(outcome) } else { self.decide(cell, request, Some(&cache), false) }
    }

    /// Exact kernels give the same bits from a cached state. The isolated topologies still run their own plans,
    /// since that exactness is what they are there to show.
    fn answer(&mut self, step: &Step, request: &Request) -> Result<Outcome> {
        if self.cache.as_ref().is_none_or(|(state, _)| *state != step.state) {
            self.cache = Some((step.state, StateCache::new(UNTIMED_CACHE_BYTES)));
        }
        let shares = self.study.backend.is_exact() && (!step.job.cell.topology.is_isolated() || step.job.stand_in);
        self.decide(&step.job.cell, request, self.cache.as_ref().filter(|_| shares).map(|(_, cache)| cache), true)
    }

    fn decide(&self, cell: &Cell, request: &Request, cache: Option<&StateCache>, label_mass: bool) -> Result<Outcome> {
        let (settings, debias) = (self.study.settings(cell), self.study.debias(cell));
        let Arm::Local(topology) = cell.topology else {
            return Ok(Generate::new(&self.model, settings).decide(request)?);
        };
        let hidden = settings.hidden || self.hidden.is_some() && debias == Debias::None;
        let local = Local::new(&self.model, Settings { label_mass, hidden, ..settings });
        let local = if let Some(cache) = cache { local.with_cache(cache) } else { local };
        Ok(match self.study.profile_of(cell) {
            Some(profile) => Profiled::new(local, profile).under(topology).decide(request)?,
            None => Debiased::new(local, debias).under(topology).decide(request)?,
        })
    }
}
