//! Isotonic regression, by pooling adjacent violators.

use serde::{Deserialize, Serialize};

/// A curve that never falls: straight between its knots, and level beyond them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RisingMap(Vec<(f64, f64)>);

/// Points that share one value.
struct Plateau {
    from: f64,
    to: f64,
    sum: f64,
    count: f64,
}

impl RisingMap {
    /// The one nearest to `points` in least squares.
    pub fn through(mut points: Vec<(f64, f64)>) -> Self {
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut blocks = Vec::<Plateau>::new();
        for tied in points.chunk_by(|a, b| a.0 == b.0) {
            let (at, sum) = (tied[0].0, tied.iter().map(|point| point.1).sum());
            let mut block = Plateau {
                from: at,
                to: at,
                sum,
                count: tied.len() as f64,
            };
            while let Some(last) =
                blocks.pop_if(|last| last.sum * block.count >= block.sum * last.count)
            {
                block = Plateau {
                    from: last.from,
                    sum: last.sum + block.sum,
                    count: last.count + block.count,
                    ..block
                };
            }
            blocks.push(block);
        }
        let ends = |block: &Plateau| [block.from, block.to].map(|at| (at, block.sum / block.count));
        let mut knots: Vec<_> = blocks.iter().flat_map(ends).collect();
        knots.dedup();
        Self(knots)
    }

    /// Not a number for a curve with no knots.
    pub fn at(&self, x: f64) -> f64 {
        let (below, above) = self.0.split_at(self.0.partition_point(|knot| knot.0 <= x));
        match (below.last(), above.first()) {
            (Some(low), Some(high)) => low.1 + (high.1 - low.1) * (x - low.0) / (high.0 - low.0),
            (low, high) => low.or(high).map_or(f64::NAN, |knot| knot.1),
        }
    }
}
