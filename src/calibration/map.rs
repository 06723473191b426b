//! A fitted calibration: log-probabilities in, better log-scores out.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::example::Labelled;
use super::isotonic::RisingMap;
use super::{Calibration, platt, scaling};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Map {
    Temperature(f64),
    Vector { scales: Vec<f64>, shifts: Vec<f64> },
    Isotonic { curve: RisingMap, labels: usize },
}

impl Calibration {
    /// The fewest labelled decisions that it is fitted on, for questions of this many options.
    pub(super) fn labels_needed(self, options: usize) -> usize {
        match self {
            Self::None => 0,
            Self::Temperature | Self::Platt => 30,
            Self::Vector => 30.max(10 * options),
            Self::Isotonic => 100,
        }
    }

    /// How many different options must have been right. Labels that are all "no" say nothing of
    /// what a "yes" looks like, and a vector would push an option that was never right towards 0,
    /// whatever the model says of it.
    pub(super) fn answers_needed(self, options: usize) -> usize {
        if [Self::Vector, Self::Platt].contains(&self) {
            options
        } else {
            2
        }
    }
}

impl Map {
    /// None if there is nothing to fit, or `rows` are too few for it.
    pub fn new(calibration: Calibration, rows: &[Labelled]) -> Option<Self> {
        let options = rows.first()?.0.len();
        let answers = BTreeSet::from_iter(rows.iter().map(|(_, right)| right)).len();
        match calibration {
            Calibration::None => None,
            _ if rows.len() < calibration.labels_needed(options)
                || answers < calibration.answers_needed(options) =>
            {
                None
            }
            Calibration::Temperature => Some(Self::Temperature(scaling::temperature(rows))),
            Calibration::Vector => {
                let (scales, shifts) = scaling::vector(rows);
                Some(Self::Vector { scales, shifts })
            }
            Calibration::Platt => Some(platt::shared(rows)),
            // One curve serves every option, so it suits any question and keeps the options'
            // ranking.
            Calibration::Isotonic => {
                let points = rows.iter().flat_map(|(logs, right)| {
                    logs.iter()
                        .enumerate()
                        .map(move |(option, log)| (log.exp(), f64::from(option == *right)))
                });
                Some(Self::Isotonic {
                    curve: RisingMap::through(points.collect()),
                    labels: rows.len(),
                })
            }
        }
    }

    pub fn apply(&self, logs: &[f64]) -> Vec<f64> {
        match self {
            Self::Temperature(temperature) => logs.iter().map(|log| log / temperature).collect(),
            Self::Vector { scales, shifts } => logs
                .iter()
                .zip(scales)
                .zip(shifts)
                .map(|((log, scale), shift)| scale * log + shift)
                .collect(),
            // Half a label's worth keeps every option possible, and its slope breaks ties on a
            // level stretch.
            Self::Isotonic { curve, labels } => logs
                .iter()
                .map(|log| (curve.at(log.exp()) + (1.0 + log.exp()) / (2.0 * *labels as f64)).ln())
                .collect(),
        }
    }
}
