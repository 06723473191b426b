//! The unscored companion before each question.

use super::{Cell, Declaration, Extent, Needs, Role};
use crate::dataset::{Distractors, Shaping};

pub struct DistractorsAxis;

impl Declaration for DistractorsAxis {
    type Value = Distractors;
    type Written = Distractors;

    fn help(&self) -> &'static str {
        "The unscored companion before each question"
    }

    fn role(&self) -> Role {
        Role::Workload
    }

    fn changes_inference(&self, _: &Cell) -> bool {
        true
    }

    fn default() -> Distractors {
        Distractors::None
    }

    fn values(written: &Distractors, _: Extent) -> Vec<Distractors> {
        vec![*written]
    }

    fn needs(&self) -> Needs {
        Needs::Request
    }

    fn is_seeded(&self, cell: &Cell) -> bool {
        !matches!(
            cell.distractors,
            Distractors::None | Distractors::NearDuplicate
        )
    }

    fn shape(&self, cell: &Cell, shaping: &mut Shaping) {
        shaping.distractors = cell.distractors;
    }

    fn default_goes_unsaid(&self) -> bool {
        true
    }
}
