//! The lines of a journal.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hasher};
use std::time::Duration;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};

use super::Attempt;
use crate::dataset::jevbench::Tier;
use crate::decider::{Cost, FrozenRecord, Tuning};
use crate::decision::{Decision, Distribution, Kind, Served};
use crate::engine::Precision;
use crate::spec::{Temperature, WeightsName};

/// A place in [`Manifest::cells`](super::Manifest::cells).
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct CellId(pub usize);

/// A state's place in the run. The timed states come first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct StateId(pub usize);

/// One line. Every state is written, in order, before any measurement.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    State(StateRecord),
    Load(Load),
    Prepared(Prepared),
    Responder(Responder),
    Measurement(Measurement),
    /// A request that was run once more for its time alone: beside a cell of a later sitting, or
    /// under `repeats: auto`.
    Retiming(Measurement),
}

impl Entry {
    /// How many of [`Manifest::requests`](super::Manifest::requests) it is.
    pub fn requests(&self) -> usize {
        if let Self::Measurement(measurement) = self {
            measurement.cells.len()
        } else {
            0
        }
    }
}

/// A dataset row, before any padding.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StateRecord {
    pub state: StateId,
    /// The dataset's `id`.
    pub id: String,
    /// States of one group stay in one fold.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// Its unit of evidence, from 0, which is worked out when a run is read.
    #[serde(skip)]
    pub unit: usize,
    /// Of the state's wire form, so that two runs can be paired without its text.
    pub sha256: String,
    /// None under `keep_text: false`.
    pub text: Option<String>,
    /// A small copy of each of its pictures, as a data URL. None under `keep_text: false`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pictures: Vec<String>,
    /// All of the row's questions in the dataset's order, whether or not a cell asks them.
    pub questions: Vec<QuestionRecord>,
    /// Its value in each column that figures are sliced by.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub slices: BTreeMap<String, String>,
    /// Set in a JevBench replay.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<TaskRecord>,
}

/// What JevBench's scorer sorts a task by.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TaskRecord {
    pub tier: Tier,
    pub family: String,
    pub split: String,
}

impl StateRecord {
    /// Holds the place of a state whose line is damaged. It has no questions, and equals no other.
    pub fn lost(state: StateId) -> Self {
        let name = format!("(lost {})", state.0);
        Self {
            state,
            id: name.clone(),
            group: None,
            unit: 0,
            sha256: name,
            text: None,
            pictures: Vec::new(),
            questions: Vec::new(),
            slices: BTreeMap::new(),
            task: None,
        }
    }
}

/// A question and its right answer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct QuestionRecord {
    pub id: String,
    /// Of the wire form: the type, the instructions and the criteria.
    pub sha256: String,
    pub kind: Kind,
    /// The option names in the dataset's order, which all scores follow.
    pub options: Vec<String>,
    /// A place in `options`.
    pub expected: Option<usize>,
    /// The instructions. None under `keep_text: false`.
    pub text: Option<String>,
}

/// Weights were loaded. A resumed run loads them again, and so has several of these for one model.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Load {
    pub model: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub adapter: Option<String>,
    pub precision: Precision,
    #[serde(deserialize_with = "milliseconds")]
    pub load_ms: f64,
    /// One question, straight after loading. It is in no cell's latency.
    #[serde(deserialize_with = "milliseconds")]
    pub first_request_ms: f64,
    pub weight_bytes: usize,
    /// The drift between identical questions in batches of several sizes. None where the kernels
    /// are exact.
    pub noise_floor: Option<f64>,
}

impl Load {
    pub fn weights(&self) -> WeightsName {
        WeightsName {
            model: self.model.clone(),
            adapter: self.adapter.clone(),
        }
    }

    pub fn renamed(self, WeightsName { model, adapter }: WeightsName) -> Self {
        Self {
            model,
            adapter,
            ..self
        }
    }
}

/// What was done for one inference before its first request. A resumed run keeps its choices.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Prepared {
    /// As in [`Measurement::cells`].
    pub cells: Vec<CellId>,
    #[serde(deserialize_with = "milliseconds")]
    pub ms: f64,
    /// The memory that it holds while requests are answered.
    pub bytes: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub frozen: Option<FrozenRecord>,
    /// Set under `recheck: auto`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tuning: Option<Tuning>,
}

/// A model that a server named in its replies.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Responder {
    /// As in [`Cell::model`](crate::spec::Cell::model).
    pub asked: String,
    pub named: String,
}

/// One request.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Measurement {
    /// The cells that share this inference. They differ only in what is applied to the recorded
    /// scores.
    pub cells: Vec<CellId>,
    pub state: StateId,
    /// From 0. Later repeats only add a timing.
    #[serde(deserialize_with = "count")]
    pub repeat: usize,
    /// The target questions in the order that they were asked, without distractors. Empty after
    /// repeat 0.
    pub answers: Vec<Answer>,
    /// Set on timed states, unless the request failed or a merge left it out as another machine's.
    pub timing: Option<Timing>,
    /// Under `reference: tree`, this `independent` or `tree` request took its answers from a shared
    /// `tree` pass. It is then no evidence on `tree`'s drift.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stand_in: bool,
    /// A timed request that a server answered only when it was sent again. It has no timing, since
    /// it may have waited behind its first attempt or found a warm cache.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub retried: bool,
    /// Which of the processes that worked on the run timed it, from 0. Only times of one sitting
    /// are compared.
    #[serde(default, deserialize_with = "count", skip_serializing_if = "is_first")]
    pub sitting: usize,
    /// Set in a JevBench replay.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attempt: Option<Box<Attempt>>,
}

impl Measurement {
    /// The first asking of a state, with nothing in it yet.
    pub fn new(cells: Vec<CellId>, state: StateId) -> Self {
        Self {
            cells,
            state,
            repeat: 0,
            answers: Vec::new(),
            timing: None,
            stand_in: false,
            retried: false,
            sitting: 0,
            attempt: None,
        }
    }

    pub fn forget_times(&mut self) {
        self.timing = None;
        if let Some(attempt) = &mut self.attempt {
            attempt.latency_s = None;
        }
    }

    /// The one request about a JevBench task. A failed attempt has no timing, as in any run.
    pub fn of_attempt(state: StateId, answer: Answer, attempt: Attempt) -> Self {
        let latency = attempt
            .latency_s
            .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let latency = latency.filter(|_| !matches!(answer.scores, Scores::Failed(_)));
        Self {
            answers: vec![answer],
            timing: latency.map(|latency| Timing::from_outside(1, latency, 0)),
            attempt: Some(Box::new(attempt)),
            ..Self::new(vec![CellId(0)], state)
        }
    }
}

fn is_no_time(ms: &f64) -> bool {
    *ms == 0.0
}

fn is_first(sitting: &usize) -> bool {
    *sitting == 0
}

/// One decision.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    /// A place in [`StateRecord::questions`].
    pub question: usize,
    /// Its place in the request from 0, distractors counted. Its place on a sheet is this modulo
    /// the sheet's size.
    #[serde(deserialize_with = "count")]
    pub place: usize,
    pub scores: Scores,
    pub label_mass: Option<f64>,
    /// See [`Decision::prepared`].
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub prepared: bool,
    /// See [`Decision::rechecked`].
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rechecked: bool,
    /// See [`Decision::served`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub served: Option<Served>,
    /// What a server said when it was sent the same `independent` request again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub again: Option<Scores>,
    /// The option that was shown in each place, where they were reordered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub listing: Option<Vec<usize>>,
    /// The [checksum](super::hidden::checksum) of its hidden row, where one was kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hidden_crc: Option<u32>,
}

impl Answer {
    pub fn new(question: usize, place: usize, scores: Scores) -> Self {
        Self {
            question,
            place,
            scores,
            label_mass: None,
            prepared: false,
            rechecked: false,
            served: None,
            again: None,
            listing: None,
            hidden_crc: None,
        }
    }
}

/// What a decider said, in the order of [`QuestionRecord::options`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scores {
    /// Log-probabilities at temperature 1.
    Log(Vec<f64>),
    /// Probabilities from a decider that shows no logits, which no temperature changes.
    Probabilities(Distribution),
    /// A generated answer that named no option.
    Unparsed,
    /// Why a server gave no answer.
    Failed(String),
}

impl Scores {
    /// A hash of the log-scores' every bit.
    pub fn bits(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        if let Self::Log(scores) = self {
            scores
                .iter()
                .for_each(|score| hasher.write_u64(score.to_bits()));
        }
        hasher.finish()
    }

    /// The distribution at `temperature`, or none where there is no answer.
    pub fn distribution(&self, temperature: Temperature) -> crate::Result<Option<Distribution>> {
        match self {
            Self::Log(scores) => Distribution::from_log_scores(scores, temperature.get()).map(Some),
            Self::Probabilities(distribution) => Ok(Some(distribution.clone())),
            Self::Unparsed | Self::Failed(_) => Ok(None),
        }
    }
}

impl From<&Decision> for Scores {
    fn from(decision: &Decision) -> Self {
        match &decision.log_scores {
            _ if decision.unparsed => Self::Unparsed,
            // JSON has no infinity, and the lowest finite score gives the same probability of 0.
            Some(scores) => Self::Log(
                scores
                    .iter()
                    .map(|score| score.clamp(f64::MIN, f64::MAX))
                    .collect(),
            ),
            None => Self::Probabilities(decision.distribution.clone()),
        }
    }
}

/// What a timed request took.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Timing {
    /// The questions that were answered in this time, distractors counted.
    #[serde(deserialize_with = "count")]
    pub questions: usize,
    /// On a fresh state.
    pub cold: Phases,
    /// The same request again with its state cached. None for `independent` and `generate`, which
    /// keep no state, and under `time_cached: false`.
    pub cached: Option<Phases>,
    /// The most bytes of keys and values that the cold request held at once.
    pub kv_bytes: usize,
    /// The most memory that the whole process was seen to hold during the request, weights
    /// included.
    pub resident_bytes: Option<u64>,
}

impl Timing {
    /// Of a request that only a wall clock saw. All its time stands under the branches.
    pub fn from_outside(questions: usize, latency: Duration, tokens: usize) -> Self {
        let cold = Cost {
            tokens,
            branches: latency,
            ..Cost::default()
        }
        .into();
        Self {
            questions,
            cold,
            cached: None,
            kv_bytes: 0,
            resident_bytes: None,
        }
    }
}

/// A request's time, by phase.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Phases {
    /// Tokens that went through the model.
    #[serde(deserialize_with = "count")]
    pub tokens: usize,
    #[serde(deserialize_with = "milliseconds")]
    pub tokenize_ms: f64,
    #[serde(
        default,
        deserialize_with = "milliseconds",
        skip_serializing_if = "is_no_time"
    )]
    pub encoder_ms: f64,
    #[serde(deserialize_with = "milliseconds")]
    pub state_ms: f64,
    #[serde(deserialize_with = "milliseconds")]
    pub branches_ms: f64,
    #[serde(deserialize_with = "milliseconds")]
    pub readout_ms: f64,
}

impl Phases {
    /// The whole request.
    pub fn latency_ms(&self) -> f64 {
        self.tokenize_ms + self.encoder_ms + self.state_ms + self.branches_ms + self.readout_ms
    }
}

impl From<Cost> for Phases {
    fn from(cost: Cost) -> Self {
        let ms = |time: Duration| time.as_nanos() as f64 / 1e6;
        Self {
            tokens: cost.tokens,
            tokenize_ms: ms(cost.tokenize),
            encoder_ms: ms(cost.encoder),
            state_ms: ms(cost.state),
            branches_ms: ms(cost.branches),
            readout_ms: ms(cost.readout),
        }
    }
}

/// A count that damage has made huge would overflow the sums that it goes into.
fn count<'de, D: Deserializer<'de>>(deserializer: D) -> Result<usize, D::Error> {
    u32::deserialize(deserializer).map(|count| count as usize)
}

/// What a clock can have measured: nothing, or from a nanosecond to some decades.
fn milliseconds<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    match f64::deserialize(deserializer)? {
        time @ (0.0 | 1e-6..=1e12) => Ok(time),
        time => Err(D::Error::custom(format!(
            "{time:e} ms is no time that a request can take"
        ))),
    }
}
