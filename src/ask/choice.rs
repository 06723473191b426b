//! One model and one way of asking it, from the choice to the loaded weights.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::decider::{Checkpoint, Endpoint, Factory, Profile, Recipe, Subject};
use crate::engine::{Device, Precision};
use crate::observer;
use crate::prompt::Wording;
use crate::spec::{Cell, Spec, Sweep};

/// What the flags come to, with the profile's set-up wherever they are silent. It is checked, with
/// no model.
#[derive(Clone)]
pub struct ModelChoice {
    /// What the model is called in replies.
    pub name: String,
    /// Of one cell.
    pub sweep: Sweep,
    pub cell: Cell,
    pub wording: Wording,
    pub device: Device,
    pub endpoint: Option<Endpoint>,
    pub tokenizer: Option<String>,
    pub(super) mmproj: Option<String>,
    pub profile: Option<(PathBuf, Arc<Profile>)>,
}

/// A model and how it is asked, before its weights are read.
pub struct OpenedModel {
    pub subject: Subject,
    pub recipe: Recipe,
    pub precision: Precision,
    pub device: Device,
}

impl ModelChoice {
    /// The server, or else the model with its adapter.
    pub fn subject(&self) -> Result<Subject> {
        let (here, model) = (Path::new(""), &self.cell.model);
        let subject = match (&self.endpoint, &self.tokenizer) {
            (Some(endpoint), tokenizer) => {
                endpoint.subject(model, (tokenizer.as_ref().unwrap_or(model), here))?
            }
            (None, tokenizer) => {
                let mut checkpoint = Checkpoint::open_seeing(
                    model,
                    tokenizer.as_deref(),
                    self.mmproj.as_deref(),
                    here,
                )?;
                if let Some(adapter) = &self.cell.weights().adapter {
                    checkpoint = checkpoint.with_adapter(adapter, here)?;
                }
                Subject::Model(Arc::new(checkpoint))
            }
        };
        if let Some(warning) = subject.warning() {
            observer::warn(format_args!("{} {warning}", self.name));
        }
        Ok(subject)
    }

    pub fn open(&self) -> Result<OpenedModel> {
        let (subject, precision) = (self.subject()?, self.cell.precision);
        let recipe = self.cell.recipe(
            self.wording.clone(),
            self.profile.as_ref().map(|(_, profile)| profile),
        );
        if let Some((path, _)) = &self.profile {
            let warning = recipe
                .check_profile(&subject, precision)
                .with_context(|| path.display().to_string())?;
            warning.iter().for_each(observer::warn);
        }
        let (layer, layers) = (
            recipe.settings.layer.map_or(0, usize::from),
            subject
                .checkpoint()
                .map_or(0, |checkpoint| checkpoint.layers()),
        );
        ensure!(
            layer <= layers,
            "there is no layer {layer}; this model has 1 to {layers}"
        );
        Ok(OpenedModel {
            subject,
            recipe,
            precision,
            device: self.device,
        })
    }

    /// The wire form of the profile's questions, if they are the same for every state.
    pub fn questions(&self) -> Result<Option<Value>> {
        let Some((path, profile)) = &self.profile else {
            return Ok(None);
        };
        Ok(Spec::of_profile(path, profile)?.and_then(|(spec, _)| spec.fixed_questions()))
    }
}

impl OpenedModel {
    pub fn load(&self) -> Result<Factory> {
        Ok(self.subject.load(self.precision, self.device)?)
    }
}
