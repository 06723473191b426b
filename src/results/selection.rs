//! Picks the cells of a run that stand for its plain use.

use anyhow::{Context, Result, bail, ensure};

use crate::error::unknown;
use crate::record::CellId;
use crate::spec::{Axis, Cell, Distractors, Order, Role, StateTokens};

/// The cells of the workload that is most like plain use, among those with the values in `only`.
/// They differ in their remedies alone. `purpose` says in a message what they are wanted for.
pub fn plainest(
    cells: &[Cell],
    only: &[(String, String)],
    purpose: &str,
) -> Result<Vec<(CellId, Cell)>> {
    let mut swept: Vec<(CellId, Cell)> = (0..).map(CellId).zip(cells.iter().cloned()).collect();
    swept.retain(|(_, cell)| cell.topology.reads_labels());
    for (name, value) in only {
        let axis = Axis::ALL.iter().copied().find(|axis| axis.name() == name);
        let names = Axis::ALL.iter().map(|axis| axis.name());
        let axis = axis.with_context(|| format!("--where: {}", unknown("axis", name, names)))?;
        let left = values(axis, &swept);
        swept.retain(|(_, cell)| axis.of(cell).as_ref() == Some(value));
        ensure!(
            !swept.is_empty(),
            "--where: no cell is left with {name}={value}; there is {}",
            left.join(", ")
        );
    }
    let (chosen, given): (Vec<Axis>, Vec<Axis>) =
        Axis::ALL.iter().partition(|axis| axis.is_set_by_profile());
    for axis in given
        .into_iter()
        .filter(|axis| axis.role() == Role::Subject)
    {
        if let found @ [first, _, ..] = &values(axis, &swept)[..] {
            let (name, found) = (axis.name(), found.join(", "));
            bail!(
                "{purpose} is for one {name}, and the run has {found}; choose as in --where \
                 {name}={first}"
            );
        }
    }
    let strangeness = |cell: &Cell| {
        let disturbed = [
            cell.option_order != Order::Original,
            !cell.layout().is_isolated(),
            cell.image_size.0.is_some(),
            cell.state_tokens != StateTokens::Native,
            cell.distractors != Distractors::None,
            cell.question_order != Order::Original,
        ];
        let moved = Axis::with_roles(&[Role::Workload])
            .into_iter()
            .filter(|axis| !axis.is_at_rest(cell))
            .count();
        (
            disturbed,
            std::cmp::Reverse(cell.questions.unwrap_or(usize::MAX)),
            moved,
        )
    };
    let workload = |cell: &Cell| Axis::key(cell, &chosen);
    let plainest = swept
        .iter()
        .map(|(_, cell)| cell)
        .min_by_key(|cell| strangeness(cell));
    let plainest = workload(
        plainest.context("the run only generated its answers, and so has no scores to fit")?,
    );
    swept.retain(|(_, cell)| workload(cell) == plainest);
    Ok(swept)
}

fn values(axis: Axis, cells: &[(CellId, Cell)]) -> Vec<String> {
    let values = cells
        .iter()
        .map(|(_, cell)| axis.of(cell).unwrap_or_else(|| "no value".into()));
    values
        .collect::<indexmap::IndexSet<_>>()
        .into_iter()
        .collect()
}
