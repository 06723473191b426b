//! Budgets that a sweep leaves nothing to judge on, which is known before it runs.

use std::collections::HashSet;

use crate::results::CellNames;
use crate::spec::{Cell, Gate};

/// A sentence for each budget that covers no cell or sets no limit.
pub fn idle(gate: &Gate, cells: &[Cell]) -> Vec<String> {
    let idle = gate.budgets().filter_map(|(gated, budget)| {
        let cure = match &budget.pattern {
            Some(_) => "give `where` values as the tables write them".to_owned(),
            None => format!("add {gated} to the sweep"),
        };
        if !cells.iter().any(|cell| budget.covers(gated, cell)) {
            Some(format!(
                "The budget for {gated} matches no cell; {cure}, or drop its budget."
            ))
        } else {
            budget
                .metrics()
                .next()
                .is_none()
                .then(|| format!("The budget for {gated} sets no limit; give it one."))
        }
    });
    idle.collect()
}

/// A sentence for each budget that needs a reference beside a cell which has none.
pub fn unreferenced(gate: &Gate, cells: &[Cell], baseline: Option<&Cell>) -> Vec<String> {
    let swept: HashSet<&Cell> = cells.iter().collect();
    let relative = gate
        .budgets()
        .filter(|(_, budget)| budget.metrics().any(|(metric, _)| metric.needs_reference()));
    let unreferenced = relative.filter_map(|(gated, budget)| {
        let cell = cells.iter().find(|cell| {
            budget.covers(gated, cell) && !swept.contains(&cell.reference(baseline))
        })?;
        Some(format!(
            "The budget for {gated} has no reference to judge {} against; sweep {} \
             beside it, and see that include and exclude keep it.",
            CellNames::new(cells).cell(cell),
            if baseline.is_some() {
                "the baseline"
            } else {
                "independent"
            }
        ))
    });
    unreferenced.collect()
}
