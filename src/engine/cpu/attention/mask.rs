//! Which keys each query of a panel sees, and where they are kept.

use std::ops::Range;

use crate::engine::SegmentId;
use crate::engine::cpu::Cpu;
use crate::engine::cpu::kernels::{Arithmetic, Product};
use crate::engine::cpu::kv::Kv;
use crate::engine::cpu::lanes::{LANES, Lanes};
use crate::engine::ops::KeysAndValues;
use crate::engine::pass::{Chunk, Span};

/// The earlier segment that holds some keys and values, or `None` for this pass.
pub type Source = Option<SegmentId>;

pub struct PanelMask {
    /// The number of queries.
    pub live: usize,
    /// In the order in which each query meets its keys.
    pub reaches: Vec<Reach>,
}

/// The keys of one segment that any of the queries sees, as rows of their source.
pub struct Reach {
    pub segment: SegmentId,
    pub source: Source,
    /// The row and the position of the segment's first key.
    origin: (usize, usize),
    pub rows: Range<usize>,
    /// The rows that every query sees, which need no mask.
    pub unmasked: Range<usize>,
    /// The first and one past the last row of each lane.
    from: Lanes,
    until: Lanes,
}

impl PanelMask {
    pub fn new(chunk: Chunk, window: Option<usize>) -> Self {
        let live = chunk.positions.len();
        let reach = |span: &Span| {
            let first = span.first_row.unwrap_or(0);
            let rows = |keys: Range<usize>| first + keys.start..first + keys.end;
            // A lane with no token copies the last one, which keeps its sums finite.
            let seen: [_; LANES] =
                std::array::from_fn(|lane| rows(chunk.visible(span, lane.min(live - 1), window)));
            Reach {
                segment: span.segment,
                source: span.first_row.is_none().then_some(span.segment),
                origin: (first, span.positions.start),
                rows: rows(chunk.reach(span, window)),
                unmasked: seen
                    .iter()
                    .fold(0..usize::MAX, |a, b| a.start.max(b.start)..a.end.min(b.end)),
                from: Lanes::from_fn(|lane| seen[lane].start as f32),
                until: Lanes::from_fn(|lane| seen[lane].end as f32),
            }
        };
        let reaches = chunk.spans.iter().map(reach);
        Self {
            live,
            reaches: reaches.filter(|reach| !reach.rows.is_empty()).collect(),
        }
    }

    /// The number of keys in reach.
    pub fn keys(&self) -> usize {
        self.reaches.iter().map(|reach| reach.rows.len()).sum()
    }

    /// A product for these queries, in which the caller sets one stride.
    pub fn product<'a>(&self, scalars: &'a [f32], vectors: &'a [Lanes]) -> Product<'a> {
        Product {
            arithmetic: Arithmetic::F32,
            scalars,
            row_stride: 1,
            step_stride: 1,
            vectors,
            scales: None,
            later: &[],
            live: self.live,
            accumulate: false,
        }
    }
}

impl Reach {
    pub fn position(&self, row: usize) -> usize {
        row - self.origin.0 + self.origin.1
    }

    /// The `score` of the key in `row`, with minus infinity for the queries that do not see it.
    #[inline(always)]
    pub fn hide(&self, row: usize, score: Lanes) -> Lanes {
        let row = row as f32;
        Lanes::from_fn(
            #[inline(always)]
            |lane| match (self.from.0[lane] <= row) & (row < self.until.0[lane]) {
                true => score.0[lane],
                false => f32::NEG_INFINITY,
            },
        )
    }
}

pub fn find(kv: &KeysAndValues<Cpu>, source: Source) -> &Kv {
    source.map_or(&kv.current, |segment| &kv.earlier[segment.0])
}
