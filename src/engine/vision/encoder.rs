//! A model's vision in memory, from a picture's file to the rows that the decoder takes.

use std::num::NonZeroU32;

use image::RgbImage;

use super::tower::{LayerNorm, TowerLayer};
use super::{TowerSpec, Vision};
use crate::Result;
use crate::decision::Picture;
use crate::engine::Precision;
use crate::engine::architecture::Architecture;
use crate::engine::decoder::Decoder;
use crate::engine::ops::Ops;
use crate::engine::pass::Chunk;
use crate::engine::projection::{Norm, Projection, norm_if_any};
use crate::engine::weights::Loader;

pub struct Encoder<O: Ops> {
    vision: Vision,
    patches: Projection<O>,
    /// A row for each patch.
    positions: Vec<f32>,
    layers: Vec<TowerLayer<O>>,
    final_norm: LayerNorm<O>,
    merged_norm: Option<Norm<O>>,
    connector: Projection<O>,
    pub weight_bytes: usize,
}

impl<O: Ops> Encoder<O> {
    pub fn load(
        ops: &O,
        vision: &Vision,
        decoder: &Architecture,
        precision: Precision,
    ) -> Result<Self> {
        let (weights, spec) = (
            Loader::new(&vision.weights, None, decoder, precision),
            &vision.tower,
        );
        let patches = weights.linear(
            "embeddings.patch_embedding",
            spec.width,
            3 * spec.patch.pow(2),
        )?;
        let layers = (0..spec.layers).map(|index| TowerLayer::load(ops, &weights, index, spec));
        let (norm, connector) = vision.front.connector(&weights, spec)?;
        Ok(Self {
            vision: vision.clone(),
            patches: Projection::new(ops, patches)?,
            positions: weights.floats(
                "embeddings.position_embedding.weight",
                spec.side().pow(2),
                spec.width,
            )?,
            layers: layers.collect::<Result<_>>()?,
            final_norm: LayerNorm::load(ops, &weights, "post_layernorm", spec)?,
            merged_norm: norm
                .map(|norm| Norm::new(ops, norm, spec.epsilon))
                .transpose()?,
            connector: Projection::new(ops, connector)?,
            weight_bytes: weights.finish()?,
        })
    }

    /// A row for each of the picture's placeholders. Tiles go through one by one, so none can
    /// change another's bits.
    pub fn encode(
        &self,
        decoder: &Decoder<O>,
        picture: &Picture,
        size: Option<NonZeroU32>,
    ) -> Result<Vec<Vec<f32>>> {
        let (ops, vision) = (&decoder.ops, &self.vision);
        let mask = ops.mask(Chunk::unmasked(vision.tower.side().pow(2), O::CHUNK), None)?;
        let mut rows = Vec::new();
        for tile in vision.front.tiles(picture.pixels()?, vision.side(size))? {
            let mut x = self.embed(ops, &tile)?;
            for layer in &self.layers {
                decoder.check_not_halted()?;
                layer.forward(ops, &mut x, &mask)?;
            }
            let patches = ops.download(&self.final_norm.apply(ops, &x)?)?;
            rows.extend(self.connect(ops, &patches)?);
        }
        Ok(rows)
    }

    /// A patch's pixels run by channel, then row, then column, as a convolution's weights do.
    fn embed(&self, ops: &O, tile: &RgbImage) -> Result<O::Activations> {
        let Vision {
            tower,
            mean,
            deviation,
            ..
        } = &self.vision;
        let (side, patch, width) = (tower.side(), tower.patch, tower.width);
        let pixels = ops.upload(side * side, 3 * patch * patch, |place, out| {
            for (at, out) in out.iter_mut().enumerate() {
                let channel = at / (patch * patch);
                let y = place / side * patch + at / patch % patch;
                let x = place % side * patch + at % patch;
                let value = f32::from(tile[(x as u32, y as u32)].0[channel]) / 255.0;
                *out = (value - mean[channel]) / deviation[channel];
            }
        })?;
        let positions = ops.upload(side * side, width, |place, out| {
            out.copy_from_slice(&self.positions[place * width..][..width])
        })?;
        let mut x = self.patches.apply(ops, &pixels)?;
        ops.add(&mut x, &positions)?;
        Ok(x)
    }

    /// Merges each block of `patches`, and takes it to the decoder's width.
    fn connect(&self, ops: &O, patches: &[Vec<f32>]) -> Result<Vec<Vec<f32>>> {
        let tower @ TowerSpec { block, .. } = self.vision.tower;
        let (side, blocks) = (tower.side(), tower.side() / block);
        let merge = |token: usize| {
            let corner = token / blocks * block * side + token % blocks * block;
            let rows =
                (0..block * block).map(|at| &patches[corner + at / block * side + at % block][..]);
            self.vision.front.merge(&Vec::from_iter(rows))
        };
        let merged = Vec::from_iter((0..tower.tokens()).map(merge));
        let x = ops.upload(merged.len(), merged[0].len(), |token, out| {
            out.copy_from_slice(&merged[token])
        })?;
        let x = norm_if_any(ops, self.merged_norm.as_ref(), x)?;
        ops.download(&self.connector.apply(ops, &x)?)
    }
}
