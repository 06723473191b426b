//! What calibration would make of a replay, worked out from its recorded log-scores with no model.

use anyhow::Result;

use super::Row;
use super::figures::{by, mean};
use super::slice::scenario;
use crate::calibration::{Calibration, Debias, Example, Method, Probe, Reading, ece_floor, out_of_fold};
use crate::dataset::sha256;
use crate::decider::{Cost, Decider, Outcome, Profile, Profiled};
use crate::decision::{Decision, Distribution, Request};
use crate::metrics::{Reliability, brier, nll};
use crate::spec::default_folds;

const SEED: u64 = 0;

/// A profile that was fitted elsewhere, and has been checked against the replay of its readout.
pub struct Rescore {
    pub name: String,
    pub profile: Profile,
}

/// The tasks under one calibration.
pub struct Fitted {
    pub calibration: Calibration,
    /// Where the fit came from. None for the answers as they were given.
    pub source: Option<String>,
    /// Or else why there is no fit.
    pub scores: Result<Scores, String>,
}

pub struct Scores {
    pub tasks: usize,
    pub reliability: Reliability,
    pub accuracy: f64,
    pub ece: f64,
    /// What a perfectly calibrated model would stay under 99 times in 100.
    pub ece_floor: f64,
    pub nll: f64,
    pub brier: f64,
}

/// The answers as given, each calibration out of fold, and the profile. Nothing where there are no log-scores.
pub fn all(rows: &[Row], rescore: Option<&Rescore>) -> Result<Vec<Fitted>> {
    let (mut examples, mut given, mut requests) = (Vec::new(), Vec::new(), Vec::new());
    for (unit, rows) in by(&Vec::from_iter(rows), scenario).values().enumerate() {
        for row in rows.iter().filter(|row| row.task.expected.is_some()) {
            let log_scores = row.attempt.and_then(|attempt| attempt.log_scores.clone());
            let Some((log_scores, probabilities)) = log_scores.zip(row.probabilities()) else { continue };
            let question = row.task.question();
            examples.push(Example {
                question: sha256(&question.to_wire())?,
                kind: question.kind(),
                options: question.option_names().map(str::to_owned).collect(),
                readings: vec![Reading { layer: 0, log_scores, hidden: None }],
                expected: row.task.expected,
                unit,
                listing: None,
            });
            given.push(Distribution::try_from(probabilities)?);
            requests.push(&row.task.request);
        }
    }
    if examples.is_empty() {
        return Ok(Vec::new());
    }
    let score = |answers: Vec<Distribution>| Scores::of(&examples, &answers).expect("every example is labelled");
    let mut fits = vec![Fitted { calibration: Calibration::None, source: None, scores: Ok(score(given)) }];
    for &calibration in Calibration::ALL.iter().filter(|&&calibration| calibration != Calibration::None) {
        let answers =
            out_of_fold(&examples, Method::new(Debias::None, calibration, Probe::None), default_folds(), SEED);
        let scores = answers.map(score).map_err(|too_few| too_few.to_string());
        fits.push(Fitted { calibration, source: Some("out of fold".to_owned()), scores });
    }
    if let Some(Rescore { name, profile }) = rescore {
        let answers = examples.iter().zip(requests).map(|(example, request)| {
            let recorded = Recorded(&example.readings[0].log_scores);
            Ok(Profiled::new(recorded, profile).decide(request)?.decisions.remove(0).distribution)
        });
        let scores = Ok(score(answers.collect::<Result<_>>()?));
        fits.push(Fitted { calibration: profile.calibration, source: Some(name.clone()), scores });
    }
    Ok(fits)
}

/// Stands in for the model, so that a profile is applied by the code that serves it.
struct Recorded<'a>(&'a [f64]);

impl Decider for Recorded<'_> {
    fn decide(&self, _: &Request) -> crate::Result<Outcome> {
        let decision =
            Decision { log_scores: Some(self.0.to_vec()), ..Distribution::from_log_scores(self.0, 1.0)?.into() };
        Ok(Outcome::new(vec![decision], Cost::default()))
    }
}

impl Scores {
    fn of(examples: &[Example], answers: &[Distribution]) -> Option<Self> {
        let pairs = || answers.iter().zip(examples).filter_map(|(answer, example)| Some((answer, example.expected?)));
        let mut reliability = Reliability::default();
        pairs().for_each(|(answer, expected)| reliability.push(answer.top(), answer.selected() == expected));
        Some(Self {
            tasks: answers.len(),
            reliability,
            accuracy: mean(pairs().map(|(answer, expected)| (answer.selected() == expected).into()))?,
            ece: reliability.ece()?,
            ece_floor: ece_floor(&Vec::from_iter(answers.iter().map(Distribution::top)), SEED)?,
            nll: mean(pairs().map(|(answer, expected)| nll(answer, expected)))?,
            brier: mean(pairs().map(|(answer, expected)| brier(answer, expected)))?,
        })
    }
}
