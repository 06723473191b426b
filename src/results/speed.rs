//! What a cell's timed requests took.

use super::run::CellRows;
use crate::decider::Backend;
use crate::metrics::{Mean, percentile};
use crate::record::Timing;

/// Latency, its phases, and what else a request costs.
#[derive(Debug, Clone)]
pub struct Speed {
    pub requests: usize,
    pub p50_ms: f64,
    pub p95_ms: f64,
    /// The median with the state already cached.
    pub cached_p50_ms: Option<f64>,
    /// The mean of each of [`Speed::PHASES`]. Means add up to the mean latency, as medians would
    /// not.
    pub phases_ms: [f64; 5],
    /// Distractors count, since they took time too.
    pub decisions_per_second: Option<f64>,
    /// The mean of the tokens computed.
    pub tokens: f64,
    pub kv_bytes: usize,
    pub resident_bytes: Option<u64>,
    /// How far like timings are apart: their 90th percentile less their 10th, as a share of the
    /// median.
    pub noise: Option<f64>,
}

impl Speed {
    pub const PHASES: [&str; 5] = ["tokenize", "encoder", "state", "branches", "readout"];

    /// None if nothing was timed.
    pub(super) fn of(rows: &CellRows, backend: &Backend) -> Option<Self> {
        let timings = || rows.times.own().map(|(_, timing)| timing);
        let latencies = || timings().map(|timing| timing.cold.latency_ms());
        let mean = |figure: fn(&Timing) -> f64| timings().map(figure).collect::<Mean>().value();
        let seconds = latencies().sum::<f64>() / 1000.0;
        let decisions: usize = timings().map(|timing| timing.questions).sum();
        Some(Self {
            requests: timings().count(),
            p50_ms: percentile(latencies(), 50.0)?,
            p95_ms: percentile(latencies(), 95.0)?,
            cached_p50_ms: percentile(
                timings().filter_map(|timing| Some(timing.cached?.latency_ms())),
                50.0,
            ),
            phases_ms: [
                mean(|timing| timing.cold.tokenize_ms)?,
                mean(|timing| timing.cold.encoder_ms)?,
                mean(|timing| timing.cold.state_ms)?,
                mean(|timing| timing.cold.branches_ms)?,
                mean(|timing| timing.cold.readout_ms)?,
            ],
            decisions_per_second: (seconds > 0.0).then(|| decisions as f64 / seconds),
            tokens: mean(|timing| timing.cold.tokens as f64)?,
            kv_bytes: timings().map(|timing| timing.kv_bytes).max()?,
            resident_bytes: timings().filter_map(|timing| timing.resident_bytes).max(),
            noise: noise(rows, backend),
        })
    }

    /// Whether the timings vary too much for a small difference between cells to mean anything.
    pub fn is_noisy(&self) -> bool {
        self.noise > Some(0.25)
    }
}

/// Repeats of one request are compared with each other. Without repeats, states are compared by
/// their time per token, except on a GPU, where time hardly follows tokens.
fn noise(rows: &CellRows, backend: &Backend) -> Option<f64> {
    let relative = |alike: Vec<f64>| {
        let median = percentile(alike.iter().copied(), 50.0)
            .filter(|&median| alike.len() > 1 && median > 0.0);
        alike
            .into_iter()
            .filter_map(move |time| Some(time / median?))
    };
    let mut ratios: Vec<f64> = rows
        .responses
        .keys()
        .flat_map(|&state| relative(rows.times.latencies(state)))
        .collect();
    if ratios.is_empty() && !backend.is_gpu() {
        let per_token = |Timing { cold, .. }: &Timing| {
            (cold.latency_ms() - cold.encoder_ms) / cold.tokens.max(1) as f64
        };
        ratios.extend(relative(
            rows.times
                .own()
                .map(|(_, timing)| per_token(timing))
                .collect(),
        ));
    }
    Some(percentile(ratios.iter().copied(), 90.0)? - percentile(ratios, 10.0)?)
}
