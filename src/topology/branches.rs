//! The ways to add questions to a plan, from which the topologies are put together.

use crate::engine::{Plan, SegmentId, common_length};

/// The paths to one question's reads: one for a letter, and one per fork among names.
pub(crate) type Branch<'a> = Vec<&'a [u32]>;

/// Adds the ids that all of `branches` begin with. Returns where they end, and what is left of each
/// branch.
pub fn share<'a>(
    plan: &mut Plan,
    root: Option<SegmentId>,
    branches: &[Branch<'a>],
) -> (Option<SegmentId>, Vec<Branch<'a>>) {
    let common = common_length(branches.iter().flatten().copied());
    let end = if common == 0 {
        root
    } else {
        Some(plan.extend(root, &branches[0][0][..common]))
    };
    let rest = |paths: &Branch<'a>| paths.iter().map(|path| &path[common..]).collect();
    (end, branches.iter().map(rest).collect())
}

/// Gives each branch a pass of its own.
pub fn one_pass_each(
    plan: &mut Plan,
    root: Option<SegmentId>,
    branches: &[Branch],
) -> Vec<SegmentId> {
    let mut ends = Vec::new();
    for paths in branches {
        ends.extend(plan.grow(root, paths));
        plan.end_pass();
    }
    ends
}

/// Puts all the branches in the open pass.
pub fn side_by_side(
    plan: &mut Plan,
    root: Option<SegmentId>,
    branches: &[Branch],
) -> Vec<SegmentId> {
    branches
        .iter()
        .flat_map(|paths| plan.grow(root, paths))
        .collect()
}
