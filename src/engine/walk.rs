//! The order in which a recurrent mixer visits the segments of a pass, so that few of its states
//! exist at once.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use super::pass::Pass;
use super::plan::SegmentId;
use crate::Result;

/// The segments of one pass, as a forest.
pub struct Walk {
    nodes: BTreeMap<SegmentId, Node>,
    /// The segments that continue no other of this pass, each with its parent from an earlier pass.
    roots: Vec<(SegmentId, Option<SegmentId>)>,
}

#[derive(Default)]
struct Node {
    rows: Range<usize>,
    /// The one with the most descendants comes first, and is visited last.
    children: Vec<SegmentId>,
    descendants: usize,
}

impl Walk {
    pub fn new(pass: &Pass) -> Self {
        let mut nodes: BTreeMap<SegmentId, Node> = BTreeMap::new();
        let mut roots = Vec::new();
        // Children have higher numbers than their parents, so each node is whole by the time that
        // it is reached.
        for (&segment, rows) in pass.rows_of_segment.iter().rev() {
            let mut node = nodes.remove(&segment).unwrap_or_default();
            node.rows = rows.clone();
            node.children
                .sort_by_key(|child| std::cmp::Reverse(nodes[child].descendants));
            match pass.parent(segment) {
                Some(parent) if pass.rows_of_segment.contains_key(&parent) => {
                    let parent = nodes.entry(parent).or_default();
                    parent.children.push(segment);
                    parent.descendants += 1 + node.descendants;
                }
                earlier => roots.push((segment, earlier)),
            }
            nodes.insert(segment, node);
        }
        Self { nodes, roots }
    }

    /// Calls `advance` on each segment and its rows, with the state that its parent ended in.
    ///
    /// `start` gives the state before a root: that of its parent from an earlier pass, or a fresh
    /// one. A state is copied for every child but the last, which takes it. The largest branch goes
    /// last, so the number of states that wait grows at most as the logarithm of the number of
    /// segments.
    pub fn run<S: Clone>(
        &self,
        start: impl Fn(Option<SegmentId>) -> Result<S>,
        mut advance: impl FnMut(SegmentId, Range<usize>, &mut S) -> Result<()>,
    ) -> Result<()> {
        for &(root, parent) in &self.roots {
            let mut pending = vec![(root, Rc::new(start(parent)?))];
            while let Some((segment, before)) = pending.pop() {
                let node = &self.nodes[&segment];
                let mut state = Rc::unwrap_or_clone(before);
                advance(segment, node.rows.clone(), &mut state)?;
                let after = Rc::new(state);
                pending.extend(node.children.iter().map(|&child| (child, after.clone())));
            }
        }
        Ok(())
    }
}

#[test]
fn a_long_chain_with_side_branches_needs_two_states_at_once() {
    let (mut plan, mut end) = (super::Plan::default(), None);
    for link in 0..50 {
        plan.extend(end, &[100]);
        let next = plan.extend(end, &[link]);
        plan.extend(end, &[200, 201]);
        end = Some(next);
    }
    let (pass, counter) = (Pass::new(&plan, 0), Rc::new(()));
    let (mut most_states, mut visited_rows) = (0, 0);
    let advance = |_, rows: Range<usize>, (_, position): &mut (Rc<()>, usize)| {
        assert_eq!(*position, pass.positions[rows.start]);
        *position += rows.len();
        visited_rows += rows.len();
        most_states = most_states.max(Rc::strong_count(&counter) - 1);
        Ok(())
    };
    Walk::new(&pass)
        .run(|_| Ok((counter.clone(), 0)), advance)
        .unwrap();
    assert_eq!((most_states, visited_rows), (2, 200));
}
