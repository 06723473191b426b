//! Asks one step's request, and times it if it is timed.

use std::collections::HashSet;

use anyhow::Result;

use super::prepare::Preparer;
use super::steps::Step;
use super::{Study, memory};
use crate::Error;
use crate::decider::{Cost, Decider, Factory, Recipe, StateCache};
use crate::decision::{Decision, Request};
use crate::engine::Device;
use crate::record::{Answer, CellId, Measurement, Scores, StateId, Timing, hidden};
use crate::spec::{Arm, Cell, Debias};

/// Holds one state of 4,096 tokens of a 2B model in f32.
const UNTIMED_CACHE_BYTES: usize = 2 << 30;

/// A subject that is ready to answer.
pub struct Meter {
    pub factory: Factory,
    pub preparer: Preparer,
    warmed: HashSet<(CellId, StateId)>,
    /// What the untimed requests about the latest state share.
    cache: Option<(StateId, StateCache)>,
    /// Whether isolated topologies use that cache too. In a study they run their own plans, since
    /// their exactness is what they are there to show.
    always_shares: bool,
}

/// What a request came to.
pub struct Responses {
    /// For each question, its decision or why a server gave none.
    pub decisions: Vec<Result<Decision, String>>,
    /// None if any part failed.
    pub cost: Option<Cost>,
    pub timing: Option<Timing>,
    /// See [`Cost::retried`].
    was_retried: bool,
}

impl Responses {
    pub fn scores(&self, place: usize) -> Scores {
        self.decisions[place]
            .as_ref()
            .map_or_else(|why| Scores::Failed(why.clone()), Scores::from)
    }
}

impl Study {
    /// Whether the step's request is first run off the record. A GPU builds its kernels anew for
    /// each shape.
    pub(super) fn warms_up(&self, step: &Step) -> bool {
        step.timed && self.backend.device != Device::Cpu
    }

    /// Whether each question goes to a server again, for its noise floor. An engine's noise is
    /// sampled on the timed states, if there are any.
    pub(super) fn asks_twice(&self, cell: &Cell, is_timed: bool) -> bool {
        let capabilities = self.spec.capabilities();
        let is_sampled = is_timed || self.timed_states == 0 || !capabilities.has_prompts;
        !capabilities.is_repeatable
            && cell.topology == Arm::INDEPENDENT
            && is_sampled
            && !self.is_replay()
    }
}

impl Meter {
    pub fn new(factory: Factory, always_shares: bool) -> Self {
        Self {
            factory,
            preparer: Preparer::default(),
            warmed: HashSet::new(),
            cache: None,
            always_shares,
        }
    }

    /// One measurement for each group of cells that the step serves. Hidden rows go to
    /// `hidden_file`, if there is one.
    pub fn measure(
        &mut self,
        study: &Study,
        step: &Step,
        mut hidden_file: Option<&mut hidden::Writer>,
    ) -> Result<Vec<Measurement>> {
        let capabilities = study.spec.capabilities();
        let asked = study.shaped(&step.job.cell, step)?;
        let responses = self.ask(study, step, &asked.request)?;
        let mut again = vec![None; responses.decisions.len()];
        if study.asks_twice(&step.job.cell, step.timed) && step.answers() {
            // How far the subject differs from itself.
            let parts = each_question(&asked.request)?;
            for &place in asked.targets.values() {
                again[place] = Some(self.ask(study, step, &parts[place])?.scores(0));
            }
        }

        let decision = |question| responses.decisions[asked.targets[&question]].as_ref().ok();
        let hidden_row = |question| decision(question)?.hidden.as_deref();
        let mut measurements = study.measurements(step, responses.timing, |question, place| {
            let place_asked = asked.targets[&question];
            let listing = asked.request.questions()[place_asked].listing();
            Answer {
                label_mass: decision(question).and_then(|decision| decision.label_mass),
                prepared: decision(question).is_some_and(|decision| decision.prepared),
                rechecked: decision(question).is_some_and(|decision| decision.rechecked),
                served: decision(question).and_then(|decision| decision.served),
                again: again[place_asked].clone(),
                listing: (capabilities.has_prompts && !listing.is_sorted())
                    .then(|| listing.to_vec()),
                hidden_crc: hidden_file
                    .as_ref()
                    .and(hidden_row(question))
                    .map(hidden::checksum),
                ..Answer::new(question, place, responses.scores(place_asked))
            }
        })?;
        for measurement in &mut measurements {
            measurement.retried = step.timed && responses.was_retried;
            for &Answer { question, .. } in &measurement.answers {
                if let Some((file, row)) = hidden_file.as_mut().zip(hidden_row(question)) {
                    file.append((measurement.cells[0], step.state, question), row)?;
                }
            }
        }
        Ok(measurements)
    }

    /// Asks `request` as the step's cell does.
    pub fn ask(&mut self, study: &Study, step: &Step, request: &Request) -> Result<Responses> {
        let cell = &step.job.cell;
        let prepared = self.preparer.recipe(step.cell()).cloned();
        let mut recipe = prepared.unwrap_or_else(|| study.recipe(cell));
        recipe.settings.label_mass = step.repeat == 0;
        recipe.settings.hidden |= study.has_probes() && recipe.debias == Debias::None;
        let capabilities = study.spec.capabilities();
        let goes_in_parts = !capabilities.has_model && cell.topology == Arm::INDEPENDENT;
        let parts = if goes_in_parts {
            each_question(request)?
        } else {
            vec![request.clone()]
        };
        if !step.timed {
            // Exact kernels give the same bits from a cached state.
            let is_baseline = study.baseline.is_some() && cell.reference(study.baseline()) == *cell;
            let may_share = self.always_shares
                || cell.image_size != cell.reference(study.baseline()).image_size
                || !cell.topology.is_isolated()
                || step.job.stand_in
                || is_baseline;
            recipe.cache = (may_share && cell.topology.shares_state() && study.backend.is_exact())
                .then(|| self.cache_of(step.state));
            return ask_each(&*self.factory.decider(&recipe), &parts);
        }
        if !capabilities.has_model {
            let responses = ask_each(&*self.factory.decider(&recipe), &parts)?;
            let cost = responses.cost.filter(|_| !responses.was_retried);
            let timing = cost.map(|cost| {
                // Only where isolab wrote the prompts are the tokens its own count.
                let tokens = if capabilities.has_prompts {
                    cost.tokens
                } else {
                    0
                };
                Timing::from_outside(request.questions().len(), cost.latency(), tokens)
            });
            return Ok(Responses {
                timing,
                ..responses
            });
        }
        let times_cached = study.times_cached(cell) && !step.is_retiming;
        if study.warms_up(step) && self.warmed.insert((step.cell(), step.state)) {
            self.time(&recipe, request, times_cached)?;
        }
        self.time(&recipe, request, times_cached)
    }

    fn cache_of(&mut self, state: StateId) -> StateCache {
        self.cache.take_if(|(cached, _)| *cached != state);
        self.cache
            .get_or_insert_with(|| (state, StateCache::new(UNTIMED_CACHE_BYTES)))
            .1
            .clone()
    }

    /// The cold request has no cache, since filling one costs time and memory.
    fn time(&self, recipe: &Recipe, request: &Request, times_cached: bool) -> Result<Responses> {
        let decider = self.factory.decider(recipe);
        let (cold, resident_bytes) = memory::watch(|| decider.decide(request));
        let cold = cold?;
        let cached = times_cached
            .then(|| self.cached_cost(recipe, request))
            .transpose()?;
        let timing = Timing {
            questions: request.questions().len(),
            cold: cold.cost.into(),
            cached: cached.map(Into::into),
            kv_bytes: cold.cost.kv_bytes,
            resident_bytes,
        };
        let decisions = cold.decisions.into_iter().map(Ok).collect();
        Ok(Responses {
            decisions,
            cost: Some(cold.cost),
            timing: Some(timing),
            was_retried: false,
        })
    }

    /// Asks once to fill a new cache, and gives what asking again costs.
    fn cached_cost(&self, recipe: &Recipe, request: &Request) -> Result<Cost> {
        let cache = StateCache::new(usize::MAX);
        let mut recipe = Recipe {
            cache: Some(cache.clone()),
            ..recipe.clone()
        };
        recipe.settings.label_mass = false;
        let decider = self.factory.decider(&recipe);
        // One question brings the state in, unless it tokenizes the state's end otherwise than the
        // whole request does.
        let first = request.questions().clone().into_iter().take(1).collect();
        decider.decide(&Request::new(request.state().clone(), first)?)?;
        let filled = cache.bytes();
        let outcome = decider.decide(request)?;
        Ok(if cache.bytes() == filled {
            outcome.cost
        } else {
            decider.decide(request)?.cost
        })
    }
}

/// Asks `parts` one after another. One that fails has the same reason for each of its questions.
fn ask_each(decider: &dyn Decider, parts: &[Request]) -> Result<Responses> {
    let mut all = Responses {
        decisions: Vec::new(),
        cost: Some(Cost::default()),
        timing: None,
        was_retried: false,
    };
    for part in parts {
        match decider.decide(part) {
            Ok(outcome) => {
                all.decisions.extend(outcome.decisions.into_iter().map(Ok));
                all.cost = all.cost.map(|before| before.followed_by(outcome.cost));
                all.was_retried |= outcome.cost.retried;
            }
            Err(Error::Failed(failure)) => {
                all.decisions
                    .extend(vec![Err(failure.to_string()); part.questions().len()]);
                all.cost = None;
            }
            Err(error) => return Err(error.into()),
        }
    }
    Ok(all)
}

fn each_question(request: &Request) -> crate::Result<Vec<Request>> {
    let questions = request.questions().clone().into_iter();
    questions
        .map(|question| Request::new(request.state().clone(), [question].into()))
        .collect()
}
