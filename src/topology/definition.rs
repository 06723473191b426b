//! What each topology must say of itself, and the list that registers it.

use super::{Branch, Sheet, Topology};
use crate::engine::{Plan, SegmentId};
use crate::prompt::Conversation;

/// No field has a default, so a new topology cannot pass for exact by saying nothing.
pub(super) struct Definition {
    /// The word that users write.
    pub name: &'static str,
    pub fidelity: Fidelity,
    /// Whether one question's text can reach another's answer.
    pub mixes_questions: bool,
    /// The axes that apply to it and not to every topology.
    #[cfg_attr(not(feature = "harness"), allow(dead_code))]
    pub parameters: &'static [&'static str],
    /// Whether the state is computed once. `lay_out` is then given its end, and the prompts without
    /// it.
    pub shares_state: bool,
    /// What the model is shown, in what order.
    pub conversation: fn(&Sheet) -> Conversation<'_>,
    pub lay_out: LayOut,
}

/// Adds the branches to the plan below a root, and returns the end of each of their paths, in
/// order.
type LayOut = fn(&mut Plan, Option<SegmentId>, &[Branch], &Sheet) -> Vec<SegmentId>;

/// How a topology's answers stand to those of independent prompts.
pub(super) enum Fidelity {
    /// They are the same, and on the CPU to the bit.
    Exact,
    /// They can differ.
    Inexact,
    /// They are those of this other topology, in other passes.
    SameAs(Topology),
}

/// Declares [`Topology`] from lines such as `Tree in tree`, where the file `tree.rs` has a
/// `DEFINITION`.
macro_rules! topologies {
    ($($(#[$meta:meta])* $variant:ident in $module:ident,)+) => {
        $(pub mod $module;)+

        /// How a request's prompts are laid out for the model.
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum Topology {
            $(#[doc = concat!("See [`", stringify!($module), "`].")] $(#[$meta])* $variant,)+
        }

        impl Topology {
            /// Every topology, in the order of the manual.
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            fn definition(self) -> &'static Definition {
                match self {
                    $(Self::$variant => &$module::DEFINITION,)+
                }
            }
        }

        $crate::keyword::spelt_by_name!(Topology as "topology");
    };
}
pub(super) use topologies;
