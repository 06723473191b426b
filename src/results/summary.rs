//! Everything that is known of one cell.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::fitted::Fitting;
use super::questions::Answered;
use super::{
    Against, Basis, ByQuestion, CacheUse, Drift, Escalation, Leak, MacroScores, Pair, Quality, Run,
    Speed, Unknown, Unseen,
};
use crate::engine::Precision;
use crate::metrics::{self, Estimate, Mean, Speedups, Timings};
use crate::record::{CellId, Prepared};
use crate::spec::{Cell, Recheck};

/// What rounding below f32 may do to a probability, however low the sampled noise floor. It is
/// about twice what BF16 does to SmolLM2-135M on the tensor path.
const COARSE_ROUNDING: f64 = 0.05;

/// A row of the summary table.
#[derive(Debug, Clone)]
pub struct Summary {
    pub id: CellId,
    pub cell: Cell,
    /// Whether the other cells of its workload are held against it.
    pub is_reference: bool,
    /// See [`Manifest::asks_as_reference`](crate::record::Manifest::asks_as_reference).
    pub asks_as_reference: bool,
    pub states: usize,
    pub preparation: Option<Prepared>,
    /// The decisions that used the preparation, and those that were asked again exactly.
    pub prepared: usize,
    pub rechecked: usize,
    /// Whether it ended before the last state, under `stop: settled`.
    pub stopped_early: bool,
    /// The states on which `tree` gave this cell's answers, under `reference: tree`.
    pub stand_in_states: usize,
    pub decisions: usize,
    pub unparsed: usize,
    /// The decisions whose request to a server failed, and the first one's reason.
    pub failed: usize,
    pub failure: Option<String>,
    /// The decisions that a server answered once, and not when it was asked again.
    pub failed_repeats: usize,
    /// The timed requests that have no time, because a server answered only a second attempt.
    pub retried: usize,
    /// Set for an engine's server.
    pub cache: Option<CacheUse>,
    /// See [`Run::shares_nothing`].
    pub shares_nothing: bool,
    pub unknown: Option<Unknown>,
    pub label_mass: Option<f64>,
    pub quality: Option<Quality>,
    pub by_question: ByQuestion,
    pub macro_scores: Option<MacroScores>,
    pub speed: Option<Speed>,
    pub speedup: Option<Estimate>,
    pub speedups: Option<Speedups>,
    /// Over the same cell with no remedy.
    pub remedy_speedup: Option<Estimate>,
    /// Drift that is no leak: a sample of a GPU's rounding, or the most between a server's repeats.
    pub noise_floor: Option<f64>,
    /// How a server's answers to the reference changed when they were asked for again.
    pub noise: Option<Drift>,
    pub leak: Option<Leak>,
    pub fitting: Fitting,
    /// The quality and the drift of a fitted cell's answers as they were recorded.
    pub quality_before: Option<Quality>,
    pub drift_before: Option<Drift>,
    pub unseen: Option<Unseen>,
    pub escalation: Option<Escalation>,
    /// The drift of this sheet's control, the sheet of one: what the wording alone does.
    pub wording_drift: Option<Drift>,
    drifts: BTreeMap<Against, Drift>,
}

/// A cause of drift that is no leak.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Noise {
    /// A server's answers differ when one request is repeated.
    Server,
    /// A device that is not exact sums in an order that depends on the rest of the pass.
    Rounding,
    /// A server left labels out of its lists, and they could decide the matter.
    Unlisted,
}

impl Run {
    /// One summary per cell, in the sweep's order.
    pub fn summaries(&self) -> Vec<Summary> {
        self.cell_ids()
            .collect::<Vec<_>>()
            .into_par_iter()
            .map(|id| self.summary(id))
            .collect()
    }

    pub fn summary(&self, id: CellId) -> Summary {
        let (cell, rows) = (self.cell(id), self.rows(id));
        let decisions = || {
            rows.responses
                .values()
                .flat_map(|response| &response.decisions)
        };
        let loads = self
            .loads
            .iter()
            .filter(|load| load.weights() == cell.weights() && load.precision == cell.precision);
        let control = self.pairing(id, Against::SheetOfOne);
        let reference = self.pairing(id, Against::Reference);
        let pairs = || reference.into_iter().flat_map(|pairing| pairing.pairs());
        let failures = || decisions().filter_map(|decided| decided.failure.as_deref());
        let noise = Drift::of(pairs().filter_map(Pair::repeat));
        let is_reference = reference.is_some_and(|pairing| pairing.base == id);
        let timings = self.timings(id, Against::Reference);
        let by_question = ByQuestion::of(self.answered(id));
        Summary {
            id,
            cell: cell.clone(),
            is_reference,
            asks_as_reference: self.manifest.asks_as_reference(cell),
            states: rows.responses.len(),
            preparation: rows.prepared.clone(),
            prepared: decisions().filter(|decided| decided.prepared).count(),
            rechecked: decisions().filter(|decided| decided.rechecked).count(),
            stopped_early: self.manifest.stopped.contains_key(&id),
            stand_in_states: rows
                .responses
                .values()
                .filter(|response| response.stand_in)
                .count(),
            decisions: decisions().count(),
            unparsed: decisions()
                .filter(|decided| decided.distribution.is_none() && decided.failure.is_none())
                .count(),
            failed: failures().count(),
            failure: failures().next().map(str::to_owned),
            failed_repeats: decisions()
                .filter(|found| {
                    found.failure.is_none()
                        && found.again.iter().any(|again| again.failure.is_some())
                })
                .count(),
            retried: rows.retried,
            cache: self.cache_use(id),
            shares_nothing: self.shares_nothing(id),
            unknown: self.unknown(id),
            label_mass: decisions()
                .filter_map(|decided| decided.label_mass)
                .collect::<Mean>()
                .value(),
            quality: Quality::of(&self.asked(id, |decided| Some(decided))),
            macro_scores: by_question.macro_scores(),
            by_question,
            speed: Speed::of(rows, &self.manifest.backend),
            speedup: metrics::speedup(&timings),
            speedups: Speedups::of(&timings),
            remedy_speedup: metrics::speedup(&self.timings(id, Against::Raw)),
            noise_floor: loads
                .filter_map(|load| load.noise_floor)
                .chain(noise.as_ref().map(|noise| noise.max_drift))
                .reduce(f64::max),
            noise,
            leak: Leak::of(pairs().filter(|_| !is_reference)),
            fitting: rows.fitting.clone(),
            quality_before: Quality::of(&self.asked(id, |decided| decided.before.as_deref())),
            drift_before: self.drift_from_reference(id, pairs().filter_map(Pair::before).collect()),
            unseen: Unseen::of(self, id),
            escalation: Escalation::of(self, id),
            wording_drift: control.and_then(|control| self.drift(control.base, Against::Reference)),
            drifts: Against::ALL
                .into_iter()
                .filter_map(|against| Some((against, self.drift(id, against)?)))
                .collect(),
        }
    }

    /// Every decision of the cell.
    pub(super) fn answered(&self, id: CellId) -> impl Iterator<Item = Answered<'_>> {
        let reference = self.pairing(id, Against::Reference);
        self.rows(id)
            .responses
            .iter()
            .flat_map(move |(&state, response)| {
                response.decisions.iter().map(move |decided| {
                    let pair = reference.and_then(|reference| reference.pair(state, decided));
                    Answered {
                        state: self.state(state),
                        decided,
                        is_flip: pair.map(Pair::is_flip),
                    }
                })
            })
    }

    pub fn drift(&self, id: CellId, against: Against) -> Option<Drift> {
        let pairing = self.pairing(id, against)?;
        match against {
            Against::Reference => self.drift_from_reference(id, pairing.pairs().collect()),
            _ => Drift::of(pairing.pairs()),
        }
    }

    pub(super) fn drift_from_reference(&self, id: CellId, pairs: Vec<Pair>) -> Option<Drift> {
        let cell = self.cell(id);
        let basis = if self.is_reference(id) {
            Basis::Definition
        } else if self.manifest.promises_exactness(cell)
            && pairs.iter().all(|pair| pair.is_bit_equal())
        {
            Basis::Identical
        } else {
            Basis::Sample
        };
        Some(Drift::of(pairs)?.resting_on(basis))
    }

    pub(super) fn timings(&self, id: CellId, against: Against) -> Vec<Timings> {
        let pairing = self.pairing(id, against);
        pairing.map_or_else(Vec::new, |pairing| {
            let (own, base) = (&self.rows(id).times, &self.rows(pairing.base).times);
            match self.cell(id).shares_weights_with(self.cell(pairing.base)) {
                true => own.beside(base),
                false => own.as_one_sitting().beside(&base.as_one_sitting()),
            }
        })
    }
}

impl Summary {
    /// The drift from its reference.
    pub fn drift(&self) -> Option<&Drift> {
        self.against(Against::Reference)
    }

    /// The margin at which close calls were asked again, if any were to be.
    pub fn margin(&self) -> Option<f64> {
        match self.cell.recheck {
            Recheck::None => None,
            Recheck::Margin(margin) => Some(margin.get()),
            Recheck::Auto => self.preparation.as_ref()?.tuning?.margin,
        }
    }

    /// None unless the other side is in the sweep.
    pub fn against(&self, against: Against) -> Option<&Drift> {
        self.drifts.get(&against)
    }

    /// The test of a `/v1/systemone` server's promise. An engine's drift is no leak: its questions
    /// see each other only where the prompts say so.
    pub fn audit(&self) -> Option<&Leak> {
        self.leak.as_ref().filter(|_| self.cache.is_none())
    }

    /// What could explain the drift besides the topology: no leak is shown, and no answer moved far
    /// beyond the noise floor.
    pub fn excuse(&self) -> Option<Noise> {
        let drift = self.drift()?.max_drift;
        let is_coarse = self.leak.is_none() && self.cell.precision != Precision::F32;
        let is_near =
            drift <= Leak::OUTLIER * self.noise_floor? || (is_coarse && drift <= COARSE_ROUNDING);
        let noise = match &self.leak {
            Some(leak) => (!leak.is_shown()).then_some(Noise::Server),
            None => self.asks_as_reference.then_some(Noise::Rounding),
        };
        noise.filter(|_| is_near)
    }

    /// Whether the model seems to know nothing: its accuracy is near its floor, and its
    /// probabilities rank no better.
    pub fn is_near_floor(&self) -> bool {
        self.has_accuracy_near_floor() && !self.is_biased()
    }

    /// Whether the model ranks the answers well, and draws the line between them where its accuracy
    /// gains little.
    pub fn is_biased(&self) -> bool {
        self.has_accuracy_near_floor()
            && self.macro_scores.is_some_and(|scores| scores.ranks_well())
    }

    /// Whether it does little better than an answer that ignores the state, even if every request
    /// that failed would have been right.
    fn has_accuracy_near_floor(&self) -> bool {
        let at_best = |quality: &Quality| {
            quality.accuracy.value + self.failed as f64 / quality.labelled as f64
        };
        self.quality
            .as_ref()
            .is_some_and(|quality| quality.floors.is_near(at_best(quality)))
    }

    /// Whether the model mostly wanted to write something other than a label, so the distributions
    /// say little.
    pub fn has_low_label_mass(&self) -> bool {
        self.label_mass
            .is_some_and(|mass| mass < crate::decision::LOW_LABEL_MASS)
    }

    /// Questions per request: the cell's count, or the mean where each state is asked all of its
    /// own.
    pub fn questions(&self) -> f64 {
        self.cell
            .questions
            .map_or(self.decisions as f64 / self.states.max(1) as f64, |count| {
                count as f64
            })
    }
}
