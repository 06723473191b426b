//! Fits that make probabilities usable, as pure functions.

mod choices;
mod example;
mod fit;
mod floor;
mod folds;
mod isotonic;
mod map;
mod newton;
mod platt;
mod probe;
mod rule;
mod scaling;
mod selective;
#[cfg(test)]
mod tests;

pub use choices::{Calibration, Debias, Probe};
pub(crate) use example::{Example, Reading, log_softmax};
pub(crate) use fit::{Fit, Method, TooFew};
pub(crate) use floor::ece_floor;
pub(crate) use folds::{CrossFit, folds, out_of_fold};
pub(crate) use rule::{ActRule, Targets, yes_answers_needed};
pub(crate) use selective::{
    Judged, OperatingPoint, risk_coverage, threshold, threshold_among, units_to_guarantee,
};
