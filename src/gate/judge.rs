//! The rule for one limit on one cell.

use super::{GateVerdict, Limit, Metric};
use crate::metrics::{ALPHA, Bounded, Estimate, Gaps, Interval, Sample, Speedups};
use crate::results::{Basis, ByQuestion, Difference, Drift, Extremes, Noise, Summary, Unknown};
use crate::spec::{Arm, Budget};

/// What a cell is judged on.
#[derive(Default, Clone)]
pub struct Observations<'a> {
    pub flips: Option<&'a Sample>,
    pub rare_flips: Option<&'a Sample>,
    pub by_question: Option<&'a ByQuestion>,
    pub js_bits: Option<&'a Sample>,
    pub losses: Option<&'a Sample>,
    pub max_drift: Option<Estimate>,
    pub gaps: Option<&'a Gaps>,
    pub speedups: Option<&'a Speedups>,
    /// Whether no answer can change, for a reason other than sampling.
    pub is_certain: bool,
    /// See [`Drift::identical`].
    pub identical: Option<usize>,
    /// Under `reference: tree`, only timed states are evidence on `tree` itself.
    pub is_stand_in: bool,
    /// See [`Summary::stopped_early`].
    pub stopped_early: bool,
    /// See [`Summary::excuse`].
    pub excuse: Option<Noise>,
    /// The labels that a server left out: of the cell's own decisions, and of its drift.
    pub unknown: Option<Unknown>,
    pub extremes: Option<&'a Extremes>,
}

impl<'a> From<&'a Drift> for Observations<'a> {
    fn from(drift: &'a Drift) -> Self {
        Self {
            flips: Some(&drift.flips_by_state),
            rare_flips: drift.rare_flips.as_ref().map(|rare| &rare.by_state),
            js_bits: Some(&drift.js_bits_by_state),
            losses: drift.loss.as_ref().map(|loss| &loss.by_state),
            max_drift: Some(Estimate {
                value: drift.max_drift,
                interval: None,
                ..drift.mean
            }),
            is_certain: drift.basis != Basis::Sample,
            identical: drift.identical(),
            unknown: drift.extremes.as_ref().map(|extremes| extremes.unknown),
            extremes: drift.extremes.as_ref(),
            ..Self::default()
        }
    }
}

impl<'a> From<&'a Summary> for Observations<'a> {
    fn from(summary: &'a Summary) -> Self {
        Self {
            gaps: summary
                .quality
                .as_ref()
                .and_then(|quality| quality.gaps.as_ref()),
            by_question: Some(&summary.by_question),
            speedups: summary.speedups.as_ref(),
            is_stand_in: summary.cell.topology == Arm::TREE
                && summary.asks_as_reference
                && summary.stand_in_states > 0,
            stopped_early: summary.stopped_early,
            excuse: summary.excuse(),
            unknown: summary.unknown,
            ..summary.drift().map(Self::from).unwrap_or_default()
        }
    }
}

impl<'a> From<&'a Difference<'_>> for Observations<'a> {
    fn from(difference: &'a Difference) -> Self {
        Self {
            gaps: difference.gaps.as_ref(),
            by_question: Some(&difference.by_question[1]),
            speedups: difference.speedups.as_ref(),
            ..Self::from(&difference.drift)
        }
    }
}

/// One limit, judged.
#[derive(Debug, Clone)]
pub struct Finding {
    pub limit: Limit,
    /// None if the run could not measure the metric.
    pub observed: Option<Estimate>,
    pub verdict: GateVerdict,
    /// When inconclusive: about how many states in all would settle it, if they were like those so
    /// far.
    pub states_needed: Option<usize>,
    /// Whether only timed states count towards it.
    pub needs_timed_states: bool,
    /// Whether its cell has states that it was not asked about.
    pub stopped_early: bool,
    /// Why the figure does not settle it.
    pub excuse: Option<Noise>,
    /// It is met because this many decisions are [identical](Drift::identical).
    pub identical: Option<usize>,
}

impl Finding {
    /// Whether what was observed is inside the limit, however wide its bounds.
    pub fn is_promising(&self) -> bool {
        self.observed
            .is_some_and(|observed| self.limit.admits(observed.value))
    }
}

impl Observations<'_> {
    /// One finding per limit of `budgets`. `alpha` is the chance of a false pass.
    pub fn judge(&self, budgets: &[Budget], alpha: f64) -> Vec<Finding> {
        let finding = |limit: Limit| {
            let limit = &limit;
            let (verdict, is_drift) = (self.verdict(limit, alpha), limit.metric.is_drift());
            let excuse = self
                .excuse
                .filter(|_| is_drift && verdict == GateVerdict::Fail);
            let is_open =
                verdict != GateVerdict::Inconclusive && self.could_turn(limit, alpha, verdict);
            let excuse = is_open.then_some(Noise::Unlisted).or(excuse);
            let observed = self.observed(limit, alpha);
            Finding {
                limit: limit.clone(),
                observed,
                verdict: if excuse.is_some() {
                    GateVerdict::Inconclusive
                } else {
                    verdict
                },
                states_needed: (verdict == GateVerdict::Inconclusive)
                    .then(|| self.states_needed(limit, alpha))
                    .flatten(),
                needs_timed_states: limit.metric == Metric::Speedup || self.is_stand_in && is_drift,
                stopped_early: self.stopped_early,
                excuse,
                identical: self.identical.filter(|_| is_drift && observed.is_some()),
            }
        };
        budgets.iter().flat_map(Limit::all).map(finding).collect()
    }

    /// Whether the labels that a server left out could give `limit` another `verdict`.
    fn could_turn(&self, limit: &Limit, alpha: f64, verdict: GateVerdict) -> bool {
        let unknown = match limit.metric.is_drift() {
            true => self.extremes.map(|extremes| extremes.unknown),
            false => self.unknown,
        };
        let turns_at = |extremes: &Extremes, end: usize| {
            let extreme = Observations {
                flips: Some(&extremes.flips[end]),
                max_drift: self.max_drift.map(|seen| Estimate {
                    value: extremes.max_drift[end],
                    ..seen
                }),
                ..self.clone()
            };
            extreme.verdict(limit, alpha) != verdict
        };
        match limit.metric {
            Metric::Speedup => false,
            Metric::FlipRate | Metric::MaxDrift => self
                .extremes
                .is_some_and(|extremes| turns_at(extremes, 0) || turns_at(extremes, 1)),
            Metric::JsBitsMean | Metric::Ece => unknown.is_some(),
            Metric::RareFlipRate
            | Metric::AccuracyLoss
            | Metric::Accuracy
            | Metric::MacroF1
            | Metric::Recall
            | Metric::Precision => unknown.is_some_and(|unknown| unknown.in_doubt > 0),
        }
    }

    pub(super) fn verdict(&self, limit: &Limit, alpha: f64) -> GateVerdict {
        if let Some(seen) = self.max_drift.filter(|_| limit.metric == Metric::MaxDrift) {
            // A state that the cell never reached could break it.
            let at_best = if self.stopped_early && !self.is_certain {
                GateVerdict::Inconclusive
            } else {
                GateVerdict::Pass
            };
            return if limit.admits(seen.value) {
                at_best
            } else {
                GateVerdict::Fail
            };
        }
        match self.bounded(limit) {
            // Answers that cannot change lose no rare one, whether or not there is any.
            None if self.is_certain && limit.metric == Metric::RareFlipRate => GateVerdict::Pass,
            Some(_) if self.is_certain && limit.metric.is_drift() => GateVerdict::Pass,
            Some(found) if found.shows(limit.inside(), limit.value, alpha) => GateVerdict::Pass,
            Some(found) if found.shows(limit.inside().opposite(), limit.value, ALPHA) => {
                GateVerdict::Fail
            }
            _ => GateVerdict::Inconclusive,
        }
    }

    fn bounded(&self, limit: &Limit) -> Option<Box<dyn Bounded>> {
        let covered = || Some(self.by_question?.covered(limit.question.as_deref()));
        Some(match limit.metric {
            Metric::FlipRate => Box::new(self.flips?.clone()),
            Metric::RareFlipRate => Box::new(self.rare_flips?.clone()),
            Metric::JsBitsMean => Box::new(self.js_bits?.clone()),
            Metric::AccuracyLoss => Box::new(self.losses?.clone()),
            Metric::Ece => Box::new(self.gaps?.clone()),
            Metric::Speedup => Box::new(self.speedups?.clone()),
            Metric::Accuracy => Box::new(covered()?.accuracy()?),
            Metric::MacroF1 => Box::new(covered()?.macro_f1()?),
            Metric::Recall => Box::new(covered()?.recall()?),
            Metric::Precision => Box::new(covered()?.precision()?),
            Metric::MaxDrift => return None,
        })
    }

    fn observed(&self, limit: &Limit, alpha: f64) -> Option<Estimate> {
        if limit.metric == Metric::MaxDrift {
            return self.max_drift;
        }
        let mut estimate = self.bounded(limit)?.estimate_with(limit.inside(), alpha);
        if self.is_certain && limit.metric.is_drift() {
            estimate.interval = Some(Interval {
                low: 0.0,
                high: 0.0,
            });
        }
        Some(estimate)
    }

    fn states_needed(&self, limit: &Limit, alpha: f64) -> Option<usize> {
        let found = self.bounded(limit)?;
        let needed = match limit.admits(found.figure()) {
            true => found.states_to_show(limit.inside(), limit.value, alpha),
            false => found.states_to_show(limit.inside().opposite(), limit.value, ALPHA),
        };
        Some(needed?.max(found.states() + 1))
    }
}
