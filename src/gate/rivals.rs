//! The cells that a recommendation is picked from. The more there are, the likelier it is that one
//! was lucky.

use crate::metrics::ALPHA;
use crate::record::Manifest;
use crate::results::Drift;
use crate::spec::{Budget, Cell, Gate};

/// What a topology is held to when nothing else is said.
pub const DEFAULT_FLIP_RATE: f64 = 0.05;
/// Where 3% of the answers are Yes, a topology could lose them all and stay within the flip rate.
pub const DEFAULT_RARE_FLIP_RATE: f64 = 0.25;

/// For a cell with this `drift`. It limits rare answers only where the reference gave some.
pub fn default_budget(drift: Option<&Drift>) -> Budget {
    let rare_flip_rate = drift
        .and_then(|drift| drift.rare_flips.as_ref())
        .map(|_| DEFAULT_RARE_FLIP_RATE);
    Budget {
        flip_rate: Some(DEFAULT_FLIP_RATE),
        rare_flip_rate,
        ..Budget::default()
    }
}

/// The budgets on which `cell` may be recommended. It may not be if there are none.
pub fn budgets(
    manifest: &Manifest,
    gate: &Gate,
    cell: &Cell,
    drift: Option<&Drift>,
) -> Vec<Budget> {
    if manifest.reference(cell) == *cell {
        Vec::new()
    } else if gate.is_empty() {
        vec![default_budget(drift)]
    } else {
        manifest.budgets(gate, cell)
    }
}

/// The chance of a false pass that each rival may have, so that any of them has one in at most 5%
/// of runs. Each comes as its budgets and whether it is exact, in which case it cannot pass a limit
/// on drift by luck.
pub fn alpha(rivals: impl Iterator<Item = (Vec<Budget>, bool)>) -> f64 {
    let can_be_lucky = |(budgets, is_exact): &(Vec<Budget>, bool)| {
        budgets
            .iter()
            .flat_map(Budget::metrics)
            .any(|(metric, _)| !is_exact || !metric.is_drift())
    };
    ALPHA / rivals.filter(can_be_lucky).count().max(1) as f64
}
