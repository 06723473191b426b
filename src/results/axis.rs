//! The sweep's axes as columns, and short names for cells that mention only the axes that vary.

use std::collections::HashSet;

use crate::spec::{Arm, Cell, Distractors, Order};

/// A field of [`Cell`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Axis {
    Model,
    Precision,
    Topology,
    Size,
    Pointer,
    Questions,
    StateTokens,
    Evidence,
    OptionOrder,
    QuestionOrder,
    Distractors,
    Readout,
    Wording,
    Temperature,
    Debias,
    Calibration,
    Layer,
    Probe,
}

impl Axis {
    /// How a workload is put to the model. Cells that differ only in these compete.
    pub const LAYOUT: [Self; 4] = [Self::Topology, Self::Size, Self::Pointer, Self::QuestionOrder];

    /// What is done to make the probabilities usable.
    pub const REMEDIES: [Self; 4] = [Self::Debias, Self::Calibration, Self::Layer, Self::Probe];

    pub const ALL: [Self; 18] = [
        Self::Model,
        Self::Precision,
        Self::Topology,
        Self::Size,
        Self::Pointer,
        Self::Questions,
        Self::StateTokens,
        Self::Evidence,
        Self::OptionOrder,
        Self::QuestionOrder,
        Self::Distractors,
        Self::Readout,
        Self::Wording,
        Self::Temperature,
        Self::Debias,
        Self::Calibration,
        Self::Layer,
        Self::Probe,
    ];

    /// The spec's key, which is also the column.
    pub fn name(self) -> &'static str {
        match self {
            Self::Model => "model",
            Self::Precision => "precision",
            Self::Topology => "topology",
            Self::Size => "size",
            Self::Pointer => "pointer",
            Self::Questions => "questions",
            Self::StateTokens => "state_tokens",
            Self::Evidence => "evidence",
            Self::OptionOrder => "option_order",
            Self::QuestionOrder => "question_order",
            Self::Distractors => "distractors",
            Self::Readout => "readout",
            Self::Wording => "wording",
            Self::Temperature => "temperature",
            Self::Debias => "debias",
            Self::Calibration => "calibration",
            Self::Layer => "layer",
            Self::Probe => "probe",
        }
    }

    /// The cell's value as a spec writes it. None where the axis does not apply.
    pub fn of(self, cell: &Cell) -> Option<String> {
        Some(match self {
            Self::Model => cell.model.clone(),
            Self::Precision => cell.precision.to_string(),
            Self::Topology => cell.topology.to_string(),
            Self::Size => cell.size?.to_string(),
            Self::Pointer => cell.pointer.clone()?,
            Self::Questions => cell.questions?.to_string(),
            Self::StateTokens => cell.state_tokens.to_string(),
            Self::Evidence => cell.evidence?.to_string(),
            Self::OptionOrder => cell.option_order.to_string(),
            Self::QuestionOrder => cell.question_order.to_string(),
            Self::Distractors => cell.distractors.to_string(),
            Self::Readout => cell.readout.to_string(),
            Self::Wording => cell.wording.clone(),
            Self::Temperature => cell.temperature.to_string(),
            Self::Debias => cell.debias.to_string(),
            Self::Calibration => cell.calibration.to_string(),
            Self::Layer => cell.layer.to_string(),
            Self::Probe => cell.probe.to_string(),
        })
    }

    /// The cell's values on all axes but `ignored`. Cells with equal keys belong together.
    pub fn key(cell: &Cell, ignored: &[Self]) -> Vec<Option<String>> {
        Self::ALL.iter().filter(|axis| !ignored.contains(axis)).map(|axis| axis.of(cell)).collect()
    }

    /// Whether `cells` have more than one value here.
    pub fn varies(self, cells: &[Cell]) -> bool {
        // A missing count is a value of its own: all of each state's questions.
        let values = cells.iter().map(|cell| self.of(cell)).filter(|value| value.is_some() || self == Self::Questions);
        values.collect::<HashSet<_>>().len() > 1
    }
}

/// Names the cells of one sweep.
#[derive(Debug, Clone)]
pub struct Labels {
    varying: Vec<Axis>,
}

impl Labels {
    pub fn new(cells: &[Cell]) -> Self {
        Self { varying: Axis::ALL.into_iter().filter(|axis| axis.varies(cells)).collect() }
    }

    /// Whether the sweep has more than one value on `axis`.
    pub fn varies(&self, axis: Axis) -> bool {
        self.varying.contains(&axis)
    }

    /// Such as `sheet-batch size 2`.
    pub fn layout(&self, cell: &Cell) -> String {
        let pointer = cell.pointer.as_ref().filter(|_| self.varying.contains(&Axis::Pointer));
        let reordered = cell.question_order != Order::Original && cell.topology != Arm::INDEPENDENT;
        let parts = [
            Some(cell.topology.to_string()),
            cell.size.map(|size| format!("size {size}")),
            pointer.map(|pointer| format!("pointer {pointer:?}")),
            reordered.then(|| format!("questions {}", cell.question_order)),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }

    /// Such as `8 questions, 512 tokens`. Empty if the sweep has one workload.
    pub fn workload(&self, cell: &Cell) -> String {
        self.workload_without(cell, &[])
    }

    /// The same, silent on axes that a chart spreads out.
    pub fn workload_without(&self, cell: &Cell, ignored: &[Axis]) -> String {
        let axes = self.varying.iter().filter(|axis| !Axis::LAYOUT.contains(axis) && !ignored.contains(axis));
        let (remedies, axes): (Vec<Axis>, Vec<Axis>) = axes.partition(|axis| Axis::REMEDIES.contains(axis));
        // A disturbance that is switched off goes without saying, unless nothing else would be said.
        let (resting, telling): (Vec<Axis>, Vec<Axis>) = axes.into_iter().partition(|axis| match axis {
            Axis::OptionOrder => cell.option_order == Order::Original,
            Axis::Distractors => cell.distractors == Distractors::None,
            _ => false,
        });
        let said = if telling.is_empty() && remedies.is_empty() { resting } else { telling };
        let remedy = (!remedies.is_empty()).then(|| Self::remedy(cell, ignored));
        said.into_iter().filter_map(|axis| phrase(axis, cell)).chain(remedy).collect::<Vec<_>>().join(", ")
    }

    /// Such as `layer 20, probe ridge`, or `raw` if the cell has no remedy on the axes that are not `ignored`.
    pub fn remedy(cell: &Cell, ignored: &[Axis]) -> String {
        let raw = cell.raw();
        let used = Axis::REMEDIES.into_iter().filter(|axis| !ignored.contains(axis) && axis.of(cell) != axis.of(&raw));
        let words: Vec<String> = used.filter_map(|axis| phrase(axis, cell)).collect();
        if words.is_empty() { "raw".to_owned() } else { words.join(", ") }
    }

    /// The layout and the workload, which together tell a cell from every other.
    pub fn cell(&self, cell: &Cell) -> String {
        match self.workload(cell) {
            workload if workload.is_empty() => self.layout(cell),
            workload => format!("{} ({workload})", self.layout(cell)),
        }
    }
}

fn phrase(axis: Axis, cell: &Cell) -> Option<String> {
    Some(match (axis, axis.of(cell).as_deref()) {
        (Axis::Questions, None) => "all questions".to_owned(),
        (_, None) => return None,
        (Axis::Questions, Some("1")) => "1 question".to_owned(),
        (Axis::Questions, Some(count)) => format!("{count} questions"),
        (Axis::StateTokens, Some("native")) => "native length".to_owned(),
        (Axis::StateTokens, Some(count)) => format!("{count} tokens"),
        (Axis::OptionOrder, Some(order)) => format!("options {order}"),
        (Axis::Model | Axis::Precision, Some(value)) => value.to_owned(),
        (_, Some(value)) => format!("{} {value}", axis.name()),
    })
}
