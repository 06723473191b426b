//! The remedies, as users name them.

use std::fmt;
use std::num::NonZeroUsize;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Error;
use crate::error::unknown;
use crate::keyword::keyword;

/// How a model's liking for some labels or places is taken out.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(try_from = "Value", into = "String")]
#[non_exhaustive]
pub enum Debias {
    /// It is left in.
    #[default]
    None,
    /// Log-probabilities are averaged over this many rotations of the options, or over all of them.
    Rotations(Option<NonZeroUsize>),
    /// Probabilities are divided by their mean on the training states.
    Prior,
    /// Probabilities are divided by those for a state with no content.
    ContentFree,
}

impl FromStr for Debias {
    type Err = Error;

    fn from_str(word: &str) -> Result<Self, Error> {
        let count = word
            .strip_prefix("rotations-")
            .and_then(|count| count.parse().ok());
        match word {
            "none" => Ok(Self::None),
            "prior" => Ok(Self::Prior),
            "content-free" => Ok(Self::ContentFree),
            _ if word == "rotations" || count.is_some() => Ok(Self::Rotations(count)),
            _ => Err(Error::Request(unknown(
                "debias",
                word,
                ["none", "rotations", "rotations-N", "prior", "content-free"],
            ))),
        }
    }
}

impl TryFrom<Value> for Debias {
    type Error = Error;

    fn try_from(value: Value) -> Result<Self, Error> {
        match &value {
            Value::String(word) => word.parse(),
            Value::Object(keys) if keys.len() == 1 && keys.contains_key("rotations") => {
                format!("rotations-{}", keys["rotations"]).parse()
            }
            _ => value.to_string().parse(),
        }
    }
}

impl fmt::Display for Debias {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::None => f.pad("none"),
            Self::Rotations(None) => f.pad("rotations"),
            Self::Rotations(Some(count)) => f.pad(&format!("rotations-{count}")),
            Self::Prior => f.pad("prior"),
            Self::ContentFree => f.pad("content-free"),
        }
    }
}

impl From<Debias> for String {
    fn from(debias: Debias) -> Self {
        debias.to_string()
    }
}

keyword! {
    /// What is fitted to labelled answers, so that a probability means what it says.
    #[derive(Default)]
    pub enum Calibration as "calibration" {
        /// Nothing.
        #[default]
        None = "none",
        /// One number that divides the log-scores.
        Temperature = "temperature",
        /// A scale and a shift for each option.
        Vector = "vector",
        /// A rising map of the probabilities.
        Isotonic = "isotonic",
        /// A slope and a bias for each question, shrunk towards those that all its like share.
        Platt = "platt",
    }
}

keyword! {
    /// A head that is trained on the hidden row, in place of the model's own.
    #[derive(Default)]
    pub enum Probe as "probe" {
        /// The model's own head.
        #[default]
        None = "none",
        /// Ridge regression.
        Ridge = "ridge",
        /// Linear discriminant analysis with a shrunk covariance.
        Lda = "lda",
    }
}
