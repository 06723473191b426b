//! The one decoder: a pass through its layers.

use std::cmp::Ordering::{Equal, Greater, Less};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use super::Precision;
use super::architecture::Architecture;
use super::context::PassContext;
use super::layer::Layer;
use super::ops::Ops;
use super::per_layer_input::PerLayerInput;
use super::picture_rows::PictureRows;
use super::projection::Norm;
use super::vision::{Encoder, Vision};
use super::weights::Loader;
use crate::{Error, Result};

pub struct Decoder<O: Ops> {
    pub ops: O,
    pub architecture: Architecture,
    /// While it is set, a pass fails at its next layer.
    pub halt: Arc<AtomicBool>,
    pub layers: Vec<Layer<O>>,
    final_norm: Norm<O>,
    vision: Option<(Vision, Precision)>,
    /// Loaded for the first picture, so that text alone never pays for it.
    pub encoder: OnceLock<Encoder<O>>,
}

impl<O: Ops> Decoder<O> {
    pub fn load(ops: O, weights: &Loader, vision: Option<&Vision>) -> Result<Self> {
        let architecture = weights.architecture.clone();
        let mut inputs = PerLayerInput::load_all(&ops, weights)?.into_iter();
        let layers = (0..architecture.layers.len())
            .map(|index| Layer::load(&ops, weights, index, inputs.next()));
        let layers = layers.collect::<Result<_>>()?;
        let final_norm = Norm::load(&ops, weights, "norm", architecture.hidden)?;
        Ok(Self {
            ops,
            architecture,
            halt: Arc::default(),
            layers,
            final_norm,
            vision: vision.map(|vision| (vision.clone(), weights.precision)),
            encoder: OnceLock::new(),
        })
    }

    pub fn encoder(&self) -> Result<&Encoder<O>> {
        if let Some(encoder) = self.encoder.get() {
            return Ok(encoder);
        }
        let (vision, precision) = self
            .vision
            .as_ref()
            .ok_or_else(|| Error::Model("the model has no vision".into()))?;
        let encoder = Encoder::load(&self.ops, vision, &self.architecture, *precision)?;
        Ok(self.encoder.get_or_init(|| encoder))
    }

    /// Takes the tokens of a pass through `depth` layers, and returns the normed rows that are
    /// read.
    ///
    /// It takes two shortcuts, and neither changes a bit of what is read:
    /// - **Narrowing.** From [`Architecture::narrowing_layer`] on, only the rows that are read are computed.
    /// - **States only.** A pass that has no read stops in that layer, once its states are kept.
    pub fn forward(
        &self,
        depth: usize,
        pictures: &PictureRows,
        context: &mut PassContext<O>,
    ) -> Result<Vec<Vec<f32>>> {
        let narrowing_layer = self.architecture.narrowing_layer(depth);
        let mut x = context.embed(pictures)?;
        for (index, layer) in self.layers[..depth].iter().enumerate() {
            self.check_not_halted()?;
            let (pass, read) = (context.pass, || context.pass.read_rows.clone());
            let (inputs, outputs) = match index.cmp(&narrowing_layer) {
                Less => (pass.fresh_rows(index), pass.live_rows(index)),
                Equal => (pass.fresh_rows(index), read()),
                Greater => (read(), read()),
            };
            x = context.enter(index, inputs, outputs, x)?;
            if index <= narrowing_layer {
                context.average(|means| &mut means.hidden, &x)?;
            }
            if context.outputs.is_empty() {
                layer.keep_states(&x, context)?;
                self.ops.synchronize()?;
                return Ok(Vec::new());
            }
            x = layer.forward(x, context)?;
        }
        self.ops.download(&self.final_norm.apply(&self.ops, &x)?)
    }

    pub fn check_not_halted(&self) -> Result<()> {
        match self.halt.load(Ordering::Relaxed) {
            true => Err(Error::Model("the pass was halted".into())),
            false => Ok(()),
        }
    }
}
