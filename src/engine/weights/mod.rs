//! A checkpoint's tensors: where each lies, whichever kind of file holds it.

pub mod adapter;
pub mod gguf;
mod gguf_model;
mod gguf_names;
mod gguf_parts;
mod loader;
pub mod safetensors;
mod storage_type;
mod stored;
pub mod unapplied;

use std::collections::BTreeMap;

pub use adapter::LowRank;
pub use gguf_model::read_gguf;
pub use loader::{LinearWeights, Loader};
pub use storage_type::{IQ4_LEVELS, StorageType, iq4_levels, iq4_xs_run};
pub use stored::StoredMatrix;

use super::architecture::{Architecture, MixerSpec};
use crate::Result;
use crate::hub::ModelFile;

/// In one checkpoint. Gemma 3 27B has about 1,250.
const MAX_TENSORS: usize = 1 << 16;
const MAX_FILES: usize = 1 << 10;

/// Tensors under transformers' names, less the leading `model.`. None is in memory yet.
#[derive(Debug, Clone, Default)]
pub struct Weights {
    pub files: Vec<ModelFile>,
    pub tensors: BTreeMap<String, TensorLocation>,
    /// The converter to GGUF works some constants out beforehand, such as the offset of the norm
    /// weights.
    pub is_gguf: bool,
    /// Query and key rows are in llama.cpp's order, in heads of this size.
    pub interleaved_heads: Option<usize>,
}

impl Weights {
    pub fn drop_leftovers(&mut self, architecture: &Architecture) {
        self.tensors
            .retain(|name, _| !is_leftover(name, architecture));
    }
}

/// Published checkpoints carry key and value weights for the layers that borrow theirs.
/// Transformers ignores them too.
fn is_leftover(name: &str, architecture: &Architecture) -> bool {
    let parts: Vec<&str> = name.split('.').collect();
    let [
        "layers",
        number,
        "self_attn",
        "k_proj" | "v_proj" | "k_norm",
        ..,
    ] = parts[..]
    else {
        return false;
    };
    let layer = number
        .parse()
        .ok()
        .and_then(|index: usize| architecture.layers.get(index));
    layer.is_some_and(|layer| matches!(layer.mixer, MixerSpec::BorrowedAttention { .. }))
}

/// Whether a tensor is a matrix that every pass multiplies by, and so follows the precision.
pub fn is_multiplied(name: &str, tensor: &TensorLocation) -> bool {
    tensor.rows > 1
        && !name.starts_with("embed_tokens")
        && !name.starts_with("lm_head")
        && !name.contains(".conv1d.")
}

/// Where one tensor lies in its file.
#[derive(Debug, Clone)]
pub struct TensorLocation {
    pub file: ModelFile,
    pub offset: u64,
    pub format: StorageType,
    /// A vector is one row.
    pub rows: usize,
    pub columns: usize,
    /// MLX keeps each group's scale and bias in two more tensors.
    pub scales_and_biases: Option<Box<[TensorLocation; 2]>>,
}

impl TensorLocation {
    pub fn read(&self) -> Result<StoredMatrix> {
        let &Self {
            format,
            rows,
            columns,
            ..
        } = self;
        let bytes = match self.scales_and_biases.as_deref() {
            None => self.file.read(self.offset, rows * format.bytes(columns))?,
            Some([scales, biases]) => {
                let (scales, biases) = (scales.read()?.to_f32(), biases.read()?.to_f32());
                let codes = self.file.read(self.offset, rows * columns / 4)?;
                let mut bytes = Vec::with_capacity(rows * format.bytes(columns));
                for ((codes, scale), bias) in
                    codes.chunks(format.block().0 / 4).zip(scales).zip(biases)
                {
                    bytes.extend_from_slice(bytemuck::bytes_of(&[scale, bias]));
                    bytes.extend_from_slice(codes);
                }
                bytes
            }
        };
        Ok(StoredMatrix {
            format,
            rows,
            columns,
            bytes,
        })
    }
}
