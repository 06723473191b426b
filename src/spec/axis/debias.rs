//! How the model's liking for some labels or places is taken out.

use super::{Cell, Declaration, Extent, Flag, Needs, Role};
use crate::calibration::{Debias, Probe};
use crate::spec::Arm;

pub struct DebiasAxis;

impl Declaration for DebiasAxis {
    type Value = Debias;
    type Written = Debias;

    fn help(&self) -> &'static str {
        "Takes out a liking for some labels or places: none, rotations, rotations-N, content-free \
         or, in a spec, prior"
    }

    fn role(&self) -> Role {
        Role::Remedy
    }

    fn needs(&self) -> Needs {
        Needs::Prompts
    }

    fn changes_inference(&self, cell: &Cell) -> bool {
        cell.debias != Debias::Prior
    }

    fn default() -> Debias {
        Debias::None
    }

    fn values(written: &Debias, _: Extent) -> Vec<Debias> {
        vec![*written]
    }

    /// A probe learns any bias itself.
    fn applies_to(&self, cell: &Cell) -> bool {
        cell.topology != Arm::Generate && cell.probe == Probe::None
    }

    fn flag(&self) -> Option<Flag> {
        Some(Flag::Value("METHOD"))
    }
}
