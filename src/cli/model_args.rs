//! The flags that say how a local model is asked, which `ask`, `serve`, `label` and `jevbench`
//! share.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use clap::ValueHint;
use serde_json::Value;

use super::axis_flags::{self, AxisFlags};
use super::model::one_of;
use crate::calibration::Debias;
use crate::decider::{Checkpoint, Factory, Profile, Recipe, Subject};
use crate::engine::{Device, Precision};
use crate::experiment::locate;
use crate::prompt::Wording;
use crate::spec::{Arm, Axis, Cell, Layer, Spec, Sweep};
use crate::topology::Topology;

#[derive(clap::Args)]
pub struct ModelArgs {
    /// The hub id or folder whose tokenizer to use, for a GGUF file that does not hold enough of
    /// its own
    #[arg(long, value_name = "MODEL")]
    tokenizer: Option<String>,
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
pub struct ModelChoice {
    /// What the model is called in replies.
    pub name: String,
    /// Of one cell.
    pub sweep: Sweep,
    pub cell: Cell,
    pub wording: Wording,
    pub device: Device,
    tokenizer: Option<String>,
    pub profile: Option<(PathBuf, Arc<Profile>)>,
}

/// A model and how it is asked, before its weights are read.
pub struct OpenedModel {
    pub checkpoint: Arc<Checkpoint>,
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

        let mut values = profile
            .as_ref()
            .map_or(Vec::new(), |profile| self.values_in(profile));
        values.extend(
            find(setup.and_then(|setup| setup.adapter.as_ref()))?.map(|path| (Axis::Adapter, path)),
        );
        let mut sweep = Sweep::single();
        for (axis, text) in values.iter().chain(&self.axes.0) {
            axis.set(&mut sweep, text).map_err(anyhow::Error::msg)?;
        }
        let name = model.or(profile.as_ref().map(|profile| &*profile.fitted_on.model));
        let name = name.context("give --model or --profile")?.to_owned();
        let located = find(setup.filter(|_| model.is_none()).map(|setup| &setup.model))?;
        let cell = sweep.first_cell(located.as_ref().unwrap_or(&name));
        self.check(&cell)?;
        cell.check_is_prepared(profile.as_ref())?;
        Ok(ModelChoice {
            name,
            sweep,
            cell,
            wording: profile
                .as_ref()
                .map(|profile| profile.fitted_on.prompting.wording.clone())
                .unwrap_or_default(),
            device: self.device,
            tokenizer: self
                .tokenizer
                .clone()
                .or(find(setup.and_then(|setup| setup.tokenizer.as_ref()))?),
            profile: self.profile.clone().zip(profile.map(Arc::new)),
        })
    }

    /// The axes as `profile` was fitted. Another topology comes with its own parameters.
    fn values_in(&self, profile: &Profile) -> Vec<(Axis, String)> {
        let (precision, prompting) = (profile.fitted_on.precision, &profile.fitted_on.prompting);
        let mut values = vec![
            (Axis::Precision, precision.to_string()),
            (Axis::Readout, prompting.readout.to_string()),
        ];
        let has_topology = self
            .axes
            .0
            .iter()
            .any(|(axis, text)| *axis == Axis::Topology && text != prompting.topology.name());
        // The default gives the reference's answers, and faster.
        if !has_topology && prompting.topology != Topology::Independent {
            values.push((Axis::Topology, prompting.topology.to_string()));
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

    fn check(&self, cell: &Cell) -> Result<()> {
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
    /// The model with its adapter.
    pub fn checkpoint(&self) -> Result<Arc<Checkpoint>> {
        let here = Path::new("");
        let mut checkpoint =
            Checkpoint::open_with(&self.cell.model, self.tokenizer.as_deref(), here)?;
        if let Some(adapter) = &self.cell.weights().adapter {
            checkpoint = checkpoint.with_adapter(adapter, here)?;
        }
        if let Some(warning) = checkpoint.warning() {
            eprintln!("warning: {} {warning}", self.name);
        }
        Ok(Arc::new(checkpoint))
    }

    pub fn open(&self) -> Result<OpenedModel> {
        let (checkpoint, precision) = (self.checkpoint()?, self.cell.precision);
        let recipe = self.cell.recipe(
            self.wording.clone(),
            self.profile.as_ref().map(|(_, profile)| profile),
        );
        if let Some((path, _)) = &self.profile {
            let warning = recipe
                .check_profile(&checkpoint, precision)
                .with_context(|| path.display().to_string())?;
            warning
                .iter()
                .for_each(|warning| eprintln!("warning: {warning}"));
        }
        let (layer, layers) = (
            recipe.settings.layer.map_or(0, usize::from),
            checkpoint.layers(),
        );
        ensure!(
            layer <= layers,
            "there is no layer {layer}; this model has 1 to {layers}"
        );
        Ok(OpenedModel {
            checkpoint,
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
        Ok(Subject::Model(self.checkpoint.clone()).load(self.precision, self.device)?)
    }
}
