//! Picks what is computed afresh, by trying a few choices on states that the means have not seen.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{LiveByKind, QuestionMeans};
use crate::Result;
use crate::decider::{Decider, Local};
use crate::decision::{Kind, Request};
use crate::topology::{Freezing, Live, Window};

/// The start and the end of the window as fractions of the model's depth, and the share of tokens.
const CHOICES: [(f64, f64, f64); 5] = [
    (0.21, 0.92, 0.6),
    (0.21, 0.92, 0.45),
    (0.33, 0.92, 0.45),
    (0.08, 0.92, 0.6),
    (0.08, 0.92, 0.8),
];

/// What a mean drift of 1 is worth in questions computed exactly. On SmolLM2-1.7B, each 0.01 of
/// drift takes about 4% more rechecks to hold a flip rate of 2%.
const PRICE_OF_DRIFT: f64 = 4.0;

/// The choices are tried until each has given this many decisions.
const TRIAL_DECISIONS: usize = 128;

impl QuestionMeans {
    /// For each type of question, the choice with the least sum of work and drift on `trials`. It
    /// keeps whatever `fixed` sets. Where no choice pays, everything is computed.
    pub fn pick(&self, fixed: Freezing, trials: &[Request]) -> Result<LiveByKind> {
        let kinds: BTreeSet<Kind> = self
            .questions
            .values()
            .map(|question| question.kind)
            .collect();
        let choices = self.choices(fixed);
        let for_all = |live: Live| {
            kinds
                .iter()
                .map(|&kind| (kind, live))
                .collect::<LiveByKind>()
        };
        if choices.len() == 1 || kinds.is_empty() {
            return Ok(for_all(choices[0]));
        }
        let drifts = self.drifts(
            &Vec::from_iter(choices.iter().copied().map(for_all)),
            trials,
        )?;
        let best = |kind: Kind| {
            let Some(drifts) = drifts.get(&kind) else {
                return choices[0];
            };
            let costs = choices
                .iter()
                .zip(drifts)
                .map(|(live, drift)| (*live, self.work(kind, live) + PRICE_OF_DRIFT * drift));
            let whole = Live {
                window: Window::between(0.0, 1.0, self.depth),
                share: 1.0,
                tapers: false,
            };
            let exact = (fixed == Freezing::default()).then_some((whole, 1.0));
            costs
                .chain(exact)
                .min_by(|a, b| a.1.total_cmp(&b.1))
                .map_or(choices[0], |(live, _)| live)
        };
        Ok(kinds.iter().map(|&kind| (kind, best(kind))).collect())
    }

    /// How many of `requests` are enough to pick on.
    pub fn trials_used(requests: &[Request]) -> usize {
        let mut decisions = 0;
        let is_wanted = |request: &&Request| {
            let is_wanted = decisions < TRIAL_DECISIONS;
            decisions += request.questions().len();
            is_wanted
        };
        requests.iter().take_while(is_wanted).count()
    }

    fn choices(&self, fixed: Freezing) -> Vec<Live> {
        let mut choices = Vec::new();
        for (from, until, share) in CHOICES {
            let live = Live {
                window: fixed
                    .window
                    .unwrap_or(Window::between(from, until, self.depth)),
                share: fixed.share.unwrap_or(share),
                tapers: fixed.window.is_none(),
            };
            choices.extend((!choices.contains(&live)).then_some(live));
        }
        choices
    }

    /// For each type of question that `trials` ask, the mean drift under each of `choices`.
    fn drifts(
        &self,
        choices: &[LiveByKind],
        trials: &[Request],
    ) -> Result<BTreeMap<Kind, Vec<f64>>> {
        let preparations: Vec<_> = choices
            .iter()
            .map(|live| Arc::new(self.freeze(live)))
            .collect();
        let mut drifts = BTreeMap::<Kind, Vec<Vec<f64>>>::new();
        for request in trials {
            let local = Local::new(&self.model, self.settings.clone()).keeping_states();
            let exact = local.exact().decide(request)?.decisions;
            for (choice, preparation) in preparations.iter().enumerate() {
                crate::cancel::check()?;
                let frozen = local
                    .clone()
                    .with_preparation(preparation.clone())
                    .decide(request)?;
                let answers = request
                    .questions()
                    .values()
                    .zip(exact.iter().zip(&frozen.decisions));
                for (question, (exact, frozen)) in
                    answers.filter(|(_, (_, frozen))| frozen.prepared)
                {
                    let of_kind = drifts
                        .entry(question.kind())
                        .or_insert_with(|| vec![Vec::new(); choices.len()]);
                    of_kind[choice].push(exact.distribution.max_drift(&frozen.distribution));
                }
            }
        }
        let mean = |drifts: Vec<f64>| drifts.iter().sum::<f64>() / drifts.len() as f64;
        Ok(drifts
            .into_iter()
            .map(|(kind, all)| (kind, all.into_iter().map(mean).collect()))
            .collect())
    }

    /// The share of their tokens' layers that `live` computes of the questions of one type.
    fn work(&self, kind: Kind, live: &Live) -> f64 {
        let (mut computed, mut all) = (0, 0);
        for question in self
            .questions
            .values()
            .filter(|question| question.kind == kind)
        {
            let windows = (0..question.freezer.tokens()).map(live.layers(&question.ranked));
            computed += windows
                .map(|window| (window.start..window.end.min(self.depth)).len())
                .sum::<usize>();
            all += question.freezer.tokens() * self.depth;
        }
        computed as f64 / all as f64
    }
}
