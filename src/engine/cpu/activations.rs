//! Activations, laid out so that each token has a lane of its own.

use super::buffer::{Buffer, Pool};
use super::lanes::{LANES, Lanes};
use super::tasks::share;

/// A row per token, in panels of sixteen tokens. A panel is its features one after another.
pub struct Activations {
    pub count: usize,
    pub width: usize,
    pub lanes: Buffer,
}

/// A borrowed run of panels.
#[derive(Clone, Copy)]
pub struct Panels<'a> {
    pub count: usize,
    pub width: usize,
    pub lanes: &'a [Lanes],
}

impl Activations {
    /// Room for `count` rows of `width`, to be overwritten.
    pub fn new(pool: &Pool, count: usize, width: usize) -> Self {
        let mut rows = Self::uncleared(pool, count, width);
        // Lanes that hold no token are computed along with the rest, and old bits could be slow
        // subnormal numbers.
        rows.lanes[count / LANES * width..].fill(Lanes::default());
        rows
    }

    /// The same, for a writer that fills every lane.
    pub fn uncleared(pool: &Pool, count: usize, width: usize) -> Self {
        Self {
            count,
            width,
            lanes: pool.take(count.div_ceil(LANES) * width),
        }
    }

    pub fn from_fn(
        pool: &Pool,
        count: usize,
        width: usize,
        fill: impl Fn(usize, &mut [f32]) + Sync,
    ) -> Self {
        let mut rows = Self::new(pool, count, width);
        share(
            rows.lanes.chunks_mut(width).enumerate(),
            |(panel, features)| {
                let mut values = vec![0.0; width];
                for (lane, row) in (panel * LANES..count).take(LANES).enumerate() {
                    fill(row, &mut values);
                    features
                        .iter_mut()
                        .zip(&values)
                        .for_each(|(feature, &value)| feature.0[lane] = value);
                }
            },
        );
        rows
    }

    /// Room for a row of `width` for each of the same tokens.
    pub fn with_width(&self, width: usize) -> Self {
        Self::new(self.pool(), self.count, width)
    }

    pub fn pool(&self) -> &Pool {
        &self.lanes.pool
    }

    pub fn panels(&self) -> Panels<'_> {
        Panels {
            count: self.count,
            width: self.width,
            lanes: &self.lanes,
        }
    }

    pub fn row(&self, row: usize) -> impl Iterator<Item = f32> {
        self.panels()
            .panel(row / LANES)
            .iter()
            .map(move |feature| feature.0[row % LANES])
    }
}

impl<'a> Panels<'a> {
    pub fn len(&self) -> usize {
        self.count.div_ceil(LANES)
    }

    pub fn panel(&self, panel: usize) -> &'a [Lanes] {
        &self.lanes[panel * self.width..][..self.width]
    }

    /// The number of tokens in a panel.
    pub fn live(&self, panel: usize) -> usize {
        (self.count - panel * LANES).min(LANES)
    }

    /// Cuts the panels into runs of `panels`.
    pub fn chunks(self, panels: usize) -> impl Iterator<Item = Panels<'a>> {
        let tokens = panels * LANES;
        self.lanes
            .chunks(panels * self.width)
            .enumerate()
            .map(move |(index, lanes)| Panels {
                count: tokens.min(self.count - index * tokens),
                width: self.width,
                lanes,
            })
    }
}
