//! Sheets: numbered questions in one prompt, each answered after a short pointer.

use std::num::NonZeroUsize;

use super::isolated::{one_pass_each, side_by_side};
use super::{Branch, share};
use crate::engine::{Plan, SegmentId};
use crate::{Error, Result};

/// The parameters of the sheet topologies.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Sheet {
    /// Questions per sheet. All of them by default.
    pub size: Option<NonZeroUsize>,
    /// What asks for an answer, with `{n}` for the question's number. [`Sheet::DEFAULT_POINTER`] by default.
    pub pointer: Option<String>,
}

impl Sheet {
    /// The pointer that is used when none is given.
    pub const DEFAULT_POINTER: &str = "{n}.";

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

    pub(super) fn size(&self) -> usize {
        self.size.map_or(usize::MAX, NonZeroUsize::get)
    }

    pub(crate) fn pointer(&self) -> &str {
        self.pointer.as_deref().unwrap_or(Self::DEFAULT_POINTER)
    }
}

pub fn serial(plan: &mut Plan, root: Option<SegmentId>, branches: &[Branch], size: usize) -> Vec<SegmentId> {
    let sheets = fill_in(plan, root, branches, size);
    sheets.iter().flat_map(|(sheet, pointers)| one_pass_each(plan, *sheet, pointers)).collect()
}

pub fn batched(plan: &mut Plan, root: Option<SegmentId>, branches: &[Branch], size: usize) -> Vec<SegmentId> {
    let sheets = fill_in(plan, root, branches, size);
    sheets.iter().flat_map(|(sheet, pointers)| side_by_side(plan, *sheet, pointers)).collect()
}

/// Puts the state and every sheet in one pass, and returns each sheet's end with its pointers.
fn fill_in<'a>(
    plan: &mut Plan,
    root: Option<SegmentId>,
    branches: &[Branch<'a>],
    size: usize,
) -> Vec<(Option<SegmentId>, Vec<Branch<'a>>)> {
    let (state, rest) = share(plan, root, branches);
    let sheets = rest.chunks(size).map(|members| share(plan, state, members)).collect();
    plan.end_pass();
    sheets
}
