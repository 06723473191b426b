//! The common prefix in one pass, then one pass per question.

use super::branches::{one_pass_each, share};
use super::{Definition, Fidelity};
use crate::prompt::Conversation;

pub(super) const DEFINITION: Definition = Definition {
    name: "shared-prefix",
    fidelity: Fidelity::Exact,
    mixes_questions: false,
    parameters: &[],
    shares_state: true,
    conversation: |_| Conversation::Alone,
    lay_out: |plan, root, branches, _| {
        let (prefix, suffixes) = share(plan, root, branches);
        plan.end_pass();
        one_pass_each(plan, prefix, &suffixes)
    },
};
