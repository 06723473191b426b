//! Puts a state's pictures into its prompts, as runs of placeholder tokens.

use std::num::NonZeroU32;

use super::Prompter;
use super::chat::Message;
use crate::decision::Content;
use crate::engine::{Pictures, Vision};
use crate::{Error, Result};

/// A state's pictures, with the text that stands for each.
pub(super) struct Shown {
    pub pictures: Pictures,
    marker: &'static str,
    texts: Vec<String>,
}

impl Prompter {
    /// Refuses a model that takes no picture.
    pub fn sight(&self) -> Result<&Vision> {
        let refusal = |why| {
            Error::Request(format!(
                "the state has a picture, and the model takes none: {why}"
            ))
        };
        self.vision.as_ref().map_err(refusal)
    }

    /// The placeholders that the pictures of `state` take.
    #[cfg(feature = "harness")]
    pub fn picture_tokens(&self, state: &Content, size: Option<NonZeroU32>) -> Result<usize> {
        let tokens = state
            .pictures()
            .iter()
            .map(|picture| Ok(self.sight()?.tokens(picture, size)));
        tokens.sum()
    }

    /// None for a state with no picture.
    pub(super) fn show(&self, state: &Content, size: Option<NonZeroU32>) -> Result<Option<Shown>> {
        if state.pictures().is_empty() {
            return Ok(None);
        }
        let vision = self.sight()?;
        if let Some(size) = size.filter(|size| size.get() > Vision::MAX_SIZE) {
            let most = Vision::MAX_SIZE;
            return Err(Error::Request(format!(
                "the image size {size} is over the limit of {most}"
            )));
        }
        // Only a control token is safe: no text of the user's can become one.
        let known = |token: &&'static str| Some((*token, self.vocabulary.control_id(token)?));
        let placeholder = vision.placeholders().iter().find_map(known);
        let (token, id) = placeholder.filter(|_| known(&vision.marker()).is_some()).ok_or_else(|| {
            let marker = vision.marker();
            Error::Model(format!("the tokenizer has no tokens for pictures, such as {marker}; give the model's own"))
        })?;
        Ok(Some(Shown {
            pictures: Pictures::new(vision, state.pictures(), size, id),
            marker: vision.marker(),
            texts: state
                .pictures()
                .iter()
                .map(|picture| vision.text(picture, size, token))
                .collect(),
        }))
    }

    /// The conversation, with the template's marker for each picture written out.
    pub(super) fn render(&self, messages: &[Message], shown: Option<&Shown>) -> Result<String> {
        let text = self.chat.render(messages)?;
        let Some(Shown { marker, texts, .. }) = shown else {
            return Ok(text);
        };
        let between = Vec::from_iter(text.split(marker));
        if between.len() != texts.len() + 1 {
            return Err(Error::Model(format!(
                "the model's chat template does not write {marker} once for each picture; give the \
                 tokenizer of the multimodal model"
            )));
        }
        let pieces = texts
            .iter()
            .zip(&between[1..])
            .flat_map(|(picture, after)| [picture, *after]);
        Ok([between[0]].into_iter().chain(pieces).collect())
    }
}
