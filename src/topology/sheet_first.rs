//! A sheet of numbered questions stands before the state, so its tokens are computed once for all
//! states. The pointers follow the state.

use super::branches::{share, side_by_side};
use super::{Definition, Fidelity};

pub(super) const DEFINITION: Definition = Definition {
    name: "sheet-first",
    fidelity: Fidelity::Inexact,
    mixes_questions: true,
    parameters: &["size", "pointer"],
    shares_state: false,
    conversation: |sheet| sheet.placed(true),
    lay_out: |plan, sheet, branches, _| {
        let (state, pointers) = share(plan, sheet, branches);
        side_by_side(plan, state, &pointers)
    },
};
