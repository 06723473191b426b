//! How options map to tokens.

use super::{Cell, Declaration, Extent, Flag, Needs, Role};
use crate::decider::Settings;
use crate::prompt::Readout;

pub struct ReadoutAxis;

impl Declaration for ReadoutAxis {
    type Value = Readout;
    type Written = Readout;

    fn help(&self) -> &'static str {
        "How options map to tokens"
    }

    fn role(&self) -> Role {
        Role::Subject
    }

    fn needs(&self) -> Needs {
        Needs::Prompts
    }

    fn changes_inference(&self, _: &Cell) -> bool {
        true
    }

    fn default() -> Readout {
        Readout::Names
    }

    fn values(written: &Readout, _: Extent) -> Vec<Readout> {
        vec![*written]
    }

    fn configure(&self, cell: &Cell, settings: &mut Settings) {
        settings.readout = cell.readout;
    }

    fn flag(&self) -> Option<Flag> {
        Some(Flag::OneOf(
            Readout::ALL.iter().map(|readout| readout.name()).collect(),
        ))
    }
}
