//! The one way in which a run, `ask`, `jevbench` and `serve` build a decider, so that what is
//! measured is what is served.
//!
//! ```text
//! Subject --load--> Factory --Recipe--> Box<dyn Decider>
//! ```

use std::sync::Arc;

use super::remote::{Completions, Deployment};
use super::{
    Debiased, Decider, Delivery, FrozenRecord, Generate, Local, Model, Preparation, Profile,
    Profiled, QuestionMeans, Rechecked, Remote, Settings, StateCache, Subject,
};
use crate::calibration::Debias;
use crate::decision::Request;
use crate::engine::Precision;
use crate::topology::Topology;
use crate::{Result, observer};

/// A subject that is ready to answer. The deciders that it builds own what they need.
pub enum Factory {
    Model(Model),
    Engine(Arc<Deployment>),
    Server(Arc<Remote>),
}

/// How a model is asked. A `/v1/systemone` server decides all of this for itself.
#[derive(Clone)]
pub struct Recipe {
    pub settings: Settings,
    /// Whether answers are generated and parsed, in place of reading label logits.
    pub generates: bool,
    pub debias: Debias,
    pub profile: Option<Arc<Profile>>,
    pub cache: Option<StateCache>,
    pub preparation: Arc<Preparation>,
    /// The margin at or under which an answer is asked again exactly.
    pub recheck: Option<f64>,
    /// How the prompts go to an engine's server.
    pub delivery: Delivery,
}

impl Factory {
    pub fn decider(&self, recipe: &Recipe) -> Box<dyn Decider> {
        let Recipe {
            settings,
            generates,
            debias,
            profile,
            recheck,
            ..
        } = recipe;
        let inner: Box<dyn Decider> = match (self, recheck) {
            (Self::Server(remote), _) => return Box::new(remote.clone()),
            (Self::Engine(deployment), _) => Box::new(Completions {
                deployment: deployment.clone(),
                settings: settings.clone(),
                delivery: recipe.delivery,
                expected_model: profile
                    .as_ref()
                    .and_then(|profile| profile.server()?.answered_by.clone()),
            }),
            (Self::Model(model), _) if *generates => {
                return Box::new(Generate::new(model, settings.clone()));
            }
            (Self::Model(model), Some(margin)) => {
                Box::new(Rechecked::new(recipe.local(model), *margin))
            }
            (Self::Model(model), None) => Box::new(recipe.local(model)),
        };
        match profile {
            Some(profile) => Box::new(
                Profiled::sharing(inner, profile.clone())
                    .with_settings(settings)
                    .rechecking(*recheck),
            ),
            None => Box::new(Debiased::new(inner, *debias).under(settings.topology)),
        }
    }

    /// Freezes the questions of the recipe's profile, if it is to run `frozen`. With `only`, it
    /// prepares no more than that request needs.
    pub fn prepare(&self, recipe: &mut Recipe, only: Option<&Request>) -> Result<()> {
        let Some((model, record)) = self.model().zip(recipe.frozen_in_profile()) else {
            return Ok(());
        };
        let examples = record.requests()?;
        observer::notice(format!(
            "preparing the profile's questions on its {} states",
            examples.len()
        ));
        let only = only.map(|request| recipe.requests(request)).transpose()?;
        let means = recipe.means(model, &examples, only.as_deref())?;
        recipe.preparation = Arc::new(means.freeze(&record.live));
        Ok(())
    }

    /// Prepares for any number of requests. Questions that stand before the state are kept as they
    /// are met.
    pub fn prepare_for_many(&self, recipe: &mut Recipe) -> Result<()> {
        const KEPT_QUESTION_BYTES: usize = 4 << 30;
        if recipe.settings.topology.puts_state_last() {
            recipe.cache = Some(StateCache::new(KEPT_QUESTION_BYTES));
        }
        self.prepare(recipe, None)
    }

    pub fn model(&self) -> Option<&Model> {
        match self {
            Self::Model(model) => Some(model),
            Self::Engine(_) | Self::Server(_) => None,
        }
    }

    /// The models that a server's replies have named so far.
    pub fn answered_by(&self) -> Vec<String> {
        match self {
            Self::Model(_) => Vec::new(),
            Self::Engine(deployment) => deployment.answered_by(),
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
            preparation: Arc::default(),
            recheck: None,
            delivery: Delivery::ALONE,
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
            preparation: Arc::default(),
            recheck: None,
            delivery: Delivery::ALONE,
        }
    }

    /// The requests that the model is given in place of `request`.
    pub fn requests(&self, request: &Request) -> Result<Vec<Request>> {
        self.debias.requests(request, self.settings.topology)
    }

    /// The model as it is asked before any recheck, debiasing or fit.
    pub fn local(&self, model: &Model) -> Local {
        let local =
            Local::new(model, self.settings.clone()).with_preparation(self.preparation.clone());
        match &self.cache {
            Some(cache) => local.with_cache(cache),
            None => local,
        }
    }

    /// The requests that the model is given about the state of `request`.
    pub fn readings(&self, request: &Request) -> Result<Vec<Request>> {
        self.debias
            .readings_of_state(request, self.settings.topology)
    }

    /// See [`QuestionMeans::new`].
    pub fn means(
        &self,
        model: &Model,
        examples: &[Request],
        only: Option<&[Request]>,
    ) -> Result<QuestionMeans> {
        let readings = examples.iter().map(|request| self.readings(request));
        let settings = Settings {
            label_mass: false,
            trace: false,
            ..self.settings.clone()
        };
        QuestionMeans::new(
            model,
            &settings,
            &readings.collect::<Result<Vec<_>>>()?.concat(),
            only,
        )
    }

    pub fn frozen_in_profile(&self) -> Option<&FrozenRecord> {
        let record = self.profile.as_ref()?.frozen.as_ref();
        record.filter(|_| self.settings.topology == Topology::Frozen)
    }

    /// Refuses a profile that was fitted for anything else. Gives what a user should be told of one
    /// that is let through.
    pub fn check_profile(&self, subject: &Subject, precision: Precision) -> Result<Option<String>> {
        let Some(profile) = &self.profile else {
            return Ok(None);
        };
        profile.check_subject(subject, precision, &self.settings)?;
        Ok(profile
            .warning_under(&self.settings)
            .or(profile.warning_of_recheck(self.recheck)))
    }
}
