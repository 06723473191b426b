//! Runs one step against a server.

use std::time::Duration;

use anyhow::Result;

use super::Study;
use super::steps::Step;
use crate::Error;
use crate::decider::{Cost, Decider, Policy, Remote};
use crate::decision::Request;
use crate::record::{Answer, Measurement, Responder, Scores, Timing};
use crate::spec::{Arm, Spec};

/// A server, asked for one model.
pub struct Client<'a> {
    study: &'a Study,
    remote: Remote,
}

/// The server that `spec` names, if any. Nothing is sent yet.
pub fn connect(spec: &Spec, model: &str) -> crate::Result<Option<Remote>> {
    let policy = |seconds| Policy::default().with_timeout(Duration::from_secs_f64(seconds));
    let remote = |url: &String| Remote::new(url, Some(model), spec.timeout.map_or_else(Policy::default, policy));
    let remote = spec.endpoint.as_ref().map(remote).transpose()?;
    Ok(remote.map(|remote| if spec.keep_text { remote } else { remote.without_quotes() }))
}

/// How many calls a step makes, retries aside. Each reference answer is asked for twice, to measure the server's noise.
pub fn calls(arm: Arm, questions: usize, targets: usize) -> usize {
    if arm == Arm::INDEPENDENT { questions + targets } else { 1 }
}

impl<'a> Client<'a> {
    pub fn new(study: &'a Study, remote: Remote) -> Self {
        Self { study, remote }
    }

    /// One measurement for each group of cells that the step serves.
    pub fn measure(&self, step: &Step) -> Result<Vec<Measurement>> {
        let asked = self.study.shaped(&step.job.cell, step)?;
        let (request, alone) = (&asked.request, step.job.cell.topology == Arm::INDEPENDENT);
        let parts = if alone { each_question(request)? } else { vec![request.clone()] };
        let (mut scores, mut time, mut retried) = (Vec::new(), Some(Duration::ZERO), false);
        for part in &parts {
            let (answers, cost) = self.ask(part)?;
            scores.extend(answers);
            retried |= cost.is_some_and(|cost| cost.retried);
            time = time.zip(cost).map(|(before, cost)| before + cost.latency());
        }
        let mut again = vec![None; scores.len()];
        for &place in asked.targets.values().filter(|_| alone && step.answers()) {
            again[place] = self.ask(&parts[place])?.0.pop();
        }
        let timing = time.filter(|_| step.timed && !retried).map(|branches| Timing {
            questions: scores.len(),
            cold: Cost { branches, ..Cost::default() }.into(),
            cached: None,
            kv_bytes: 0,
            resident_bytes: None,
        });
        let mut measurements = self.study.measurements(step, timing, |question, place| {
            let at = asked.targets[&question];
            Answer {
                question,
                place,
                scores: scores[at].clone(),
                label_mass: None,
                again: again[at].clone(),
                listing: None,
                hidden_crc: None,
            }
        })?;
        measurements.iter_mut().for_each(|measurement| measurement.retried = retried && step.timed);
        Ok(measurements)
    }

    /// The models that the replies have named so far.
    pub fn responders(&self, step: &Step) -> impl Iterator<Item = Responder> {
        self.remote.answered_by().into_iter().map(|named| Responder { asked: step.job.cell.model.clone(), named })
    }

    /// A request that fails has no time, and the same reason for each question.
    fn ask(&self, request: &Request) -> Result<(Vec<Scores>, Option<Cost>)> {
        match self.remote.decide(request) {
            Ok(outcome) => Ok((outcome.decisions.iter().map(Into::into).collect(), Some(outcome.cost))),
            Err(Error::Failed(failure)) => {
                Ok((vec![Scores::Failed(failure.to_string()); request.questions().len()], None))
            }
            Err(error) => Err(error.into()),
        }
    }
}

fn each_question(request: &Request) -> crate::Result<Vec<Request>> {
    let questions = request.questions().clone().into_iter();
    questions.map(|question| Request::new(request.state().clone(), [question].into())).collect()
}
