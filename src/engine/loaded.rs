//! A model in memory: the decoder on its device, with the embedding and the LM head beside it.

use std::sync::atomic::{AtomicU64, Ordering};

use super::Device;
use super::architecture::Architecture;
use super::backend::Opened;
use super::cpu::{self, Cpu};
use super::decoder::Decoder;
use super::frozen::Freezer;
use super::means::Means;
use super::ops::Ops;
use super::plan::{Origin, Plan};
use super::schedule::{self, Output};
use super::tensor::metal::releasing;
use super::tensor::{self, Tensors};
use super::vision::Vision;
use super::weights::Loader;
use crate::{Error, Result};

/// Runs plans, and turns their hidden rows into logits.
pub struct Engine {
    id: u64,
    device: OnDevice,
    /// These two stay on the host in the checkpoint's own type: few of their rows are ever needed.
    embedding: cpu::Matrix,
    untied_head: Option<cpu::Matrix>,
    weight_bytes: usize,
}

enum OnDevice {
    Cpu(Box<Decoder<Cpu>>),
    /// The second is the LM head, for the calls that want the whole vocabulary.
    Tensors(Box<Decoder<Tensors>>, tensor::Matrix),
}

impl Engine {
    pub(super) fn load(weights: Loader, vision: Option<&Vision>, device: Device) -> Result<Self> {
        static LOADED: AtomicU64 = AtomicU64::new(0);
        let precision = weights.precision;
        let embedding = weights.embedding()?;
        let untied_head = weights.untied_head(&embedding)?;
        let device = match Opened::open(device)? {
            Opened::Cpu(kernels) => {
                let ops = Cpu::new(kernels, precision);
                OnDevice::Cpu(Box::new(Decoder::load(ops, &weights, vision)?))
            }
            Opened::Tensors(device) => {
                let ops = Tensors::new(device, precision);
                let head = ops.matrix(untied_head.as_ref().unwrap_or(&embedding).clone())?;
                OnDevice::Tensors(Box::new(Decoder::load(ops, &weights, vision)?), head)
            }
        };
        Ok(Self {
            id: LOADED.fetch_add(1, Ordering::Relaxed),
            device,
            embedding: cpu::Matrix::exact(embedding),
            untied_head: untied_head.map(cpu::Matrix::exact),
            weight_bytes: weights.finish()?,
        })
    }

    /// Runs every pass of `plan`.
    pub fn run(&self, plan: &Plan) -> Result<Output> {
        self.architecture().admit(plan)?;
        self.check_ids(plan.computed().flat_map(|segment| &segment.tokens))?;
        let depth = self.architecture().depth(plan);
        for segment in &plan.segments {
            if segment.frozen().is_some_and(|(frozen, _)| {
                frozen.stored.engine != self.id
                    || frozen.stored.layers <= self.architecture().narrowing_layer(depth)
            }) {
                return Err(Error::Request("a branch that was frozen for another model, or for fewer layers, cannot be used".into()));
            }
            let Origin::Retained(state) = &segment.origin else {
                continue;
            };
            if state.segment.engine != self.id {
                return Err(Error::Request(
                    "a state that another model computed cannot be resumed".into(),
                ));
            }
            if state.segment.depth < depth {
                return Err(Error::Request(
                    "a state that stopped at an earlier layer cannot be resumed".into(),
                ));
            }
        }
        let scale = self.architecture().embedding_scale;
        let embed = |token: u32, out: &mut [f32]| {
            self.embedding.row(token as usize, out);
            out.iter_mut().for_each(|value| *value *= scale);
        };
        match &self.device {
            // An allocator may give each thread a heap of its own. Means are summed on the thread
            // that will freeze them, so that the frozen rows can take over their memory.
            OnDevice::Cpu(decoder) if plan.sums_means() => {
                schedule::run(decoder, plan, self.id, embed)
            }
            // From inside the pool, each of a pass's many parallel steps starts without waking a
            // thread.
            OnDevice::Cpu(decoder) => {
                rayon::scope(|_| schedule::run(decoder, plan, self.id, embed))
            }
            OnDevice::Tensors(decoder, _) => schedule::run(decoder, plan, self.id, embed),
        }
    }

    /// Moves `means` onto the device, and leaves them empty.
    pub fn freezer(&self, means: &Means) -> Result<Freezer> {
        match &self.device {
            OnDevice::Cpu(decoder) => Freezer::new(decoder, self.id, means),
            OnDevice::Tensors(decoder, _) => releasing(|| Freezer::new(decoder, self.id, means)),
        }
    }

    /// The number of layers that `plan` goes through.
    pub(crate) fn depth(&self, plan: &Plan) -> usize {
        self.architecture().depth(plan)
    }

    /// The LM head at `ids` alone.
    pub fn logits(&self, hidden: &[f32], ids: &[u32]) -> Result<Vec<f32>> {
        self.check_ids(ids)?;
        self.check_width(hidden)?;
        let mut row = vec![0.0; self.architecture().hidden];
        let logits = ids.iter().map(|&id| {
            self.head().row(id as usize, &mut row);
            row.iter()
                .zip(hidden)
                .map(|(&w, &x)| f64::from(w) * f64::from(x))
                .sum::<f64>() as f32
        });
        self.finish(logits.collect())
    }

    /// The LM head over the whole vocabulary, for each hidden row.
    pub fn vocabulary_logits(&self, hidden: &[&[f32]]) -> Result<Vec<Vec<f32>>> {
        fn project<O: Ops>(
            decoder: &Decoder<O>,
            head: &O::Matrix,
            hidden: &[&[f32]],
        ) -> Result<Vec<Vec<f32>>> {
            let (ops, width) = (&decoder.ops, decoder.architecture.hidden);
            let rows = ops.upload(hidden.len(), width, |row, out| {
                out.copy_from_slice(hidden[row])
            })?;
            let logits = ops.project(&rows, &[head])?.remove(0);
            ops.download(&logits)
        }
        hidden.iter().try_for_each(|row| self.check_width(row))?;
        let logits = match &self.device {
            OnDevice::Cpu(decoder) => project(decoder, self.head(), hidden)?,
            OnDevice::Tensors(decoder, head) => releasing(|| project(decoder, head, hidden))?,
        };
        logits
            .into_iter()
            .map(|logits| self.finish(logits))
            .collect()
    }

    /// The size of the weights as they were loaded.
    pub fn weight_bytes(&self) -> usize {
        let encoder = match &self.device {
            OnDevice::Cpu(decoder) => decoder.encoder.get().map(|encoder| encoder.weight_bytes),
            OnDevice::Tensors(decoder, _) => {
                decoder.encoder.get().map(|encoder| encoder.weight_bytes)
            }
        };
        self.weight_bytes + encoder.unwrap_or(0)
    }

    /// Reads the weights that pictures need, which is otherwise done for the first of them.
    pub(crate) fn load_encoder(&self) -> Result<()> {
        match &self.device {
            OnDevice::Cpu(decoder) => decoder.encoder().map(drop),
            OnDevice::Tensors(decoder, _) => decoder.encoder().map(drop),
        }
    }

    /// Tells this engine's retained states from another's.
    pub(crate) fn id(&self) -> u64 {
        self.id
    }

    /// A switch for another thread. While it is set, every pass fails at its next layer.
    #[cfg(feature = "harness")]
    pub(crate) fn halt(&self) -> &std::sync::Arc<std::sync::atomic::AtomicBool> {
        match &self.device {
            OnDevice::Cpu(decoder) => &decoder.halt,
            OnDevice::Tensors(decoder, _) => &decoder.halt,
        }
    }

    fn architecture(&self) -> &Architecture {
        match &self.device {
            OnDevice::Cpu(decoder) => &decoder.architecture,
            OnDevice::Tensors(decoder, _) => &decoder.architecture,
        }
    }

    fn head(&self) -> &cpu::Matrix {
        self.untied_head.as_ref().unwrap_or(&self.embedding)
    }

    /// Refuses logits that are not finite, and applies the family's cap.
    fn finish(&self, mut logits: Vec<f32>) -> Result<Vec<f32>> {
        if !logits.iter().all(|logit| logit.is_finite()) {
            return Err(Error::Model(
                "the model gave a logit that is not finite; its weights may be damaged".into(),
            ));
        }
        if let Some(cap) = self.architecture().logit_cap {
            logits
                .iter_mut()
                .for_each(|logit| *logit = cap * (*logit / cap).tanh());
        }
        Ok(logits)
    }

    fn check_width(&self, hidden: &[f32]) -> Result<()> {
        match (hidden.len(), self.architecture().hidden) {
            (found, width) if found == width => Ok(()),
            (found, width) => Err(Error::Request(format!(
                "a hidden row of this model has {width} values, not {found}"
            ))),
        }
    }

    fn check_ids<'a>(&self, ids: impl IntoIterator<Item = &'a u32>) -> Result<()> {
        let vocabulary = self.embedding.rows();
        match ids.into_iter().find(|&&id| id as usize >= vocabulary) {
            Some(id) => Err(Error::Model(format!(
                "token {id} is outside the model's vocabulary of {vocabulary}; use the model's \
                 own tokenizer"
            ))),
            None => Ok(()),
        }
    }
}
