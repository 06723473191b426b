//! Lays a request's prompts out as a plan. Each topology is one file, and a pure function of token
//! ids.

mod branches;
mod definition;

pub(crate) use branches::Branch;
use definition::{Definition, Fidelity, topologies};
pub use frozen::{Freezing, Live, Window};
pub use sheet::Sheet;

use crate::engine::{Plan, SegmentId};
use crate::prompt::Conversation;

topologies! {
    Independent in independent,
    SharedPrefix in shared_prefix,
    SharedBatch in shared_batch,
    #[default]
    Tree in tree,
    Trie in trie,
    Sheet in sheet,
    SheetBatch in sheet_batch,
    Chain in chain,
    Frozen in frozen,
    QuestionsFirst in questions_first,
    SheetFirst in sheet_first,
}

impl Topology {
    /// The word that users write.
    pub fn name(self) -> &'static str {
        self.definition().name
    }

    /// Whether each question sees exactly its own independent prompt.
    pub fn is_isolated(self) -> bool {
        self.answers_like() == Self::Independent
    }

    /// Whether [`Sheet`] applies.
    pub fn is_sheet(self) -> bool {
        self.definition().parameters.contains(&"size")
    }

    /// Whether one question's text can reach another's answer. A topology that is not isolated may
    /// still keep its questions apart.
    pub fn mixes_questions(self) -> bool {
        self.definition().mixes_questions
    }

    /// Whether it does any work on questions ahead of their states.
    #[cfg(feature = "harness")]
    pub(crate) fn prepares(self) -> bool {
        self == Self::Frozen || self.puts_state_last()
    }

    /// Whether the questions stand before the state, so that their tokens can be kept.
    pub(crate) fn puts_state_last(self) -> bool {
        self.conversation(&Sheet::default()).puts_state_last()
    }

    /// The first of the topologies that give this one's answers.
    pub(crate) fn answers_like(self) -> Self {
        match self.definition().fidelity {
            Fidelity::Exact => Self::Independent,
            Fidelity::Inexact => self,
            Fidelity::SameAs(other) => other.answers_like(),
        }
    }

    /// Whether the axis of this name is one of its parameters.
    #[cfg(feature = "harness")]
    pub(crate) fn takes(self, parameter: &str) -> bool {
        self.definition().parameters.contains(&parameter)
            || (parameter == "recheck" && !self.is_isolated())
    }

    /// Whether the state is computed once, ahead of the questions, so that a cache can keep it.
    pub(crate) fn shares_state(self) -> bool {
        self.definition().shares_state
    }

    /// What the model is shown.
    pub(crate) fn conversation(self, sheet: &Sheet) -> Conversation<'_> {
        (self.definition().conversation)(sheet)
    }

    /// Adds `branches` to `plan` below `root`, with a read at the end of each path, in order.
    pub(crate) fn lay_out(
        self,
        sheet: &Sheet,
        plan: &mut Plan,
        root: Option<SegmentId>,
        branches: &[Branch],
    ) {
        for end in (self.definition().lay_out)(plan, root, branches, sheet) {
            plan.read(end);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plan(topology: Topology, size: Option<usize>, prompts: &[&[u32]]) -> Plan {
        let (mut plan, sheet) = (
            Plan::default(),
            Sheet {
                size: size.and_then(std::num::NonZero::new),
                pointer: None,
            },
        );
        topology.lay_out(
            &sheet,
            &mut plan,
            None,
            &prompts
                .iter()
                .map(|&prompt| vec![prompt])
                .collect::<Vec<_>>(),
        );
        assert_eq!(
            plan.read_paths().collect::<Vec<_>>(),
            prompts,
            "{topology} changed a prompt"
        );
        plan
    }

    #[test]
    fn each_topology_computes_the_tokens_and_passes_of_its_definition() {
        let prompts: [&[u32]; 4] = [
            &[1, 2, 3, 4, 5],
            &[1, 2, 3, 4, 6],
            &[1, 2, 7, 8],
            &[1, 2, 7, 9],
        ];
        for (topology, size, tokens, passes) in [
            (Topology::Independent, None, 18, 4),
            (Topology::SharedPrefix, None, 12, 5),
            (Topology::SharedBatch, None, 12, 2),
            (Topology::Tree, None, 12, 1),
            (Topology::Trie, None, 9, 1),
            (Topology::Chain, None, 9, 1),
            (Topology::Sheet, Some(2), 9, 5),
            (Topology::SheetBatch, Some(2), 9, 2),
        ] {
            let plan = plan(topology, size, &prompts);
            assert_eq!(
                (plan.tokens(), plan.passes()),
                (tokens, passes),
                "{topology}"
            );
        }
    }

    #[test]
    fn seams_duplicates_and_lone_prompts_keep_their_own_ids() {
        let cases: [&[&[u32]]; 5] = [
            &[&[2, 3], &[2, 0, 2]],
            &[&[2, 3]],
            &[&[2, 3], &[2, 3]],
            &[&[2], &[2, 3]],
            &[&[4, 5], &[6, 5]],
        ];
        for (prompts, &topology) in cases
            .iter()
            .flat_map(|case| Topology::ALL.iter().map(move |topology| (case, topology)))
        {
            plan(topology, None, prompts);
        }
    }
}
