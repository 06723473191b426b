//! What the log-scores are divided by.

use std::fmt;
use std::hash::{Hash, Hasher};

use serde::{Deserialize, Serialize};

use super::{Cell, ColumnType, Declaration, Extent, Flag, Needs, Role};
use crate::decider::Settings;
use crate::spec::Arm;

pub struct TemperatureAxis;

impl Declaration for TemperatureAxis {
    type Value = Temperature;
    type Written = Temperature;

    fn help(&self) -> &'static str {
        "Divides the log-scores. Cells that differ only in this share one inference"
    }

    fn role(&self) -> Role {
        Role::Subject
    }

    fn needs(&self) -> Needs {
        Needs::Prompts
    }

    fn changes_inference(&self, _: &Cell) -> bool {
        false
    }

    fn default() -> Temperature {
        Temperature::ONE
    }

    fn values(written: &Temperature, _: Extent) -> Vec<Temperature> {
        vec![*written]
    }

    /// A generated answer has no scores to divide. It keeps a temperature that is swept, and so has
    /// a reference.
    fn unused(swept: &[Temperature]) -> Temperature {
        match swept.first() {
            Some(&first) if !swept.contains(&Temperature::ONE) => first,
            _ => Temperature::ONE,
        }
    }

    fn applies_to(&self, cell: &Cell) -> bool {
        cell.topology != Arm::Generate
    }

    fn configure(&self, cell: &Cell, settings: &mut Settings) {
        settings.temperature = cell.temperature.get();
    }

    fn flag(&self) -> Option<Flag> {
        Some(Flag::Value("T"))
    }

    fn column(&self) -> ColumnType {
        ColumnType::Number
    }
}

/// What log-scores are divided by: finite and above 0.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(try_from = "f64")]
pub struct Temperature(f64);

impl Temperature {
    /// Leaves the model's probabilities as they are.
    pub const ONE: Self = Self(1.0);

    /// The number.
    pub fn get(self) -> f64 {
        self.0
    }
}

impl TryFrom<f64> for Temperature {
    type Error = String;

    fn try_from(value: f64) -> Result<Self, String> {
        if value > 0.0 && value.is_finite() {
            Ok(Self(value))
        } else {
            Err(format!("found {value}; give a number above 0"))
        }
    }
}

// Neither NaN nor a signed zero gets in, so equal values have equal bits.
impl Eq for Temperature {}

impl Hash for Temperature {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.to_bits().hash(state);
    }
}

impl fmt::Display for Temperature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
