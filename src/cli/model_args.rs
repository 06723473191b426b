//! The flags that say how a model is asked, which `ask`, `serve`, `label` and `jevbench`
//! share.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::ValueHint;
use serde_json::Value;

use super::axis_flags::{self, AxisFlags};
use super::model::one_of;
use crate::calibration::Debias;
use crate::decider::{Api, Checkpoint, DEFAULT_MODEL, Endpoint, Factory, Profile, Recipe, Subject};
use crate::engine::{Device, Precision};
use crate::experiment::locate;
use crate::prompt::Wording;
use crate::spec::{Arm, Axis, Cell, Layer, Spec, Sweep};
use crate::topology::Topology;

#[derive(clap::Args)]
pub struct ModelArgs {
    /// The hub id or folder whose tokenizer to use, for a GGUF file that does not hold enough of
    /// its own, or for the model behind an engine's server
    #[arg(long, value_name = "MODEL")]
    tokenizer: Option<String>,
    /// llama.cpp's file with the vision of a GGUF model
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, conflicts_with = "endpoint")]
    mmproj: Option<String>,
    /// The base URL of a server to ask, in place of a local model. The key in TYPESAFE_API_KEY is
    /// sent only if TYPESAFE_BASE_URL is this address, or this is TypeSafe's own
    #[arg(long, value_name = "URL", conflicts_with = "device")]
    endpoint: Option<String>,
    /// What the endpoint speaks [default: the profile's, or else systemone]
    #[arg(long, requires = "endpoint", value_parser = one_of(Api::ALL, Api::name))]
    api: Option<Api>,
    /// How long the endpoint has for one reply [default: 120, or 10 for ask with systemone]
    #[arg(long, value_name = "SECONDS", requires = "endpoint", value_parser = seconds)]
    timeout: Option<Duration>,
    /// What runs the model
    #[arg(long, default_value_t, value_parser = one_of(Device::ALL, Device::name))]
    device: Device,
    #[command(flatten)]
    axes: AxisFlags,
    /// A file from `isolab calibrate`. It brings its model, wording and fits, and adds a verdict to
    /// each answer
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, conflicts_with_all = set_by_profile())]
    pub profile: Option<PathBuf>,
}

fn seconds(text: &str) -> Result<Duration> {
    let time = Duration::try_from_secs_f64(text.parse()?).ok();
    time.filter(|time| !time.is_zero())
        .context("give a number of seconds above 0")
}

fn set_by_profile() -> Vec<&'static str> {
    axis_flags::axes()
        .filter(|axis| axis.is_set_by_profile())
        .map(Axis::name)
        .collect()
}

/// The ids of all these flags.
pub fn flags() -> Vec<clap::Id> {
    let flags = <ModelArgs as clap::Args>::augment_args(clap::Command::new(""));
    flags
        .get_arguments()
        .map(|flag| flag.get_id().clone())
        .collect()
}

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
    mmproj: Option<String>,
    pub profile: Option<(PathBuf, Arc<Profile>)>,
}

/// A model and how it is asked, before its weights are read.
pub struct OpenedModel {
    pub subject: Subject,
    pub recipe: Recipe,
    pub precision: Precision,
    pub device: Device,
}

impl ModelArgs {
    /// `model` is the value of `--model`.
    pub fn choose(&self, model: Option<&str>) -> Result<ModelChoice> {
        let profile = self.profile.as_deref().map(Profile::read).transpose()?;
        let folder = self
            .profile
            .as_deref()
            .and_then(Path::parent)
            .unwrap_or(Path::new(""));
        let setup = profile.as_ref().and_then(|profile| profile.setup.as_ref());
        let find = |name: Option<&String>| name.map(|name| locate(name, folder)).transpose();

        let endpoint = self.server(profile.as_ref())?;
        let api = endpoint.as_ref().map(|endpoint| endpoint.api);

        let usual = api.map(|api| {
            if api.is_engine() {
                Arm::Cached
            } else {
                Arm::Together
            }
        });
        let mut values = Vec::from_iter(usual.map(|arm| (Axis::Topology, arm.to_string())));
        values.extend(profile.iter().flat_map(|profile| self.values_in(profile)));
        values.extend(
            find(setup.and_then(|setup| setup.adapter.as_ref()))?.map(|path| (Axis::Adapter, path)),
        );
        let mut sweep = Sweep::single();
        for (axis, text) in values.iter().chain(&self.axes.0) {
            axis.set(&mut sweep, text).map_err(anyhow::Error::msg)?;
        }
        let name = model.or(profile.as_ref().map(|profile| &*profile.fitted_on.model));
        let unnamed = match api {
            Some(Api::SystemOne) => Some(DEFAULT_MODEL),
            Some(_) => self.tokenizer.as_deref(),
            None => None,
        };
        let name = name
            .or(unnamed)
            .context("give --model, --tokenizer or --profile")?
            .to_owned();
        // A server's name for a model is no path.
        let stored = setup.filter(|_| model.is_none() && api.is_none());
        let located = find(stored.map(|setup| &setup.model))?;
        let cell = sweep.first_cell(located.as_ref().unwrap_or(&name));
        self.check(&cell, api)?;
        cell.check_is_prepared(profile.as_ref())?;
        Ok(ModelChoice {
            name,
            sweep,
            cell,
            wording: profile
                .as_ref()
                .map(|profile| profile.fitted_on.prompting.wording.clone())
                .unwrap_or_default(),
            device: if api.is_some() {
                Device::Cpu
            } else {
                self.device
            },
            endpoint,
            mmproj: self
                .mmproj
                .clone()
                .or(find(setup.and_then(|setup| setup.mmproj.as_ref()))?),
            tokenizer: self
                .tokenizer
                .clone()
                .or(find(setup.and_then(|setup| setup.tokenizer.as_ref()))?),
            profile: self.profile.clone().zip(profile.map(Arc::new)),
        })
    }

    fn server(&self, profile: Option<&Profile>) -> Result<Option<Endpoint>> {
        let fitted = profile.and_then(Profile::server).map(|server| server.api);
        let Some(url) = &self.endpoint else {
            if let Some(api) = fitted {
                bail!(
                    "the profile was fitted on a server with the api {api}; give its address with --endpoint"
                );
            }
            return Ok(None);
        };
        ensure!(
            profile.is_none() || fitted.is_some(),
            "the profile was fitted on a local model, and a server answers differently; calibrate a run of the server"
        );
        Ok(Some(Endpoint {
            url: url.clone(),
            api: self.api.or(fitted).unwrap_or_default(),
            timeout: self.timeout,
            quotes: true,
        }))
    }

    /// The axes as `profile` was fitted. Another topology comes with its own parameters.
    fn values_in(&self, profile: &Profile) -> Vec<(Axis, String)> {
        let (precision, prompting) = (profile.fitted_on.precision, &profile.fitted_on.prompting);
        let mut values = vec![
            (Axis::Precision, precision.to_string()),
            (Axis::Readout, prompting.readout.to_string()),
        ];
        values.extend(
            prompting
                .image_size
                .map(|size| (Axis::ImageSize, size.to_string())),
        );
        let topology = profile
            .server()
            .map_or(prompting.topology.name(), |server| &server.topology);
        let has_topology = self
            .axes
            .0
            .iter()
            .any(|(axis, text)| *axis == Axis::Topology && text != topology);
        // On a local model, the default gives the reference's answers, and faster.
        let is_kept = prompting.topology != Topology::Independent || profile.server().is_some();
        if !has_topology && is_kept {
            values.push((Axis::Topology, topology.to_owned()));
            let concurrency = profile.server().and_then(|server| server.concurrency);
            values.extend(concurrency.map(|count| (Axis::Concurrency, count.to_string())));
            values.extend(
                profile
                    .recheck
                    .map(|margin| (Axis::Recheck, margin.to_string())),
            );
            values.extend(
                prompting
                    .sheet
                    .as_ref()
                    .map(|sheet| (Axis::Pointer, sheet.pointer.clone())),
            );
            values.extend(
                prompting
                    .sheet
                    .as_ref()
                    .and_then(|sheet| Some((Axis::Size, sheet.size?.to_string()))),
            );
        }
        values
    }

    fn check(&self, cell: &Cell, api: Option<Api>) -> Result<()> {
        cell.topology.check_suits(api).map_err(anyhow::Error::msg)?;
        for &(axis, _) in &self.axes.0 {
            if let Some(why) = api.and_then(|api| axis.refusal_for(api)) {
                bail!("--{}: {why}", axis_flags::long(axis));
            }
        }
        ensure!(
            api != Some(Api::SystemOne)
                || (self.tokenizer.is_none() && cell.topology == Arm::Together),
            "a /v1/systemone server writes its own prompts; take out --tokenizer and --topology, or name its engine with --api"
        );
        if let Some(&(axis, _)) = self.axes.0.iter().find(|(axis, _)| !cell.uses_axis(*axis)) {
            let takers = Vec::from_iter(
                Arm::all()
                    .filter(|arm| arm.takes(axis.name()))
                    .map(Arm::name),
            );
            let (flag, takers) = (axis_flags::long(axis), takers.join(" or "));
            bail!(
                "--{flag} does not apply to {}; add --topology {takers}",
                cell.topology
            );
        }
        cell.settings(Wording::default()).sheet.check()?;
        ensure!(
            cell.debias != Debias::Prior && cell.layer != Layer::Best,
            "the prior and the best layer are fitted on a run; sweep `debias: prior` or `layer: \
             best`, save the fit with `isolab calibrate`, and give --profile"
        );
        Ok(())
    }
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
            eprintln!("warning: {} {warning}", self.name);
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
            warning
                .iter()
                .for_each(|warning| eprintln!("warning: {warning}"));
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
