//! What the layers of one pass share: its rows, the tables made from them, and the states that come
//! and go.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::ops::{KeysAndValues, Ops};
use super::pass::Pass;
use super::plan::SegmentId;
use super::rope::Rope;
use super::state_store::{Lease, StateKey};
use crate::Result;

/// Which rows of a pass some activations hold.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RowSet {
    Every,
    /// The rows that the plan reads, in the order of its reads.
    Read,
}

/// A segment of this pass that a later pass or plan continues. Each mixer adds its lease.
pub struct KeptSegment {
    pub key: StateKey,
    /// A later segment starts where this one ends. Otherwise only its descendants are continued.
    pub is_continued: bool,
    /// On the states that all of its descendants read.
    pub leases: Vec<Lease>,
    /// On the states that only its children read.
    pub end_leases: Vec<Lease>,
}

impl KeptSegment {
    pub fn new(is_continued: bool) -> Self {
        Self {
            key: StateKey::unique(),
            is_continued,
            leases: Vec::new(),
            end_leases: Vec::new(),
        }
    }
}

pub struct PassContext<'a, O: Ops> {
    pub ops: &'a O,
    pub pass: &'a Pass<'a>,
    /// The rows that the current layer takes.
    pub inputs: RowSet,
    /// The rows that it gives.
    pub outputs: RowSet,
    /// For each segment of the plan, the key of the states that an earlier pass left for it.
    pub earlier: Vec<Option<StateKey>>,
    pub kept: BTreeMap<SegmentId, KeptSegment>,
    /// The keys and values of each layer that later ones borrow from.
    pub lent: BTreeMap<usize, Rc<KeysAndValues<O>>>,
    embedding: &'a Embedding<'a>,
    /// Most layers are alike, so each table is made once.
    angles: Tables<(Rope, RowSet), O::Angles>,
    masks: Tables<(Option<usize>, RowSet), O::Mask>,
    embeddings: Tables<RowSet, O::Activations>,
}

/// Gives a token its first row.
pub struct Embedding<'a> {
    pub width: usize,
    pub write: &'a (dyn Fn(u32, &mut [f32]) + Sync),
}

type Tables<K, T> = Vec<(K, Rc<T>)>;

impl<'a, O: Ops> PassContext<'a, O> {
    pub fn new(
        ops: &'a O,
        pass: &'a Pass<'a>,
        embedding: &'a Embedding<'a>,
        earlier: Vec<Option<StateKey>>,
        kept: BTreeMap<SegmentId, KeptSegment>,
    ) -> Self {
        let (inputs, outputs) = (RowSet::Every, RowSet::Every);
        Self {
            ops,
            pass,
            inputs,
            outputs,
            earlier,
            kept,
            lent: BTreeMap::new(),
            embedding,
            angles: Vec::new(),
            masks: Vec::new(),
            embeddings: Vec::new(),
        }
    }

    /// The rows that the first layer takes.
    pub fn embed(&self) -> Result<O::Activations> {
        self.embedding.of(self.ops, &self.pass.tokens)
    }

    /// The same for the current layer's outputs.
    pub fn embeddings(&mut self) -> Result<Rc<O::Activations>> {
        let (ops, pass, rows) = (self.ops, self.pass, self.outputs);
        find_or_make(&mut self.embeddings, rows, || {
            self.embedding.of(ops, &rows.tokens(pass))
        })
    }

    /// The rows of the current layer's input `x` for which it gives an output, or `None` if that is
    /// all of them.
    pub fn narrow(&self, x: &O::Activations) -> Result<Option<O::Activations>> {
        let narrows = self.inputs != self.outputs;
        narrows
            .then(|| self.ops.select(x, &self.pass.read_rows))
            .transpose()
    }

    /// The angles of `rope` at the positions of `rows`.
    pub fn angles(&mut self, rope: &Rope, rows: RowSet) -> Result<Rc<O::Angles>> {
        let (ops, pass) = (self.ops, self.pass);
        find_or_make(&mut self.angles, (rope.clone(), rows), || {
            let positions: Vec<usize> = rows
                .of(pass)
                .iter()
                .map(|&row| pass.positions[row])
                .collect();
            ops.angles(rope, &positions)
        })
    }

    /// The keys that the current layer's outputs see through `window`.
    pub fn mask(&mut self, window: Option<usize>) -> Result<Rc<O::Mask>> {
        let (ops, pass, rows) = (self.ops, self.pass, self.outputs);
        find_or_make(&mut self.masks, (window, rows), || {
            ops.mask(pass.chunks(&rows.of(pass), O::CHUNK), window)
        })
    }
}

impl Embedding<'_> {
    fn of<O: Ops>(&self, ops: &O, tokens: &[u32]) -> Result<O::Activations> {
        ops.upload(tokens.len(), self.width, |row, out| {
            (self.write)(tokens[row], out)
        })
    }
}

impl RowSet {
    pub fn tokens(self, pass: &Pass) -> Vec<u32> {
        self.of(pass).iter().map(|&row| pass.tokens[row]).collect()
    }

    fn of(self, pass: &Pass) -> Vec<usize> {
        match self {
            Self::Every => (0..pass.tokens.len()).collect(),
            Self::Read => pass.read_rows.clone(),
        }
    }
}

fn find_or_make<K: PartialEq, T>(
    tables: &mut Tables<K, T>,
    key: K,
    make: impl FnOnce() -> Result<T>,
) -> Result<Rc<T>> {
    if let Some((_, table)) = tables.iter().find(|(known, _)| *known == key) {
        return Ok(table.clone());
    }
    let table = Rc::new(make()?);
    tables.push((key, table.clone()));
    Ok(table)
}
