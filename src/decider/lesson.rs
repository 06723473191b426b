//! What a model is shown for a question and where its answer is read, in the form that a trainer
//! needs.

use serde::Serialize;

use super::planned::Planned;
use super::{Checkpoint, Settings};
use crate::Result;
use crate::decision::Request;
use crate::prompt::Prompt;

/// One question's prompt, with what the model should answer.
#[derive(Debug, Serialize)]
pub struct Lesson {
    pub prompt: String,
    pub prompt_ids: Vec<u32>,
    /// Each option's ids, from the prompt's end to the token that tells it from all the others.
    pub label_ids: Vec<Vec<u32>>,
    /// A probability for each option.
    pub target: Vec<f64>,
    /// The same target, at each place that it reaches where labels part ways.
    pub reads: Vec<TargetRead>,
}

/// The cross-entropies of a lesson's reads add up to that of its target.
#[derive(Debug, Serialize)]
pub struct TargetRead {
    /// The ids that come between the prompt and this read.
    pub after: Vec<u32>,
    /// The tokens that the softmax is over.
    pub ids: Vec<u32>,
    /// How much of the target goes on with each of them.
    pub weights: Vec<f64>,
    /// Set where a label is the start of a longer one: how much of the target ends here. The
    /// softmax is then over the whole vocabulary.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop: Option<f64>,
}

impl Checkpoint {
    /// A lesson for each question of `request` that has a `target`, by its place there.
    pub(crate) fn lessons(
        &self,
        request: &Request,
        settings: &Settings,
        target: impl Fn(usize) -> Option<Vec<f64>>,
    ) -> Result<Vec<(usize, Lesson)>> {
        if !request.state().pictures().is_empty() {
            return Err(crate::Error::Request(
                "the state has a picture, and an export holds token ids alone".into(),
            ));
        }
        let Planned { prompts, .. } = Planned::cold(&self.prompter, request, settings)?;
        let mut lessons = Vec::new();
        for (place, prompt) in prompts.questions.into_iter().enumerate() {
            let Some(target) = target(place) else {
                continue;
            };
            let reads = reads(&prompt, &target);
            let text = self.prompter.vocabulary.decode(&prompt.ids)?;
            let lesson = Lesson {
                prompt: text,
                prompt_ids: prompt.ids,
                label_ids: prompt.labels.paths,
                target,
                reads,
            };
            lessons.push((place, lesson));
        }
        Ok(lessons)
    }
}

fn reads(prompt: &Prompt, target: &[f64]) -> Vec<TargetRead> {
    let weight_where = |holds: &dyn Fn(&[u32]) -> bool| -> f64 {
        let options = prompt.labels.paths.iter().zip(target);
        options
            .filter(|(path, _)| holds(path))
            .fold(0.0, |sum, (_, probability)| sum + probability)
    };
    let reached = prompt
        .labels
        .forks
        .iter()
        .filter(|(after, _)| weight_where(&|path| path.starts_with(after)) > 0.0);
    let reads = reached.map(|(after, fork)| {
        let goes_on_with = |id: &u32| {
            weight_where(&|path| path.starts_with(after) && path.get(after.len()) == Some(id))
        };
        TargetRead {
            after: after.clone(),
            ids: fork.ids.iter().copied().collect(),
            weights: fork.ids.iter().map(goes_on_with).collect(),
            stop: fork
                .ending
                .as_ref()
                .map(|_| weight_where(&|path| path == after)),
        }
    });
    reads.collect()
}
