//! The flags that say how a local model is loaded.

use std::fmt::Display;
use std::path::Path;
use std::str::FromStr;

use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::decider::Checkpoint;
use crate::engine::{Device, Precision};

#[derive(clap::Args)]
pub struct Loading {
    /// The hub id or folder whose tokenizer to use, for a GGUF file that does not hold enough of
    /// its own
    #[arg(long, value_name = "MODEL")]
    tokenizer: Option<String>,
    /// How weights are held and multiplied
    #[arg(long, default_value_t, value_parser = one_of(Precision::ALL, Precision::name))]
    pub precision: Precision,
    /// What runs the model
    #[arg(long, default_value_t, value_parser = one_of(Device::ALL, Device::name))]
    pub device: Device,
}

impl Loading {
    pub fn open(&self, model: &str) -> crate::Result<Checkpoint> {
        let checkpoint = Checkpoint::open_with(model, self.tokenizer.as_deref(), Path::new(""))?;
        if let Some(warning) = checkpoint.warning() {
            eprintln!("warning: {model} {warning}");
        }
        Ok(checkpoint)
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
