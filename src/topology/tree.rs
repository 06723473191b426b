//! The prefix and all suffixes in a single pass.

use super::branches::{share, side_by_side};
use super::{Definition, Fidelity};
use crate::prompt::Conversation;

pub(super) const DEFINITION: Definition = Definition {
    name: "tree",
    fidelity: Fidelity::Exact,
    mixes_questions: false,
    parameters: &[],
    shares_state: true,
    conversation: |_| Conversation::Alone,
    lay_out: |plan, root, branches, _| {
        let (prefix, suffixes) = share(plan, root, branches);
        side_by_side(plan, prefix, &suffixes)
    },
};
