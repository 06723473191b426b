//! Prepares a cell before its first request, off the clock.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::Study;
use super::context::is_too_long;
use crate::dataset::Row;
use crate::decider::{
    Factory, FrozenRecord, LiveByKind, Model, Preparation, QuestionMeans, Recipe, Tuning,
};
use crate::decision::Request;
use crate::decision::quote::keeping_text;
use crate::gate::rivals::DEFAULT_FLIP_RATE;
use crate::observer;
use crate::record::{CellId, Prepared};
use crate::spec::{Arm, Cell, Distractors, Order, Recheck};
use crate::topology::Freezing;

/// What has been prepared on one load of the weights. Cells share whatever they can, and each is
/// charged as if it were alone.
#[derive(Default)]
pub struct Preparer {
    means: HashMap<Cell, (QuestionMeans, Duration)>,
    picks: HashMap<Cell, (LiveByKind, Duration)>,
    openings: HashMap<Cell, (Arc<Preparation>, Duration)>,
    ready: HashMap<CellId, Recipe>,
}

impl Preparer {
    /// How a cell is asked, if it has been prepared.
    pub fn recipe(&self, cell: CellId) -> Option<&Recipe> {
        self.ready.get(&cell)
    }

    /// Prepares the inference of `cells`, unless it is ready or needs nothing. It keeps the choices
    /// of an `earlier` sitting.
    pub fn prepare(
        &mut self,
        study: &Study,
        factory: &Factory,
        cells: &[CellId],
        earlier: Option<&Prepared>,
    ) -> Result<Option<Prepared>> {
        let cell = &study.cells[cells[0].0].inference();
        let is_needed = study.is_prepared_on_states(cell) || cell.layout().prepares();
        let Some(model) = factory
            .model()
            .filter(|_| is_needed && !self.ready.contains_key(&cells[0]))
        else {
            return Ok(None);
        };
        let (mut recipe, mut time, mut frozen) = (study.recipe(cell), Duration::ZERO, None);
        if recipe.frozen_in_profile().is_some() {
            let clock = Instant::now();
            factory.prepare(&mut recipe, None)?;
            (time, frozen) = (clock.elapsed(), recipe.frozen_in_profile().cloned());
        } else if cell.topology == Arm::FROZEN {
            let live = earlier.and_then(|earlier| Some(&earlier.frozen.as_ref()?.live));
            let (record, took) = self.freeze(study, model, cell, live, &mut recipe)?;
            (time, frozen) = (took, Some(record));
        } else if cell.layout().puts_state_last() {
            (recipe.preparation, time) = self.openings(study, model, cell)?;
        }

        let mut tuning = earlier.and_then(|earlier| earlier.tuning);
        if cell.recheck == Recheck::Auto {
            if tuning.is_none() {
                let clock = Instant::now();
                tuning = Some(tune(study, model, cells, &recipe)?);
                time += clock.elapsed();
            }
            recipe.recheck = tuning.and_then(|tuning| tuning.margin);
        }
        if let Some(frozen) = frozen.as_mut().filter(|_| !study.spec.keep_text) {
            frozen.examples.clear();
        }
        let record = Prepared {
            cells: cells.to_vec(),
            ms: time.as_secs_f64() * 1e3,
            bytes: recipe.preparation.bytes(),
            frozen,
            tuning,
        };
        self.ready.insert(cells[0], recipe);
        Ok(Some(record))
    }

    /// Every cell is prepared on all of a row's own questions, so that an answer does not depend on
    /// what is asked beside it.
    fn freeze(
        &mut self,
        study: &Study,
        model: &Model,
        cell: &Cell,
        live: Option<&LiveByKind>,
        recipe: &mut Recipe,
    ) -> Result<(FrozenRecord, Duration)> {
        let plain = Cell {
            questions: None,
            distractors: Distractors::None,
            question_order: Order::Original,
            recheck: Recheck::None,
            ..cell.clone()
        };
        let (to_average, to_try) = study.reserve.halves();
        let examples = study.requests_of(&plain, to_average)?;
        let any_window = plain.on(Arm::TREE);
        if !self.means.contains_key(&any_window) {
            observer::notice(format!("preparing frozen on {} states", examples.len()));
            let clock = Instant::now();
            let means = recipe.means(model, &examples, None)?;
            self.means
                .insert(any_window.clone(), (means, clock.elapsed()));
        }
        let (means, averaging) = &self.means[&any_window];
        if !self.picks.contains_key(&plain) {
            let clock = Instant::now();
            let live = match live {
                Some(live) => live.clone(),
                None => {
                    let trials = study.requests_of(&plain, to_try)?;
                    let trials = trials[..QuestionMeans::trials_used(&trials)]
                        .iter()
                        .map(|request| recipe.readings(request));
                    means.pick(
                        study.freezing(cell),
                        &trials.collect::<crate::Result<Vec<_>>>()?.concat(),
                    )?
                }
            };
            self.picks.insert(plain.clone(), (live, clock.elapsed()));
        }
        let (live, picking) = self.picks[&plain].clone();
        recipe.preparation = Arc::new(means.freeze(&live));
        let examples = examples.iter().map(Request::to_wire).collect();
        Ok((FrozenRecord { examples, live }, *averaging + picking))
    }

    /// A replay's tasks each have a question of their own, and one may be too long to lay out.
    fn openings(
        &mut self,
        study: &Study,
        model: &Model,
        cell: &Cell,
    ) -> Result<(Arc<Preparation>, Duration)> {
        let plain = Cell {
            recheck: Recheck::None,
            ..cell.clone()
        };
        if !self.openings.contains_key(&plain) {
            let (recipe, rows) = (
                study.recipe(cell),
                if study.is_replay() {
                    &[][..]
                } else {
                    &study.rows
                },
            );
            let requests = study.requests_of(cell, rows)?;
            let readings = requests.iter().map(|request| recipe.readings(request));
            let readings = readings.collect::<crate::Result<Vec<_>>>()?.concat();
            let (preparation, time) = Preparation::of_openings(model, &recipe.settings, readings)?;
            self.openings
                .insert(plain.clone(), (Arc::new(preparation), time));
        }
        Ok(self.openings[&plain].clone())
    }
}

fn tune(study: &Study, model: &Model, cells: &[CellId], recipe: &Recipe) -> Result<Tuning> {
    let cell = &study.cells[cells[0].0];
    let requests = study.requests_of(cell, study.reserve.halves().1)?;
    observer::notice(format!(
        "tuning the margin of {} on {} states",
        cell.topology,
        requests.len()
    ));
    let budget = cells
        .iter()
        .map(|id| study.flip_budget(&study.cells[id.0]))
        .fold(1.0, f64::min);
    // The first of those states had a say in the window, so they are no test of it.
    let is_picked = cell.topology == Arm::FROZEN && recipe.frozen_in_profile().is_none();
    let spent = if is_picked {
        QuestionMeans::trials_used(&requests)
    } else {
        0
    };
    Tuning::new(model, recipe, &requests, spent, budget)?
        .context("no preparation state is left to tune recheck: auto on; raise preparation_states")
}

impl Study {
    /// Whether `cell` is prepared or tuned on the rows that are set aside.
    pub(super) fn is_prepared_on_states(&self, cell: &Cell) -> bool {
        cell.lacks_preparation(self.profile.as_ref().map(|(profile, _)| &**profile))
    }

    /// What `recheck: auto` holds `cell` to.
    pub(super) fn flip_budget(&self, cell: &Cell) -> f64 {
        let budgets = self.spec.gate.of(cell, self.baseline.as_ref());
        let limits = budgets.iter().filter_map(|budget| budget.flip_rate);
        limits.reduce(f64::min).unwrap_or(DEFAULT_FLIP_RATE)
    }

    fn freezing(&self, cell: &Cell) -> Freezing {
        let layers = self
            .checkpoint(cell)
            .map_or(0, |checkpoint| checkpoint.layers());
        Freezing {
            window: cell.window.and_then(|window| window.window(layers)),
            share: cell.share.and_then(|share| Some(share.0?.get())),
        }
    }

    /// What `cell` would ask about `rows`, but for those that are over the context.
    fn requests_of(&self, cell: &Cell, rows: &[Row]) -> Result<Vec<Request>> {
        let (checkpoint, settings) = (
            self.checkpoint(cell)
                .context("there is no model to prepare")?,
            self.recipe(cell).settings,
        );
        let mut requests = Vec::new();
        for row in rows {
            let request = || {
                let request = row
                    .shaped(cell.shaping(self.padding(cell, row)?), self.seed)?
                    .request;
                checkpoint.footprint(&request, &settings)?;
                anyhow::Ok(request)
            };
            match keeping_text(self.spec.keep_text, request) {
                Err(error) if is_too_long(&error) => {}
                request => requests.push(
                    request.with_context(|| format!("{}: the state {:?}", row.origin, row.id))?,
                ),
            }
        }
        Ok(requests)
    }
}
