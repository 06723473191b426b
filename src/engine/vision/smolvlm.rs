//! SmolVLM: a picture is cut into tiles, and a squeezed copy of the whole follows them.

use fast_image_resize::FilterType;
use image::RgbImage;
use image::imageops::crop_imm;

use super::resize::{in_proportion, resize};
use super::{Front, TowerSpec};
use crate::Result;
use crate::engine::weights::{LinearWeights, Loader};

const AROUND: &str = "<fake_token_around_image>";

pub struct SmolVlm {
    /// The side of a tile.
    pub tile: u32,
    pub longest: u32,
    /// Without this, the squeezed copy is all that the model sees.
    pub splits: bool,
    pub filter: FilterType,
}

/// The shape after the first resizing, in which the shorter side is made even.
fn scaled(shape: (u32, u32), size: u32) -> (u32, u32) {
    let even = |side: u32| side.next_multiple_of(2).max(1);
    match in_proportion(shape, size) {
        (width, height) if shape.0 >= shape.1 => (width, even(height)),
        (width, height) => (even(width), height),
    }
}

impl SmolVlm {
    /// The columns and the rows of tiles.
    fn grid(&self, shape: (u32, u32), size: u32) -> (u32, u32) {
        if !self.splits {
            return (1, 1);
        }
        let (width, height) = scaled(shape, size);
        let longest = width.max(height).next_multiple_of(self.tile);
        let (width, height) = in_proportion((width, height), longest);
        let tiles = |side: u32| side.div_ceil(self.tile).max(1);
        (tiles(width), tiles(height))
    }

    /// The row and the column of each tile but the copy. A picture of one tile is its own copy.
    fn places(&self, shape: (u32, u32), size: u32) -> Vec<(u32, u32)> {
        match self.grid(shape, size) {
            (1, 1) => Vec::new(),
            (columns, rows) => {
                Vec::from_iter((0..rows * columns).map(|at| (at / columns, at % columns)))
            }
        }
    }
}

impl Front for SmolVlm {
    fn marker(&self) -> &'static str {
        "<image>"
    }

    fn placeholders(&self) -> &'static [&'static str] {
        &["<image>"]
    }

    fn is_bidirectional(&self) -> bool {
        false
    }

    fn own_size(&self) -> u32 {
        self.longest
    }

    fn tile_count(&self, shape: (u32, u32), size: u32) -> usize {
        self.places(shape, size).len() + 1
    }

    fn tiles(&self, pixels: RgbImage, size: u32) -> Result<Vec<RgbImage>> {
        let (shape, tile) = (pixels.dimensions(), self.tile);
        let (columns, rows) = self.grid(shape, size);
        let pixels = resize(pixels, scaled(shape, size), self.filter)?;
        let pixels = resize(pixels, (columns * tile, rows * tile), self.filter)?;
        let cut =
            |(row, column)| crop_imm(&pixels, column * tile, row * tile, tile, tile).to_image();
        let mut tiles = Vec::from_iter(self.places(shape, size).into_iter().map(cut));
        tiles.push(resize(pixels, (tile, tile), self.filter)?);
        Ok(tiles)
    }

    fn text(&self, shape: (u32, u32), size: u32, tile: &str) -> String {
        let mut text = String::new();
        for of_row in self.places(shape, size).chunk_by(|a, b| a.0 == b.0) {
            for (row, column) in of_row {
                text += &format!("{AROUND}<row_{}_col_{}>{tile}", row + 1, column + 1);
            }
            text.push('\n');
        }
        let gap = if text.is_empty() { "" } else { "\n" };
        format!("{text}{gap}{AROUND}<global-img>{tile}{AROUND}")
    }

    fn merge(&self, block: &[&[f32]]) -> Vec<f32> {
        block.concat()
    }

    fn connector(
        &self,
        weights: &Loader,
        tower: &TowerSpec,
    ) -> Result<(Option<Vec<f32>>, LinearWeights)> {
        let merged = tower.width * tower.block.pow(2);
        let matrix = weights.unbiased(
            "connector.modality_projection.proj",
            weights.architecture.hidden,
            merged,
        )?;
        Ok((None, matrix))
    }
}
