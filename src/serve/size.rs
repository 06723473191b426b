//! Refuses a request with too many tokens before it waits, at a cost that does not grow with the
//! excess.

use std::sync::Arc;

use anyhow::Context;
use serde_json::json;

use super::refusal::Refusal;
use crate::Result;
use crate::calibration::Debias;
use crate::decider::{Settings, Subject};
use crate::decision::{Content, Question, Request};
use crate::prompt::Prompter;

/// Generous room for the wording around one option. Were it too little, the decider would refuse in
/// our place.
const OPTION_WORDING: usize = 16;

/// A request's own text, in bytes or in tokens, counted once for each time that the model reads it.
#[derive(Debug, Clone, Copy, Default)]
pub struct Size {
    pub state: usize,
    pub questions: usize,
    /// At least this much is in one prompt.
    prompt: usize,
    /// At most this much is in one prompt, with the wording.
    worded_prompt: usize,
}

pub struct Sizer {
    subject: Subject,
    prompter: Arc<Prompter>,
    settings: Settings,
    debias: Debias,
    max_tokens: usize,
    /// The tokens of a prompt that has next to no text.
    wording: usize,
}

impl Sizer {
    /// Fails if the settings can answer nothing.
    pub fn new(
        subject: Subject,
        settings: Settings,
        debias: Debias,
        max_tokens: usize,
    ) -> anyhow::Result<Self> {
        let prompter = subject.prompter().context(
            "the endpoint is taken to speak /v1/systemone already; name its engine with --api",
        )?;
        let wording = subject
            .footprint(&Self::least_request()?, &settings)?
            .tokens;
        Ok(Self {
            prompter: prompter.clone(),
            subject,
            settings,
            debias,
            max_tokens,
            wording,
        })
    }

    /// A request with next to no text.
    pub fn least_request() -> Result<Request> {
        let question = json!({"type": "noul", "instructions": "?"});
        Request::from_wire(&json!({"state": "?", "questions": {"any": question}}))
    }

    pub fn takes_pictures(&self) -> bool {
        self.prompter.vision.is_ok()
    }

    pub(super) fn max_tokens(&self) -> usize {
        self.max_tokens
    }

    /// The request's size in bytes, if it is within the limits.
    pub(super) fn admit(&self, request: &Request) -> Result<Size, Refusal> {
        let context = self.prompter.context;
        // A token has at least one byte, so most requests are cleared without being tokenized
        // twice.
        let bytes = self.size(request, |text| Ok(text.len()))?;
        if bytes.state + bytes.questions <= self.max_tokens && bytes.worded_prompt <= context {
            return Ok(bytes);
        }
        let mut left = self.max_tokens;
        let tokens = self.size(request, |text| self.count(text, &mut left))?;
        if tokens.state + tokens.questions > self.max_tokens {
            return Err(self.over_budget());
        }
        if tokens.prompt > context {
            return Err(Refusal::too_many_tokens(format!(
                "a prompt of more than {} tokens is over the model's context of {context}; \
                 shorten the state or the questions",
                tokens.prompt
            )));
        }
        if tokens.worded_prompt > context {
            self.subject.footprint(request, &self.settings)?;
        }
        Ok(bytes)
    }

    pub(super) fn over_budget(&self) -> Refusal {
        let repeats = !self.settings.topology.shares_state() || self.debias != Debias::None;
        Refusal::too_many_tokens(format!(
            "the state and the questions{} are over the limit of {} tokens (--max-tokens); \
             shorten or split the request",
            if repeats {
                ", counted each time that the model reads them,"
            } else {
                ""
            },
            self.max_tokens
        ))
    }

    fn size(
        &self,
        request: &Request,
        mut measure: impl FnMut(&str) -> Result<usize, Refusal>,
    ) -> Result<Size, Refusal> {
        let pictures = self
            .prompter
            .picture_tokens(request.state(), self.settings.image_size)?;
        let (state, topology) = (
            pictures + measure(&request.state().text())?,
            self.settings.topology,
        );
        let (questions, isolated) = (request.questions().values(), !topology.mixes_questions());
        // Where questions see each other, each round of debiasing is the whole request again.
        let most = questions
            .clone()
            .map(|question| self.debias.rounds(question))
            .max()
            .unwrap_or(1);
        let (mut size, mut prompts) = (Size::default(), 0);
        for question in questions {
            let (text, rounds) = (
                measure(&text(question))?,
                if isolated {
                    self.debias.rounds(question)
                } else {
                    most
                },
            );
            let worded = text + self.wording + OPTION_WORDING * question.options().len();
            size.questions += rounds * text;
            size.prompt = size.prompt.max(state + text);
            size.worded_prompt = if isolated {
                size.worded_prompt.max(worded)
            } else {
                size.worded_prompt + worded
            };
            prompts += rounds;
        }
        size.worded_prompt += state;
        size.state = match self.debias {
            Debias::ContentFree if !topology.shares_state() => state * request.questions().len(),
            _ if !topology.shares_state() => state * prompts,
            Debias::Rotations(_) if !isolated => state * most,
            _ => state,
        };
        Ok(size)
    }

    /// No more than the tokens of `text`, which are taken from `left`. It stops counting when none
    /// are left.
    fn count(&self, text: &str, left: &mut usize) -> Result<usize, Refusal> {
        let tokens = self.prompter.vocabulary.count_at_least(text, *left)?;
        *left = left.checked_sub(tokens).ok_or_else(|| self.over_budget())?;
        Ok(tokens)
    }
}

/// All that the user wrote in `question`.
fn text(question: &Question) -> String {
    let options = question.options().iter();
    let options = options.flat_map(|option| {
        [
            Some(option.name.as_str().into()),
            option.description.as_ref().map(Content::text),
        ]
    });
    [question.instructions().map(Content::text)]
        .into_iter()
        .chain(options)
        .flatten()
        .collect::<Vec<_>>()
        .join(" ")
}
