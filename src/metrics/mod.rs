//! Pure functions on distributions and timings, all in f64. An empty sample gives `None`, never 0.
//!
//! The unit of evidence is the state: every interval takes one item per state, because questions
//! about one state are not independent trials.

mod accuracy;
mod average;
mod betting;
mod bounded;
mod calibration;
mod confusion;
mod drift;
mod gaps;
mod interval;
mod latency;
mod ranking;
mod resample;
mod speedups;
#[cfg(test)]
mod tests;

pub use accuracy::{Floors, brier, level_error_floor, nll, ordinal_error};
pub use average::Average;
pub use betting::{Sample, rate, rate_difference};
pub use bounded::{Bounded, Tail};
pub use calibration::{Reliability, ece_by_state};
pub use confusion::Confusion;
pub use drift::js_bits;
pub use gaps::Gaps;
pub use interval::{ALPHA, Estimate, Interval};
pub use latency::{Timings, percentile, speedup, timing_error};
pub use ranking::Rankings;
pub(crate) use resample::jackknife;
pub use resample::{Mean, leave_out_states, mean_by_state};
pub use speedups::Speedups;
