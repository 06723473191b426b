//! A head that is trained on the hidden row, in place of the model's own.

use super::{Cell, Declaration, Extent, Role};
use crate::calibration::Probe;
use crate::spec::Arm;

pub struct ProbeAxis;

impl Declaration for ProbeAxis {
    type Value = Probe;
    type Written = Probe;

    fn help(&self) -> &'static str {
        "A head that is trained on the hidden row, out of fold, in place of the model's own"
    }

    fn role(&self) -> Role {
        Role::Remedy
    }

    fn changes_inference(&self, _: &Cell) -> bool {
        false
    }

    fn default() -> Probe {
        Probe::None
    }

    fn values(written: &Probe, _: Extent) -> Vec<Probe> {
        vec![*written]
    }

    fn applies_to(&self, cell: &Cell) -> bool {
        cell.topology != Arm::Generate
    }
}
