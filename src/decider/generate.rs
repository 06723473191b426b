//! The baseline that reading logits replaces: decode greedily, then parse the text.

use std::time::Instant;

use super::reply::option_named;
use super::{Cost, Decider, Model, Outcome, Settings};
use crate::Result;
use crate::decision::{Decision, Request};
use crate::engine::{Plan, common_length};
use crate::prompt::{Conversation, Prompt};

/// How far an answer may run beyond the longest label before it is cut short.
const SPARE_TOKENS: usize = 16;

/// Generates each answer from the question's own prompt. The state is shared and the questions
/// decode in one batch, as a good server would do it. [`Settings::topology`] and the temperature do
/// not apply.
pub struct Generate {
    model: Model,
    settings: Settings,
}

impl Generate {
    /// A decider over `model`.
    pub fn new(model: &Model, settings: Settings) -> Self {
        Self {
            model: model.clone(),
            settings,
        }
    }

    /// The most tokens that the answer to `prompt` may have.
    fn room(&self, prompt: &Prompt) -> usize {
        (prompt.longest_label + SPARE_TOKENS).min(self.model.prompter.context - prompt.asked)
    }

    /// Adds the likeliest token to `answer`, unless it ends the turn. Returns whether the answer
    /// goes on.
    fn advance(&self, prompt: &Prompt, answer: &mut Vec<u32>, logits: &[f32]) -> Result<bool> {
        let vocabulary = &self.model.prompter.vocabulary;
        let best = (0..logits.len()).fold(
            0,
            |best, id| if logits[id] > logits[best] { id } else { best },
        ) as u32;
        if vocabulary.is_control(best) {
            return Ok(false);
        }
        answer.push(best);
        let line_is_over = vocabulary.decode(answer)?.trim_start().contains('\n');
        Ok(!line_is_over && answer.len() < self.room(prompt))
    }
}

impl Decider for Generate {
    fn decide(&self, request: &Request) -> Result<Outcome> {
        self.model.get_ready_for(request)?;
        let (
            Model {
                engine, prompter, ..
            },
            clock,
        ) = (&self.model, Instant::now());
        let prompts = prompter.prompts(
            request,
            &self.settings.wording,
            self.settings.readout,
            Conversation::Alone,
            self.settings.image_size,
        )?;
        let asked: Vec<&[u32]> = prompts
            .questions
            .iter()
            .map(|prompt| &prompt.ids[..prompt.asked])
            .collect();
        let (mut plan, shared) = (Plan::default(), common_length(asked.iter().copied()));
        plan.show(prompts.pictures.as_ref());
        let prefix = (shared > 0).then(|| plan.extend(None, &asked[0][..shared]));
        let mut ends: Vec<_> = asked
            .iter()
            .map(|ids| plan.extend(prefix, &ids[shared..]))
            .enumerate()
            .collect();
        let state_share = prompts.state_length as f64 / plan.tokens() as f64;
        let mut cost = Cost {
            tokenize: clock.elapsed(),
            ..Cost::default()
        };

        let mut answers = vec![Vec::new(); asked.len()];
        while !ends.is_empty() {
            for &(_, end) in &ends {
                plan.read(end);
                plan.keep(end);
            }
            let output = engine.run(&plan)?;
            if cost.tokens == 0 {
                cost.encoder = output.encoder_time;
                cost.state = output.pass_times[0].mul_f64(state_share);
            }
            (cost.tokens, cost.kv_bytes) = (
                cost.tokens + plan.tokens(),
                cost.kv_bytes.max(output.kv_bytes),
            );
            let head = Instant::now();
            let logits = engine
                .vocabulary_logits(&output.hidden.iter().map(Vec::as_slice).collect::<Vec<_>>())?;
            cost.readout += head.elapsed();

            plan = Plan::default();
            for (((question, _), state), logits) in std::mem::take(&mut ends)
                .into_iter()
                .zip(&output.kept)
                .zip(&logits)
            {
                let answer = &mut answers[question];
                if self.advance(&prompts.questions[question], answer, logits)? {
                    let so_far = plan.resume(state);
                    ends.push((
                        question,
                        plan.extend(Some(so_far), &answer[answer.len() - 1..]),
                    ));
                }
            }
        }

        let decide = |(prompt, answer): (&Prompt, &Vec<u32>)| {
            let (chosen, count) = (
                option_named(
                    &self.model.decode(answer)?,
                    &prompt.shown,
                    self.settings.readout,
                ),
                prompt.shown.len(),
            );
            let probability =
                |option| chosen.map_or(1.0 / count as f64, |chosen| f64::from(chosen == option));
            let distribution: crate::decision::Distribution =
                (0..count).map(probability).collect::<Vec<_>>().try_into()?;
            Ok(Decision {
                unparsed: chosen.is_none(),
                ..distribution.into()
            })
        };
        let decisions = prompts
            .questions
            .iter()
            .zip(&answers)
            .map(decide)
            .collect::<Result<_>>()?;
        cost.branches = clock.elapsed().saturating_sub(cost.latency());
        Ok(Outcome { decisions, cost })
    }
}
