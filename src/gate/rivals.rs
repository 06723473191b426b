//! The cells that a recommendation is picked from. The more there are, the likelier it is that one was lucky.

use super::Limit;
use crate::metrics::ALPHA;
use crate::spec::{Arm, Budget, Gate};

/// What a topology is held to when nothing else is said.
pub const DEFAULT_FLIP_RATE: f64 = 0.05;

pub fn default_budget() -> Budget {
    Budget { flip_rate: Some(DEFAULT_FLIP_RATE), ..Budget::default() }
}

/// The budget on which `arm` may be recommended, if it may.
pub fn budget(gate: &Gate, arm: Arm) -> Option<Budget> {
    let budget = if gate.is_empty() { Some(default_budget()) } else { gate.get(&arm).copied() };
    budget.filter(|_| arm != Arm::INDEPENDENT)
}

/// The chance of a false pass that each rival may have, so that any of them has one in at most 5% of runs.
/// Each comes with whether it is exact, and so cannot pass a limit on drift by luck.
pub fn alpha(rivals: impl Iterator<Item = (Budget, bool)>) -> f64 {
    let can_be_lucky =
        |(budget, is_exact): &(Budget, bool)| !is_exact || Limit::all(budget).any(|limit| !limit.metric.is_drift());
    ALPHA / rivals.filter(can_be_lucky).count().max(1) as f64
}
