//! What the layers of one pass share: its rows, the tables made from them, and the states that come
//! and go.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::means::Part;
use super::ops::{KeysAndValues, Ops, RowSource};
use super::pass::{Pass, RowSet};
use super::picture_rows::PictureRows;
use super::plan::{Prepared, SegmentId};
use super::rope::Rope;
use super::state_store::{Lease, StateKey};
use crate::Result;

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
    /// The number of the current layer, from 0.
    pub layer: usize,
    /// The rows that it takes.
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
        let (inputs, outputs) = (pass.fresh_rows(0), pass.fresh_rows(0));
        Self {
            ops,
            pass,
            layer: 0,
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
    pub fn embed(&self, pictures: &PictureRows) -> Result<O::Activations> {
        let (rows, tokens, Embedding { width, write }) =
            (&*self.inputs, &self.pass.tokens, self.embedding);
        self.ops.upload(rows.len(), *width, |place, out| {
            match pictures.get(&rows[place]) {
                Some(row) => out.copy_from_slice(row),
                None => write(tokens[rows[place]], out),
            }
        })
    }

    /// The embeddings of the current layer's outputs.
    pub fn embeddings(&mut self) -> Result<Rc<O::Activations>> {
        let (ops, pass, rows) = (self.ops, self.pass, &self.outputs);
        find_or_make(&mut self.embeddings, rows.clone(), || {
            self.embedding.of(ops, &pass.tokens_of(rows))
        })
    }

    /// Moves on to `layer`, which takes `inputs` and gives `outputs`. `x` is what the layer before
    /// gave; the frozen tokens whose window starts here are added to it.
    pub fn enter(
        &mut self,
        layer: usize,
        inputs: RowSet,
        outputs: RowSet,
        x: O::Activations,
    ) -> Result<O::Activations> {
        let given = std::mem::replace(&mut self.outputs, outputs);
        (self.layer, self.inputs) = (layer, inputs);
        if given == self.inputs {
            return Ok(x);
        }
        let source = |row: &usize| match given.binary_search(row) {
            Ok(place) => RowSource::Computed(place),
            Err(_) => RowSource::Host(self.pass.mean_hidden(*row)),
        };
        self.ops
            .join(&x, &Vec::from_iter(self.inputs.iter().map(source)))
    }

    /// Adds the rows of the branches that are being averaged to their means. `x` has the current
    /// layer's inputs.
    pub fn average(&self, part: Part, x: &O::Activations) -> Result<()> {
        let mut downloaded = None;
        for (segment, rows) in self.pass.segments() {
            let Some((Prepared::Averaged(means), first)) = &segment.prepared else {
                continue;
            };
            let all = match &downloaded {
                Some(all) => all,
                None => downloaded.insert(self.ops.download(x)?),
            };
            let start = self.inputs.partition_point(|&row| row < rows.start);
            means.add(self.layer, part, *first, &all[start..][..rows.len()]);
        }
        Ok(())
    }

    /// The rows of the current layer's input `x` for which it gives an output, or `None` if that is
    /// all of them.
    pub fn narrow(&self, x: &O::Activations) -> Result<Option<O::Activations>> {
        if self.inputs == self.outputs {
            return Ok(None);
        }
        let place = |row: &usize| self.inputs.partition_point(|input| input < row);
        let places: Vec<usize> = self.outputs.iter().map(place).collect();
        self.ops.select(x, &places).map(Some)
    }

    /// The angles of `rope` at the positions of `rows`.
    pub fn angles(&mut self, rope: &Rope, rows: RowSet) -> Result<Rc<O::Angles>> {
        let (ops, pass) = (self.ops, self.pass);
        find_or_make(&mut self.angles, (rope.clone(), rows.clone()), || {
            let positions: Vec<usize> = rows.iter().map(|&row| pass.positions[row]).collect();
            ops.angles(rope, &positions)
        })
    }

    /// The keys that the current layer's outputs see through `window`.
    pub fn mask(&mut self, window: Option<usize>) -> Result<Rc<O::Mask>> {
        let (ops, pass, rows) = (self.ops, self.pass, &self.outputs);
        find_or_make(&mut self.masks, (window, rows.clone()), || {
            ops.mask(pass.chunks(rows, O::CHUNK), window)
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
