//! The budgets that `isolab check` holds a run to.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Arm;
use super::values::given;

/// A budget per topology, which covers every cell of that topology.
pub type Gate = IndexMap<Arm, Budget>;

/// What a topology may cost against `independent`. A limit that is left out is not judged.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "limits, as in {flip_rate: 0.05}")]
pub struct Budget {
    /// The highest share of answers that may change.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "f64")]
    pub flip_rate: Option<f64>,
    /// The most that any one probability may move.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "f64")]
    pub max_drift: Option<f64>,
    /// The highest mean Jensen-Shannon divergence, in bits.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "f64")]
    pub js_bits_mean: Option<f64>,
    /// The most accuracy that may be lost, as a share: 0.02 is two points.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "f64")]
    pub accuracy_loss: Option<f64>,
    /// The highest expected calibration error.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "f64")]
    pub ece: Option<f64>,
    /// The least speedup.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "f64")]
    pub speedup: Option<f64>,
}

impl Budget {
    /// The first limit that no run could be held to, and why.
    pub(super) fn fault(&self) -> Option<(&'static str, String)> {
        let shares = [
            ("flip_rate", self.flip_rate),
            ("max_drift", self.max_drift),
            ("js_bits_mean", self.js_bits_mean),
            ("accuracy_loss", self.accuracy_loss),
            ("ece", self.ece),
        ];
        let share = shares.into_iter().find_map(|(key, limit)| {
            let limit = limit.filter(|limit| !(0.0..=1.0).contains(limit))?;
            Some((key, format!("found {limit}; give a number from 0 to 1, such as 0.05 for 5%")))
        });
        let speedup = self.speedup.filter(|least| !(*least > 0.0 && least.is_finite()));
        share.or(speedup.map(|least| ("speedup", format!("found {least}; give a factor above 0"))))
    }
}
