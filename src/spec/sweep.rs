//! What a spec's `sweep` says as a whole.

use super::layout::Layout;
use super::values::List;
use super::{Axis, Cell, Extent, Sweep};

impl Sweep {
    /// The axes that are given a value other than their default.
    pub fn moved(&self) -> impl Iterator<Item = Axis> {
        Axis::ALL.iter().copied().filter(|axis| axis.is_swept(self))
    }

    /// A sweep of one cell, with every axis at its default.
    pub fn single() -> Self {
        Self { topology: List::of(Cell::default().topology.into()), ..Self::default() }
    }

    /// The first of its cells, for a command that asks `model` in one way.
    pub fn first_cell(&self, model: &str) -> Cell {
        let mut cell = Cell::default();
        for axis in Axis::ALL {
            cell = axis.spread(&cell, self, Extent::default()).into_iter().next().unwrap_or(cell);
        }
        Cell { model: model.to_owned(), ..cell.settled(Some(self)) }
    }

    /// Every pointer that is written, with the axis that it stands under.
    pub(super) fn pointers(&self) -> impl Iterator<Item = (&str, &String)> {
        let own = self.topology.iter().flat_map(|layout| layout.sheet.pointer.as_deref().unwrap_or_default());
        self.pointer.iter().map(|pointer| ("pointer", pointer)).chain(own.map(|pointer| ("topology", pointer)))
    }

    /// The part of the sweep that runs under one of its topologies, with that one's own parameters.
    pub(super) fn under(&self, layout: &Layout) -> Self {
        Self {
            topology: List::of(layout.arm.into()),
            size: layout.sheet.size.as_ref().unwrap_or(&self.size).clone(),
            pointer: layout.sheet.pointer.as_ref().unwrap_or(&self.pointer).clone(),
            ..self.clone()
        }
    }
}
