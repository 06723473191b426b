//! A checkpoint's tensors: where each lies, whichever kind of file holds it.

mod format;
pub mod gguf;
mod gguf_model;
mod loader;
pub mod safetensors;
mod stored;
pub mod untaken;

use std::collections::BTreeMap;

pub use format::Format;
pub use gguf_model::read_gguf;
pub use loader::Loader;
pub use stored::Stored;

use super::source::Blob;
use crate::Result;

/// In one checkpoint. Gemma 3 27B has about 1,250.
const MAX_TENSORS: usize = 1 << 16;

/// Tensors under transformers' names, less the leading `model.`. None is in memory yet.
#[derive(Debug, Default)]
pub struct Weights {
    pub files: Vec<Blob>,
    pub tensors: BTreeMap<String, Entry>,
    /// The norm weights have their offset added already.
    pub whole_norms: bool,
    /// Query and key rows are in llama.cpp's order.
    pub interleaved_heads: bool,
}

#[derive(Debug, Clone)]
pub struct Entry {
    pub file: Blob,
    pub offset: u64,
    pub format: Format,
    /// A vector is one row.
    pub rows: usize,
    pub columns: usize,
    /// MLX keeps each group's scale and bias in two more tensors.
    pub scales_and_biases: Option<Box<[Entry; 2]>>,
}

impl Entry {
    pub fn read(&self) -> Result<Stored> {
        let &Self { format, rows, columns, .. } = self;
        let bytes = match self.scales_and_biases.as_deref() {
            None => self.file.read(self.offset, rows * format.bytes(columns))?,
            Some([scales, biases]) => {
                let (scales, biases) = (scales.read()?.to_f32(), biases.read()?.to_f32());
                let codes = self.file.read(self.offset, rows * columns / 4)?;
                let mut bytes = Vec::with_capacity(rows * format.bytes(columns));
                for ((codes, scale), bias) in codes.chunks(format.block().0 / 4).zip(scales).zip(biases) {
                    bytes.extend_from_slice(bytemuck::bytes_of(&[scale, bias]));
                    bytes.extend_from_slice(codes);
                }
                bytes
            }
        };
        Ok(Stored { format, rows, columns, bytes })
    }
}
