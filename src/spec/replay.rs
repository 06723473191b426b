//! The spec that a JevBench replay amounts to.

use std::path::Path;

use anyhow::Result;
use serde::Deserialize;
use serde_json::json;

use super::{Spec, Sweep};
use crate::dataset::jevbench::Tier;

impl Spec {
    /// Asks `model` the `tiers` in the folder `tasks`, or all tiers, as the one cell of `sweep`
    /// says. It keeps no text.
    pub fn of_replay(
        model: &str,
        sweep: Sweep,
        tiers: &[Tier],
        tasks: Option<&Path>,
    ) -> Result<Self> {
        let tiers = if tiers.is_empty() { Tier::ALL } else { tiers };
        let keys = json!({
            "name": "jevbench",
            "model": model,
            "dataset": {"jevbench": tiers, "tasks": tasks.map(Path::to_string_lossy)},
            "time_cached": false,
            "keep_text": false,
        });
        Ok(Self {
            sweep,
            ..Self::deserialize(keys)?
        })
    }
}
