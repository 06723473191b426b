//! Reads the tensors that an architecture calls for, checked against its sizes.

use std::cell::RefCell;
use std::collections::BTreeMap;

use super::{Stored, Weights};
use crate::engine::Precision;
use crate::engine::architecture::Architecture;
use crate::{Error, Result};

pub struct Loader<'a> {
    weights: &'a Weights,
    shape: &'a Architecture,
    precision: Precision,
    /// The size of each tensor that has been handed out.
    loaded: RefCell<BTreeMap<String, usize>>,
}

impl<'a> Loader<'a> {
    pub fn new(weights: &'a Weights, shape: &'a Architecture, precision: Precision) -> Self {
        Self { weights, shape, precision, loaded: RefCell::default() }
    }

    pub fn matrix(&self, name: &str, rows: usize, columns: usize) -> Result<Stored> {
        self.read(&format!("{name}.weight"), rows, columns, |stored| match self.precision {
            // The decoders widen exactly, so f32 needs no copy of its own.
            Precision::Native | Precision::F32 => stored,
            Precision::Bf16 => stored.into_bf16(),
            Precision::Int8 => stored.into_int8(),
        })
    }

    pub fn norm(&self, name: &str, width: usize) -> Result<Vec<f32>> {
        let offset = if self.weights.whole_norms { 0.0 } else { self.shape.norm_offset };
        Ok(self.read(&format!("{name}.weight"), 1, width, |same| same)?.to_f32().iter().map(|w| w + offset).collect())
    }

    pub fn bias(&self, name: &str, width: usize) -> Result<Option<Vec<f32>>> {
        let name = format!("{name}.bias");
        self.weights
            .tensors
            .contains_key(&name)
            .then(|| Ok(self.read(&name, 1, width, |same| same)?.to_f32()))
            .transpose()
    }

    pub fn embedding(&self) -> Result<Stored> {
        self.read("embed_tokens.weight", self.vocabulary(), self.shape.hidden, |same| same)
    }

    /// As in transformers, a stored head that differs from the embedding counts even if the two are said to be tied.
    pub fn untied_head(&self, embedding: &Stored) -> Result<Option<Stored>> {
        const NAME: &str = "lm_head.weight";
        if self.shape.tied && !self.weights.tensors.contains_key(NAME) {
            return Ok(None);
        }
        let head = self.read(NAME, self.vocabulary(), self.shape.hidden, |same| same)?;
        if head == *embedding {
            self.loaded.borrow_mut().insert(NAME.into(), 0);
            return Ok(None);
        }
        Ok(Some(head))
    }

    /// The bytes that were loaded. A tensor that nothing asked for means a model that we would run wrongly.
    pub fn finish(self) -> Result<usize> {
        let loaded = self.loaded.into_inner();
        match self.weights.tensors.keys().find(|name| !loaded.contains_key(*name)) {
            Some(name) => Err(Error::Model(format!(
                "the model has the tensor {name:?}, which a {} of {} layers has no place for",
                self.shape.family, self.shape.layers
            ))),
            None => Ok(loaded.values().sum()),
        }
    }

    fn vocabulary(&self) -> usize {
        self.weights.tensors.get("embed_tokens.weight").map_or(0, |entry| entry.rows)
    }

    fn read(&self, name: &str, rows: usize, columns: usize, convert: impl Fn(Stored) -> Stored) -> Result<Stored> {
        let entry = self.weights.tensors.get(name).ok_or_else(|| Error::Model(format!("the model has no {name:?}")))?;
        if (entry.rows, entry.columns) != (rows, columns) {
            return Err(entry.file.error(format!(
                "{name:?} is {} by {}, but the configuration makes it {rows} by {columns}",
                entry.rows, entry.columns
            )));
        }
        let mut stored = entry.read()?;
        if self.weights.interleaved_heads && (name.contains(".q_proj.") || name.contains(".k_proj.")) {
            // A bias is reordered as a column.
            stored.rows = if name.ends_with(".bias") { columns } else { rows };
            stored.deinterleave_heads(self.shape.head_size);
            stored.rows = rows;
        }
        let stored = convert(stored);
        self.loaded.borrow_mut().insert(name.to_owned(), stored.bytes.len());
        Ok(stored)
    }
}
