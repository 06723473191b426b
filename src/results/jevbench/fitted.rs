//! What calibration would make of a replay, worked out from its recorded log-scores with no model.

use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;

use super::GradedTask;
use super::figures::{by, mean};
use super::slice::scenario;
use crate::calibration::{
    Calibration, Debias, Example, Method, Probe, Reading, ece_floor, out_of_fold,
};
use crate::decider::Profile;
use crate::decision::Distribution;
use crate::metrics::{Reliability, brier, nll};
use crate::prompt::Readout;
use crate::spec::default_folds;

const SEED: u64 = 0;

/// A profile that was fitted elsewhere, and has been checked against the replay of its readout.
pub struct Rescore {
    pub name: String,
    pub profile: Profile,
}

impl Rescore {
    pub fn readout(&self) -> Readout {
        self.profile.fitted_on.prompting.readout
    }
}

/// The tasks under one calibration.
pub struct CalibratedTasks {
    pub calibration: Calibration,
    /// Where the fit came from. None for the answers as they were given.
    pub source: Option<String>,
    /// Or else why there is no fit.
    pub scores: Result<FitScores, String>,
}

#[derive(Deserialize)]
pub struct FitScores {
    pub tasks: usize,
    /// None where only the table of scores was stored.
    #[serde(skip)]
    pub reliability: Option<Reliability>,
    pub accuracy: f64,
    pub ece: f64,
    /// What a perfectly calibrated model would stay under 99 times in 100.
    pub ece_floor: f64,
    pub nll: f64,
    pub brier: f64,
}

/// The answers as given, each calibration out of fold, and the profile. Nothing where there are no
/// log-scores.
pub fn all(rows: &[GradedTask], rescore: Option<&Rescore>) -> Result<Vec<CalibratedTasks>> {
    let (mut examples, mut given) = (Vec::new(), Vec::new());
    for (unit, rows) in by(&Vec::from_iter(rows), scenario).values().enumerate() {
        for row in rows.iter().filter(|row| row.question.expected.is_some()) {
            let log_scores = row.log_scores.map(<[f64]>::to_vec);
            let Some((log_scores, probabilities)) = log_scores.zip(row.probabilities()) else {
                continue;
            };
            let question = row.question;
            examples.push(Example {
                question: question.sha256.clone(),
                kind: question.kind,
                options: question.options.clone(),
                readings: vec![Reading {
                    layer: 0,
                    log_scores,
                    hidden: None,
                }],
                expected: row.question.expected,
                unit,
                listing: None,
            });
            given.push(Distribution::try_from(probabilities)?);
        }
    }
    if examples.is_empty() {
        return Ok(Vec::new());
    }
    let score = |answers: Vec<Distribution>| {
        FitScores::of(&examples, &answers).expect("every example is labelled")
    };
    let mut fits = vec![CalibratedTasks {
        calibration: Calibration::None,
        source: None,
        scores: Ok(score(given)),
    }];
    for &calibration in Calibration::ALL
        .iter()
        .filter(|&&calibration| calibration != Calibration::None)
    {
        let answers = out_of_fold(
            &examples,
            Method::new(Debias::None, calibration, Probe::None),
            default_folds(),
            SEED,
        );
        let scores = answers.map(score).map_err(|too_few| too_few.to_string());
        fits.push(CalibratedTasks {
            calibration,
            source: Some("out of fold".to_owned()),
            scores,
        });
    }
    if let Some(Rescore { name, profile }) = rescore {
        let misfit =
            || format!("the fit in {name} does not suit these tasks' scores; calibrate again");
        let answers = examples
            .iter()
            .map(|example| profile.rescore(example.clone()).with_context(misfit));
        let scores = Ok(score(answers.collect::<Result<_>>()?));
        fits.push(CalibratedTasks {
            calibration: profile.calibration,
            source: Some(name.clone()),
            scores,
        });
    }
    Ok(fits)
}

/// What [`all`] came to when the table at `path` was written, if there is one.
pub fn stored(path: &Path) -> Result<Vec<CalibratedTasks>> {
    #[derive(Deserialize)]
    struct FitName {
        calibration: Calibration,
        source: Option<String>,
        error: Option<String>,
    }
    if !path.exists() {
        return Ok(Vec::new());
    }
    let read = || -> csv::Result<_> {
        let mut table = csv::Reader::from_path(path)?;
        let header = table.headers()?.clone();
        let mut fits = Vec::new();
        for record in table.records() {
            let record = record?;
            let FitName {
                calibration,
                source,
                error,
            } = record.deserialize(Some(&header))?;
            let scores = match error {
                Some(why) => Err(why),
                None => Ok(record.deserialize(Some(&header))?),
            };
            fits.push(CalibratedTasks {
                calibration,
                source,
                scores,
            });
        }
        Ok(fits)
    };
    read().with_context(|| format!("{} is damaged; repeat the replay's command", path.display()))
}

impl FitScores {
    fn of(examples: &[Example], answers: &[Distribution]) -> Option<Self> {
        let pairs = || {
            answers
                .iter()
                .zip(examples)
                .filter_map(|(answer, example)| Some((answer, example.expected?)))
        };
        let mut reliability = Reliability::default();
        pairs().for_each(|(answer, expected)| {
            reliability.push(answer.top(), answer.selected() == expected)
        });
        Some(Self {
            tasks: answers.len(),
            reliability: Some(reliability),
            accuracy: mean(
                pairs().map(|(answer, expected)| (answer.selected() == expected).into()),
            )?,
            ece: reliability.ece()?,
            ece_floor: ece_floor(&Vec::from_iter(answers.iter().map(Distribution::top)), SEED)?,
            nll: mean(pairs().map(|(answer, expected)| nll(answer, expected)))?,
            brier: mean(pairs().map(|(answer, expected)| brier(answer, expected)))?,
        })
    }
}
