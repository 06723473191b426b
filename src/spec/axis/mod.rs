//! The axes of a sweep. Each is declared in one file, and registered by one line here.
//!
//! The spec's keys, its schema, the flags, the tables' columns and the key that a run resumes on
//! all follow from that.

mod declaration;
mod registry;

use declaration::Declaration;
pub use declaration::{ColumnType, Extent, Flag, Needs, Role};
use registry::axes;

// In the order of the tables' columns. An attribute goes to the axis's field of `Sweep`.
axes! {
    #[serde(skip)]
    Model = model::ModelAxis,
    Adapter = adapter::AdapterAxis,
    Precision = precision::PrecisionAxis,
    Topology = topology::TopologyAxis,
    Size = size::SizeAxis,
    Pointer = pointer::PointerAxis,
    Window = window::WindowAxis,
    Share = share::ShareAxis,
    Concurrency = concurrency::ConcurrencyAxis,
    Recheck = recheck::RecheckAxis,
    ImageSize = image_size::ImageSizeAxis,
    Questions = questions::QuestionsAxis,
    StateTokens = state_tokens::StateTokensAxis,
    Evidence = evidence::EvidenceAxis,
    OptionOrder = option_order::OptionOrderAxis,
    QuestionOrder = question_order::QuestionOrderAxis,
    Distractors = distractors::DistractorsAxis,
    Readout = readout::ReadoutAxis,
    #[serde(skip_serializing_if = "<[String]>::is_empty")]
    Wording = wording::WordingAxis,
    Temperature = temperature::TemperatureAxis,
    Debias = debias::DebiasAxis,
    Calibration = calibration::CalibrationAxis,
    Layer = layer::LayerAxis,
    Probe = probe::ProbeAxis,
}

impl Axis {
    pub fn role(self) -> Role {
        self.declaration().role()
    }

    /// The axes that have any of `roles`.
    pub fn with_roles(roles: &[Role]) -> Vec<Self> {
        Self::ALL
            .iter()
            .copied()
            .filter(|axis| roles.contains(&axis.role()))
            .collect()
    }

    /// How a workload is put to the model. Cells that differ only in these compete.
    pub fn layout() -> Vec<Self> {
        Self::with_roles(&[Role::Layout])
    }

    /// Everything but the workload. Under a baseline, cells that differ only in these compete.
    pub fn setup() -> Vec<Self> {
        Self::with_roles(&[Role::Subject, Role::Layout, Role::Remedy])
    }

    /// What is done to make the probabilities usable.
    pub fn remedies() -> Vec<Self> {
        Self::with_roles(&[Role::Remedy])
    }

    /// Whether a profile decides it, so that it cannot be given beside one.
    pub fn is_set_by_profile(self) -> bool {
        self.role() == Role::Remedy || !self.declaration().changes_inference(&Cell::default())
    }

    /// Whether the cell has the value that the axis has when nobody mentions it.
    pub fn is_at_rest(self, cell: &Cell) -> bool {
        self.json(cell) == self.json(&Cell::default())
    }

    /// The cell's value as the tables write it. None where the axis does not apply.
    pub fn of(self, cell: &Cell) -> Option<String> {
        Some(self.json(cell))
            .filter(|value| !value.is_null())
            .as_ref()
            .map(super::values::word)
    }

    /// The cell's value in a few words, such as `512 tokens`.
    pub fn phrase(self, cell: &Cell) -> Option<String> {
        self.declaration()
            .phrase(self.name(), self.of(cell).as_deref())
    }

    /// The cell's values on all axes but `ignored`. Cells with equal keys belong together.
    pub fn key(cell: &Cell, ignored: &[Self]) -> Vec<Option<String>> {
        Self::ALL
            .iter()
            .filter(|axis| !ignored.contains(axis))
            .map(|axis| axis.of(cell))
            .collect()
    }

    /// Whether `cells` have more than one value here.
    pub fn varies(self, cells: &[Cell]) -> bool {
        // A missing count is a value of its own: all of each state's questions.
        let counts = |value: &Option<String>| value.is_some() || self == Self::Questions;
        let mut values = cells.iter().map(|cell| self.of(cell)).filter(counts);
        values
            .next()
            .is_some_and(|first| values.any(|value| value != first))
    }
}
