//! The flags that say how a local model is asked, which `ask`, `serve` and `jevbench` share.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::ValueHint;

use super::model::{Loading, one_of};
use crate::calibration::Debias;
use crate::decider::{Checkpoint, Debiased, Decider, Local, Model, Profile, Profiled, Settings, StateCache};
use crate::decision::{Distribution, Request};
use crate::engine::{Device, Precision};
use crate::prompt::Readout;
use crate::topology::{Sheet, Topology};

#[derive(clap::Args)]
pub struct Asking {
    #[command(flatten)]
    loading: Loading,
    /// How the prompts are laid out
    #[arg(long, default_value_t, value_parser = one_of(Topology::ALL, Topology::name))]
    topology: Topology,
    /// Questions per sheet [default: all]
    #[arg(long)]
    size: Option<NonZeroUsize>,
    /// What asks for a sheet's answer, with an n in braces for its number
    #[arg(long)]
    pointer: Option<String>,
    /// How options map to tokens
    #[arg(long, default_value_t, value_parser = one_of(Readout::ALL, Readout::name))]
    readout: Readout,
    /// Divides the log-scores
    #[arg(long, default_value_t = 1.0, allow_negative_numbers = true)]
    temperature: f64,
    /// Takes out a liking for some labels or places: none, rotations, rotations-N or content-free
    #[arg(long, default_value_t, value_name = "METHOD")]
    debias: Debias,
    /// Stops the model after N layers, and reads the labels there [default: all]
    #[arg(long, value_name = "N")]
    layer: Option<NonZeroUsize>,
    /// Applies a file from `isolab calibrate`, and adds x_fit and x_verdict to each answer
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, conflicts_with_all = ["temperature", "debias", "layer"])]
    profile: Option<PathBuf>,
}

/// A model and how it is asked, before its weights are read.
pub struct Opened {
    pub checkpoint: Checkpoint,
    pub settings: Settings,
    pub precision: Precision,
    pub device: Device,
    /// The profile's, if there is one.
    pub debias: Debias,
    pub profile: Option<Profile>,
}

/// The same with its weights.
pub struct Loaded {
    pub opened: Opened,
    pub model: Model,
}

impl Asking {
    /// Checks the flags, with no model.
    pub fn settings(&self) -> Result<Settings> {
        let Self { topology, readout, temperature, layer, .. } = *self;
        let sheet = Sheet { size: self.size, pointer: self.pointer.clone() };
        ensure!(
            topology.is_sheet() || sheet == Sheet::default(),
            "--size and --pointer apply to sheets; add --topology sheet or sheet-batch"
        );
        sheet.check()?;
        Distribution::from_log_scores(&[0.0], temperature)?;
        ensure!(
            self.debias != Debias::Prior,
            "the prior is fitted on a run; sweep `debias: prior`, save it with `isolab calibrate`, and give --profile"
        );
        Ok(Settings { topology, sheet, readout, temperature, layer, ..Settings::default() })
    }

    pub fn open(&self, model: &str) -> Result<Opened> {
        let (mut settings, Loading { precision, device, .. }) = (self.settings()?, &self.loading);
        let profile = self.profile.as_deref().map(Profile::read).transpose()?;
        let checkpoint = self.loading.open(model)?;
        if let Some((profile, path)) = profile.as_ref().zip(self.profile.as_ref()) {
            let checked = profile.check(&checkpoint.fingerprint()?, checkpoint.resolve(*precision), &settings);
            checked.with_context(|| path.display().to_string())?;
            profile.configure(&mut settings);
            if let Some(warning) = profile.warning_under(&settings) {
                eprintln!("warning: {warning}");
            }
        }
        let (layer, layers) = (settings.layer.map_or(0, usize::from), checkpoint.layers());
        ensure!(layer <= layers, "there is no layer {layer}; this model has 1 to {layers}");
        let debias = profile.as_ref().map_or(self.debias, Profile::debias);
        settings.topology = debias.topology(settings.topology);
        Ok(Opened { checkpoint, settings, precision: *precision, device: *device, debias, profile })
    }
}

impl Opened {
    /// The tokens that `request` would take, debiasing included. It fails wherever deciding it would.
    pub fn footprint(&self, request: &Request) -> crate::Result<usize> {
        let requests = self.debias.requests(request, self.settings.topology)?;
        requests.iter().map(|request| Ok(self.checkpoint.footprint(request, &self.settings)?.tokens)).sum()
    }

    pub fn load(self) -> Result<Loaded> {
        if let Some(warning) = self.checkpoint.memory_warning(self.precision, self.device) {
            eprintln!("warning: {warning}");
        }
        Ok(Loaded { model: self.checkpoint.load(self.precision, self.device)?, opened: self })
    }
}

impl Loaded {
    pub fn decider<'a>(&'a self, cache: Option<&'a StateCache>) -> Box<dyn Decider + 'a> {
        let Opened { settings, debias, profile, .. } = &self.opened;
        let local = Local::new(&self.model, settings.clone());
        let local = match cache {
            Some(cache) => local.with_cache(cache),
            None => local,
        };
        match profile {
            Some(profile) => Box::new(Profiled::new(local, profile).with_settings(settings)),
            None => Box::new(Debiased::new(local, *debias).under(settings.topology)),
        }
    }
}
