//! One point of a sweep.

use std::collections::{BTreeMap, HashMap};
use std::num::NonZeroUsize;

use serde::{Deserialize, Serialize};

use super::{Arm, Calibration, Debias, Distractors, Evidence, Layer, Order, Probe, StateTokens, Temperature};
use crate::calibration::Method;
use crate::dataset::{Padding, Shape};
use crate::decider::Settings;
use crate::engine::Precision;
use crate::prompt::{Readout, Wording};
use crate::topology::{Sheet, Topology};

/// A value on every axis. The field names are the spec's keys and the tables' columns.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Cell {
    /// The model as the spec names it.
    pub model: String,
    /// `Native` only for a packed file; otherwise the precision that it amounts to.
    pub precision: Precision,
    pub topology: Arm,
    /// Questions per sheet. None when one sheet holds them all, and on other topologies.
    pub size: Option<NonZeroUsize>,
    /// Set on sheets, and on nothing else.
    pub pointer: Option<String>,
    /// Scored questions per request. None when each state is asked all of its own, and their counts differ.
    pub questions: Option<usize>,
    pub state_tokens: StateTokens,
    /// Set on padded states, and on nothing else.
    pub evidence: Option<Evidence>,
    pub option_order: Order,
    /// Always the original on `independent`, where no question sees another.
    pub question_order: Order,
    pub distractors: Distractors,
    pub readout: Readout,
    /// `default`, or a name under the spec's `wordings`.
    pub wording: String,
    pub temperature: Temperature,
    /// Always none under a probe, which learns any bias itself.
    #[serde(default)]
    pub debias: Debias,
    #[serde(default)]
    pub calibration: Calibration,
    /// `Best` only under a probe.
    #[serde(default)]
    pub layer: Layer,
    #[serde(default)]
    pub probe: Probe,
}

impl Cell {
    /// The same point on another arm, with the axes that do not apply there at rest.
    ///
    /// `cell.on(Arm::INDEPENDENT)` is the cell's reference, for drift and for speedup.
    pub fn on(&self, topology: Arm) -> Self {
        let pointer = || self.pointer.clone().unwrap_or_else(|| Sheet::DEFAULT_POINTER.to_owned());
        Self {
            topology,
            size: self.size.filter(|_| topology.is_sheet()),
            pointer: topology.is_sheet().then(pointer),
            question_order: if topology == Arm::INDEPENDENT { Order::Original } else { self.question_order },
            ..self.clone()
        }
    }

    /// The cell whose journal rows this one shares: itself, less everything that is applied to recorded scores.
    pub fn inference(&self) -> Self {
        Self {
            temperature: Temperature::ONE,
            debias: if self.debias == Debias::Prior { Debias::None } else { self.debias },
            calibration: Calibration::None,
            probe: Probe::None,
            ..self.clone()
        }
    }

    /// Whether the seed decides more than which states and questions are drawn.
    pub fn is_seeded(&self) -> bool {
        [self.option_order, self.question_order].iter().any(|order| matches!(order, Order::Shuffle(_)))
            || !matches!(self.distractors, Distractors::None | Distractors::NearDuplicate)
    }

    /// What the cell does to a row, given the padding that brings that row to `state_tokens`.
    pub fn shape(&self, padding: Padding) -> Shape {
        let Self { questions, option_order, question_order, distractors, .. } = *self;
        Shape { questions, option_order, question_order, distractors, padding }
    }

    /// Whether its answers come from a fit to the other folds.
    pub fn is_fitted(&self) -> bool {
        self.method().fits()
    }

    pub fn method(&self) -> Method {
        Method::new(self.debias, self.calibration, self.probe)
    }

    /// The same point with no remedy: the model's own head, at its last layer, as it comes.
    pub fn raw(&self) -> Self {
        let (debias, calibration, layer, probe) = Default::default();
        Self { debias, calibration, layer, probe, ..self.clone() }
    }

    /// The cell's topology, or for `generate` the one whose footprint is closest.
    pub fn layout(&self) -> Topology {
        if let Arm::Local(topology) = self.topology { topology } else { Topology::SharedPrefix }
    }

    /// How the cell asks the model. The temperature stays 1: it is applied to the recorded log-scores.
    pub fn settings(&self, wording: Wording) -> Settings {
        let topology = self.debias.topology(self.layout());
        let sheet = Sheet { size: self.size, pointer: self.pointer.clone() };
        Settings { topology, sheet, readout: self.readout, wording, layer: self.layer.stop(), ..Settings::default() }
    }

    /// Whether sweeping the axis of this name changes the cell.
    pub fn heeds(&self, axis: &str) -> bool {
        match axis {
            "size" | "pointer" => self.topology.is_sheet(),
            "evidence" => self.evidence.is_some(),
            "question_order" => self.topology != Arm::INDEPENDENT,
            "temperature" | "calibration" | "layer" | "probe" => self.topology != Arm::Generate,
            "debias" => self.topology != Arm::Generate && self.probe == Probe::None,
            _ => true,
        }
    }

    /// Each axis by name, with its value as a spec writes it.
    pub fn axes(&self) -> serde_json::Map<String, serde_json::Value> {
        let Ok(serde_json::Value::Object(mut axes)) = serde_json::to_value(self) else {
            unreachable!("a cell is a struct of plain values")
        };
        for axis in ["questions", "size"] {
            if self.heeds(axis) && axes[axis].is_null() {
                axes[axis] = "all".into();
            }
        }
        axes
    }
}

/// The inferences of a sweep that differ only in their layer, which a cell at [`Layer::Best`] chooses from.
pub struct Depths(HashMap<Cell, BTreeMap<Layer, usize>>);

impl Depths {
    pub fn new(cells: &[Cell]) -> Self {
        let mut depths = HashMap::<_, BTreeMap<_, _>>::new();
        for (place, cell) in cells.iter().enumerate().filter(|(_, cell)| cell.layer != Layer::Best) {
            depths.entry(Self::key(cell)).or_default().entry(cell.layer).or_insert(place);
        }
        Self(depths)
    }

    /// The place in the sweep of one cell for each layer that `cell` may read, the shallowest first.
    pub fn of(&self, cell: &Cell) -> Vec<usize> {
        self.0.get(&Self::key(cell)).into_iter().flat_map(|layers| layers.values().copied()).collect()
    }

    fn key(cell: &Cell) -> Cell {
        Cell { layer: Layer::Best, ..cell.inference() }
    }
}
