//! Takes a model's liking for some labels or places out of its answers, by asking more and folding
//! the answers.

use indexmap::IndexMap;

use super::{Cost, Decider, Outcome};
use crate::Result;
use crate::calibration::{Debias, log_softmax};
use crate::decision::{Decision, Distribution, Question, Request, Served};
use crate::topology::Topology;

/// States that say nothing, so that an answer shows only the bias.
const EMPTY_STATES: [&str; 3] = ["N/A", "", "[MASK]"];
/// A server may round a probability to 0, which would overrule every other reading.
const LEAST_SERVED: f64 = 1e-12;

impl Debias {
    /// The topology to run in place of `topology`: rotations share the start of their question,
    /// which `trie` uses.
    pub fn topology(self, topology: Topology) -> Topology {
        if matches!(self, Self::Rotations(_)) && topology == Topology::Tree {
            Topology::Trie
        } else {
            topology
        }
    }

    /// The requests that a decider under `topology` is sent in place of `request`.
    pub fn requests(self, request: &Request, topology: Topology) -> Result<Vec<Request>> {
        match self {
            Self::None | Self::Prior => Ok(vec![request.clone()]),
            Self::ContentFree => {
                let empty = EMPTY_STATES
                    .map(|state| Request::new(state.into(), request.questions().clone()));
                [Ok(request.clone())].into_iter().chain(empty).collect()
            }
            Self::Rotations(_) => self.rotated_requests(request, topology),
        }
    }

    /// Those of [`Self::requests`] that are about the request's own state.
    pub(crate) fn readings_of_state(
        self,
        request: &Request,
        topology: Topology,
    ) -> Result<Vec<Request>> {
        match self {
            Self::ContentFree => Ok(vec![request.clone()]),
            _ => self.requests(request, topology),
        }
    }

    /// Every rotation of every question: all in one request, or a request for each round where they
    /// see each other.
    fn rotated_requests(self, request: &Request, topology: Topology) -> Result<Vec<Request>> {
        let readings = self.readings(request, topology);
        let batches =
            readings.chunk_by(|(one, _), (other, _)| one == other || !topology.mixes_questions());
        let requests = batches.map(|batch| {
            let mut questions = IndexMap::new();
            for &(round, place) in batch {
                let (id, question) = request
                    .questions()
                    .get_index(place)
                    .expect("a reading is of a question");
                let id = unused_id(id, round, &questions);
                questions.insert(id, self.rotated(question, round)?);
            }
            Request::new(request.state().clone(), questions)
        });
        requests.collect()
    }

    /// `question` with its options listed as in that `round`. The rounds are spread evenly over the
    /// options.
    fn rotated(self, question: &Question, round: usize) -> Result<Question> {
        let rounds = self.rounds(question);
        let mut listing = question.listing().to_vec();
        listing.rotate_left(round % rounds * question.options().len() / rounds);
        question.listed(listing)
    }

    /// How many readings of `question` are folded.
    pub(crate) fn rounds(self, question: &Question) -> usize {
        match self {
            Self::None | Self::Prior => 1,
            Self::ContentFree => 1 + EMPTY_STATES.len(),
            Self::Rotations(count) => count
                .map_or(usize::MAX, usize::from)
                .min(question.options().len()),
        }
    }

    /// The round and the question's place of each reading, in the order of asking.
    ///
    /// Where questions see each other, each round is a whole request, so that none sees its own
    /// rotations.
    fn readings(self, request: &Request, topology: Topology) -> Vec<(usize, usize)> {
        let rounds: Vec<usize> = request
            .questions()
            .values()
            .map(|question| self.rounds(question))
            .collect();
        let most = rounds.iter().copied().max().unwrap_or(0);
        let all = (0..most).flat_map(|round| (0..rounds.len()).map(move |place| (round, place)));
        all.filter(|&(round, place)| round < rounds[place] || topology.mixes_questions())
            .collect()
    }

    /// Each question's readings, from the outcomes of [`Self::requests`].
    pub(super) fn by_question(
        self,
        request: &Request,
        topology: Topology,
        outcomes: Vec<Outcome>,
    ) -> Vec<Vec<Decision>> {
        let mut readings = vec![Vec::new(); request.questions().len()];
        let decisions = outcomes.into_iter().flat_map(|outcome| outcome.decisions);
        for ((round, place), decision) in
            self.readings(request, topology).into_iter().zip(decisions)
        {
            if round < self.rounds(&request.questions()[place]) {
                readings[place].push(decision);
            }
        }
        readings
    }

    /// What a question's readings come to.
    pub(super) fn decision(self, mut readings: Vec<Decision>) -> Result<Decision> {
        if readings.len() == 1 {
            return Ok(readings.remove(0));
        }
        let logs = |reading: &Decision| {
            let least = if reading.log_scores.is_some() {
                f64::MIN_POSITIVE
            } else {
                LEAST_SERVED
            };
            reading
                .distribution
                .probabilities()
                .iter()
                .map(|p| p.max(least).ln())
                .collect()
        };
        // The distributions carry the inner decider's temperature, and the log-scores do not.
        let tempered = self.fold(&readings.iter().map(logs).collect::<Vec<_>>());
        let scores: Option<Vec<_>> = readings
            .iter()
            .map(|reading| reading.log_scores.clone())
            .collect();
        let log_scores = scores.map(|scores| log_softmax(self.fold(&scores)));
        let distribution = Distribution::from_log_scores(&tempered, 1.0)?;
        let served = readings.iter().filter_map(|reading| reading.served);
        Ok(Decision {
            distribution,
            log_scores,
            rechecked: readings.iter().any(|reading| reading.rechecked),
            served: served.reduce(Served::and).map(Served::rescored),
            ..readings.swap_remove(0)
        })
    }

    /// Log-scores from those of a question's readings. A bias that adds to a logit cancels exactly.
    fn fold(self, readings: &[Vec<f64>]) -> Vec<f64> {
        let mean = |of: &[Vec<f64>], option: usize| {
            of.iter()
                .map(|logs| logs[option] / of.len() as f64)
                .sum::<f64>()
        };
        let score = |option: usize| match self {
            Self::ContentFree => readings[0][option] - mean(&readings[1..], option),
            _ => mean(readings, option),
        };
        (0..readings[0].len()).map(score).collect()
    }
}

/// An id for a rotation of the question `id`, which none of `taken` has.
fn unused_id(id: &str, round: usize, taken: &IndexMap<String, Question>) -> String {
    let mut id = id.to_owned();
    while taken.contains_key(&id) {
        id += &format!(" (rotation {round})");
    }
    id
}

/// Debiases another decider's answers. [`Debias::Prior`] is fitted, so it takes a
/// [`Profile`](super::Profile).
///
/// A decision's trace, label mass and hidden row are those of the question as it was given.
pub struct Debiased<D> {
    inner: D,
    debias: Debias,
    topology: Topology,
}

impl<D: Decider> Debiased<D> {
    /// Wraps a decider whose questions do not see each other.
    pub fn new(inner: D, debias: Debias) -> Self {
        Self {
            inner,
            debias,
            topology: Topology::default(),
        }
    }

    /// Says which topology the inner decider runs.
    pub fn under(self, topology: Topology) -> Self {
        Self { topology, ..self }
    }

    fn fold(&self, request: &Request, outcomes: Vec<Outcome>) -> Result<Outcome> {
        let cost = outcomes
            .iter()
            .map(|outcome| outcome.cost)
            .reduce(Cost::followed_by)
            .unwrap_or_default();
        let readings = self.debias.by_question(request, self.topology, outcomes);
        let decisions = readings
            .into_iter()
            .map(|readings| self.debias.decision(readings));
        Ok(Outcome {
            decisions: decisions.collect::<Result<_>>()?,
            cost,
        })
    }
}

impl<D: Decider> Decider for Debiased<D> {
    fn decide(&self, request: &Request) -> Result<Outcome> {
        let requests = self.debias.requests(request, self.topology)?;
        let outcomes = requests
            .iter()
            .map(|request| self.inner.decide(request))
            .collect::<Result<Vec<_>>>()?;
        self.fold(request, outcomes)
    }

    fn decide_all(&self, requests: &[&Request]) -> Vec<Result<Outcome>> {
        let asked: Vec<_> = requests
            .iter()
            .map(|request| self.debias.requests(request, self.topology))
            .collect();
        let mut outcomes = self
            .inner
            .decide_all(&asked.iter().flatten().flatten().collect::<Vec<_>>())
            .into_iter();
        let fold = |(request, asked): (&&Request, Result<Vec<Request>>)| {
            let own: Vec<_> = outcomes.by_ref().take(asked?.len()).collect();
            self.fold(request, own.into_iter().collect::<Result<_>>()?)
        };
        requests.iter().zip(asked).map(fold).collect()
    }
}
