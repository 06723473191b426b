//! Averages the rows of the questions that recur, and lays requests out with them.

use std::collections::BTreeMap;

use indexmap::IndexMap;

use super::Preparation;
use crate::Result;
use crate::decider::planned::read_paths;
use crate::decider::{Model, Settings};
use crate::decision::{Kind, Question, Request};
use crate::engine::{Freezer, Frozen, Means, Plan, SegmentId, common_length};
use crate::prompt::{Prompt, Prompts};
use crate::topology::frozen::rank_tokens;
use crate::topology::{Branch, Live};

/// A question's means are over this many states, where the examples have as many.
const MOST_STATES: usize = 8;
/// With fewer, nothing is known of how its tokens vary.
const FEWEST_STATES: usize = 2;

/// What is computed afresh for each type of question.
pub type LiveByKind = BTreeMap<Kind, Live>;

/// The mean rows of each question that some example requests have in common.
pub struct QuestionMeans {
    pub(super) model: Model,
    pub(super) settings: Settings,
    pub(super) depth: usize,
    pub(super) questions: IndexMap<String, AveragedQuestion>,
}

pub(super) struct AveragedQuestion {
    pub kind: Kind,
    /// To each of its reads, from its first token that is frozen.
    paths: Vec<Vec<u32>>,
    pub freezer: Freezer,
    /// See [`rank_tokens`].
    pub ranked: Vec<usize>,
}

pub(super) struct FrozenQuestion {
    paths: Vec<Vec<u32>>,
    rows: Frozen,
}

/// A question, and where the examples ask it.
struct Recurring<'a> {
    kind: Kind,
    /// Each example's number, with the question's prompt there.
    prompts: IndexMap<usize, &'a Prompt>,
    /// The end of those prompts, which is frozen.
    ending: &'a [u32],
    means: Means,
}

/// Tells a question from any that the model would be shown otherwise.
pub(super) fn key(question: &Question) -> String {
    format!("{:?}{}", question.listing(), question.to_wire())
}

impl QuestionMeans {
    /// Runs `examples`, and averages each question that two or more of them ask. With `only`, it
    /// spares the work on the questions that none of those requests asks.
    pub fn new(
        model: &Model,
        settings: &Settings,
        examples: &[Request],
        only: Option<&[Request]>,
    ) -> Result<Self> {
        let prompts = examples
            .iter()
            .map(|request| settings.prompts(&model.prompter, request));
        let prompts: Vec<Prompts> = prompts.collect::<Result<_>>()?;
        let mut recurring = recurring(examples, &prompts);
        if let Some(requests) = only {
            let asked = requests
                .iter()
                .flat_map(|request| request.questions().values());
            let asked: Vec<String> = asked.map(key).collect();
            recurring.retain(|key, _| asked.contains(key));
        }

        let mut empty = Plan::default();
        empty.stop_at(settings.layer);
        for (example, prompts) in prompts.iter().enumerate() {
            crate::cancel::check()?;
            let asked = recurring
                .values()
                .filter_map(|question| Some((question, *question.prompts.get(&example)?)));
            let asked: Vec<_> = asked.collect();
            let leads = asked
                .iter()
                .map(|(question, prompt)| &prompt.ids[..question.lead(prompt)]);
            let mut plan = empty.clone();
            plan.show(prompts.pictures.as_ref());
            let ends = if asked.is_empty() {
                Vec::new()
            } else {
                plan.grow(None, &Vec::from_iter(leads))
            };
            for ((question, prompt), end) in asked.into_iter().zip(ends) {
                let paths = read_paths(prompt, question.lead(prompt));
                plan.read_averaged(
                    end,
                    &Vec::from_iter(paths.iter().map(Vec::as_slice)),
                    &question.means,
                );
            }
            model.engine.run(&plan)?;
        }

        let depth = model.engine.depth(&empty);
        let averaged = |(key, question): (String, Recurring)| {
            let (prompt, freezer) = (question.prompts[0], model.engine.freezer(&question.means)?);
            let ranked = rank_tokens(
                question.ending,
                &prompt.labels.paths.concat(),
                &freezer,
                depth,
            );
            let paths = read_paths(prompt, question.lead(prompt));
            Ok((
                key,
                AveragedQuestion {
                    kind: question.kind,
                    paths,
                    freezer,
                    ranked,
                },
            ))
        };
        Ok(Self {
            model: model.clone(),
            settings: settings.clone(),
            depth,
            questions: recurring.into_iter().map(averaged).collect::<Result<_>>()?,
        })
    }

    /// Freezes the questions of each type that `live` has.
    pub fn freeze(&self, live: &LiveByKind) -> Preparation {
        let frozen = self.questions.iter().filter_map(|(key, question)| {
            let rows = question
                .freezer
                .freeze(live.get(&question.kind)?.layers(&question.ranked));
            Some((
                key.clone(),
                FrozenQuestion {
                    paths: question.paths.clone(),
                    rows,
                },
            ))
        });
        Preparation {
            frozen: frozen.collect(),
            ..Preparation::default()
        }
    }
}

/// The questions that enough of `examples` ask, by their keys.
fn recurring<'a>(examples: &[Request], prompts: &'a [Prompts]) -> IndexMap<String, Recurring<'a>> {
    let mut questions = IndexMap::<String, Recurring>::new();
    for (example, (request, prompts)) in examples.iter().zip(prompts).enumerate() {
        for (question, prompt) in request.questions().values().zip(&prompts.questions) {
            let own = &prompt.ids[prompts.state_length.max(1).min(prompt.ids.len())..];
            let found = questions.entry(key(question)).or_insert_with(|| Recurring {
                kind: question.kind(),
                prompts: IndexMap::new(),
                ending: own,
                means: Means::default(),
            });
            if found.prompts.len() < MOST_STATES {
                found.prompts.insert(example, prompt);
                // The token that joins a state to a question may depend on the state.
                let alike = own
                    .iter()
                    .rev()
                    .zip(found.ending.iter().rev())
                    .take_while(|(a, b)| a == b);
                found.ending = &own[own.len() - alike.count()..];
            }
        }
    }
    questions.retain(|_, question| {
        question.prompts.len() >= FEWEST_STATES && !question.ending.is_empty()
    });

    // What they all begin with is computed only once for a state, so it need not be frozen.
    let before_reads = questions
        .values()
        .map(|question| &question.ending[..question.ending.len() - 1]);
    let shared = if questions.len() > 1 {
        common_length(before_reads)
    } else {
        0
    };
    questions
        .values_mut()
        .for_each(|question| question.ending = &question.ending[shared..]);
    questions
}

impl Recurring<'_> {
    /// How many of a prompt's ids are computed exactly.
    fn lead(&self, prompt: &Prompt) -> usize {
        prompt.ids.len() - self.ending.len()
    }
}

impl FrozenQuestion {
    pub fn bytes(&self) -> usize {
        self.rows.bytes()
    }

    /// The ids that `branch` has before the frozen ones. None if it does not end in those.
    fn lead<'a>(&self, branch: &Branch<'a>) -> Option<&'a [u32]> {
        let lead = branch[0].strip_suffix(&self.paths[0][..])?;
        let rests = branch.iter().map(|path| &path[lead.len()..]);
        rests
            .eq(self.paths.iter().map(Vec::as_slice))
            .then_some(lead)
    }
}

impl Preparation {
    /// Adds the `branches` of `request` below `state` with their reads, and says which of them are
    /// frozen.
    pub(in crate::decider) fn lay_out(
        &self,
        plan: &mut Plan,
        state: SegmentId,
        request: &Request,
        branches: &[Branch],
    ) -> Vec<bool> {
        let find = |(question, branch)| {
            let frozen = self.frozen.get(&key(question))?;
            Some((frozen, frozen.lead(branch)?))
        };
        let found: Vec<_> = request
            .questions()
            .values()
            .zip(branches)
            .map(find)
            .collect();
        let exact_paths = found
            .iter()
            .zip(branches)
            .flat_map(|(found, branch)| match found {
                Some((_, lead)) => vec![*lead],
                None => branch.clone(),
            });
        let mut ends = plan
            .grow(Some(state), &Vec::from_iter(exact_paths))
            .into_iter();
        for (found, branch) in found.iter().zip(branches) {
            match found {
                Some((frozen, _)) => {
                    let lead = ends.next().expect("each path has an end");
                    let paths: Branch = frozen.paths.iter().map(Vec::as_slice).collect();
                    plan.read_frozen(lead, &paths, &frozen.rows);
                }
                None => ends
                    .by_ref()
                    .take(branch.len())
                    .for_each(|end| plan.read(end)),
            }
        }
        found.iter().map(Option::is_some).collect()
    }
}
