//! Finds the cell that a spec's `baseline` names.

use anyhow::Result;
use indexmap::IndexSet;

use super::pattern::Pattern;
use super::{Arm, Axis, Cell, Reference, Source, Spec, Stop};

impl Spec {
    /// One cell with the baseline's set-up, if the spec names one.
    pub fn baseline_among(&self, cells: &[Cell], source: &Source) -> Result<Option<Cell>> {
        let Some(pattern) = &self.baseline else {
            return Ok(None);
        };
        if self.reference == Reference::Tree {
            return Err(source.error("reference", "a baseline takes the reference's place; take this out, and name tree in the baseline"));
        }
        let baseline = find(pattern, cells).map_err(|why| source.error("baseline", why))?;
        let is_apart = |cell: &Cell| !cell.shares_weights_with(&baseline);
        if self.stop == Stop::Settled && cells.iter().any(is_apart) {
            let why = "models and precisions run one after another, so one cannot stop on a baseline of another; take this out";
            return Err(source.error("stop", why));
        }
        Ok(Some(baseline))
    }
}

impl Cell {
    /// Whether the two run on one load of the weights, and so are timed side by side.
    pub fn shares_weights_with(&self, other: &Self) -> bool {
        self.weights() == other.weights() && self.precision == other.precision
    }
}

/// An axis that the pattern leaves open takes its plainest value, where that is swept.
fn find(pattern: &Pattern, cells: &[Cell]) -> Result<Cell, String> {
    pattern.check_axes()?;
    let setup = Axis::setup();
    if let Some(axis) = Axis::ALL
        .iter()
        .find(|axis| pattern.names(**axis) && !setup.contains(axis))
    {
        return Err(format!(
            "{} is part of the workload, and each workload has its own baseline; take it out",
            axis.name()
        ));
    }
    let values = |axis: Axis, cells: &[&Cell]| {
        IndexSet::<String>::from_iter(cells.iter().filter_map(|cell| axis.of(cell)))
    };
    let mut matching: Vec<&Cell> = cells.iter().filter(|cell| pattern.covers(cell)).collect();
    if matching.is_empty() {
        let swept = setup
            .iter()
            .filter(|axis| pattern.names(**axis))
            .map(|&axis| {
                format!(
                    "{} {}",
                    axis.name(),
                    Vec::from_iter(values(axis, &Vec::from_iter(cells))).join(", ")
                )
            });
        return Err(format!(
            "it matches no cell; the sweep has {}",
            Vec::from_iter(swept).join("; ")
        ));
    }
    if matching
        .iter()
        .any(|cell| cell.topology == Arm::INDEPENDENT)
    {
        matching.retain(|cell| cell.topology == Arm::INDEPENDENT);
    }
    for &axis in &setup {
        if matching.iter().any(|cell| axis.is_at_rest(cell)) {
            matching.retain(|cell| axis.is_at_rest(cell));
        }
        let found = Vec::from_iter(values(axis, &matching));
        if found.len() > 1 {
            return Err(format!(
                "it matches cells with {} {}; name one of those",
                axis.name(),
                found.join(" and ")
            ));
        }
    }
    Ok(matching[0].clone())
}
