//! Lists a stage's requests in the order that they are run, and refuses any that the model could
//! not answer.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ops::Range;
use std::rc::Rc;

use anyhow::{Context, Result, ensure};

use super::context::is_too_long;
use super::schedule::{Job, Stage};
use super::{Study, replay};
use crate::dataset::{Padding, Row, Shaped};
use crate::decision::quote::keeping_text;
use crate::observer;
use crate::record::{Answer, CellId, Measurement, StateId, Timing};
use crate::spec::{Arm, Cell, Reference, StateTokens};

/// One inference to run, which answers a request for each cell that its job serves.
#[derive(Debug, Clone)]
pub struct Step {
    pub job: Rc<Job>,
    pub state: StateId,
    pub repeat: usize,
    pub timed: bool,
    /// Whether it is run for its time alone, as an
    /// [`Entry::Retiming`](crate::record::Entry::Retiming).
    pub is_retiming: bool,
    pub padding: Padding,
    /// What it is expected to compute on a fresh state, at most.
    pub tokens: usize,
    /// What timing it again with its state cached adds.
    pub retimed_tokens: usize,
    /// Of both. For a server, its calls stand in for this.
    pub flops: f64,
}

impl Step {
    /// The first cell of the largest request that it answers.
    pub fn cell(&self) -> CellId {
        self.job.serves[0][0]
    }

    /// Whether its answers are recorded.
    pub fn answers(&self) -> bool {
        self.repeat == 0 && !self.is_retiming
    }

    /// The same request, for its time alone.
    pub fn retiming(&self, repeat: usize) -> Self {
        Self {
            repeat,
            is_retiming: true,
            ..self.clone()
        }
    }
}

/// A stage's requests.
pub struct Steps {
    pub stage: Stage,
    pub timed: Vec<Step>,
    pub untimed: Vec<Step>,
}

impl Steps {
    pub fn iter(&self) -> impl Iterator<Item = &Step> {
        self.timed.iter().chain(&self.untimed)
    }

    pub fn flops(&self) -> f64 {
        self.iter().map(|step| step.flops).sum()
    }
}

impl Study {
    /// Every request of the study, on the assumption that `tree` proves exact where the kernels
    /// promise it.
    pub(super) fn steps(&self) -> Result<Vec<Steps>> {
        self.check_profile()?;
        observer::notice(format!("checking {} requests", self.requests()));
        let by_tree = self.spec.reference == Reference::Tree && self.backend.is_exact();
        let steps = Stage::all(&self.cells).into_iter().map(|stage| {
            let timed = self.list(stage.timed_jobs(), 0..self.timed_states, true)?;
            Ok(Steps {
                timed,
                untimed: self.untimed_steps(&stage, by_tree)?,
                stage,
            })
        });
        steps.collect()
    }

    pub(super) fn untimed_steps(&self, stage: &Stage, by_tree: bool) -> Result<Vec<Step>> {
        self.list(
            stage.untimed_jobs(by_tree),
            self.timed_states..self.rows.len(),
            false,
        )
    }

    /// Whether a timed request of `cell` is timed again with its state cached.
    pub(super) fn times_cached(&self, cell: &Cell) -> bool {
        self.spec.time_cached && cell.topology.shares_state() && self.spec.capabilities().has_model
    }

    /// The request of `cell` about the step's state.
    pub(super) fn shaped(&self, cell: &Cell, step: &Step) -> Result<Shaped> {
        Ok(self.rows[step.state.0].shaped(cell.shaping(step.padding), self.seed)?)
    }

    /// One measurement for each group of cells that `step` serves. `answer` is given a question and
    /// its place there.
    pub(super) fn measurements(
        &self,
        step: &Step,
        timing: Option<Timing>,
        answer: impl Fn(usize, usize) -> Answer,
    ) -> Result<Vec<Measurement>> {
        let (&Step { state, repeat, .. }, stand_in) = (step, step.job.stand_in);
        let measurements = step.job.serves.iter().map(|cells| {
            let targets = step
                .answers()
                .then(|| self.shaped(&self.cells[cells[0].0], step))
                .transpose()?;
            let answers = targets.into_iter().flat_map(|shaped| shaped.targets);
            let answers = answers
                .map(|(question, place)| answer(question, place))
                .collect();
            Ok(Measurement {
                repeat,
                answers,
                timing,
                stand_in,
                ..Measurement::new(cells.clone(), state)
            })
        });
        measurements.collect()
    }

    fn list(&self, jobs: Vec<Job>, states: Range<usize>, timed: bool) -> Result<Vec<Step>> {
        let jobs: Vec<Rc<Job>> = jobs.into_iter().map(Rc::new).collect();
        let repeats = if timed {
            self.spec.repeats.planned()
        } else {
            1
        };
        let mut steps = Vec::new();
        for state in
            states.filter(|&state| self.shard.is_none_or(|shard| shard.holds(StateId(state))))
        {
            let round = self.round(jobs.iter().cloned(), state, timed);
            let round = round.map_err(|error| {
                if is_too_long(&error) {
                    self.with_all_too_long(error)
                } else {
                    error
                }
            })?;
            for repeat in 0..repeats {
                // Each round starts one arm later, so that no arm always follows a change of state.
                let turns = round
                    .iter()
                    .cycle()
                    .skip((state + repeat) % round.len())
                    .take(round.len());
                steps.extend(turns.map(|step| Step {
                    repeat,
                    ..step.clone()
                }));
            }
        }
        Ok(steps)
    }

    /// A step of each of `jobs` about one state.
    pub(super) fn round(
        &self,
        jobs: impl IntoIterator<Item = impl Into<Rc<Job>>>,
        state: usize,
        timed: bool,
    ) -> Result<Vec<Step>> {
        let row = &self.rows[state];
        let mut paddings = HashMap::new();
        let round = jobs.into_iter().map(Into::into).map(|job: Rc<Job>| {
            let padding = match paddings.entry((job.cell.state_tokens, job.cell.evidence)) {
                Entry::Occupied(known) => *known.get(),
                Entry::Vacant(new) => *new.insert(self.padding(&job.cell, row)?),
            };
            self.step(&job, StateId(state), padding, timed)
        });
        let round = keeping_text(self.spec.keep_text, || round.collect::<Result<Vec<_>>>());
        round.with_context(|| format!("{}: the state {:?}", row.origin, row.id))
    }

    pub(super) fn padding(&self, cell: &Cell, row: &Row) -> Result<Padding> {
        let (StateTokens::Padded(tokens), Some(evidence)) = (cell.state_tokens, cell.evidence)
        else {
            return Ok(Padding::default());
        };
        let prompter = self
            .subject(cell)
            .prompter()
            .context("state_tokens needs a tokenizer")?;
        let (state, context, vocabulary) =
            (row.request.state(), prompter.context, &prompter.vocabulary);
        ensure!(
            tokens < context,
            "state_tokens {tokens} leaves no room in the model's context of {context}; lower it"
        );
        let least = vocabulary.count_at_least(&state.text(), context)?;
        ensure!(
            least <= context,
            crate::Error::TooLong {
                tokens: least,
                context
            }
        );
        Padding::fit(state, tokens, evidence, |text| {
            vocabulary.encode_text(text).map(|ids| ids.len())
        })
    }

    fn step(&self, job: &Rc<Job>, state: StateId, padding: Padding, timed: bool) -> Result<Step> {
        let cell = &job.cell;
        let Shaped { request, targets } =
            self.rows[state.0].shaped(cell.shaping(padding), self.seed)?;
        let questions = request.questions().len();
        let mut step = Step {
            job: Rc::clone(job),
            state,
            repeat: 0,
            timed,
            is_retiming: false,
            padding,
            tokens: 0,
            retimed_tokens: 0,
            flops: 0.0,
        };
        if !self.spec.capabilities().has_prompts {
            self.subject(cell)
                .footprint(&request, &Default::default())?;
            // A reference question goes alone, and each target once more to measure the server's
            // noise.
            let calls = if cell.topology == Arm::INDEPENDENT {
                questions + targets.len()
            } else {
                1
            };
            return Ok(Step {
                flops: calls as f64,
                ..step
            });
        }
        let recipe = self.recipe(cell);
        for request in recipe.requests(&request)? {
            let footprint = match self.subject(cell).footprint(&request, &recipe.settings) {
                // Under JevBench's rules it counts as a wrong answer, when its turn comes.
                Err(error) if self.is_replay() && replay::fails_one_task(&error) => continue,
                footprint => footprint.with_context(|| {
                    let Cell {
                        topology,
                        state_tokens,
                        readout,
                        ..
                    } = cell;
                    format!(
                        "{topology} with {questions} questions, state_tokens {state_tokens} and \
                         readout {readout}"
                    )
                })?,
            };
            // Re-timing first fills a cache with the state, and then computes the rest.
            let retimed = if timed && self.times_cached(cell) {
                footprint.tokens
            } else {
                0
            };
            let askings = if self.asks_twice(cell, timed) {
                2.0
            } else {
                1.0
            };
            step.tokens += footprint.tokens;
            step.retimed_tokens += retimed;
            step.flops += askings * footprint.flops * (footprint.tokens + retimed) as f64
                / footprint.tokens as f64;
        }
        Ok(step)
    }
}
