//! The checks on a spec's debiasing, calibration, layers, probes and profile.

use anyhow::Result;

use super::{Layer, Probe, Source, Spec};

/// Each fold is one more fit of everything.
pub const MAX_FOLDS: usize = 100;

impl Spec {
    pub(super) fn check_remedies(&self, source: &Source) -> Result<()> {
        if !(2..=MAX_FOLDS).contains(&self.folds) {
            return Err(source.error(
                "folds",
                format!("found {}; give 2 to {MAX_FOLDS}", self.folds),
            ));
        }
        if !(self.target_error > 0.0 && self.target_error < 1.0) {
            let why = format!(
                "found {}; give a rate between 0 and 1, such as 0.05",
                self.target_error
            );
            return Err(source.error("target_error", why));
        }
        let (layers, probes) = (&self.sweep.layer, &self.sweep.probe);
        let chooses = probes.iter().any(|&probe| probe != Probe::None)
            && layers.iter().any(|&at| at != Layer::Best);
        if layers.contains(&Layer::Best) && !chooses {
            let why = "best is a probe's choice among the other layers; sweep a probe, and layers \
                       as in [16, last, best]";
            return Err(source.error("sweep.layer", why));
        }
        match self.sweep.moved().find(|axis| axis.is_set_by_profile()) {
            Some(axis) if self.profile.is_some() => Err(source.error(
                &format!("sweep.{}", axis.name()),
                "the profile decides this; take out one of the two",
            )),
            _ => Ok(()),
        }
    }
}
