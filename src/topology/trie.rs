//! A single pass over the radix tree of the prompts, so suffixes share too.

use super::{Definition, Fidelity};
use crate::prompt::Conversation;

pub(super) const DEFINITION: Definition = Definition {
    name: "trie",
    fidelity: Fidelity::Exact,
    mixes_questions: false,
    parameters: &[],
    shares_state: true,
    conversation: |_| Conversation::Alone,
    lay_out: |plan, root, branches, _| plan.grow(root, &branches.concat()),
};
