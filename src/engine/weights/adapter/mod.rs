//! A LoRA adapter as PEFT saves it: a low-rank update for some of a model's matrices.
//!
//! An update stays a product of its own. Merged into BF16 or packed weights, much of it would be
//! rounded away.

mod settings;

use std::collections::BTreeMap;

use self::settings::LoraSettings;
use super::safetensors::{header, locate_floats, text_name};
use super::{StoredMatrix, TensorLocation, Weights, is_leftover, is_multiplied};
use crate::engine::architecture::Architecture;
use crate::engine::config::Config;
use crate::hub::{ModelFile, ModelFolder};
use crate::{Error, Result};

pub const CONFIG: &str = "adapter_config.json";
const TENSORS: &str = "adapter_model.safetensors";
/// What PEFT puts before the path of each module.
const PREFIX: &str = "base_model.model.";

#[derive(Clone)]
pub struct Adapter {
    pub folder: ModelFolder,
    pub file: ModelFile,
    /// The text of its configuration.
    pub config: String,
    /// Whether it also updates an encoder of pictures, which is not applied.
    pub updates_vision: bool,
    /// By the name of the matrix, less its `.weight`.
    updates: BTreeMap<String, UpdateLocation>,
}

#[derive(Clone)]
struct UpdateLocation {
    down: TensorLocation,
    up: TensorLocation,
    scale: f32,
}

/// What an adapter adds to a matrix: `up * down`. Both are f32, and `up` has the scale in it.
#[derive(Clone)]
pub struct LowRank {
    pub down: StoredMatrix,
    pub up: StoredMatrix,
}

impl Adapter {
    /// Indexes the adapter in `folder`, and checks that it fits the model that has the tensors
    /// `base`.
    pub fn open(folder: ModelFolder, base: &Weights, architecture: &Architecture) -> Result<Self> {
        let config_file = folder.find(CONFIG)?.ok_or_else(|| {
            Error::Model(format!(
                "{folder} has no {CONFIG}; give the folder in which PEFT saved the adapter"
            ))
        })?;
        let settings = LoraSettings::read(&Config::read(&config_file)?)
            .map_err(|error| config_file.error(error))?;
        let file = folder.find(TENSORS)?.ok_or_else(|| {
            Error::Model(format!(
                "{folder} has no {TENSORS}; save the adapter with safe_serialization=True"
            ))
        })?;

        let (mut updates, mut updates_vision) = (BTreeMap::new(), false);
        for (module, [down, up]) in pairs(&file)? {
            updates_vision |= text_name(&module).is_none();
            // The update of an image encoder, or of a matrix that nothing uses, has no say in the
            // logits of a text.
            let Some(name) = text_name(&module).filter(|name| !is_leftover(name, architecture))
            else {
                continue;
            };
            let (rank, scale) = settings.rank_and_scale(&module);
            let update = UpdateLocation { down, up, scale };
            update
                .check_fits(name, rank, base)
                .map_err(|why| file.error(why))?;
            if updates.insert(name.to_owned(), update).is_some() {
                return Err(file.error(format!("it updates {name:?} twice")));
            }
        }
        if updates.is_empty() {
            return Err(file.error("it updates no matrix of the text model"));
        }
        Ok(Self {
            updates_vision,
            folder,
            file,
            config: config_file.text()?,
            updates,
        })
    }

    /// The update of the matrix called `name`, if it has one.
    pub fn read(&self, name: &str) -> Result<Option<LowRank>> {
        let Some(UpdateLocation { down, up, scale }) = self.updates.get(name) else {
            return Ok(None);
        };
        let scaled: Vec<f32> = up
            .read()?
            .to_f32()
            .iter()
            .map(|value| value * scale)
            .collect();
        Ok(Some(LowRank {
            down: StoredMatrix::from_f32(down.columns, &down.read()?.to_f32()),
            up: StoredMatrix::from_f32(up.columns, &scaled),
        }))
    }

    /// The size of the updates in memory.
    pub fn bytes(&self) -> usize {
        let tensors = self
            .updates
            .values()
            .flat_map(|update| [&update.down, &update.up]);
        tensors
            .map(|tensor| tensor.rows * tensor.columns * size_of::<f32>())
            .sum()
    }
}

/// The model that the adapter in `folder` was trained on, as a path or a hub id with its revision.
pub fn base_model(folder: &ModelFolder) -> Result<String> {
    let file = folder.need(CONFIG)?;
    let config = Config::read(&file)?;
    let Some(name) = config
        .get::<String>("base_model_name_or_path")?
        .filter(|name| !name.is_empty())
    else {
        return Err(file.error(
            "it names no base model; give that as the model, and this folder as the adapter",
        ));
    };
    Ok(match config.get::<String>("revision")? {
        Some(revision) => format!("{name}@{revision}"),
        None => name,
    })
}

impl UpdateLocation {
    fn check_fits(&self, name: &str, rank: usize, base: &Weights) -> Result<(), String> {
        const CURE: &str = "is it an adapter for another model?";
        let weight = format!("{name}.weight");
        let matrix = match base.tensors.get(&weight) {
            Some(matrix) if is_multiplied(&weight, matrix) => matrix,
            None if name != "lm_head" => {
                return Err(format!(
                    "it updates {name:?}, which the model lacks; {CURE}"
                ));
            }
            _ => {
                return Err(format!(
                    "it updates {name:?}, and only the updates of a layer's matrices are applied"
                ));
            }
        };
        let Self { down, up, .. } = self;
        if (up.rows, down.columns) != (matrix.rows, matrix.columns) {
            return Err(format!(
                "its update of {name:?} is {} by {}, and the model's matrix is {} by {}; {CURE}",
                up.rows, down.columns, matrix.rows, matrix.columns
            ));
        }
        match [down.rows, up.columns]
            .into_iter()
            .find(|&found| found != rank)
        {
            Some(found) => Err(format!(
                "its update of {name:?} has the rank {found}, and {CONFIG} says {rank}"
            )),
            None => Ok(()),
        }
    }
}

/// The two factors of each module's update, by the module's path.
fn pairs(file: &ModelFile) -> Result<BTreeMap<String, [TensorLocation; 2]>> {
    let mut factors: BTreeMap<String, [Option<TensorLocation>; 2]> = BTreeMap::new();
    for (name, info) in header(file)? {
        let path = name.strip_prefix(PREFIX).unwrap_or_default();
        let (module, side) = match (
            path.strip_suffix(".lora_A.weight"),
            path.strip_suffix(".lora_B.weight"),
        ) {
            (Some(module), _) => (module, 0),
            (_, Some(module)) => (module, 1),
            _ => {
                return Err(file.error(format!(
                    "it has the tensor {name:?}, which is not applied; {}",
                    settings::MERGE
                )));
            }
        };
        factors.entry(module.to_owned()).or_default()[side] =
            Some(locate_floats(&name, &(file, info))?);
    }
    let whole = |(module, factors): (String, [Option<TensorLocation>; 2])| match factors {
        [Some(down), Some(up)] => Ok((module, [down, up])),
        _ => Err(file.error(format!(
            "it has only one of lora_A and lora_B for {module:?}"
        ))),
    };
    factors.into_iter().map(whole).collect()
}
