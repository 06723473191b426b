//! Safetensors checkpoints: single or sharded, multimodal, and MLX's two-bit kind.

use std::collections::{BTreeMap, BTreeSet};

use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};

use super::{MAX_FILES, MAX_TENSORS, StorageType, TensorLocation, Weights};
use crate::engine::config::Config;
use crate::hub::{ModelFile, ModelFolder};
use crate::{Error, Result};

/// A tensor takes about 130 bytes of a header.
const MAX_HEADER: u64 = 16 << 20;
const SINGLE: &str = "model.safetensors";
const INDEX: &str = "model.safetensors.index.json";
/// Parts of a checkpoint that have no say in a text's next token: encoders of other media, a value
/// head from training, and layers that predict further tokens.
const BYSTANDERS: &[&str] = &[
    "vision_tower.",
    "vision_model.",
    "connector.",
    "visual.",
    "audio_tower.",
    "embed_vision.",
    "embed_audio.",
    "multi_modal_projector.",
    "v_head.",
    "mtp.",
];
/// How the name of a tensor can end.
const ENDINGS: &[&str] = &[".weight", ".bias", ".A_log", ".dt_bias", ".layer_scalar"];

/// Indexes the text model's tensors in `folder`.
pub fn read_safetensors(folder: &ModelFolder, config: &Config) -> Result<Weights> {
    let index = read_index(folder)?;
    let names = if index.is_empty() {
        [SINGLE].into()
    } else {
        BTreeSet::from_iter(index.values().map(String::as_str))
    };
    if names.len() > MAX_FILES {
        return Err(folder.need(INDEX)?.error(format!(
            "it names {} files, over the limit of {MAX_FILES}",
            names.len()
        )));
    }
    let files = names
        .iter()
        .map(|name| folder.need(name))
        .collect::<Result<Vec<_>>>()?;

    let (mut found, mut count) = (BTreeMap::new(), 0);
    for (&shard, file) in names.iter().zip(&files) {
        let tensors = header(file)?;
        count += tensors.len();
        if count > MAX_TENSORS {
            return Err(file.error(format!(
                "it makes {count} tensors, over the limit of {MAX_TENSORS}"
            )));
        }
        for (stored_name, info) in tensors {
            // A shard that was reused may hold an old copy of what the index has elsewhere.
            let is_stale = index.get(&stored_name).is_some_and(|home| home != shard);
            let Some(name) = text_name(&stored_name).filter(|_| !is_stale) else {
                continue;
            };
            if found.insert(name.to_owned(), (file, info)).is_some() {
                return Err(file.error(format!(
                    "the model has {name:?} twice; save it again into an empty folder"
                )));
            }
        }
    }
    let locate = |name: &str| match name
        .strip_suffix(".weight")
        .map(|stem| ["scales", "biases"].map(|part| format!("{stem}.{part}")))
    {
        Some([scales, biases]) if found.contains_key(&scales) && found.contains_key(&biases) => {
            let groups = [
                locate_floats(&scales, &found[&scales])?,
                locate_floats(&biases, &found[&biases])?,
            ];
            locate_mlx(name, &found[name], groups, config)
        }
        _ => locate_floats(name, &found[name]),
    };
    let is_mlx_part = |name: &str| {
        let stem = name
            .strip_suffix(".scales")
            .or(name.strip_suffix(".biases"));
        stem.is_some_and(|stem| {
            ["weight", "scales", "biases"]
                .iter()
                .all(|part| found.contains_key(&format!("{stem}.{part}")))
        })
    };
    let mut tensors = BTreeMap::new();
    for (name, (file, _)) in found.iter().filter(|(name, _)| !is_mlx_part(name)) {
        if !ENDINGS.iter().any(|ending| name.ends_with(ending)) {
            return Err(file.error(format!(
                "it has the tensor {name:?}, which no supported model has a place for"
            )));
        }
        tensors.insert(name.clone(), locate(name)?);
    }
    Ok(Weights {
        files,
        tensors,
        ..Weights::default()
    })
}

/// The shard of each tensor. It is empty for a checkpoint in one file, which goes first, as in
/// transformers.
fn read_index(folder: &ModelFolder) -> Result<BTreeMap<String, String>> {
    if folder.find(SINGLE)?.is_some() {
        return Ok(BTreeMap::new());
    }
    let missing = || {
        Error::Model(format!(
            "{folder} has no {SINGLE}; give a safetensors model or a .gguf file"
        ))
    };
    Config::read(&folder.find(INDEX)?.ok_or_else(missing)?)?.need("weight_map")
}

/// Each tensor of a file, with offsets from the file's start.
pub fn header(file: &ModelFile) -> Result<Vec<(String, TensorInfo)>> {
    let length = u64::from_le_bytes(bytemuck::pod_read_unaligned(&file.read(0, 8)?));
    if length > MAX_HEADER {
        return Err(file.error(format!(
            "this is not a safetensors file, or its header is over the limit of {} MiB; if it is \
             a Git LFS pointer, run `git lfs pull`",
            MAX_HEADER >> 20
        )));
    }
    let metadata: Metadata = serde_json::from_slice(&file.read(8, length as usize)?)
        .map_err(|error| file.error(error))?;
    let start = 8 + length as usize;
    file.require(start.saturating_add(metadata.data_len()) as u64)?;
    let placed = |(name, info): (String, &TensorInfo)| {
        (
            name,
            TensorInfo {
                data_offsets: (start + info.data_offsets.0, start + info.data_offsets.1),
                ..info.clone()
            },
        )
    };
    Ok(metadata.tensors().into_iter().map(placed).collect())
}

/// The name within the text model, under any of the prefixes that transformers has used.
pub fn text_name(name: &str) -> Option<&str> {
    let prefixes = ["model.", "language_model.", "text_model.", "model."];
    let name = prefixes.iter().fold(name, |name, prefix| {
        name.strip_prefix(prefix).unwrap_or(name)
    });
    // Older checkpoints store the rope's frequencies, which transformers computes anew.
    let is_ignored = name.ends_with("rotary_emb.inv_freq")
        || BYSTANDERS.iter().any(|part| name.starts_with(part));
    (!is_ignored).then_some(name)
}

pub fn locate_floats(
    name: &str,
    (file, info): &(&ModelFile, TensorInfo),
) -> Result<TensorLocation> {
    let format = match info.dtype {
        Dtype::F32 => StorageType::F32,
        Dtype::F16 => StorageType::F16,
        Dtype::BF16 => StorageType::BF16,
        other => {
            return Err(file.error(format!(
                "{name:?} has the type {other:?}; F32, F16 and BF16 are supported"
            )));
        }
    };
    let (rows, columns) = match info.shape[..] {
        [columns] if columns > 0 => (1, columns),
        // The second is a convolution of each feature apart.
        [rows, columns] | [rows, 1, columns] if rows * columns > 0 => (rows, columns),
        // A convolution over patches, each of which is one input.
        [rows, 3, height, width] if rows * height * width > 0 => (rows, 3 * height * width),
        _ => {
            return Err(file.error(format!(
                "{name:?} has the shape {:?}, which is no matrix",
                info.shape
            )));
        }
    };
    Ok(TensorLocation {
        file: (*file).clone(),
        offset: info.data_offsets.0 as u64,
        format,
        rows,
        columns,
        scales_and_biases: None,
    })
}

fn locate_mlx(
    name: &str,
    (file, info): &(&ModelFile, TensorInfo),
    groups: [TensorLocation; 2],
    config: &Config,
) -> Result<TensorLocation> {
    let quantization = config.child("quantization");
    let (bits, group): (usize, usize) =
        (quantization.need("bits")?, quantization.need("group_size")?);
    if bits != 2 || ![32, 64, 128].contains(&group) {
        let cure = "2 bits in groups of 32, 64 or 128 are supported; otherwise use a GGUF file";
        return Err(file.error(format!(
            "{name:?} is MLX {bits}-bit in groups of {group}; {cure}"
        )));
    }
    let (rows, columns) = (groups[0].rows, groups[0].columns * group);
    if info.dtype != Dtype::U32
        || info.shape != [rows, columns / 16]
        || (groups[1].rows, groups[1].columns * group) != (rows, columns)
    {
        return Err(file.error(format!(
            "{name:?} does not hold two bits for each weight that its scales cover"
        )));
    }
    let (file, offset) = ((*file).clone(), info.data_offsets.0 as u64);
    Ok(TensorLocation {
        file,
        offset,
        format: StorageType::Affine2(group),
        rows,
        columns,
        scales_and_biases: Some(groups.into()),
    })
}
