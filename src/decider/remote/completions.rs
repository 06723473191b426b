//! Decides from the log-probabilities that an engine's server gives for isolab's own prompts.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use super::Deployment;
use super::api::Cache;
use super::deployment::ForkReply;
use crate::decider::{Cost, Decider, Outcome, Settings};
use crate::decision::{Decision, Distribution, Request, Served};
use crate::engine::common_length;
use crate::prompt::{Prompt, Prompts};
use crate::{Error, Result};

/// How the reads of one request are sent.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Delivery {
    /// Whether they may reuse each other's tokens. None reuses another request's.
    pub shares_cache: bool,
    /// How many are in flight at once.
    pub concurrency: usize,
}

impl Delivery {
    /// What `all` comes to, since each read in flight takes a thread and a connection.
    pub const MAX_CONCURRENCY: usize = 256;

    pub const ALONE: Self = Self {
        shares_cache: false,
        concurrency: 1,
    };
}

pub struct Completions {
    pub deployment: Arc<Deployment>,
    pub settings: Settings,
    pub delivery: Delivery,
    /// The one model that the replies may name, under a profile.
    pub expected_model: Option<String>,
}

/// A prompt, and the ids from its end to one of its forks.
type Read<'a> = (&'a Prompt, &'a [u32]);

impl Deployment {
    /// The prompts of `request`. It fails wherever asking would, short of the server.
    pub fn prompts(&self, request: &Request, settings: &Settings) -> Result<Prompts> {
        let prompts = settings.prompts(&self.prompter, request)?;
        for (id, prompt) in request.questions().keys().zip(&prompts.questions) {
            let about = |error| Error::Request(format!("question {id:?}: {error}"));
            for path in prompt.labels.forks.keys() {
                self.check(prompt, path).map_err(about)?;
            }
        }
        Ok(prompts)
    }
}

impl Completions {
    fn ask(&self, request: &Request) -> Result<Outcome> {
        self.ask_all(&[request])
            .map(|mut outcomes| outcomes.remove(0))
    }

    /// Several requests go together only where no cache is shared.
    fn ask_all(&self, requests: &[&Request]) -> Result<Vec<Outcome>> {
        let clock = Instant::now();
        let prompts = requests
            .iter()
            .map(|request| self.settings.prompts(&self.deployment.prompter, request));
        let prompts = prompts.collect::<Result<Vec<_>>>()?;
        let tokenize = clock.elapsed();
        let replies = self.send(&Vec::from_iter(prompts.iter().flat_map(reads)))?;
        self.check_model(&replies)?;
        let times = Cost {
            tokenize,
            branches: clock.elapsed() - tokenize,
            ..Cost::default()
        };
        let mut replies = &replies[..];
        let outcome = |prompts: &Prompts| {
            let own = replies.split_off(..reads(prompts).count());
            self.outcome(prompts, own.expect("each read has a reply"), times)
        };
        prompts.iter().map(outcome).collect()
    }

    fn send(&self, reads: &[Read]) -> Result<Vec<ForkReply>> {
        let (deployment, concurrency) = (&self.deployment, self.delivery.concurrency);
        if !self.delivery.shares_cache {
            let ask = |&(prompt, path): &Read| deployment.read(prompt, path, Cache::cold());
            return in_flight(reads, concurrency, ask);
        }
        // The first read goes alone, and brings the state into the cache.
        let (cold, (prompt, path)) = (Cache::cold(), reads[0]);
        let first = deployment.read(prompt, path, cold)?;
        let cache = Cache {
            is_cold: false,
            slot: first.slot.filter(|_| concurrency == 1),
            ..cold
        };
        let ask = |&(prompt, path): &Read| deployment.read(prompt, path, cache);
        let others = in_flight(&reads[1..], concurrency, ask)?;
        Ok([first].into_iter().chain(others).collect())
    }

    fn check_model(&self, replies: &[ForkReply]) -> Result<()> {
        let Some(expected) = &self.expected_model else {
            return Ok(());
        };
        let mut named = replies.iter().filter_map(|reply| reply.named.as_ref());
        match named.find(|named| *named != expected) {
            Some(other) => Err(Error::Endpoint(format!(
                "the profile was fitted on {expected}, and {} answers as {other}; serve the same \
                 model under the same name, or calibrate again",
                self.deployment.base_url()
            ))),
            None => Ok(()),
        }
    }

    fn outcome(
        &self,
        prompts: &Prompts,
        mut replies: &[ForkReply],
        times: Cost,
    ) -> Result<Outcome> {
        let paths =
            Vec::from_iter(reads(prompts).map(|(prompt, path)| [&prompt.ids, path].concat()));
        let tokens: usize = paths.iter().map(Vec::len).sum();
        let cached = replies.iter().filter_map(|reply| reply.cached_tokens);
        let cached_tokens = cached.fold(0, usize::saturating_add).min(tokens);
        let cost = Cost {
            tokens: tokens - cached_tokens,
            cached_tokens,
            retried: replies.iter().any(|reply| reply.was_retried),
            ..times
        };
        let served = replies.iter().enumerate().map(|(place, reply)| Served {
            unknown: 0.0,
            cached_tokens: reply.cached_tokens,
            // A second attempt may rightly find the first.
            was_warm: !reply.was_retried
                && reply.cached_tokens > Some(self.reusable(&paths, place)),
        });
        let mut served = Vec::from_iter(served).into_iter();
        let mut decisions = Vec::new();
        for prompt in &prompts.questions {
            let forks = prompt.labels.forks.len();
            let own = replies.split_off(..forks).expect("each fork has a reply");
            let served = served.by_ref().take(forks).reduce(Served::and);
            decisions.push(self.decision(prompt, own, served.expect("there is a first fork"))?);
        }
        Ok(Outcome::new(decisions, cost))
    }

    /// The most tokens that the read at `place` can have from other reads of its request.
    fn reusable(&self, paths: &[Vec<u32>], place: usize) -> usize {
        if !self.delivery.shares_cache || place == 0 {
            return 0;
        }
        let begun = paths
            .iter()
            .enumerate()
            .take(place + self.delivery.concurrency);
        let others = begun.filter(|(other, _)| *other != place);
        others
            .map(|(_, other)| common_length([&other[..], &paths[place]]))
            .fold(0, usize::max)
    }

    fn decision(&self, prompt: &Prompt, replies: &[ForkReply], served: Served) -> Result<Decision> {
        let (labels, readings) = (&prompt.labels, replies.iter().map(|reply| &reply.reading));
        let logits = Vec::from_iter(readings.clone().map(|reading| reading.logits.clone()));
        let errors = Vec::from_iter(readings.map(|reading| reading.error));
        let log_scores = labels.log_scores(&logits);
        let distribution = Distribution::from_log_scores(&log_scores, self.settings.temperature)?;
        let served = Served {
            unknown: labels.largest_error(&logits, &errors),
            ..served
        };
        let first = &labels.forks[0];
        let label_mass = match first.ending {
            Some(_) => labels.mass(&logits[0]),
            None => logits[0]
                .iter()
                .map(|&log| f64::from(log).exp())
                .sum::<f64>()
                .min(1.0),
        };
        let trace = || {
            let of_labels = first
                .ids
                .iter()
                .filter_map(|&id| first.logit(id, &logits[0]));
            self.deployment
                .prompter
                .trace(prompt, of_labels.collect(), label_mass)
        };
        Ok(Decision {
            log_scores: Some(log_scores),
            label_mass: Some(label_mass),
            served: Some(if self.settings.temperature == 1.0 {
                served
            } else {
                served.rescored()
            }),
            trace: self.settings.trace.then(trace).transpose()?,
            ..distribution.into()
        })
    }
}

impl Decider for Completions {
    fn decide(&self, request: &Request) -> Result<Outcome> {
        self.deployment
            .connection
            .with_controls(request, |request| self.ask(request))
    }

    /// Under `concurrent`, the questions of all the requests are in flight together.
    fn decide_all(&self, requests: &[&Request]) -> Vec<Result<Outcome>> {
        let may_mix = !self.delivery.shares_cache && self.delivery.concurrency > 1;
        let together = (may_mix && requests.len() > 1).then(|| self.ask_all(requests).ok());
        match together.flatten() {
            Some(outcomes) => outcomes.into_iter().map(Ok).collect(),
            // One by one, a failure stays with its own request.
            None => requests
                .iter()
                .map(|request| self.decide(request))
                .collect(),
        }
    }
}

fn reads(prompts: &Prompts) -> impl Iterator<Item = Read<'_>> {
    prompts.questions.iter().flat_map(|prompt| {
        let paths = prompt.labels.forks.keys();
        paths.map(move |path| (prompt, path.as_slice()))
    })
}

/// Asks about each of `reads`, with up to `most` at once. None is begun after one has failed.
fn in_flight(
    reads: &[Read],
    most: usize,
    ask: impl Fn(&Read) -> Result<ForkReply> + Sync,
) -> Result<Vec<ForkReply>> {
    let next = AtomicUsize::new(0);
    let work = || {
        let mut done = Vec::new();
        loop {
            let place = next.fetch_add(1, Ordering::Relaxed);
            let Some(read) = reads.get(place) else {
                return done;
            };
            let reply = ask(read).inspect_err(|_| next.store(reads.len(), Ordering::Relaxed));
            done.push((place, reply));
        }
    };
    let mut done = std::thread::scope(|scope| {
        let helpers = Vec::from_iter((1..most.min(reads.len())).map(|_| scope.spawn(work)));
        let mut done = work();
        for helper in helpers {
            done.extend(helper.join().expect("asking does not panic"));
        }
        done
    });
    done.sort_by_key(|(place, _)| *place);
    done.into_iter().map(|(_, reply)| reply).collect()
}
