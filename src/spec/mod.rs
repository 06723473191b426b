//! What an experiment sweeps and what it may cost: the spec file, its axes, cells and budgets.

mod axes;
mod cell;
mod data;
mod effort;
mod endpoint;
mod gate;
mod grid;
mod keys;
mod line;
mod pattern;
mod recorded;
mod remedies;
mod schema;
mod source;
mod sweep;
#[cfg(test)]
mod tests;
mod values;
mod written;

pub use axes::{Arm, Layer, StateTokens, Temperature};
pub use cell::{Cell, Depths};
pub use data::Data;
pub use effort::{MAX_REPEATS, Repeats, Stop};
pub use gate::{Budget, Gate};
pub use grid::Extent;
pub use keys::{Reference, Spec, default_folds, default_target_error};
pub use remedies::MAX_FOLDS;
pub use source::{Override, Source};

pub use crate::calibration::{Calibration, Debias, Probe};
pub use crate::dataset::{Distractors, Evidence, Order};
