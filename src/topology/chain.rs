//! One conversation in which each question sees the earlier ones.

use super::{Definition, Fidelity};
use crate::prompt::Conversation;

pub(super) const DEFINITION: Definition = Definition {
    name: "chain",
    fidelity: Fidelity::Inexact,
    mixes_questions: true,
    parameters: &[],
    shares_state: true,
    conversation: |_| Conversation::Chain,
    // Each prompt holds the one before, so their radix tree is the conversation.
    lay_out: |plan, root, branches, _| plan.grow(root, &branches.concat()),
};
