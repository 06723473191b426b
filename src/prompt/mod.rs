//! Turns a request into token ids: the wording, the model's chat template, its tokenizer and the
//! labels.

mod chat;
mod conversation;
#[cfg(feature = "harness")]
mod dialogue;
mod files;
mod gguf_tokenizer;
mod jinja;
mod labels;
mod pictures;
mod prompter;
mod tojson;
mod vocabulary;
mod wording;

pub(crate) use chat::PINNED_DATE;
pub(crate) use conversation::{Conversation, Prompt, Prompts};
pub(crate) use labels::Fork;

#[cfg(feature = "harness")]
pub(crate) use prompter::LOCAL_ONLY;
pub(crate) use prompter::{Prompter, TokenizerLocation};
#[cfg(feature = "harness")]
pub(crate) use vocabulary::Vocabulary;
pub use wording::Wording;

use crate::keyword::keyword;

keyword! {
    /// How options map to tokens, and logits to a distribution.
    #[derive(Default)]
    pub enum Readout as "readout" {
        /// Options are shown by their own names, and the names' token trie is walked.
        #[default]
        Names = "names",
        /// Options are shown as `A.`, `B.` and so on, and the letters' logits are read at one
        /// position.
        Letters = "letters",
    }
}

/// What a test needs to make labels of its own.
#[cfg(all(test, feature = "harness"))]
pub(crate) mod testing {
    pub use super::labels::{LabelTrie, Spelling};
    pub use super::vocabulary::Start;
}
