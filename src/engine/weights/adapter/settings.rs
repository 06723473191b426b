//! `adapter_config.json`: the rank and the scale of each update, and the settings that are refused.

use fancy_regex::Regex;
use indexmap::IndexMap;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::engine::config::Config;
use crate::{Error, Result};

pub const MERGE: &str =
    "merge the adapter into its model with PEFT's merge_and_unload, and give that model";

/// Keys that are applied here, or that say only how the adapter was trained and which tensors it
/// has. Any other key must be switched off, so that a variant of LoRA that PEFT adds later is
/// refused too.
const HARMLESS: &[&str] = &[
    "alpha_pattern",
    "auto_mapping",
    "base_model_name_or_path",
    "ensure_weight_tying",
    "eva_config",
    "exclude_modules",
    "inference_mode",
    "layers_pattern",
    "layers_to_transform",
    "lora_alpha",
    "lora_dropout",
    "megatron_core",
    "peft_version",
    "qalora_group_size",
    "r",
    "rank_pattern",
    "revision",
    "runtime_config",
    "target_modules",
    "use_rslora",
];

pub struct LoraSettings {
    rank: PerModule<usize>,
    alpha: PerModule<f64>,
    /// Rank-stabilised LoRA divides alpha by the root of the rank.
    stabilised: bool,
}

/// A value, and others for the modules whose paths end in a pattern. The first pattern that matches
/// counts.
struct PerModule<T> {
    usual: T,
    patterns: Vec<(Regex, T)>,
}

impl LoraSettings {
    pub fn read(config: &Config) -> Result<Self> {
        config.need::<String>("peft_type")?;
        let mut settings = config.0.as_object().into_iter().flatten();
        if let Some((key, value)) = settings.find(|(key, value)| !is_applied(key, value)) {
            return Err(Error::Model(format!(
                "{key:?} is {value}, which is not applied; {MERGE}"
            )));
        }
        Ok(Self {
            rank: PerModule::read(config, "r", 8, "rank_pattern")?,
            alpha: PerModule::read(config, "lora_alpha", 8.0, "alpha_pattern")?,
            stabilised: config.get("use_rslora")?.unwrap_or(false),
        })
    }

    pub fn rank_and_scale(&self, module: &str) -> (usize, f32) {
        let rank = self.rank.of(module);
        let divisor = if self.stabilised {
            (rank as f64).sqrt()
        } else {
            rank as f64
        };
        (rank, (self.alpha.of(module) / divisor) as f32)
    }
}

fn is_applied(key: &str, value: &Value) -> bool {
    let is_off = match value {
        Value::Null | Value::Bool(false) => true,
        Value::Array(items) => items.is_empty(),
        Value::Object(keys) => keys.is_empty(),
        _ => false,
    };
    match key {
        "peft_type" => value == "LORA",
        "task_type" => is_off || value == "CAUSAL_LM",
        "bias" => is_off || value == "none",
        // The other ways to start, such as PiSSA, also change the base model's weights.
        "init_lora_weights" => {
            value.is_boolean()
                || ["gaussian", "eva", "orthogonal"]
                    .iter()
                    .any(|way| value == way)
        }
        _ => is_off || HARMLESS.contains(&key),
    }
}

impl<T: Copy + DeserializeOwned> PerModule<T> {
    fn read(config: &Config, key: &str, default: T, patterns_key: &str) -> Result<Self> {
        let mut patterns = Vec::new();
        for (pattern, value) in config
            .get::<IndexMap<String, T>>(patterns_key)?
            .unwrap_or_default()
        {
            let ending = Regex::new(&format!(r"^(.*\.)?({pattern})$")).map_err(|error| {
                Error::Model(format!(
                    "the {patterns_key} {pattern:?} cannot be read: {error}"
                ))
            })?;
            patterns.push((ending, value));
        }
        Ok(Self {
            usual: config.get(key)?.unwrap_or(default),
            patterns,
        })
    }

    fn of(&self, module: &str) -> T {
        let matching = self
            .patterns
            .iter()
            .find(|(ending, _)| ending.is_match(module).is_ok_and(|found| found));
        matching.map_or(self.usual, |&(_, value)| value)
    }
}
