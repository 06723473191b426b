//! Turns a request into a plan, with whatever is cached or prepared of it.

use std::time::Duration;

use super::cache::Prefix;
use super::{Preparation, Settings};
use crate::Result;
use crate::decision::Request;
use crate::engine::{Output, Plan, Retained, SegmentId};
use crate::prompt::{Prompt, Prompter, Prompts};
use crate::topology::{Branch, Topology};

/// A request as a plan, whose reads are its questions' forks in order.
pub(super) struct Planned {
    pub prompts: Prompts,
    pub plan: Plan,
    /// The prefixes that are computed here and that a cache could keep, with what each is of.
    pub fresh: Vec<(SegmentId, Prefix)>,
    pub cached_tokens: usize,
    /// For each question, whether the preparation had it.
    pub prepared: Vec<bool>,
}

impl Planned {
    /// With nothing cached or prepared.
    pub fn cold(prompter: &Prompter, request: &Request, settings: &Settings) -> Result<Self> {
        Self::new(prompter, request, settings, &Preparation::default(), |_| {
            None
        })
    }

    pub fn new(
        prompter: &Prompter,
        request: &Request,
        settings: &Settings,
        preparation: &Preparation,
        cached: impl Fn(&Prefix) -> Option<Retained>,
    ) -> Result<Self> {
        let Settings {
            topology, sheet, ..
        } = settings;
        let prompts = settings.prompts(prompter, request)?;
        let prefix_length = |prompt: &Prompt| match topology.shares_state() {
            true => prompts.state_length,
            false => prompt.opening,
        };
        let mut plan = Plan::default();
        plan.stop_at(settings.layer);
        plan.show(prompts.pictures.as_ref());
        let (mut fresh, mut cached_tokens, mut prepared) = (Vec::new(), 0, Vec::new());

        // Questions with one prefix, which is the state or else their sheet, are laid out together.
        let alike = |a: &Prompt, b: &Prompt| a.ids[..prefix_length(a)] == b.ids[..prefix_length(b)];
        for members in prompts.questions.chunk_by(alike) {
            let prefix = &members[0].ids[..prefix_length(&members[0])];
            let opening = preparation.opening(prefix);
            let key = Prefix::new(prefix, prompts.pictures.as_ref());
            let root = match opening.cloned().or_else(|| cached(&key)) {
                _ if prefix.is_empty() => None,
                Some(retained) => {
                    cached_tokens += prefix.len();
                    Some(plan.resume(&retained))
                }
                None => {
                    let segment = plan.extend(None, prefix);
                    fresh.push((segment, key));
                    Some(segment)
                }
            };
            let paths: Vec<_> = members
                .iter()
                .map(|prompt| read_paths(prompt, prefix.len()))
                .collect();
            let branches: Vec<Branch> = paths
                .iter()
                .map(|paths| paths.iter().map(Vec::as_slice).collect())
                .collect();
            match root.filter(|_| *topology == Topology::Frozen) {
                Some(state) => {
                    prepared.extend(preparation.lay_out(&mut plan, state, request, &branches))
                }
                None => {
                    topology.lay_out(sheet, &mut plan, root, &branches);
                    prepared.extend(vec![opening.is_some(); members.len()]);
                }
            }
        }
        Ok(Self {
            prompts,
            plan,
            fresh,
            cached_tokens,
            prepared,
        })
    }

    /// The model's time on the state: its share of the first pass, or of every pass where each
    /// repeats it. `saved` tokens of the first pass were frozen.
    pub fn state_time(&self, output: &Output, topology: Topology, saved: usize) -> Duration {
        if topology.puts_state_last() {
            return output.pass_times.iter().sum();
        }
        let passes_with_state = if !topology.shares_state() {
            &output.pass_times[..]
        } else if self.cached_tokens == 0 {
            &output.pass_times[..1]
        } else {
            &[]
        };
        let share =
            |pass| self.prompts.state_length as f64 / (self.plan.tokens_in(pass) - saved) as f64;
        passes_with_state
            .iter()
            .enumerate()
            .map(|(pass, time)| time.mul_f64(share(pass)))
            .sum()
    }
}

impl Settings {
    pub(super) fn prompts(&self, prompter: &Prompter, request: &Request) -> Result<Prompts> {
        self.sheet.check()?;
        prompter.prompts(
            request,
            &self.wording,
            self.readout,
            self.topology.conversation(&self.sheet),
            self.image_size,
        )
    }
}

/// The path to each of a prompt's forks, less the first `skip` ids.
pub(super) fn read_paths(prompt: &Prompt, skip: usize) -> Vec<Vec<u32>> {
    prompt
        .labels
        .forks
        .keys()
        .map(|fork| [&prompt.ids[skip..], fork].concat())
        .collect()
}
