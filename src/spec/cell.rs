//! One point of a sweep, and what follows from its axes.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde_json::{Map, Value};

use super::{Arm, Axis, Cell, Layer, Recheck, Sweep};
use crate::calibration::Method;
use crate::dataset::{Padding, Shaping};
use crate::decider::{Delivery, Profile, Recipe, Settings};
use crate::prompt::Wording;
use crate::topology::Topology;

impl Cell {
    /// The same point on another arm, with the axes that do not apply there at rest.
    pub fn on(&self, topology: Arm) -> Self {
        Self {
            topology,
            ..self.clone()
        }
        .settled(None)
    }

    /// What the cell's drift and speedup are measured against: the same workload under the set-up
    /// of `baseline`, or else under `independent` with pictures at the model's own size.
    pub fn reference(&self, baseline: Option<&Self>) -> Self {
        let Some(baseline) = baseline else {
            return self.on(Arm::INDEPENDENT).without([Axis::ImageSize]);
        };
        let mut cell = self.clone();
        Axis::setup()
            .into_iter()
            .for_each(|axis| axis.copy(&mut cell, baseline));
        cell
    }

    /// Puts the axes that do not apply at rest, and gives a value to any that applies and has none.
    pub(super) fn settled(mut self, sweep: Option<&Sweep>) -> Self {
        for &axis in Axis::ALL {
            if !self.uses_axis(axis) {
                axis.rest(&mut self, sweep);
            } else if axis.json(&self).is_null() {
                axis.give_default(&mut self);
            }
        }
        self
    }

    /// The same point with `axes` at rest.
    fn without(&self, axes: impl IntoIterator<Item = Axis>) -> Self {
        let mut cell = self.clone();
        axes.into_iter().for_each(|axis| axis.rest(&mut cell, None));
        cell
    }

    /// The cell whose journal rows this one shares: itself, less everything that is applied to
    /// recorded scores.
    pub fn inference(&self) -> Self {
        self.without(
            Axis::ALL
                .iter()
                .copied()
                .filter(|axis| !axis.declaration().changes_inference(self)),
        )
    }

    /// The same point with nothing fitted.
    pub fn unfitted(&self) -> Self {
        Self {
            temperature: self.temperature,
            ..self.inference()
        }
    }

    /// The same point with no remedy: the model's own head, at its last layer, as it comes.
    pub fn raw(&self) -> Self {
        self.without(Axis::remedies())
    }

    /// Whether the seed decides more than which states and questions are drawn.
    pub fn is_seeded(&self) -> bool {
        Axis::ALL
            .iter()
            .any(|axis| axis.declaration().is_seeded(self))
    }

    /// What the cell does to a row, given the padding that brings that row to `state_tokens`.
    pub fn shaping(&self, padding: Padding) -> Shaping {
        let mut shaping = Shaping {
            padding,
            ..Shaping::default()
        };
        Axis::ALL
            .iter()
            .for_each(|axis| axis.declaration().shape(self, &mut shaping));
        shaping
    }

    /// How the cell asks the model, given the wording that it names.
    pub fn settings(&self, wording: Wording) -> Settings {
        let mut settings = Settings {
            wording,
            ..Settings::default()
        };
        Axis::ALL
            .iter()
            .for_each(|axis| axis.declaration().configure(self, &mut settings));
        settings
    }

    /// What the cell's decider is built from.
    pub fn recipe(&self, wording: Wording, profile: Option<&Arc<Profile>>) -> Recipe {
        match self.topology {
            Arm::Generate => Recipe::generating(self.settings(wording)),
            _ => Recipe {
                recheck: match self.recheck {
                    Recheck::None | Recheck::Auto => None,
                    Recheck::Margin(margin) => Some(margin.get()),
                },
                delivery: self.delivery(),
                ..Recipe::reading(self.settings(wording), self.debias, profile)
            },
        }
    }

    /// How its prompts go to an engine's server. Sheets and chains are worth asking only with the
    /// cache on.
    pub fn delivery(&self) -> Delivery {
        let most = Delivery::MAX_CONCURRENCY;
        match self.topology {
            Arm::INDEPENDENT => Delivery::ALONE,
            Arm::Concurrent => Delivery {
                shares_cache: false,
                concurrency: self.concurrency.map_or(most, usize::from).min(most),
            },
            arm => Delivery {
                shares_cache: true,
                concurrency: if arm == Arm::Local(Topology::SheetBatch) {
                    most
                } else {
                    1
                },
            },
        }
    }

    /// Whether it needs something that is prepared or tuned on states, and that `profile` lacks.
    pub fn lacks_preparation(&self, profile: Option<&Profile>) -> bool {
        let lacks_means =
            self.topology == Arm::FROZEN && profile.is_none_or(|profile| profile.frozen.is_none());
        lacks_means || self.recheck == Recheck::Auto
    }

    /// Refuses a cell that is to be deployed and was never prepared.
    pub fn check_is_prepared(&self, profile: Option<&Profile>) -> anyhow::Result<()> {
        let (what, axis) = match self.recheck {
            Recheck::Auto => ("recheck auto is tuned", "recheck=auto"),
            _ => ("frozen is prepared", "topology=frozen"),
        };
        anyhow::ensure!(
            !self.lacks_preparation(profile),
            "{what} in a run; run a spec that sweeps it, save it with `isolab calibrate RUN --where {axis} --out FILE`, and give that profile in its place"
        );
        self.check_window_beside(profile)
    }

    /// Refuses a window or a share that a profile would overrule.
    pub fn check_window_beside(&self, profile: Option<&Profile>) -> anyhow::Result<()> {
        let is_set = [Axis::Window, Axis::Share]
            .iter()
            .any(|axis| axis.phrase(self).is_some());
        anyhow::ensure!(
            !is_set || profile.is_none_or(|profile| profile.frozen.is_none()),
            "the profile brings its own window and share; take them out, or take out the profile"
        );
        Ok(())
    }

    /// Whether its answers come from a fit to the other folds.
    pub fn is_fitted(&self) -> bool {
        self.method().fits()
    }

    pub fn method(&self) -> Method {
        Method::new(self.debias, self.calibration, self.probe)
    }

    /// The cell's topology, or for any other arm the one whose prompts and footprint are closest.
    pub fn layout(&self) -> Topology {
        if let Arm::Local(topology) = self.topology {
            topology
        } else {
            Topology::SharedPrefix
        }
    }

    /// Whether sweeping `axis` changes the cell.
    pub fn uses_axis(&self, axis: Axis) -> bool {
        axis.declaration().applies_to(self)
    }

    /// Each axis by name, with its value as a spec writes it.
    pub fn axes(&self) -> Map<String, Value> {
        let written = |axis: Axis| match axis.json(self) {
            Value::Null if self.uses_axis(axis) => "all".into(),
            value => value,
        };
        Axis::ALL
            .iter()
            .map(|&axis| (axis.name().to_owned(), written(axis)))
            .collect()
    }

    /// The axes that are not at rest, by name. Keys are made of this, so a new axis changes no
    /// stored run's key.
    pub fn content(&self) -> BTreeMap<&'static str, Value> {
        let moved = Axis::ALL.iter().filter(|axis| !axis.is_at_rest(self));
        moved.map(|axis| (axis.name(), axis.json(self))).collect()
    }
}

/// The inferences of a sweep that differ only in their layer, which a cell at [`Layer::Best`]
/// chooses from.
pub struct Depths(HashMap<Cell, BTreeMap<Layer, usize>>);

impl Depths {
    pub fn new(cells: &[Cell]) -> Self {
        let mut depths = HashMap::<_, BTreeMap<_, _>>::new();
        for (place, cell) in cells
            .iter()
            .enumerate()
            .filter(|(_, cell)| cell.layer != Layer::Best)
        {
            depths
                .entry(Self::key(cell))
                .or_default()
                .entry(cell.layer)
                .or_insert(place);
        }
        Self(depths)
    }

    /// The place in the sweep of one cell for each layer that `cell` may read, the shallowest
    /// first.
    pub fn of(&self, cell: &Cell) -> Vec<usize> {
        self.0
            .get(&Self::key(cell))
            .into_iter()
            .flat_map(|layers| layers.values().copied())
            .collect()
    }

    fn key(cell: &Cell) -> Cell {
        Cell {
            layer: Layer::Best,
            ..cell.inference()
        }
    }
}
