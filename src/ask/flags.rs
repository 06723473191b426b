//! The flags that say how a model is asked, which `ask`, `serve`, `label`, `jevbench` and
//! [`Asker`](super::Asker) share.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::ValueHint;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::axis_flags::{self, AxisFlags};
use super::choice::ModelChoice;
use crate::calibration::Debias;
use crate::decider::{Api, DEFAULT_MODEL, Endpoint, Profile};
use crate::engine::Device;
use crate::experiment::locate;
use crate::prompt::Wording;
use crate::spec::{Arm, Axis, Cell, Layer, Sweep};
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

/// Parses a keyword, and lists its values in help and completions.
pub fn one_of<T>(
    all: &[T],
    name: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> + use<T>
where
    T: FromStr<Err = crate::Error> + Display + Copy + Send + Sync + 'static,
{
    PossibleValuesParser::new(all.iter().copied().map(name)).try_map(|word| word.parse())
}
