//! What a spec's `sweep` says as a whole.

use anyhow::Result;

use super::layout::Layout;
use super::values::List;
use super::{Arm, Axis, Cell, Extent, Recheck, Role, Source, Spec, Sweep};
use crate::decider::Profile;

impl Sweep {
    /// The axes that are given a value other than their default.
    pub fn moved(&self) -> impl Iterator<Item = Axis> {
        Axis::ALL.iter().copied().filter(|axis| axis.is_swept(self))
    }

    /// A sweep of one cell, with every axis at its default.
    pub fn single() -> Self {
        Self {
            topology: List::of(Cell::default().topology.into()),
            ..Self::default()
        }
    }

    /// The first of its cells, for a command that asks `model` in one way.
    pub fn first_cell(&self, model: &str) -> Cell {
        let mut cell = Cell::default();
        for axis in Axis::ALL {
            cell = axis
                .spread(&cell, self, Extent::default())
                .into_iter()
                .next()
                .unwrap_or(cell);
        }
        Cell {
            model: model.to_owned(),
            ..cell.settled(Some(self))
        }
    }

    /// The one way of asking that the spec stands for, whatever it does to the workload. Of several
    /// topologies, it takes `tree` or another that shares the state and gives the reference's
    /// answers.
    pub fn one_setup(spec: &Spec, source: &Source) -> Result<Cell> {
        let (model, wording) = (spec.model.clone(), spec.wording_names().into());
        let mut sweep = Self {
            model,
            wording,
            ..spec.sweep.clone()
        };
        let layouts = Vec::from_iter(sweep.topology.iter().cloned());
        let fastest = layouts
            .iter()
            .filter(|layout| layout.arm.is_isolated() && layout.arm != Arm::Generate);
        let fastest =
            fastest.min_by_key(|layout| (layout.arm != Arm::TREE, layout.arm == Arm::INDEPENDENT));
        if let Some(layout) = fastest.or(layouts.first().filter(|_| layouts.len() == 1)) {
            sweep = sweep.under(layout);
        }
        let cell = sweep.first_cell(&spec.model[0]);
        let is_open = |axis: &&Axis| {
            let is_setup = axis.role() != Role::Workload && **axis != Axis::QuestionOrder;
            is_setup && cell.uses_axis(**axis) && axis.count(&sweep, Extent::default()) > 1
        };
        if let Some(axis) = Axis::ALL.iter().find(is_open) {
            let key = if *axis == Axis::Model {
                "model".to_owned()
            } else {
                format!("sweep.{}", axis.name())
            };
            let first = axis.of(&cell).unwrap_or_else(|| "all".to_owned());
            return Err(source.error(
                &key,
                format!("it has several values; choose one, as in --set {key}={first}"),
            ));
        }
        if cell.is_fitted() {
            return Err(source.error(
                "sweep",
                "a fit needs labels; run the spec, calibrate the run, and give --profile",
            ));
        }
        Ok(cell)
    }

    /// Every pointer that is written, with the axis that it stands under.
    pub(super) fn pointers(&self) -> impl Iterator<Item = (&str, &String)> {
        let own = self
            .topology
            .iter()
            .flat_map(|layout| layout.parameters.pointer.as_deref().unwrap_or_default());
        self.pointer
            .iter()
            .map(|pointer| ("pointer", pointer))
            .chain(own.map(|pointer| ("topology", pointer)))
    }

    /// The part of the sweep that runs under one of its topologies, with that one's own parameters.
    pub(super) fn under(&self, layout: &Layout) -> Self {
        let own = layout.parameters.clone();
        let all = self.clone();
        Self {
            topology: List::of(layout.arm.into()),
            size: own.size.unwrap_or(all.size),
            pointer: own.pointer.unwrap_or(all.pointer),
            window: own.window.unwrap_or(all.window),
            share: own.share.unwrap_or(all.share),
            concurrency: own.concurrency.unwrap_or(all.concurrency),
            recheck: own.recheck.unwrap_or(all.recheck),
            ..all
        }
    }

    /// Whether any of its topologies must be prepared or tuned, beyond what `profile` holds.
    pub fn needs_preparation_states(&self, profile: Option<&Profile>) -> bool {
        self.topology.iter().any(|layout| {
            let is_tuned =
                layout.arm.takes("recheck") && self.under(layout).recheck.contains(&Recheck::Auto);
            let recheck = if is_tuned {
                Recheck::Auto
            } else {
                Recheck::None
            };
            Cell {
                topology: layout.arm,
                recheck,
                ..Cell::default()
            }
            .lacks_preparation(profile)
        })
    }
}
