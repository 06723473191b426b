//! Writes each question's whole prompt, and finds its labels at the real answer boundary.

use std::num::NonZeroU32;
use std::sync::Arc;

use rayon::prelude::*;

use super::chat::{Message, PicturePlace};
use super::labels::{LabelTrie, shown_labels};
use super::pictures::Shown;
use super::vocabulary::SpanMemo;
use super::{Prompter, Readout, Wording};
use crate::decision::quote::quoted;
use crate::decision::{Question, Request, Trace};
use crate::engine::{Pictures, common_length};
use crate::{Error, Result};

/// A text of more bytes than this for each token of the context is likely to be refused, so it is
/// first counted cheaply.
const SUSPECT_BYTES: usize = 8;

/// What the model sees beside a question.
#[derive(Debug, Clone, Copy)]
pub enum Conversation<'a> {
    /// The state alone.
    Alone,
    /// The other questions of its sheet.
    Sheets {
        size: usize,
        pointer: &'a str,
        before_state: bool,
    },
    /// The questions before it, as earlier turns.
    Chain,
    /// The state alone, after the question.
    QuestionFirst,
}

impl Conversation<'_> {
    pub fn puts_state_last(self) -> bool {
        matches!(
            self,
            Self::QuestionFirst
                | Self::Sheets {
                    before_state: true,
                    ..
                }
        )
    }
}

/// A request's prompts, one per question.
pub struct Prompts {
    pub questions: Vec<Prompt>,
    /// How many ids they all begin with that depend on the state alone. Every prompt is longer.
    pub state_length: usize,
    /// What the placeholders among the ids stand for.
    pub pictures: Option<Pictures>,
}

pub struct Prompt {
    /// The whole path to the first read.
    pub ids: Vec<u32>,
    /// Where the state stands last, how many of `ids` come before it. Otherwise 0.
    pub opening: usize,
    /// How many of `ids` come before the answer. The rest are the start that all labels share.
    pub asked: usize,
    /// What the model should write for each option.
    pub shown: Vec<String>,
    /// The tokens of the longest of those.
    pub longest_label: usize,
    pub labels: LabelTrie,
    #[cfg_attr(not(feature = "harness"), allow(dead_code))]
    pub(super) turn: Arc<Turn>,
}

/// A rendered conversation, cut before its last control token: only the tail is encoded again for
/// each label.
pub(super) struct Turn {
    #[cfg_attr(not(feature = "harness"), allow(dead_code))]
    pub messages: Vec<Message>,
    pub head: Vec<u32>,
    pub tail: String,
    /// Where the state stands last, the ids of the same conversation without it.
    stateless: Vec<u32>,
}

impl Prompter {
    /// What the model saw of `prompt`. `logits` are those of the labels at its first fork.
    pub fn trace(&self, prompt: &Prompt, logits: Vec<f32>, label_mass: f64) -> Result<Trace> {
        Ok(Trace {
            prompt: self.vocabulary.decode(&prompt.ids)?,
            prompt_ids: prompt.ids.clone(),
            label_ids: prompt.labels.forks[0].ids.iter().copied().collect(),
            logits,
            label_paths: prompt.labels.paths.clone(),
            label_mass,
        })
    }

    pub fn prompts(
        &self,
        request: &Request,
        wording: &Wording,
        readout: Readout,
        shown: Conversation,
        image_size: Option<NonZeroU32>,
    ) -> Result<Prompts> {
        let pictures = self.show(request.state(), image_size)?;
        let (pictures, count) = (pictures.as_ref(), request.state().pictures().len());
        let (wording, memo) = (wording.compile()?, &SpanMemo::default());
        let (system, state, answer) = (
            wording.plain("system")?,
            wording.state(request.state())?,
            wording.plain("answer")?,
        );
        let message = |role: &str, text: &str| Message::new(role, self.vocabulary.escape(text));
        let opening: Vec<Message> = (!system.is_empty())
            .then(|| message("system", &system))
            .into_iter()
            .collect();
        // The pictures stand just before the state's text.
        let asking = |before: &str, from_state: &str, count| {
            let after = self.vocabulary.escape(before).len();
            let asked = Message {
                pictures: PicturePlace {
                    count,
                    after: if count > 0 { after } else { 0 },
                },
                ..message("user", &format!("{before}{from_state}"))
            };
            [&opening[..], &[asked]].concat()
        };
        let after_state = |text: &str| asking("", &format!("{state}{text}"), count);
        let before_state = |text: &str, state: &str, count| {
            asking(&format!("{}\n\n", text.trim_end()), state.trim_end(), count)
        };

        let about = |index: usize| {
            move |error: Error| match error {
                Error::TooLong { .. } => error,
                _ => Error::Request(format!(
                    "question {:?}: {error}",
                    request.questions().keys()[index]
                )),
            }
        };
        let questions = request.questions().values().enumerate();
        let texts = questions
            .clone()
            .map(|(index, question)| wording.question(question, readout).map_err(about(index)));
        let texts: Vec<String> = texts.collect::<Result<_>>()?;

        // A turn serves one sheet, or otherwise one question.
        let size = if let Conversation::Sheets { size, .. } = shown {
            size
        } else {
            1
        };
        let turn = |(index, members): (usize, &[String])| {
            let text = match shown {
                Conversation::Sheets { .. } => wording.sheet(members)?.trim_end().to_owned(),
                _ => members[0].clone(),
            };
            if shown.puts_state_last() {
                let turn = self.turn(before_state(&text, &state, count), pictures, memo)?;
                let stateless = self.chat.render(&before_state(&text, "", 0))?;
                let stateless = self.vocabulary.encode(&stateless, memo)?;
                return Ok(Arc::new(Turn { stateless, ..turn }));
            }
            let messages = match shown {
                Conversation::Chain => {
                    let later = texts[1..=index]
                        .iter()
                        .flat_map(|text| [message("assistant", ""), message("user", text)]);
                    after_state(&texts[0]).into_iter().chain(later).collect()
                }
                _ => after_state(&text),
            };
            self.turn(messages, pictures, memo).map(Arc::new)
        };
        // A chain's longest turn is its last, and one that is too long ends the work on the others.
        let last_first = texts.par_chunks(size.min(texts.len())).enumerate().rev();
        let mut turns: Vec<Arc<Turn>> = last_first.map(turn).collect::<Result<_>>()?;
        turns.reverse();
        let prompt = |(index, question): (usize, &Question)| {
            let opener = match shown {
                Conversation::Sheets { pointer, .. } => {
                    pointer.replace("{n}", &(index % size + 1).to_string())
                }
                _ => answer.clone(),
            };
            self.prompt(&turns[index / size], &opener, question, readout, memo)
                .map_err(about(index))
        };
        let prompts: Vec<Prompt> = questions.map(prompt).collect::<Result<_>>()?;

        if shown.puts_state_last() {
            return Ok(Prompts {
                state_length: 0,
                questions: prompts,
                pictures: pictures.map(|shown| shown.pictures.clone()),
            });
        }
        let state_ids = self
            .vocabulary
            .encode(&self.render(&after_state(""), pictures)?, memo)?;
        let before_reads = prompts
            .iter()
            .map(|prompt| &prompt.ids[..prompt.asked.saturating_sub(1)]);
        Ok(Prompts {
            state_length: common_length(before_reads.chain([&state_ids[..]])),
            questions: prompts,
            pictures: pictures.map(|shown| shown.pictures.clone()),
        })
    }

    /// Refuses a text that is far over the context, at a cost that does not grow with the excess.
    pub fn check_length(&self, text: &str) -> Result<()> {
        if text.len() / SUSPECT_BYTES <= self.context {
            return Ok(());
        }
        self.check_tokens(self.vocabulary.count_at_least(text, self.context)?)
    }

    fn check_tokens(&self, tokens: usize) -> Result<()> {
        if tokens > self.context {
            Err(Error::TooLong {
                tokens,
                context: self.context,
            })
        } else {
            Ok(())
        }
    }

    fn turn(
        &self,
        messages: Vec<Message>,
        pictures: Option<&Shown>,
        memo: &SpanMemo,
    ) -> Result<Turn> {
        let text = self.render(&messages, pictures)?;
        self.check_length(&text)?;
        let Some((last, _)) = self.vocabulary.find_controls(&text).last() else {
            return Ok(Turn {
                messages,
                head: Vec::new(),
                tail: text,
                stateless: Vec::new(),
            });
        };
        let mut head = self.vocabulary.encode(&text[..last.end], memo)?;
        self.check_tokens(head.len())?;
        head.pop();
        Ok(Turn {
            messages,
            head,
            tail: text[last.start..].into(),
            stateless: Vec::new(),
        })
    }

    /// The prompt whose answer starts with `opener`.
    fn prompt(
        &self,
        turn: &Arc<Turn>,
        opener: &str,
        question: &Question,
        readout: Readout,
        memo: &SpanMemo,
    ) -> Result<Prompt> {
        // SmolVLM's turn opens with `Assistant:`, and leaves the space to the answer's first word.
        let is_after_colon = turn.tail.ends_with(':') && self.chat.source.contains("<image>");
        let space = if is_after_colon && !opener.is_empty() {
            " "
        } else {
            ""
        };
        let tail = format!("{}{space}{}", turn.tail, self.vocabulary.escape(opener));
        let separator =
            if (opener.is_empty() && !is_after_colon) || opener.ends_with(char::is_whitespace) {
                ""
            } else {
                " "
            };
        let (asked, shown) = (
            self.vocabulary.encode(&tail, memo)?,
            shown_labels(question, readout)?,
        );
        self.check_tokens(turn.head.len() + asked.len())?;
        let answered = |label: &String| {
            self.vocabulary.encode(
                &format!("{tail}{separator}{}", self.vocabulary.escape(label)),
                memo,
            )
        };
        let answers: Vec<Vec<u32>> = shown.iter().map(answered).collect::<Result<_>>()?;
        let is_one_token = |ids: &Vec<u32>| ids.len() == asked.len() + 1 && ids.starts_with(&asked);
        if let Some(option) = answers
            .iter()
            .position(|ids| readout == Readout::Letters && !is_one_token(ids))
        {
            return Err(Error::Request(format!(
                "the letter {} is not one token after {opener:?}; use the readout names, or end \
                 that text otherwise",
                shown[option]
            )));
        }

        let is_unknown = |ids: &Vec<u32>| {
            self.vocabulary
                .has_unknown(&ids[common_length([&asked[..], ids])..])
        };
        if let Some(option) = answers.iter().position(is_unknown) {
            let why = format!(
                "this model has no tokens for the option {}",
                quoted(&shown[option])
            );
            return Err(Error::Request(format!(
                "{why}; rename it, or use the readout letters"
            )));
        }

        // With one option there is no fork, and the read is at the answer's start.
        let before_answer = common_length(answers.iter().chain([&asked]).map(Vec::as_slice));
        let fork = if answers.len() > 1 {
            common_length(answers.iter().map(Vec::as_slice))
        } else {
            before_answer
        };
        let paths: Vec<&[u32]> = answers.iter().map(|ids| &ids[fork..]).collect();
        let labels = LabelTrie::new(&paths, &shown, &self.vocabulary).map_err(|pair| {
            let [one, other] = pair.map(|option| quoted(&shown[option]));
            Error::Request(format!(
                "this model reads the options {one} and {other} as the same tokens; rename one"
            ))
        })?;
        let (ids, asked) = (
            [&turn.head, &answers[0][..fork]].concat(),
            turn.head.len() + before_answer,
        );
        Ok(Prompt {
            opening: common_length([&ids[..asked.saturating_sub(1)], &turn.stateless]),
            ids,
            asked,
            longest_label: answers
                .iter()
                .map(|ids| ids.len() - before_answer)
                .fold(0, usize::max),
            shown,
            labels,
            turn: turn.clone(),
        })
    }
}
