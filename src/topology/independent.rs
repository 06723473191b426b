//! One whole prompt per question, each in a pass of its own: the reference.

use super::branches::one_pass_each;
use super::{Definition, Fidelity};
use crate::prompt::Conversation;

pub(super) const DEFINITION: Definition = Definition {
    name: "independent",
    fidelity: Fidelity::Exact,
    mixes_questions: false,
    parameters: &[],
    shares_state: false,
    conversation: |_| Conversation::Alone,
    lay_out: |plan, root, branches, _| one_pass_each(plan, root, branches),
};
