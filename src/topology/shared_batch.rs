//! The common prefix in one pass, then every suffix in one more.

use super::branches::{share, side_by_side};
use super::{Definition, Fidelity};
use crate::prompt::Conversation;

pub(super) const DEFINITION: Definition = Definition {
    name: "shared-batch",
    fidelity: Fidelity::Exact,
    mixes_questions: false,
    parameters: &[],
    shares_state: true,
    conversation: |_| Conversation::Alone,
    lay_out: |plan, root, branches, _| {
        let (prefix, suffixes) = share(plan, root, branches);
        plan.end_pass();
        side_by_side(plan, prefix, &suffixes)
    },
};
