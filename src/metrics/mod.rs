//! Pure functions on distributions and timings, all in f64. An empty sample gives `None`, never 0.
//!
//! The unit of evidence is the state: every interval takes one item per state, because questions about one state
//! are not independent trials.

mod accuracy;
mod betting;
mod calibration;
mod drift;
mod interval;
mod latency;
mod rate;
mod resample;
#[cfg(test)]
mod tests;

pub use accuracy::{Floors, brier, level_error_floor, nll, ordinal_error};
pub use betting::{rate_difference, states_to_bound_difference};
pub use calibration::{Reliability, ece_by_state};
pub use drift::{js_bits, margin, max_drift};
pub use interval::{ALPHA, Estimate, Interval};
pub use latency::{Timings, percentile, speedup};
pub use rate::{rate, states_to_bound_rate};
pub(crate) use resample::jackknife;
pub use resample::{Mean, mean_by_state};
