//! What a branch's tokens come to on average, over the passes that it has been part of.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// The mean rows of one branch. Every plan that has it as
/// [`Plan::read_averaged`](super::Plan::read_averaged) adds to them. A clone is the same means.
#[derive(Clone, Default)]
pub struct Means(Arc<Mutex<Vec<LayerMeans>>>);

#[derive(Default)]
pub(super) struct LayerMeans {
    /// What the layer takes in.
    pub hidden: Vec<MeanRow>,
    /// Before they are rotated, so that they serve after a state of any length.
    pub keys: Vec<MeanRow>,
    pub values: Vec<MeanRow>,
}

/// Picks one of a layer's three tables.
pub(super) type Part = fn(&mut LayerMeans) -> &mut Vec<MeanRow>;

#[derive(Clone, Default)]
pub(super) struct MeanRow {
    pub mean: Vec<f32>,
    count: f32,
    /// The squared distances from the mean, summed.
    squares: f32,
}

impl Means {
    /// Adds one pass's `rows` in `layer`, which are the branch's from `first_row` on.
    pub(super) fn add(&self, layer: usize, part: Part, first_row: usize, rows: &[Vec<f32>]) {
        let mut layers = self.layers();
        if layers.len() <= layer {
            layers.resize_with(layer + 1, LayerMeans::default);
        }
        let means = part(&mut layers[layer]);
        means.resize(means.len().max(first_row + rows.len()), MeanRow::default());
        for (mean, row) in means[first_row..].iter_mut().zip(rows) {
            mean.add(row);
        }
    }

    pub(super) fn layers(&self) -> MutexGuard<'_, Vec<LayerMeans>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl MeanRow {
    /// Welford's update.
    fn add(&mut self, row: &[f32]) {
        self.mean.resize(row.len(), 0.0);
        self.count += 1.0;
        for (mean, &value) in self.mean.iter_mut().zip(row) {
            let before = value - *mean;
            *mean += before / self.count;
            self.squares += before * (value - *mean);
        }
    }

    /// The mean squared distance from the mean.
    pub fn variance(&self) -> f32 {
        self.squares / self.count
    }
}

impl fmt::Debug for Means {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Means").finish_non_exhaustive()
    }
}
