//! Budgets that a sweep leaves nothing to judge on, which is known before it runs.

use std::collections::HashSet;

use super::{Limit, Metric};
use crate::results::CellNames;
use crate::spec::{Arm, Cell, Gate};

/// A sentence for each budget that covers no cell or sets no limit.
pub fn idle(gate: &Gate, cells: &[Cell]) -> Vec<String> {
    let idle = gate.iter().filter_map(|(&arm, budget)| {
        if !cells.iter().any(|cell| cell.topology == arm) {
            Some(format!("The budget for {arm} matches no cell; add {arm} to the sweep, or drop its budget."))
        } else {
            Limit::all(budget).next().is_none().then(|| format!("The budget for {arm} sets no limit; give it one."))
        }
    });
    idle.collect()
}

/// A sentence for each budget that needs `independent` beside a cell which has none.
pub fn unreferenced(gate: &Gate, cells: &[Cell]) -> Vec<String> {
    let swept: HashSet<&Cell> = cells.iter().collect();
    let relative = gate.iter().filter(|(_, budget)| Limit::all(budget).any(|limit| limit.metric != Metric::Ece));
    let unreferenced = relative.filter_map(|(&arm, _)| {
        let cell = cells.iter().find(|cell| cell.topology == arm && !swept.contains(&cell.on(Arm::INDEPENDENT)))?;
        Some(format!(
            "The budget for {arm} has no reference to judge {} against; sweep independent beside it, and see that \
             include and exclude keep it.",
            CellNames::new(cells).cell(cell)
        ))
    });
    unreferenced.collect()
}
