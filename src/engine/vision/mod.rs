//! Turns pictures into the rows that stand in for their placeholder tokens.
//!
//! ```text
//! picture --Front--> tiles --Tower--> a row for each patch --Front--> a row for each token
//! ```

mod encoder;
mod files;
mod gemma3;
mod pictures;
mod resize;
mod smolvlm;
mod tower;

use std::num::NonZeroU32;
use std::sync::Arc;

pub(super) use encoder::Encoder;
use image::RgbImage;
pub use pictures::Pictures;

use super::weights::{LinearWeights, Loader, Weights};
use crate::Result;
use crate::decision::Picture;

/// What a model needs to see, with no weight in memory.
#[derive(Clone)]
pub struct Vision {
    front: Arc<dyn Front>,
    tower: TowerSpec,
    /// Each channel is scaled to 0 to 1, and then normalised by these.
    mean: [f32; 3],
    deviation: [f32; 3],
    weights: Weights,
    /// The text of the files that say how a picture is prepared.
    settings: String,
}

/// The sizes of a SigLIP encoder.
#[derive(Debug, Clone, Copy)]
struct TowerSpec {
    layers: usize,
    width: usize,
    intermediate: usize,
    heads: usize,
    epsilon: f32,
    /// The side of a tile, and of a patch, in pixels.
    tile: usize,
    patch: usize,
    /// The side, in patches, of the square that becomes one token.
    block: usize,
}

/// What one family does before the tower and after it.
trait Front: Send + Sync {
    /// What the chat template writes for a picture.
    fn marker(&self) -> &'static str;

    /// The token that a row stands in for. The first that a vocabulary has is used.
    fn placeholders(&self) -> &'static [&'static str];

    /// Whether the tokens of one picture all see each other.
    fn is_bidirectional(&self) -> bool;

    /// The longest side that the model gives a picture by itself.
    fn own_size(&self) -> u32;

    /// How many tiles a picture of this `shape` makes, when its longest side is `size`.
    fn tile_count(&self, shape: (u32, u32), size: u32) -> usize;

    fn tiles(&self, pixels: RgbImage, size: u32) -> Result<Vec<RgbImage>>;

    /// What replaces the marker, where `tile` is the placeholders of one tile.
    fn text(&self, shape: (u32, u32), size: u32, tile: &str) -> String;

    /// The rows of one block of patches, as one row.
    fn merge(&self, block: &[&[f32]]) -> Vec<f32>;

    /// The weights of an RMS norm on those rows if there is one, and the matrix to the decoder's
    /// width.
    fn connector(
        &self,
        weights: &Loader,
        tower: &TowerSpec,
    ) -> Result<(Option<Vec<f32>>, LinearWeights)>;
}

impl Vision {
    /// The largest `image_size`, which is transformers' limit too.
    pub const MAX_SIZE: u32 = 4096;

    pub fn marker(&self) -> &'static str {
        self.front.marker()
    }

    pub fn placeholders(&self) -> &'static [&'static str] {
        self.front.placeholders()
    }

    pub fn own_size(&self) -> u32 {
        self.front.own_size()
    }

    /// The text that takes the place of the marker for `picture`.
    pub fn text(&self, picture: &Picture, size: Option<NonZeroU32>, placeholder: &str) -> String {
        let tile = placeholder.repeat(self.tower.tokens());
        self.front.text(picture.size(), self.side(size), &tile)
    }

    /// The number of placeholders in that text.
    #[cfg_attr(not(feature = "harness"), allow(dead_code, reason = "only a run asks"))]
    pub fn tokens(&self, picture: &Picture, size: Option<NonZeroU32>) -> usize {
        self.tower.tokens() * self.front.tile_count(picture.size(), self.side(size))
    }

    fn side(&self, size: Option<NonZeroU32>) -> u32 {
        size.map_or(self.own_size(), u32::from)
    }

    /// The floating-point operations that the tower takes for `pictures`.
    pub(super) fn flops(&self, pictures: &Pictures) -> f64 {
        let TowerSpec {
            layers,
            width,
            intermediate,
            ..
        } = self.tower;
        let patches = self.tower.side().pow(2);
        let per_patch = layers * width * (4 * width + 2 * intermediate + 2 * patches);
        let tiles = |picture: &Picture| {
            self.front
                .tile_count(picture.size(), self.side(pictures.size()))
        };
        let tiles: usize = pictures.list().iter().map(tiles).sum();
        2.0 * tiles as f64 * patches as f64 * per_patch as f64
    }
}

impl TowerSpec {
    /// The patches along one side of a tile.
    fn side(&self) -> usize {
        self.tile / self.patch
    }

    /// The tokens that one tile becomes.
    fn tokens(&self) -> usize {
        (self.side() / self.block).pow(2)
    }
}
