//! Numbered questions in one prompt, then all pointers in one pass.

use super::branches::side_by_side;
use super::{Definition, Fidelity, Sheet, Topology};

pub(super) const DEFINITION: Definition = Definition {
    name: "sheet-batch",
    fidelity: Fidelity::SameAs(Topology::Sheet),
    mixes_questions: true,
    parameters: &["size", "pointer"],
    shares_state: true,
    conversation: Sheet::conversation,
    lay_out: |plan, root, branches, sheet| {
        let sheets = sheet.fill_in(plan, root, branches);
        sheets
            .iter()
            .flat_map(|(end, pointers)| side_by_side(plan, *end, pointers))
            .collect()
    },
};
