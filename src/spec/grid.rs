//! The cells that a spec's axes multiply into.

use anyhow::Result;
use indexmap::IndexSet;

use super::pattern::Synonyms;
use super::{Arm, Axis, Cell, Extent, Layer, Probe, Source, Spec, Sweep};
use crate::engine::Precision;

/// Far more than a study can run or a report can show, so a grid over it is a slip.
const MAX_CELLS: f64 = 100_000.0;

/// The axes that change more slowly than the topology down a list of cells, the slowest first.
/// `model` is slower still.
const OUTER: [Axis; 11] = [
    Axis::Questions,
    Axis::Adapter,
    Axis::Precision,
    Axis::Wording,
    Axis::Readout,
    Axis::StateTokens,
    Axis::Evidence,
    Axis::Distractors,
    Axis::OptionOrder,
    Axis::QuestionOrder,
    Axis::ImageSize,
];

/// The topology and the axes that change faster. Any that is in neither list comes after these.
const INNER: [Axis; 12] = [
    Axis::Topology,
    Axis::Size,
    Axis::Pointer,
    Axis::Window,
    Axis::Share,
    Axis::Concurrency,
    Axis::Recheck,
    Axis::Temperature,
    Axis::Layer,
    Axis::Debias,
    Axis::Probe,
    Axis::Calibration,
];

impl Spec {
    /// The cells of the sweep, with `native` precision not yet resolved. `extent` is given a count,
    /// or none for all. `native` is given a model, and only when a pattern names a precision, since
    /// it may have to fetch that model.
    pub fn cells(
        &self,
        source: &Source,
        extent: impl Fn(Option<usize>) -> Result<Extent>,
        native: impl Fn(&str) -> Result<Precision>,
    ) -> Result<Vec<Cell>> {
        let extents = self
            .sweep
            .questions
            .iter()
            .map(|count| extent(count.0.map(usize::from)));
        let extents = extents.collect::<Result<Vec<_>>>()?;
        // Each extent stands for one count of questions.
        let questions = Sweep::default().questions;
        let grid = Grid(Sweep {
            questions,
            wording: self.wording_names().into(),
            ..self.sweep.clone()
        });
        let product =
            self.model.len() as f64 * extents.iter().map(|&extent| grid.size(extent)).sum::<f64>();
        if product > MAX_CELLS {
            let why = format!(
                "its axes multiply to {product} cells, over the limit of {MAX_CELLS}; sweep fewer \
                 values"
            );
            return Err(source.error("sweep", why));
        }
        let mut cells = IndexSet::new();
        for model in self.model.iter() {
            cells.extend(extents.iter().flat_map(|&extent| grid.cells(model, extent)));
        }
        cells.retain(|cell| cell.layer != Layer::Best || cell.probe != Probe::None);

        let resolves =
            self.sweep.precision.contains(&Precision::Native) && self.sweep.trims_on("precision");
        let native = self
            .model
            .iter()
            .filter(|_| resolves)
            .map(|model| Ok((model.as_str(), native(model)?)));
        let synonyms = Synonyms {
            all_questions: extent(None)?.questions,
            native: native.collect::<Result<_>>()?,
        };
        self.sweep
            .trim(cells.into_iter().collect(), &synonyms, source)
    }
}

/// A sweep whose `wording` is listed, and whose `questions` has one value.
struct Grid(Sweep);

impl Grid {
    /// Each topology's own sweep, and the inner axes that multiply it.
    fn parts(&self) -> impl Iterator<Item = (Sweep, Vec<Axis>)> {
        let is_listed =
            |axis: &Axis| *axis == Axis::Model || OUTER.contains(axis) || INNER.contains(axis);
        let inner = INNER
            .iter()
            .chain(Axis::ALL.iter().filter(move |axis| !is_listed(axis)));
        self.0.topology.iter().map(move |layout| {
            // A parameter multiplies only the topologies that take it.
            let is_parameter = |axis: &Axis| Arm::all().any(|arm| arm.takes(axis.name()));
            let axes = inner
                .clone()
                .filter(|axis| !is_parameter(axis) || layout.arm.takes(axis.name()));
            (self.0.under(layout), axes.copied().collect())
        })
    }

    /// How many cells [`Self::cells`] gives, counted with none listed.
    fn size(&self, extent: Extent) -> f64 {
        let product = |sweep: &Sweep, axes: &[Axis]| -> f64 {
            axes.iter()
                .map(|axis| axis.count(sweep, extent) as f64)
                .product()
        };
        let inner: f64 = self
            .parts()
            .map(|(sweep, axes)| product(&sweep, &axes))
            .sum();
        product(&self.0, &OUTER) * inner
    }

    /// An axis that does not apply to a cell leaves copies of it.
    fn cells(&self, model: &str, extent: Extent) -> Vec<Cell> {
        let origin = Cell {
            model: model.to_owned(),
            ..Cell::default()
        };
        let outers = multiply(origin, &self.0, &OUTER, extent);
        let mut cells = vec![Vec::new(); outers.len()];
        for (sweep, axes) in self.parts() {
            for (outer, cells) in outers.iter().zip(&mut cells) {
                let inner = multiply(outer.clone(), &sweep, &axes, extent);
                cells.extend(inner.into_iter().map(|cell| cell.settled(Some(&sweep))));
            }
        }
        cells.concat()
    }
}

/// `cell` under each combination of the values that `sweep` has on `axes`.
fn multiply(cell: Cell, sweep: &Sweep, axes: &[Axis], extent: Extent) -> Vec<Cell> {
    let mut cells = vec![cell];
    for axis in axes {
        cells = cells
            .iter()
            .flat_map(|cell| axis.spread(cell, sweep, extent))
            .collect();
    }
    cells
}
