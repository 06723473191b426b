//! Where a padded state sits among its filler. A cell has a value only if its states are padded.

use super::{Cell, Declaration, Extent, Needs, Role};
use crate::dataset::Evidence;
use crate::spec::StateTokens;

pub struct EvidenceAxis;

impl Declaration for EvidenceAxis {
    type Value = Option<Evidence>;
    type Written = Evidence;

    fn help(&self) -> &'static str {
        "Where a padded state sits among its filler"
    }

    fn role(&self) -> Role {
        Role::Workload
    }

    fn needs(&self) -> Needs {
        Needs::Prompts
    }

    fn changes_inference(&self, _: &Cell) -> bool {
        true
    }

    fn default() -> Evidence {
        Evidence::Start
    }

    fn values(written: &Evidence, _: Extent) -> Vec<Option<Evidence>> {
        vec![Some(*written)]
    }

    fn unused(_: &[Evidence]) -> Option<Evidence> {
        None
    }

    fn applies_to(&self, cell: &Cell) -> bool {
        cell.state_tokens != StateTokens::Native
    }
}
