//! Applies a profile to another decider's answers.

use std::sync::Arc;
use std::time::Instant;

use super::{Debiased, Decider, Outcome, Profile, Settings};
use crate::calibration::{Example, Reading};
use crate::decision::{Decision, Question, Request, Served, Verdict};
use crate::hash::sha256;
use crate::prompt::Readout;
use crate::topology::Topology;
use crate::{Error, Result};

/// Debiases and calibrates as a profile says, and fills [`Decision::fit`] and
/// [`Decision::verdict`].
///
/// The inner decider's settings must have been through [`Profile::check`] and
/// [`Profile::configure`].
pub struct Profiled<D> {
    inner: Debiased<D>,
    profile: Arc<Profile>,
    /// Whether the questions are laid out as they were when the threshold was proven.
    is_proven: bool,
}

impl<D: Decider> Profiled<D> {
    /// Wraps a decider whose questions do not see each other.
    pub fn new(inner: D, profile: &Profile) -> Self {
        Self::sharing(inner, Arc::new(profile.clone()))
    }

    pub(super) fn sharing(inner: D, profile: Arc<Profile>) -> Self {
        Self {
            inner: Debiased::new(inner, profile.debias),
            profile,
            is_proven: false,
        }
        .under(Topology::default())
    }

    /// Says which topology the inner decider runs. A sheet is taken to have the default size and
    /// pointer.
    pub fn under(self, topology: Topology) -> Self {
        self.with_settings(&Settings {
            topology,
            ..Settings::default()
        })
    }

    /// Says how the inner decider lays the questions out. Where that gives other prompts than those
    /// that the profile was fitted on, every verdict is [`Verdict::Escalate`].
    pub fn with_settings(self, settings: &Settings) -> Self {
        let is_proven = self.profile.fitted_on.prompting.has_prompts_of(settings);
        Self {
            inner: self.inner.under(settings.topology),
            is_proven,
            ..self
        }
    }

    /// Says at which margin the inner decider rechecks.
    pub(super) fn rechecking(self, margin: Option<f64>) -> Self {
        let is_proven = self.is_proven && self.profile.warning_of_recheck(margin).is_none();
        Self { is_proven, ..self }
    }

    fn apply(&self, request: &Request, mut outcome: Outcome) -> Result<Outcome> {
        let (
            Profile {
                fit, escalation, ..
            },
            clock,
        ) = (&*self.profile, Instant::now());
        // Thresholds that were proven on text alone say nothing about a picture.
        let has_seen = self.profile.fitted_on.fingerprint.vision.is_some();
        let is_proven = self.is_proven && (has_seen || request.state().pictures().is_empty());
        for ((id, question), decision) in request.questions().iter().zip(&mut outcome.decisions) {
            let example = self.example(question, decision);
            let distribution = self.profile.rescore(example.clone()).ok_or_else(|| {
                Error::Model(format!(
                    "the profile's fit does not suit the scores of question {id:?}; calibrate \
                     again"
                ))
            })?;
            decision.log_scores = Some(
                distribution
                    .probabilities()
                    .iter()
                    .map(|p| p.ln())
                    .collect(),
            );
            decision.fit = Some(fit.scope(&example));
            let verdict = escalation.verdict(&example.question, &distribution);
            decision.served = decision.served.map(Served::rescored);
            decision.verdict = Some(if is_proven && decision.unknown() == 0.0 {
                verdict
            } else {
                Verdict::Escalate
            });
            decision.distribution = distribution;
        }
        outcome.cost.readout += clock.elapsed();
        Ok(outcome)
    }

    fn example(&self, question: &Question, decision: &Decision) -> Example {
        let served = || {
            decision
                .distribution
                .probabilities()
                .iter()
                .map(|p| p.ln())
                .collect()
        };
        let log_scores = decision.log_scores.clone().unwrap_or_else(served);
        Example {
            question: sha256(question.to_wire().to_string()),
            kind: question.kind(),
            options: question.option_names().map(str::to_owned).collect(),
            readings: vec![Reading {
                layer: 0,
                log_scores,
                hidden: decision.hidden.clone(),
            }],
            expected: None,
            unit: 0,
            listing: (self.profile.fitted_on.prompting.readout == Readout::Letters)
                .then(|| question.listing().to_vec()),
        }
    }
}

impl<D: Decider> Decider for Profiled<D> {
    fn decide(&self, request: &Request) -> Result<Outcome> {
        self.apply(request, self.inner.decide(request)?)
    }

    fn decide_all(&self, requests: &[&Request]) -> Vec<Result<Outcome>> {
        let outcomes = requests.iter().zip(self.inner.decide_all(requests));
        outcomes
            .map(|(request, outcome)| self.apply(request, outcome?))
            .collect()
    }
}
