//! What is asked: a local model, a model behind an engine's server, or a `/v1/systemone` server.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::remote::Deployment;
use super::{Api, Checkpoint, Factory, Fingerprint, Footprint, Policy, Remote, Settings};
use crate::decision::Request;
use crate::engine::{Device, Precision};
use crate::prompt::Prompter;
use crate::{Result, observer};

/// What is asked, before any weights are read or any request is sent.
#[derive(Clone)]
pub enum Subject {
    Model(Arc<Checkpoint>),
    Engine(Arc<Deployment>),
    Server(Arc<Remote>),
}

/// A server, as a spec or the flags name it.
#[derive(Clone)]
pub struct Endpoint {
    pub url: String,
    pub api: Api,
    pub timeout: Option<Duration>,
    /// Whether the server's own words, which may repeat a request, may stand in an error.
    pub quotes: bool,
}

impl Endpoint {
    /// `tokenizer` is a name and the folder that a path starts from. Only an engine needs it.
    pub fn subject(&self, model: &str, tokenizer: (&str, &Path)) -> Result<Subject> {
        let policy = Policy::of(self.api, self.timeout);
        if !self.api.is_engine() {
            let remote = Remote::new(&self.url, Some(model), policy)?;
            return Ok(Subject::Server(remote.quoting(self.quotes).into()));
        }
        let deployment = Deployment::open(&self.url, self.api, model, tokenizer, policy)?;
        Ok(Subject::Engine(deployment.quoting(self.quotes).into()))
    }
}

/// What can be done with a subject. Code asks for the one thing that it needs, and never what the
/// subject is.
#[derive(Debug, Clone, Copy)]
pub struct Capabilities {
    /// Its weights, layers, phases and memory can be seen.
    pub has_model: bool,
    /// isolab writes its prompts and reads its labels. It then takes a topology, and can list the
    /// options of any question in another order.
    pub has_prompts: bool,
    /// Its content is hashed, so a stored run is known to be still true of it.
    pub is_fingerprinted: bool,
    /// Asking again costs nothing but time, and gives the same answer at the same speed.
    pub is_repeatable: bool,
}

impl Capabilities {
    /// Those of a server that speaks `api`, or else of a local model.
    pub fn of(api: Option<Api>) -> Self {
        Self {
            has_model: api.is_none(),
            has_prompts: api.is_none_or(Api::is_engine),
            is_fingerprinted: api.is_none(),
            is_repeatable: api.is_none(),
        }
    }
}

impl Subject {
    pub fn checkpoint(&self) -> Option<&Arc<Checkpoint>> {
        match self {
            Self::Model(checkpoint) => Some(checkpoint),
            Self::Engine(_) | Self::Server(_) => None,
        }
    }

    /// None for a server that writes its own prompts.
    pub fn prompter(&self) -> Option<&Arc<Prompter>> {
        match self {
            Self::Model(checkpoint) => Some(&checkpoint.prompter),
            Self::Engine(deployment) => Some(&deployment.prompter),
            Self::Server(_) => None,
        }
    }

    /// None for a local model.
    pub fn base_url(&self) -> Option<&str> {
        match self {
            Self::Model(_) => None,
            Self::Engine(deployment) => Some(deployment.base_url()),
            Self::Server(remote) => Some(remote.base_url()),
        }
    }

    /// None for a server that writes its own prompts. `sees` says whether it is asked about pictures.
    pub fn fingerprint(&self, sees: bool) -> Result<Option<Fingerprint>> {
        match self {
            Self::Model(checkpoint) => {
                let vision = checkpoint.prompter.vision.as_ref().ok().filter(|_| sees);
                Ok(Some(Fingerprint {
                    vision: vision.map(|vision| vision.sha256()).transpose()?,
                    ..checkpoint.fingerprint()?
                }))
            }
            Self::Engine(deployment) => Ok(Some(deployment.fingerprint())),
            Self::Server(_) => Ok(None),
        }
    }

    /// See [`Checkpoint::resolve`].
    pub fn resolve(&self, precision: Precision) -> Precision {
        self.checkpoint()
            .map_or(precision, |checkpoint| checkpoint.resolve(precision))
    }

    /// See [`Checkpoint::warning`].
    pub fn warning(&self) -> Option<&'static str> {
        self.prompter()?.warning()
    }

    /// See [`Checkpoint::footprint`]. For a server, the calls stand in for the arithmetic.
    pub fn footprint(&self, request: &Request, settings: &Settings) -> Result<Footprint> {
        match self {
            Self::Model(checkpoint) => checkpoint.footprint(request, settings),
            Self::Engine(deployment) => {
                let prompts = deployment.prompts(request, settings)?.questions;
                let calls: usize = prompts.iter().map(|prompt| prompt.labels.forks.len()).sum();
                Ok(Footprint {
                    tokens: prompts.iter().map(|prompt| prompt.ids.len()).sum(),
                    flops: calls as f64,
                })
            }
            Self::Server(_) => Remote::check(request).map(|()| Footprint {
                tokens: 0,
                flops: 1.0,
            }),
        }
    }

    pub fn load(&self, precision: Precision, device: Device) -> Result<Factory> {
        match self {
            Self::Model(checkpoint) => {
                checkpoint
                    .memory_warning(precision, device)
                    .into_iter()
                    .for_each(observer::warn);
                checkpoint.load(precision, device).map(Factory::Model)
            }
            Self::Engine(deployment) => Ok(Factory::Engine(deployment.clone())),
            Self::Server(remote) => Ok(Factory::Server(remote.clone())),
        }
    }
}
