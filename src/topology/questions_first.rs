//! Each question stands before its own copy of the state, so its tokens are computed once for all
//! states.

use super::branches::side_by_side;
use super::{Definition, Fidelity};
use crate::prompt::Conversation;

pub(super) const DEFINITION: Definition = Definition {
    name: "questions-first",
    fidelity: Fidelity::Inexact,
    mixes_questions: false,
    parameters: &[],
    shares_state: false,
    conversation: |_| Conversation::QuestionFirst,
    lay_out: |plan, question, branches, _| side_by_side(plan, question, branches),
};
