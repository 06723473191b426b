//! A prompt as messages, for a server that takes no token ids and applies the chat template itself.

use super::chat::Message;
use super::vocabulary::{SpanMemo, is_escaped};
use super::{Prompt, Prompter};
use crate::{Error, Result};

impl Prompter {
    /// The messages that lead to the fork at `path`. If the answer has begun by then, the last of
    /// them is the assistant's, and is to be continued.
    pub fn dialogue(&self, prompt: &Prompt, path: &[u32]) -> Result<Vec<Message>> {
        let (turn, vocabulary) = (&prompt.turn, &self.vocabulary);
        let before = vocabulary.decode(&vocabulary.encode(&turn.tail, &SpanMemo::default())?)?;
        let whole = vocabulary.decode(&[&prompt.ids[turn.head.len()..], path].concat())?;
        let ids = prompt.labels.forks[path].ids.iter();
        let begun = whole
            .strip_prefix(&before)
            .filter(|_| ids.copied().all(|id| vocabulary.has_own_text(id)));
        let Some(begun) = begun else {
            return Err(Error::Request(
                "two labels part inside a character, which text cannot show; use the readout \
                 letters, or an api that takes token ids"
                    .into(),
            ));
        };

        let mut messages = turn.messages.clone();
        messages.extend(
            (!begun.is_empty()).then(|| Message::new("assistant", vocabulary.escape(begun))),
        );
        if messages.iter().any(|message| is_escaped(&message.content)) {
            return Err(Error::Request(
                "the text holds one of the model's control tokens, which the server would obey; \
                 remove it, or use an api that takes token ids"
                    .into(),
            ));
        }
        Ok(messages)
    }
}
