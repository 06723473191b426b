//! The limits that a budget can set.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::pattern::Pattern;
use super::values::given;
use crate::keyword::keyword;

/// Declares [`Metric`] and [`Budget`], which has a field for each.
macro_rules! limits {
    ($($(#[$doc:meta])* $metric:ident = $key:ident as $name:literal,)+) => {
        keyword! {
            /// What a limit is on.
            pub enum Metric as "budget key" {
                $($(#[$doc])* $metric = $name,)+
            }
        }

        /// Limits on some cells. One that is left out is not judged.
        #[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields, expecting = "limits, as in {flip_rate: 0.05}")]
        pub struct Budget {
            /// It covers only the cells that match this pattern, as in `{wording: terse}`.
            #[serde(rename = "where", default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
            #[schemars(with = "Pattern")]
            pub pattern: Option<Pattern>,
            /// It covers only the question with this id.
            #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
            #[schemars(with = "String")]
            pub question: Option<String>,
            $(
                $(#[$doc])*
                #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
                #[schemars(with = "f64")]
                pub $key: Option<f64>,
            )+
        }

        impl Budget {
            pub fn get(&self, metric: Metric) -> Option<f64> {
                match metric {
                    $(Metric::$metric => self.$key,)+
                }
            }

            pub fn set(&mut self, metric: Metric, value: Option<f64>) {
                match metric {
                    $(Metric::$metric => self.$key = value,)+
                }
            }
        }
    };
}

limits! {
    /// The highest share of answers that may change.
    FlipRate = flip_rate as "flip_rate",
    /// The highest share of the reference's rare answers that may change.
    RareFlipRate = rare_flip_rate as "rare_flip_rate",
    /// The most that any one probability may move.
    MaxDrift = max_drift as "max_drift",
    /// The highest mean Jensen-Shannon divergence, in bits.
    JsBitsMean = js_bits_mean as "js_bits_mean",
    /// The most accuracy that may be lost, as a share: 0.02 is two points.
    AccuracyLoss = accuracy_loss as "accuracy_loss",
    /// The highest expected calibration error.
    Ece = ece as "ece",
    /// The least speedup.
    Speedup = speedup as "speedup",
    /// The least accuracy.
    Accuracy = accuracy as "accuracy",
    /// The least mean F1 of the questions.
    MacroF1 = macro_f1 as "macro_f1",
    /// The least recall: of Yes for yes/no questions, and otherwise the mean over the options.
    Recall = recall as "recall",
    /// The least precision, in the same sense.
    Precision = precision as "precision",
}

impl Metric {
    /// Whether it is 0 where no answer changes.
    pub fn is_drift(self) -> bool {
        [
            Self::FlipRate,
            Self::RareFlipRate,
            Self::MaxDrift,
            Self::JsBitsMean,
            Self::AccuracyLoss,
        ]
        .contains(&self)
    }

    /// Whether it counts right answers, and so can be for one question.
    pub fn is_quality(self) -> bool {
        [Self::Accuracy, Self::MacroF1, Self::Recall, Self::Precision].contains(&self)
    }

    /// Whether it compares a cell with its reference.
    pub fn needs_reference(self) -> bool {
        self.is_drift() || self == Self::Speedup
    }
}

impl Budget {
    pub fn metrics(&self) -> impl Iterator<Item = (Metric, f64)> {
        Metric::ALL
            .iter()
            .filter_map(|&metric| Some((metric, self.get(metric)?)))
    }

    /// The first limit that no run could be held to, and why.
    pub fn fault(&self) -> Option<(Metric, String)> {
        self.metrics().find_map(|(metric, limit)| {
            let why = match metric {
                Metric::Speedup if !(limit > 0.0 && limit.is_finite()) => {
                    format!("found {limit}; give a factor above 0")
                }
                _ if metric != Metric::Speedup && !(0.0..=1.0).contains(&limit) => {
                    format!("found {limit}; give a number from 0 to 1, such as 0.05 for 5%")
                }
                _ if self.question.is_some() && !metric.is_quality() => {
                    "a budget for one question takes accuracy, macro_f1, recall and precision alone"
                        .to_owned()
                }
                _ => return None,
            };
            Some((metric, why))
        })
    }
}
