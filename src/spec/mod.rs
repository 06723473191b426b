//! What an experiment sweeps and what it may cost: the spec file, its axes, cells and budgets.

mod axis;
mod baseline;
mod budget;
mod cell;
mod data;
mod effort;
mod endpoint;
mod gate;
mod grid;
mod keys;
mod layout;
mod line;
mod pattern;
mod profile;
mod questions;
mod recorded;
mod remedies;
mod replay;
mod schema;
mod source;
mod sweep;
#[cfg(test)]
mod tests;
mod values;
mod weights;
mod written;
mod yaml;

pub use axis::image_size::ImageSize;
pub use axis::layer::Layer;
pub use axis::recheck::Recheck;
pub use axis::state_tokens::StateTokens;
pub use axis::temperature::Temperature;
pub use axis::topology::Arm;
pub use axis::window::Layers;
pub use axis::{Axis, Cell, ColumnType, Extent, Flag, Role, Sweep};
pub use budget::{Budget, Metric};
pub use cell::Depths;
pub use data::Data;
pub use effort::{MAX_REPEATS, Repeats, Stop, TooLong};
pub use gate::{Gate, Gated};
pub use keys::{Reference, Spec, default_folds, default_target_error};
pub use remedies::MAX_FOLDS;
pub use source::{Override, Source};
pub use values::List;
pub use weights::WeightsName;

pub use crate::calibration::{Calibration, Debias, Probe};
pub use crate::dataset::{Distractors, Order};
pub use yaml::to_yaml;
