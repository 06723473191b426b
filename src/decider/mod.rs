//! The one seam above the engine: a request goes in, decisions and their cost come out.

mod batch;
mod cache;
mod checkpoint;
#[cfg(feature = "harness")]
mod debiased;
#[cfg(feature = "harness")]
mod factory;
mod generate;
#[cfg(feature = "harness")]
mod lesson;
mod local;
mod planned;
mod preparation;
#[cfg(feature = "harness")]
mod profile;
#[cfg(feature = "harness")]
mod profiled;
mod rechecked;
#[cfg(feature = "harness")]
mod remote;
mod reply;
#[cfg(feature = "harness")]
mod subject;
#[cfg(feature = "harness")]
mod tuning;

use std::num::{NonZeroU32, NonZeroUsize};
use std::time::Duration;

pub use cache::StateCache;
pub use checkpoint::{Checkpoint, Fingerprint, Footprint, Model};
#[cfg(feature = "harness")]
pub use debiased::Debiased;
#[cfg(feature = "harness")]
pub(crate) use factory::{Factory, Recipe};
pub use generate::Generate;
#[cfg(feature = "harness")]
pub(crate) use lesson::Lesson;
pub use local::Local;
pub use preparation::{LiveByKind, Preparation, QuestionMeans};
#[cfg(feature = "harness")]
pub use profile::Profile;
#[cfg(feature = "harness")]
pub(crate) use profile::{EscalationPolicy, FittedOn, FrozenRecord, Prompting, ServerSetup, Setup};
#[cfg(feature = "harness")]
pub use profiled::Profiled;
pub use rechecked::Rechecked;
#[cfg(feature = "harness")]
pub(crate) use remote::{
    Api, DEFAULT_MODEL, Delivery, HttpClient, HttpReply, RequestShape, TransportError,
    fails_everything,
};
#[cfg(feature = "harness")]
pub use remote::{Policy, Remote};
use serde_json::{Value, json};
#[cfg(feature = "harness")]
pub(crate) use subject::{Capabilities, Endpoint, Subject};
#[cfg(feature = "harness")]
pub(crate) use tuning::Tuning;

use crate::Result;
use crate::decision::{Decision, Request, wire_answers};
pub use crate::engine::{Backend, SelfTest};
use crate::prompt::{Readout, Wording};
use crate::topology::{Sheet, Topology};

/// Goes up whenever the same inputs could give other bits. Resuming a run is keyed on it.
pub const NUMERICS_VERSION: u32 = 5;

/// Anything that answers requests.
pub trait Decider {
    /// Answers every question of `request`.
    fn decide(&self, request: &Request) -> Result<Outcome>;

    /// Answers each of `requests` as [`Self::decide`] would, sharing work between them where it
    /// can.
    fn decide_all(&self, requests: &[&Request]) -> Vec<Result<Outcome>> {
        requests
            .iter()
            .map(|request| self.decide(request))
            .collect()
    }
}

impl<D: Decider + ?Sized> Decider for Box<D> {
    fn decide(&self, request: &Request) -> Result<Outcome> {
        (**self).decide(request)
    }

    fn decide_all(&self, requests: &[&Request]) -> Vec<Result<Outcome>> {
        (**self).decide_all(requests)
    }
}

impl<D: Decider + ?Sized> Decider for std::sync::Arc<D> {
    fn decide(&self, request: &Request) -> Result<Outcome> {
        (**self).decide(request)
    }

    fn decide_all(&self, requests: &[&Request]) -> Vec<Result<Outcome>> {
        (**self).decide_all(requests)
    }
}

/// The answers to one request.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Outcome {
    /// One decision per question, in the request's order.
    pub decisions: Vec<Decision>,
    /// What they took.
    pub cost: Cost,
}

impl Outcome {
    /// Pairs decisions with their cost, for deciders outside this crate.
    pub fn new(decisions: Vec<Decision>, cost: Cost) -> Self {
        Self { decisions, cost }
    }

    /// The `/v1/systemone` response of `model` to `request`. Cached tokens count as input, so it is
    /// the same each time.
    pub fn to_wire(&self, model: &str, request: &Request) -> Value {
        let mut response = json!({
            "model": model,
            "answers": wire_answers(request, &self.decisions),
            "usage": {"input_tokens": self.cost.tokens + self.cost.cached_tokens, "output_tokens": 0},
        });
        if self
            .decisions
            .iter()
            .any(|decision| decision.trace.is_some())
        {
            let traces = self.decisions.iter().map(|decision| json!(decision.trace));
            response["x_trace"] = request.questions().keys().zip(traces).collect();
        }
        response
    }
}

/// What a request took, with the device synchronised. Label mass and traces are outside the clock.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[non_exhaustive]
pub struct Cost {
    /// Tokens that went through the model. One that went through half of the layers counts as half.
    pub tokens: usize,
    /// Tokens that came from a [`StateCache`] or a [`Preparation`] instead.
    pub cached_tokens: usize,
    /// Rendering, tokenizing and planning.
    pub tokenize: Duration,
    /// Decoding, resizing and encoding the state's pictures.
    pub encoder: Duration,
    /// The model's time on the state. A pass that holds both state and questions is split by its
    /// token counts.
    pub state: Duration,
    /// The model's time on everything after the state.
    pub branches: Duration,
    /// The LM head and the softmax.
    pub readout: Duration,
    /// The most bytes of keys and values that were held at once.
    pub kv_bytes: usize,
    /// A server answered only after an attempt that it may have worked on. The time may then
    /// include a wait behind that attempt, or gain from its cache.
    pub retried: bool,
}

impl Cost {
    /// The whole request.
    pub fn latency(&self) -> Duration {
        self.tokenize + self.encoder + self.state + self.branches + self.readout
    }

    /// The cost of this request and then the `next`.
    pub(crate) fn followed_by(self, next: Self) -> Self {
        Self {
            tokens: self.tokens + next.tokens,
            cached_tokens: self.cached_tokens + next.cached_tokens,
            tokenize: self.tokenize + next.tokenize,
            encoder: self.encoder + next.encoder,
            state: self.state + next.state,
            branches: self.branches + next.branches,
            readout: self.readout + next.readout,
            kv_bytes: self.kv_bytes.max(next.kv_bytes),
            retried: self.retried || next.retried,
        }
    }
}

/// How a local model is asked.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Settings {
    /// How the prompts are laid out.
    pub topology: Topology,
    /// The parameters of the sheet topologies.
    pub sheet: Sheet,
    /// How options map to tokens.
    pub readout: Readout,
    /// The words around the user's text.
    pub wording: Wording,
    /// The longest side that a picture is given, in pixels. None is the model's own.
    pub image_size: Option<NonZeroU32>,
    /// Divides the log-scores.
    pub temperature: f64,
    /// Stops the forward pass after this many layers, and reads the labels there. None runs the
    /// whole model.
    pub layer: Option<NonZeroUsize>,
    /// Fills [`Decision::hidden`].
    pub hidden: bool,
    /// Fills [`Decision::label_mass`], at the price of the whole LM head.
    pub label_mass: bool,
    /// Fills [`Decision::trace`], and the label mass with it.
    pub trace: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            topology: Topology::default(),
            sheet: Sheet::default(),
            readout: Readout::default(),
            wording: Wording::default(),
            image_size: None,
            temperature: 1.0,
            layer: None,
            hidden: false,
            label_mass: false,
            trace: false,
        }
    }
}
