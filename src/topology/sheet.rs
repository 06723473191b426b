//! Numbered questions in one prompt, then one pass for each short pointer that asks for an answer.

use std::num::NonZeroUsize;

use super::branches::{one_pass_each, share};
use super::{Branch, Definition, Fidelity};
use crate::engine::{Plan, SegmentId};
use crate::prompt::Conversation;
use crate::{Error, Result};

pub(super) const DEFINITION: Definition = Definition {
    name: "sheet",
    fidelity: Fidelity::Inexact,
    mixes_questions: true,
    parameters: &["size", "pointer"],
    shares_state: true,
    conversation: Sheet::conversation,
    lay_out: |plan, root, branches, sheet| {
        let sheets = sheet.fill_in(plan, root, branches);
        sheets
            .iter()
            .flat_map(|(end, pointers)| one_pass_each(plan, *end, pointers))
            .collect()
    },
};

/// The parameters of the sheet topologies.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Sheet {
    /// Questions per sheet. All of them by default.
    pub size: Option<NonZeroUsize>,
    /// What asks for an answer, with `{n}` for the question's number. [`Sheet::DEFAULT_POINTER`] by
    /// default.
    pub pointer: Option<String>,
}

impl Sheet {
    /// The pointer that is used when none is given.
    pub const DEFAULT_POINTER: &str = "{n}. Answer:";

    /// Refuses a pointer that does not tell the questions apart.
    pub fn check(&self) -> Result<()> {
        match self.pointer() {
            pointer if pointer.contains("{n}") => Ok(()),
            pointer => Err(Error::Request(format!(
                "the pointer {pointer:?} has no {{n}} for the question's number; try {:?}",
                Self::DEFAULT_POINTER
            ))),
        }
    }

    fn size(&self) -> usize {
        self.size.map_or(usize::MAX, NonZeroUsize::get)
    }

    pub(crate) fn pointer(&self) -> &str {
        self.pointer.as_deref().unwrap_or(Self::DEFAULT_POINTER)
    }

    pub(super) fn conversation(&self) -> Conversation<'_> {
        self.placed(false)
    }

    pub(super) fn placed(&self, before_state: bool) -> Conversation<'_> {
        Conversation::Sheets {
            before_state,
            size: self.size(),
            pointer: self.pointer(),
        }
    }

    /// Puts the state and every sheet in one pass, and returns each sheet's end with its pointers.
    pub(super) fn fill_in<'a>(
        &self,
        plan: &mut Plan,
        root: Option<SegmentId>,
        branches: &[Branch<'a>],
    ) -> Vec<(Option<SegmentId>, Vec<Branch<'a>>)> {
        let (state, rest) = share(plan, root, branches);
        let sheets = rest
            .chunks(self.size())
            .map(|members| share(plan, state, members))
            .collect();
        plan.end_pass();
        sheets
    }
}
