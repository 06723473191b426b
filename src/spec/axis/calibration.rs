//! What is fitted to the labels.

use super::{Cell, Declaration, Extent, Needs, Role};
use crate::calibration::Calibration;
use crate::spec::Arm;

pub struct CalibrationAxis;

impl Declaration for CalibrationAxis {
    type Value = Calibration;
    type Written = Calibration;

    fn help(&self) -> &'static str {
        "What is fitted to the labels, out of fold. Cells that differ only in this share one \
         inference"
    }

    fn role(&self) -> Role {
        Role::Remedy
    }

    fn needs(&self) -> Needs {
        Needs::Prompts
    }

    fn changes_inference(&self, _: &Cell) -> bool {
        false
    }

    fn default() -> Calibration {
        Calibration::None
    }

    fn values(written: &Calibration, _: Extent) -> Vec<Calibration> {
        vec![*written]
    }

    fn applies_to(&self, cell: &Cell) -> bool {
        cell.topology != Arm::Generate
    }
}
