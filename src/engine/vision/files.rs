//! Reads a model's vision from its safetensors checkpoint, or from llama.cpp's `mmproj` file.

use std::collections::BTreeMap;
use std::sync::Arc;

use fast_image_resize::FilterType;
use serde_json::json;

use super::gemma3::Gemma3;
use super::smolvlm::SmolVlm;
use super::{Front, TowerSpec, Vision};
use crate::engine::config::Config;
use crate::engine::weights::gguf::Gguf;
use crate::engine::weights::safetensors::{header, locate_floats};
use crate::engine::weights::{TensorLocation, Weights};
use crate::hash::sha256;
use crate::hub::{ModelFile, ModelFolder, hash_files};
use crate::{Error, Result};

const MAX_LAYERS: usize = 1 << 8;
const MAX_WIDTH: usize = 1 << 16;
/// Along one side of a tile. Gemma 3 has 64.
const MAX_PATCHES: usize = 128;

impl Vision {
    /// None for a checkpoint whose vision is not one of those that are built.
    pub(in crate::engine) fn of_checkpoint(
        folder: &ModelFolder,
        config: &Config,
        files: &[ModelFile],
    ) -> Result<Option<Self>> {
        let family: String = config.need("model_type")?;
        if !["idefics3", "smolvlm", "gemma3"].contains(&family.as_str()) {
            return Ok(None);
        }
        let settings = folder
            .find("preprocessor_config.json")?
            .map(|file| Config::read(&file))
            .transpose()?;
        let settings = match settings {
            Some(settings) => settings,
            None => Config::read(&folder.need("processor_config.json")?)?.child("image_processor"),
        };
        let mut tensors = BTreeMap::new();
        for file in files {
            for (name, info) in header(file)? {
                if let Some(name) = own_name(&name) {
                    tensors.insert(name.to_owned(), locate_floats(name, &(file, info))?);
                }
            }
        }
        let weights = Weights {
            tensors,
            ..Weights::default()
        };
        Self::new(&family, config, &settings, weights).map(Some)
    }

    /// Restates the file in transformers' terms.
    pub(in crate::engine) fn of_mmproj(file: &ModelFile) -> Result<Self> {
        let gguf = Gguf::open(file)?;
        let key = |name: &str| &gguf.metadata.0[format!("clip.vision.{name}")];
        let kind = gguf.metadata.0["clip.projector_type"]
            .as_str()
            .or(key("projector_type").as_str());
        let family = kind.ok_or_else(|| file.error("this is no mmproj file"))?;
        let block = key("projector.scale_factor").as_u64().unwrap_or(4);
        let side = key("image_size")
            .as_u64()
            .unwrap_or(0)
            .checked_div(key("patch_size").as_u64().unwrap_or(0));
        let config = Config(json!({
            "scale_factor": block,
            "mm_tokens_per_image": side.and_then(|side| side.checked_div(block)?.checked_pow(2)),
            "vision_config": {
                "num_hidden_layers": key("block_count"),
                "hidden_size": key("embedding_length"),
                "intermediate_size": key("feed_forward_length"),
                "num_attention_heads": key("attention.head_count"),
                "layer_norm_eps": key("attention.layer_norm_epsilon"),
                "image_size": key("image_size"),
                "patch_size": key("patch_size"),
            },
        }));
        let settings = Config(json!({
            "image_mean": key("image_mean"),
            "image_std": key("image_std"),
            "size": {"longest_edge": key("preproc_image_size")},
        }));
        let width = key("embedding_length").as_u64().unwrap_or(0) as usize;
        let weights = Weights {
            files: vec![file.clone()],
            tensors: renamed(gguf.locations()?, width),
            is_gguf: true,
            interleaved_heads: None,
        };
        Self::new(family, &config, &settings, weights)
    }

    fn new(family: &str, config: &Config, settings: &Config, weights: Weights) -> Result<Self> {
        check_is_plain(settings)?;
        let vision = config.child("vision_config");
        let filter = |usual| match settings.get("resample")?.unwrap_or(usual) {
            1 => Ok(FilterType::Lanczos3),
            2 => Ok(FilterType::Bilinear),
            3 => Ok(FilterType::CatmullRom),
            other => Err(Error::Model(format!(
                "the resampling filter {other} is not supported"
            ))),
        };
        let (tower, front): (_, Arc<dyn Front>) = match family {
            "gemma3" => {
                let defaults = json!({
                    "hidden_size": 768, "intermediate_size": 3072, "num_attention_heads": 12, "patch_size": 16,
                });
                let tokens = config
                    .or(&json!({"mm_tokens_per_image": 256}))
                    .size("mm_tokens_per_image", MAX_WIDTH)?;
                let tower = TowerSpec::new(&vision.or(&defaults), |side| side / tokens.isqrt())?;
                let front = Gemma3 {
                    tile: tower.tile as u32,
                    filter: filter(2)?,
                };
                (tower, Arc::new(front))
            }
            "idefics3" | "smolvlm" => {
                let defaults = json!({
                    "hidden_size": 1152, "intermediate_size": 3072, "num_attention_heads": 16, "patch_size": 32,
                });
                let block = config.get("scale_factor")?.unwrap_or(2);
                let tower = TowerSpec::new(&vision.or(&defaults), |_| block)?;
                // Older mmproj files do not say. Every published size is four tiles.
                let size = settings
                    .child("size")
                    .or(&json!({"longest_edge": 4 * tower.tile}));
                let front = SmolVlm {
                    tile: tower.tile as u32,
                    longest: size.size("longest_edge", Self::MAX_SIZE as usize)? as u32,
                    splits: settings.get("do_image_splitting")?.unwrap_or(true),
                    filter: filter(1)?,
                };
                (tower, Arc::new(front))
            }
            other => {
                return Err(Error::Model(format!(
                    "the vision of {other:?} is not supported; that of SmolVLM and of Gemma 3 is"
                )));
            }
        };
        Ok(Self {
            front,
            tower,
            mean: settings.get("image_mean")?.unwrap_or([0.5; 3]),
            deviation: settings.get("image_std")?.unwrap_or([0.5; 3]),
            weights,
            settings: settings.0.to_string(),
        })
    }

    /// The SHA-256 of what decides a picture's rows and is not among the model's other files.
    #[cfg_attr(not(feature = "harness"), allow(dead_code, reason = "only a run asks"))]
    pub fn sha256(&self) -> Result<String> {
        Ok(sha256(hash_files(&self.weights.files)? + &self.settings))
    }

    /// Refuses the encoder of a model with another width.
    pub(in crate::engine) fn check_fits(&self, hidden: usize) -> Result<()> {
        let output = |(name, tensor): (&String, &TensorLocation)| match name.as_str() {
            "connector.modality_projection.proj.weight" => Some(tensor.rows),
            "multi_modal_projector.mm_input_projection_weight" => Some(tensor.columns),
            _ => None,
        };
        match self.weights.tensors.iter().find_map(output) {
            Some(width) if width == hidden => Ok(()),
            Some(width) => Err(Error::Model(format!(
                "the encoder gives rows of {width} and the model takes {hidden}, so it is another model's"
            ))),
            None => Err(Error::Model(
                "the weights of the encoder are missing".into(),
            )),
        }
    }
}

impl TowerSpec {
    /// `block` is given the patches along one side of a tile.
    fn new(config: &Config, block: impl Fn(usize) -> usize) -> Result<Self> {
        let config = config.or(&json!({
            "num_hidden_layers": 12, "image_size": 224, "layer_norm_eps": 1e-6, "hidden_act": "gelu_pytorch_tanh",
        }));
        let tile = config.size("image_size", Vision::MAX_SIZE as usize)?;
        let patch = config.size("patch_size", tile)?;
        let spec = Self {
            layers: config.size("num_hidden_layers", MAX_LAYERS)?,
            width: config.size("hidden_size", MAX_WIDTH)?,
            intermediate: config.size("intermediate_size", MAX_WIDTH)?,
            heads: config.size("num_attention_heads", MAX_WIDTH)?,
            epsilon: config.need("layer_norm_eps")?,
            tile,
            patch,
            block: block(tile / patch),
        };
        let divides =
            spec.width.is_multiple_of(spec.heads) && spec.side().is_multiple_of(spec.block);
        if !divides || spec.side() > MAX_PATCHES || config.0["hidden_act"] != "gelu_pytorch_tanh" {
            return Err(Error::Model(format!(
                "an encoder of this kind is not supported: {spec:?}"
            )));
        }
        Ok(spec)
    }
}

/// Refuses a step of the preparation that is switched otherwise than in the published models.
fn check_is_plain(settings: &Config) -> Result<()> {
    let usual = [
        ("do_resize", true),
        ("do_rescale", true),
        ("do_normalize", true),
        ("do_pan_and_scan", false),
    ];
    match usual.iter().find(|(key, usual)| settings.0[key] == !usual) {
        Some((key, usual)) => Err(Error::Model(format!(
            "{key} is {}, which is not supported",
            !usual
        ))),
        None => Ok(()),
    }
}

/// The name within the encoder, under any of the prefixes that transformers has used.
fn own_name(name: &str) -> Option<&str> {
    let name = name.strip_prefix("model.").unwrap_or(name);
    if name.starts_with("connector.") || name.starts_with("multi_modal_projector.") {
        return Some(name);
    }
    let in_tower = name.strip_prefix("vision_tower.");
    let name = in_tower
        .unwrap_or(name)
        .strip_prefix("vision_model.")
        .or(in_tower)?;
    // SigLIP's pooling head has no part in a language model.
    (!name.starts_with("head.")).then_some(name)
}

/// The tensors of an `mmproj` file under transformers' names. `width` is the tower's.
fn renamed(
    tensors: BTreeMap<String, TensorLocation>,
    width: usize,
) -> BTreeMap<String, TensorLocation> {
    // Older files have these two the other way round.
    let down = tensors.get("v.blk.0.ffn_down.weight");
    let [up, down] = match down.is_some_and(|down| down.rows != width) {
        true => ["mlp.fc2", "mlp.fc1"],
        false => ["mlp.fc1", "mlp.fc2"],
    };
    let names = [
        ("v.patch_embd", "embeddings.patch_embedding"),
        ("v.position_embd", "embeddings.position_embedding"),
        ("v.post_ln", "post_layernorm"),
        ("v.blk", "encoder.layers"),
        ("ln1", "layer_norm1"),
        ("ln2", "layer_norm2"),
        ("attn_q", "self_attn.q_proj"),
        ("attn_k", "self_attn.k_proj"),
        ("attn_v", "self_attn.v_proj"),
        ("attn_out", "self_attn.out_proj"),
        ("ffn_up", up),
        ("ffn_down", down),
        ("mm.model.fc", "connector.modality_projection.proj"),
        ("mm.soft_emb_norm", "multi_modal_projector.mm_soft_emb_norm"),
        (
            "mm.input_projection.weight",
            "multi_modal_projector.mm_input_projection_weight",
        ),
    ];
    let rename = |name: String| {
        names
            .iter()
            .fold(name, |name, (theirs, ours)| name.replace(theirs, ours))
    };
    tensors
        .into_iter()
        .map(|(name, tensor)| (rename(name), tensor))
        .collect()
}
