//! Decides from a local model's label logits.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::cache::Prefix;
use super::planned::{Planned, read_paths};
use super::{Cost, Decider, Model, Outcome, Preparation, Settings, StateCache};
use crate::Result;
use crate::decision::{Decision, Distribution, Request};
use crate::engine::{Plan, Retained};
use crate::prompt::{Fork, Prompt, Prompts};
use crate::topology::Topology;

/// Rows per call of the whole LM head, whose logits take a megabyte a row for the largest
/// vocabularies.
const MASS_BATCH: usize = 32;

/// Answers by reading label logits, and generates nothing.
#[derive(Clone)]
pub struct Local {
    pub(super) model: Model,
    pub(super) settings: Settings,
    pub(super) cache: Option<StateCache>,
    preparation: Arc<Preparation>,
}

impl Local {
    /// A decider over `model`.
    pub fn new(model: &Model, settings: Settings) -> Self {
        Self {
            model: model.clone(),
            settings,
            cache: None,
            preparation: Arc::default(),
        }
    }

    /// Looks states up in `cache` and leaves new ones there. `independent` never does either.
    pub fn with_cache(self, cache: &StateCache) -> Self {
        Self {
            cache: Some(cache.clone()),
            ..self
        }
    }

    /// Uses what was prepared for this model, under these settings.
    pub fn with_preparation(self, preparation: Arc<Preparation>) -> Self {
        Self {
            preparation,
            ..self
        }
    }

    /// The same model and cache under `tree`.
    pub(super) fn exact(&self) -> Self {
        let settings = Settings {
            topology: Topology::Tree,
            ..self.settings.clone()
        };
        Self {
            cache: self.cache.clone(),
            ..Self::new(&self.model, settings)
        }
    }

    /// With a cache of its own if it has none, so that a second question about a state is cheap.
    pub(super) fn keeping_states(&self) -> Self {
        match self.cache.is_none() && self.settings.topology.shares_state() {
            true => self.clone().with_cache(&StateCache::new(usize::MAX)),
            false => self.clone(),
        }
    }

    /// Plans `request` from its cached state, or else so that the state is kept for the cache.
    pub(super) fn plan(&self, request: &Request) -> Result<Planned> {
        let cached = |state: &Prefix| {
            self.cache
                .as_ref()?
                .get((self.model.engine.id(), self.settings.layer), state)
        };
        let mut planned = Planned::new(
            &self.model.prompter,
            request,
            &self.settings,
            &self.preparation,
            cached,
        )?;
        for (prefix, _) in planned.fresh.iter().filter(|_| self.cache.is_some()) {
            planned.plan.keep(*prefix);
        }
        Ok(planned)
    }

    /// Moves as many of `kept` into the cache as `planned` asked for.
    pub(super) fn remember<'k>(
        &self,
        planned: &Planned,
        kept: &mut impl Iterator<Item = &'k Retained>,
    ) {
        let Some(cache) = &self.cache else {
            return;
        };
        for (_, prefix) in &planned.fresh {
            let state = kept.next().expect("the plan keeps its fresh state");
            cache.put(
                (self.model.engine.id(), self.settings.layer),
                prefix,
                state.clone(),
            );
        }
    }

    /// Takes the rows of `planned` from the front of `hidden`, reads them out, and adds that time
    /// to `cost`.
    pub(super) fn answer(
        &self,
        planned: &Planned,
        hidden: &mut &[Vec<f32>],
        cost: Cost,
    ) -> Result<Outcome> {
        let (clock, prompts) = (Instant::now(), &planned.prompts.questions);
        let take = |prompt: &Prompt| {
            hidden
                .split_off(..prompt.labels.forks.len())
                .expect("there is a read per fork")
        };
        let rows: Vec<_> = prompts.iter().map(take).collect();
        let (mut decisions, mut first_reads) = (Vec::new(), Vec::new());
        for ((prompt, rows), &prepared) in prompts.iter().zip(rows).zip(&planned.prepared) {
            let (decision, logits) =
                self.model
                    .read_out(prompt, rows, self.settings.temperature)?;
            decisions.push(Decision {
                hidden: self.settings.hidden.then(|| rows[0].clone()),
                prepared,
                ..decision
            });
            first_reads.push((rows[0].as_slice(), logits));
        }
        let cost = Cost {
            readout: clock.elapsed(),
            ..cost
        };
        if self.settings.label_mass || self.settings.trace {
            self.diagnose(prompts, &first_reads, &mut decisions)?;
        }
        Ok(Outcome { decisions, cost })
    }

    /// Adds label mass and traces, which are no part of a request's latency.
    fn diagnose(
        &self,
        prompts: &[Prompt],
        first_reads: &[(&[f32], Vec<f32>)],
        decisions: &mut [Decision],
    ) -> Result<()> {
        let mut masses = Vec::new();
        for (prompts, reads) in prompts
            .chunks(MASS_BATCH)
            .zip(first_reads.chunks(MASS_BATCH))
        {
            let logits = self
                .model
                .engine
                .vocabulary_logits(&reads.iter().map(|read| read.0).collect::<Vec<_>>())?;
            masses.extend(
                prompts
                    .iter()
                    .zip(&logits)
                    .map(|(prompt, logits)| prompt.labels.mass(logits)),
            );
        }
        for (((decision, prompt), (_, logits)), mass) in decisions
            .iter_mut()
            .zip(prompts)
            .zip(first_reads)
            .zip(masses)
        {
            decision.label_mass = Some(mass);
            if self.settings.trace {
                decision.trace = Some(self.model.prompter.trace(prompt, logits.clone(), mass)?);
            }
        }
        Ok(())
    }
}

impl Decider for Local {
    fn decide(&self, request: &Request) -> Result<Outcome> {
        self.model.get_ready_for(request)?;
        let clock = Instant::now();
        let (planned, tokenize) = (self.plan(request)?, clock.elapsed());
        let output = self.model.engine.run(&planned.plan)?;
        self.remember(&planned, &mut output.kept.iter());
        let saved = planned
            .plan
            .tokens_saved(self.model.engine.depth(&planned.plan));
        let state = planned.state_time(&output, self.settings.topology, saved);
        let cost = Cost {
            tokens: planned.plan.tokens() - saved,
            cached_tokens: planned.cached_tokens + saved,
            tokenize,
            encoder: output.encoder_time,
            state,
            branches: (clock.elapsed() - tokenize).saturating_sub(output.encoder_time + state),
            readout: Duration::ZERO,
            kv_bytes: output.kv_bytes,
            retried: false,
        };
        self.answer(&planned, &mut &output.hidden[..], cost)
    }

    fn decide_all(&self, requests: &[&Request]) -> Vec<Result<Outcome>> {
        self.decide_batch(requests)
    }
}

impl Model {
    /// Loads the encoder if `request` is the first with a picture, so that no clock sees it.
    pub(super) fn get_ready_for(&self, request: &Request) -> Result<()> {
        if request.state().pictures().is_empty() {
            return Ok(());
        }
        self.prompter.sight()?;
        self.engine.load_encoder()
    }

    /// A switch for another thread. While it is set, every request fails at its next layer.
    #[cfg(feature = "harness")]
    pub(crate) fn halt(&self) -> std::sync::Arc<std::sync::atomic::AtomicBool> {
        self.engine.halt().clone()
    }

    /// The largest drift among copies of any one of `request`'s questions, run alone and as 4, 5, 8
    /// and 9 identical branches. It is a sample of the device's rounding, and no bound: other
    /// questions may be rounded further.
    pub fn noise_floor(&self, request: &Request, settings: &Settings) -> Result<f64> {
        let prompts = settings.prompts(&self.prompter, request)?;
        let mut spreads = prompts
            .questions
            .iter()
            .map(|prompt| self.spread(prompt, &prompts, settings));
        spreads.try_fold(0.0, |most, spread| Ok(spread?.max(most)))
    }

    fn spread(&self, prompt: &Prompt, prompts: &Prompts, settings: &Settings) -> Result<f64> {
        let state_length = prompts.state_length;
        let mut copies = Vec::new();
        for count in [1, 4, 5, 8, 9] {
            let (mut plan, shared) = (Plan::default(), if count == 1 { 0 } else { state_length });
            plan.stop_at(settings.layer);
            plan.show(prompts.pictures.as_ref());
            let state = (shared > 0).then(|| plan.extend(None, &prompt.ids[..shared]));
            let paths = read_paths(prompt, shared);
            let branches = vec![paths.iter().map(Vec::as_slice).collect(); count];
            plan.end_pass();
            for paths in &branches {
                Topology::Trie.lay_out(
                    &settings.sheet,
                    &mut plan,
                    state,
                    std::slice::from_ref(paths),
                );
            }
            for rows in self.engine.run(&plan)?.hidden.chunks(paths.len()) {
                copies.push(
                    self.read_out(prompt, rows, settings.temperature)?
                        .0
                        .distribution,
                );
            }
        }
        let spread = |option: usize| {
            let probabilities = copies.iter().map(|copy| copy.probabilities()[option]);
            probabilities.clone().fold(0.0, f64::max) - probabilities.fold(1.0, f64::min)
        };
        Ok((0..prompt.shown.len()).map(spread).fold(0.0, f64::max))
    }

    /// The decision from a hidden row at each of a prompt's forks, and the logits at the first.
    fn read_out(
        &self,
        prompt: &Prompt,
        rows: &[Vec<f32>],
        temperature: f64,
    ) -> Result<(Decision, Vec<f32>)> {
        let forks = prompt.labels.forks.values().zip(rows);
        let logits = forks
            .map(|(fork, row)| self.logits_at(fork, row))
            .collect::<Result<Vec<_>>>()?;
        let log_scores = prompt.labels.log_scores(&logits);
        let distribution = Distribution::from_log_scores(&log_scores, temperature)?;
        let first = &prompt.labels.forks[0];
        let first_logits = first
            .ids
            .iter()
            .filter_map(|&id| first.logit(id, &logits[0]))
            .collect();
        Ok((
            Decision {
                log_scores: Some(log_scores),
                ..distribution.into()
            },
            first_logits,
        ))
    }

    fn logits_at(&self, fork: &Fork, row: &[f32]) -> Result<Vec<f32>> {
        let ids = Vec::from_iter(fork.ids.iter().copied());
        let of_labels = self.engine.logits(row, &ids)?;
        if fork.ending.is_none() {
            return Ok(of_labels);
        }
        // The labels' own logits keep their full precision, which a GPU's head does not have.
        let mut all = self.engine.vocabulary_logits(&[row])?.swap_remove(0);
        ids.into_iter()
            .zip(of_labels)
            .for_each(|(id, logit)| all[id as usize] = logit);
        Ok(all)
    }
}
