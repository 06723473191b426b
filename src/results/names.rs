//! Short names for cells, which mention only the axes that vary.

use crate::spec::{Axis, Cell, Role};

/// Names the cells of one sweep.
#[derive(Debug, Clone)]
pub struct CellNames {
    varying: Vec<Axis>,
    /// With one, a cell's whole set-up is named as its layout is, by how it differs from this.
    baseline: Option<Cell>,
    /// The start and the end that all the models' names have.
    model_affixes: (String, String),
}

impl CellNames {
    pub fn new(cells: &[Cell]) -> Self {
        Self {
            varying: Axis::ALL
                .iter()
                .copied()
                .filter(|axis| axis.varies(cells))
                .collect(),
            baseline: None,
            model_affixes: affixes(cells),
        }
    }

    pub fn against(self, baseline: Option<&Cell>) -> Self {
        Self {
            baseline: baseline.cloned(),
            ..self
        }
    }

    /// The axes on which the cells of one workload differ.
    pub fn competing(&self) -> Vec<Axis> {
        if self.baseline.is_some() {
            Axis::setup()
        } else {
            Axis::layout()
        }
    }

    /// Whether the sweep has more than one value on `axis`.
    pub fn varies(&self, axis: Axis) -> bool {
        self.varying.contains(&axis)
    }

    /// Such as `sheet-batch size 2`.
    pub fn layout(&self, cell: &Cell) -> String {
        let is_said = |axis: &Axis| match axis {
            Axis::Topology => true,
            Axis::Pointer => self.varies(Axis::Pointer),
            _ => !axis.is_at_rest(cell),
        };
        let phrases = Axis::layout()
            .into_iter()
            .filter(is_said)
            .filter_map(|axis| axis.phrase(cell));
        let layout = Vec::from_iter(phrases).join(" ");
        let Some(baseline) = &self.baseline else {
            return layout;
        };
        let (start, end) = &self.model_affixes;
        let changed = Axis::with_roles(&[Role::Subject, Role::Remedy])
            .into_iter()
            .filter(|axis| axis.of(cell) != axis.of(baseline));
        let phrases = changed.filter_map(|axis| match axis {
            Axis::Model => Some(cell.model[start.len()..cell.model.len() - end.len()].to_owned()),
            _ => axis.phrase(cell),
        });
        Vec::from_iter([layout].into_iter().chain(phrases)).join(", ")
    }

    /// Such as `8 questions, 512 tokens`. Empty if the sweep has one workload.
    pub fn workload(&self, cell: &Cell) -> String {
        self.workload_without(cell, &[])
    }

    /// The same, silent on axes that a chart spreads out.
    pub fn workload_without(&self, cell: &Cell, ignored: &[Axis]) -> String {
        let axes = self
            .varying
            .iter()
            .filter(|axis| !self.competing().contains(axis) && !ignored.contains(axis));
        let (remedies, axes): (Vec<Axis>, Vec<Axis>) =
            axes.partition(|axis| axis.role() == Role::Remedy);
        let goes_unsaid =
            |axis: &Axis| axis.declaration().default_goes_unsaid() && axis.is_at_rest(cell);
        let (unsaid, telling): (Vec<Axis>, Vec<Axis>) = axes.into_iter().partition(goes_unsaid);
        // A name is never left empty for that reason.
        let said = if telling.is_empty() && remedies.is_empty() {
            unsaid
        } else {
            telling
        };
        let remedy = (!remedies.is_empty()).then(|| Self::remedy(cell, ignored));
        Vec::from_iter(
            said.into_iter()
                .filter_map(|axis| axis.phrase(cell))
                .chain(remedy),
        )
        .join(", ")
    }

    /// Such as `layer 20, probe ridge`, or `raw` if the cell has no remedy on the axes that are not
    /// `ignored`.
    pub fn remedy(cell: &Cell, ignored: &[Axis]) -> String {
        let used = Axis::remedies()
            .into_iter()
            .filter(|axis| !ignored.contains(axis) && !axis.is_at_rest(cell));
        let words: Vec<String> = used.filter_map(|axis| axis.phrase(cell)).collect();
        if words.is_empty() {
            "raw".to_owned()
        } else {
            words.join(", ")
        }
    }

    /// The layout and the workload, which together tell a cell from every other.
    pub fn cell(&self, cell: &Cell) -> String {
        match self.workload(cell) {
            workload if workload.is_empty() => self.layout(cell),
            workload => format!("{} ({workload})", self.layout(cell)),
        }
    }
}

/// Such as `owner/Model-` and `-Instruct`. They are whole words, and leave a word of each name.
fn affixes(cells: &[Cell]) -> (String, String) {
    let words =
        |cell: &Cell| Vec::from_iter(cell.model.split_inclusive(['/', '-']).map(str::to_owned));
    let names = Vec::from_iter(cells.iter().map(words).collect::<indexmap::IndexSet<_>>());
    let Some(first) = names.first() else {
        return Default::default();
    };
    let room = names
        .iter()
        .map(Vec::len)
        .min()
        .unwrap_or(0)
        .saturating_sub(1);
    let start = (0..room)
        .take_while(|&word| names.iter().all(|name| name[word] == first[word]))
        .count();
    let from_end = |name: &[String], word: usize| name[name.len() - 1 - word].clone();
    let end = (0..room - start)
        .take_while(|&word| {
            names
                .iter()
                .all(|name| from_end(name, word) == from_end(first, word))
        })
        .count();
    let ending = first[first.len() - end..].concat();
    // The separator before it goes too.
    (
        first[..start].concat(),
        if end > 0 {
            format!("-{ending}")
        } else {
            ending
        },
    )
}
