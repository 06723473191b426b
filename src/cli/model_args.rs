//! The flags that say how a local model is asked, which `ask`, `serve` and `jevbench` share.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use clap::ValueHint;

use super::axis_flags::{self, AxisFlags};
use super::model::Loading;
use crate::calibration::Debias;
use crate::decider::{Checkpoint, Factory, Profile, Recipe, Subject};
use crate::engine::{Device, Precision};
use crate::prompt::Wording;
use crate::spec::{Arm, Axis, Layer, List, Sweep};

#[derive(clap::Args)]
pub struct ModelArgs {
    #[command(flatten)]
    pub loading: Loading,
    #[command(flatten)]
    axes: AxisFlags,
    /// Applies a file from `isolab calibrate`, and adds x_fit and x_verdict to each answer
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, conflicts_with_all = set_by_profile())]
    pub profile: Option<PathBuf>,
}

fn set_by_profile() -> Vec<&'static str> {
    axis_flags::axes().filter(|axis| axis.is_set_by_profile()).map(Axis::name).collect()
}

/// A model and how it is asked, before its weights are read.
pub struct OpenedModel {
    pub checkpoint: Arc<Checkpoint>,
    pub recipe: Recipe,
    precision: Precision,
    device: Device,
}

impl ModelArgs {
    /// The flags as a sweep of one cell. It checks them, with no model.
    pub fn sweep(&self) -> Result<Sweep> {
        let sweep = Sweep { precision: List::of(self.loading.precision), ..self.axes.0.clone() };
        let cell = sweep.first_cell("");
        if let Some(axis) = sweep.moved().find(|&axis| !cell.uses_axis(axis)) {
            let takers = Vec::from_iter(Arm::all().filter(|arm| arm.takes(axis.name())).map(Arm::name));
            let (flag, takers) = (axis_flags::long(axis), takers.join(" or "));
            bail!("--{flag} does not apply to {}; add --topology {takers}", cell.topology);
        }
        cell.settings(Wording::default()).sheet.check()?;
        ensure!(
            cell.debias != Debias::Prior && cell.layer != Layer::Best,
            "the prior and the best layer are fitted on a run; sweep `debias: prior` or `layer: best`, save the fit with \
             `isolab calibrate`, and give --profile"
        );
        Ok(sweep)
    }

    pub fn open(&self, model: &str) -> Result<OpenedModel> {
        let cell = self.sweep()?.first_cell(model);
        let profile = self.profile.as_deref().map(Profile::read).transpose()?.map(Arc::new);
        let checkpoint = Arc::new(self.loading.open(model)?);
        let recipe = cell.recipe(Wording::default(), profile.as_ref());
        if let Some(path) = &self.profile {
            let warning =
                recipe.check_profile(&checkpoint, cell.precision).with_context(|| path.display().to_string())?;
            warning.iter().for_each(|warning| eprintln!("warning: {warning}"));
        }
        let (layer, layers) = (recipe.settings.layer.map_or(0, usize::from), checkpoint.layers());
        ensure!(layer <= layers, "there is no layer {layer}; this model has 1 to {layers}");
        Ok(OpenedModel { checkpoint, recipe, precision: cell.precision, device: self.loading.device })
    }
}

impl OpenedModel {
    pub fn load(&self) -> Result<Factory> {
        Ok(Subject::Model(self.checkpoint.clone()).load(self.precision, self.device)?)
    }
}
