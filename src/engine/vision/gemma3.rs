//! Gemma 3: a picture is stretched to one square tile, whose tokens all see each other.

use fast_image_resize::FilterType;
use image::RgbImage;

use super::resize::{in_proportion, resize};
use super::{Front, TowerSpec};
use crate::Result;
use crate::engine::weights::{LinearWeights, Loader, StoredMatrix};

pub struct Gemma3 {
    /// The side of the tile.
    pub tile: u32,
    pub filter: FilterType,
}

impl Front for Gemma3 {
    fn marker(&self) -> &'static str {
        "<start_of_image>"
    }

    fn placeholders(&self) -> &'static [&'static str] {
        // Some GGUF files end their vocabulary before the first. Its embedding is never read.
        &["<image_soft_token>", "<pad>"]
    }

    fn is_bidirectional(&self) -> bool {
        true
    }

    fn own_size(&self) -> u32 {
        self.tile
    }

    fn tile_count(&self, _: (u32, u32), _: u32) -> usize {
        1
    }

    /// The tile has one size, so a smaller `size` only takes detail away.
    fn tiles(&self, mut pixels: RgbImage, size: u32) -> Result<Vec<RgbImage>> {
        if size < self.tile.min(pixels.width().max(pixels.height())) {
            let (width, height) = in_proportion(pixels.dimensions(), size);
            pixels = resize(pixels, (width.max(1), height.max(1)), self.filter)?;
        }
        Ok(vec![resize(pixels, (self.tile, self.tile), self.filter)?])
    }

    fn text(&self, _: (u32, u32), _: u32, tile: &str) -> String {
        format!("\n\n<start_of_image>{tile}<end_of_image>\n\n")
    }

    fn merge(&self, block: &[&[f32]]) -> Vec<f32> {
        let mean =
            |feature: usize| block.iter().map(|row| row[feature]).sum::<f32>() / block.len() as f32;
        (0..block[0].len()).map(mean).collect()
    }

    fn connector(
        &self,
        weights: &Loader,
        tower: &TowerSpec,
    ) -> Result<(Option<Vec<f32>>, LinearWeights)> {
        let (inputs, outputs) = (tower.width, weights.architecture.hidden);
        let norm = weights.norm("multi_modal_projector.mm_soft_emb_norm", inputs)?;
        // It is stored with a row for each input.
        let stored = weights.floats(
            "multi_modal_projector.mm_input_projection_weight",
            inputs,
            outputs,
        )?;
        let turned = (0..outputs * inputs).map(|at| stored[at % inputs * outputs + at / inputs]);
        let matrix = LinearWeights {
            matrix: StoredMatrix::from_f32(inputs, &Vec::from_iter(turned)),
            bias: None,
            update: None,
        };
        Ok((Some(norm), matrix))
    }
}
