//! The one way in which a run, `ask`, `jevbench` and `serve` build a decider, so that what is
//! measured is what is served.
//!
//! ```text
//! Subject --load--> Factory --Recipe--> Box<dyn Decider>
//! ```

use std::sync::Arc;

use super::{
    Checkpoint, Debiased, Decider, Generate, Local, Model, Profile, Profiled, Remote, Settings,
    StateCache,
};
use crate::calibration::Debias;
use crate::decision::Request;
use crate::engine::{Device, Precision};
use crate::{Result, observer};

/// What is asked, before any weights are read or any request is sent.
#[derive(Clone)]
pub enum Subject {
    Model(Arc<Checkpoint>),
    Server(Arc<Remote>),
}

/// A subject that is ready to answer. The deciders that it builds own what they need.
pub enum Factory {
    Model(Model),
    Server(Arc<Remote>),
}

/// How a model is asked. A server decides all of this for itself.
#[derive(Clone)]
pub struct Recipe {
    pub settings: Settings,
    /// Whether answers are generated and parsed, in place of reading label logits.
    pub generates: bool,
    pub debias: Debias,
    pub profile: Option<Arc<Profile>>,
    pub cache: Option<StateCache>,
}

/// What can be done with a subject. Code asks for the one thing that it needs, and never what the
/// subject is.
#[derive(Debug, Clone, Copy)]
pub struct Capabilities {
    /// Its tokens, logits, phases and memory can be seen.
    pub has_model: bool,
    /// It takes a topology. Otherwise questions are kept apart by sending each in a request of its
    /// own.
    pub takes_topology: bool,
    /// Its content is hashed, so a stored run is known to be still true of it.
    pub is_fingerprinted: bool,
    /// Asking again costs nothing but time, and gives the same answer at the same speed.
    pub is_repeatable: bool,
    /// It can list the options of any question in another order. The wire form has an order only
    /// for a choice's.
    pub reorders_every_kind: bool,
}

impl Capabilities {
    const MODEL: Self = Self {
        has_model: true,
        takes_topology: true,
        is_fingerprinted: true,
        is_repeatable: true,
        reorders_every_kind: true,
    };

    const SERVER: Self = Self {
        has_model: false,
        takes_topology: false,
        is_fingerprinted: false,
        is_repeatable: false,
        reorders_every_kind: false,
    };

    /// Those of the server at `endpoint`, or else of a local model.
    pub fn of(endpoint: Option<&str>) -> Self {
        if endpoint.is_some() {
            Self::SERVER
        } else {
            Self::MODEL
        }
    }
}

impl Subject {
    pub fn checkpoint(&self) -> Option<&Arc<Checkpoint>> {
        match self {
            Self::Model(checkpoint) => Some(checkpoint),
            Self::Server(_) => None,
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
            Self::Server(remote) => Ok(Factory::Server(remote.clone())),
        }
    }
}

impl Factory {
    pub fn decider(&self, recipe: &Recipe) -> Box<dyn Decider> {
        let Recipe {
            settings,
            generates,
            debias,
            profile,
            cache,
        } = recipe;
        let model = match self {
            Self::Server(remote) => return Box::new(remote.clone()),
            Self::Model(model) if *generates => {
                return Box::new(Generate::new(model, settings.clone()));
            }
            Self::Model(model) => model,
        };
        let mut local = Local::new(model, settings.clone());
        if let Some(cache) = cache {
            local = local.with_cache(cache);
        }
        match profile {
            Some(profile) => {
                Box::new(Profiled::sharing(local, profile.clone()).with_settings(settings))
            }
            None => Box::new(Debiased::new(local, *debias).under(settings.topology)),
        }
    }

    pub fn model(&self) -> Option<&Model> {
        match self {
            Self::Model(model) => Some(model),
            Self::Server(_) => None,
        }
    }

    /// The models that a server's replies have named so far.
    pub fn answered_by(&self) -> Vec<String> {
        match self {
            Self::Model(_) => Vec::new(),
            Self::Server(remote) => remote.answered_by(),
        }
    }
}

impl Recipe {
    /// Reads label logits under `settings`. A profile brings its own debiasing and layer.
    pub fn reading(mut settings: Settings, debias: Debias, profile: Option<&Arc<Profile>>) -> Self {
        let debias = profile.map_or(debias, |profile| profile.debias());
        if let Some(profile) = profile {
            profile.configure(&mut settings);
        }
        settings.topology = debias.topology(settings.topology);
        Self {
            settings,
            generates: false,
            debias,
            profile: profile.cloned(),
            cache: None,
        }
    }

    /// A generated answer has no scores to debias or to calibrate.
    pub fn generating(settings: Settings) -> Self {
        Self {
            settings,
            generates: true,
            debias: Debias::None,
            profile: None,
            cache: None,
        }
    }

    /// The requests that the model is given in place of `request`.
    pub fn requests(&self, request: &Request) -> Result<Vec<Request>> {
        self.debias.requests(request, self.settings.topology)
    }

    /// Refuses a profile that was fitted for anything else. Gives what a user should be told of one
    /// that is let through.
    pub fn check_profile(
        &self,
        checkpoint: &Checkpoint,
        precision: Precision,
    ) -> Result<Option<String>> {
        let Some(profile) = &self.profile else {
            return Ok(None);
        };
        profile.check(
            &checkpoint.fingerprint()?,
            checkpoint.resolve(precision),
            &self.settings,
        )?;
        Ok(profile.warning_under(&self.settings))
    }
}
