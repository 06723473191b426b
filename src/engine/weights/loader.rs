//! Reads the tensors that an architecture calls for, checked against its sizes.

use std::cell::RefCell;
use std::collections::BTreeMap;

use super::adapter::Adapter;
use super::{LowRank, StoredMatrix, Weights};
use crate::engine::Precision;
use crate::engine::architecture::Architecture;
use crate::{Error, Result};

/// A matrix, with its bias and an adapter's update if it has them.
pub struct LinearWeights {
    pub matrix: StoredMatrix,
    pub bias: Option<Vec<f32>>,
    pub update: Option<LowRank>,
}

impl LinearWeights {
    /// The weights of only some outputs.
    pub fn select_rows(&self, rows: &[usize]) -> Self {
        let select = |matrix: &StoredMatrix| matrix.select_rows(rows.iter().copied());
        Self {
            matrix: select(&self.matrix),
            bias: self
                .bias
                .as_ref()
                .map(|bias| rows.iter().map(|&row| bias[row]).collect()),
            update: self.update.as_ref().map(|update| LowRank {
                down: update.down.clone(),
                up: select(&update.up),
            }),
        }
    }
}

pub struct Loader<'a> {
    weights: &'a Weights,
    adapter: Option<&'a Adapter>,
    pub architecture: &'a Architecture,
    pub precision: Precision,
    /// The size of each tensor that has been handed out.
    loaded: RefCell<BTreeMap<String, usize>>,
}

impl<'a> Loader<'a> {
    pub fn new(
        weights: &'a Weights,
        adapter: Option<&'a Adapter>,
        architecture: &'a Architecture,
        precision: Precision,
    ) -> Self {
        Self {
            weights,
            adapter,
            architecture,
            precision,
            loaded: RefCell::default(),
        }
    }

    pub fn linear(&self, name: &str, rows: usize, columns: usize) -> Result<LinearWeights> {
        Ok(LinearWeights {
            bias: self.bias(name, rows)?,
            ..self.unbiased(name, rows, columns)?
        })
    }

    /// For a place that has no bias in any family.
    pub fn unbiased(&self, name: &str, rows: usize, columns: usize) -> Result<LinearWeights> {
        let matrix = self.read(
            &format!("{name}.weight"),
            rows,
            columns,
            |stored| match self.precision {
                // The decoders widen exactly, so f32 needs no copy of its own.
                Precision::Native | Precision::F32 => stored,
                Precision::Bf16 => stored.into_bf16(),
                Precision::Int8 | Precision::W8a8 => stored.into_int8(),
            },
        )?;
        let update = self
            .adapter
            .map(|adapter| adapter.read(name))
            .transpose()?
            .flatten();
        Ok(LinearWeights {
            matrix,
            bias: None,
            update,
        })
    }

    pub fn norm(&self, name: &str, width: usize) -> Result<Vec<f32>> {
        let offset = if self.is_gguf() {
            0.0
        } else {
            self.architecture.norm_offset
        };
        Ok(self
            .floats(&format!("{name}.weight"), 1, width)?
            .iter()
            .map(|weight| weight + offset)
            .collect())
    }

    /// The values of the tensor whose whole name is `name`.
    pub fn floats(&self, name: &str, rows: usize, columns: usize) -> Result<Vec<f32>> {
        Ok(self.read(name, rows, columns, |same| same)?.to_f32())
    }

    pub fn is_gguf(&self) -> bool {
        self.weights.is_gguf
    }

    fn bias(&self, name: &str, width: usize) -> Result<Option<Vec<f32>>> {
        let name = format!("{name}.bias");
        self.weights
            .tensors
            .contains_key(&name)
            .then(|| self.floats(&name, 1, width))
            .transpose()
    }

    pub fn embedding(&self) -> Result<StoredMatrix> {
        self.token_table("embed_tokens", self.architecture.hidden)
    }

    /// A row of `width` for each token, in its stored type.
    pub fn token_table(&self, name: &str, width: usize) -> Result<StoredMatrix> {
        self.read(
            &format!("{name}.weight"),
            self.vocabulary(),
            width,
            |same| same,
        )
    }

    /// As in transformers, a stored head that differs from the embedding counts even if the two are
    /// said to be tied.
    pub fn untied_head(&self, embedding: &StoredMatrix) -> Result<Option<StoredMatrix>> {
        const NAME: &str = "lm_head.weight";
        if self.architecture.tied && !self.weights.tensors.contains_key(NAME) {
            return Ok(None);
        }
        let head = self.read(NAME, self.vocabulary(), self.architecture.hidden, |same| {
            same
        })?;
        if head == *embedding {
            self.loaded.borrow_mut().insert(NAME.into(), 0);
            return Ok(None);
        }
        Ok(Some(head))
    }

    /// The bytes that were loaded. A tensor that nothing asked for means a model that we would run
    /// wrongly.
    pub fn finish(self) -> Result<usize> {
        let loaded = self.loaded.into_inner();
        match self
            .weights
            .tensors
            .keys()
            .find(|name| !loaded.contains_key(*name))
        {
            Some(name) => Err(Error::Model(format!(
                "the model has the tensor {name:?}, which a {} of {} layers has no place for",
                self.architecture.family,
                self.architecture.layers.len()
            ))),
            None => Ok(loaded.values().sum::<usize>() + self.adapter.map_or(0, Adapter::bytes)),
        }
    }

    fn vocabulary(&self) -> usize {
        self.weights
            .tensors
            .get("embed_tokens.weight")
            .map_or(0, |tensor| tensor.rows)
    }

    fn read(
        &self,
        name: &str,
        rows: usize,
        columns: usize,
        convert: impl Fn(StoredMatrix) -> StoredMatrix,
    ) -> Result<StoredMatrix> {
        let tensor = self
            .weights
            .tensors
            .get(name)
            .ok_or_else(|| Error::Model(format!("the model has no {name:?}")))?;
        if (tensor.rows, tensor.columns) != (rows, columns) {
            return Err(tensor.file.error(format!(
                "{name:?} is {} by {}, but the configuration makes it {rows} by {columns}",
                tensor.rows, tensor.columns
            )));
        }
        let mut stored = tensor.read()?;
        let is_rotated = name.contains(".q_proj.") || name.contains(".k_proj.");
        if let Some(head_size) = self.weights.interleaved_heads.filter(|_| is_rotated) {
            // A bias is reordered as a column.
            stored.rows = if name.ends_with(".bias") {
                columns
            } else {
                rows
            };
            stored.deinterleave_heads(head_size);
            stored.rows = rows;
        }
        let stored = convert(stored);
        self.loaded
            .borrow_mut()
            .insert(name.to_owned(), stored.bytes.len());
        Ok(stored)
    }
}
