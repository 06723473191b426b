//! The flags that say how a local model is loaded.

use std::path::Path;

use crate::ask::one_of;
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
