//! Panels of queries that go through their keys together, a block of positions at a time.

use std::collections::BTreeMap;
use std::ops::Range;

use super::mask::{PanelMask, Reach, Source};
use crate::engine::cpu::kernels::WIDE;
use crate::engine::cpu::lanes::Lanes;

/// Keys whose positions give the same quotient by this are summed together, whichever segments
/// they lie in. So the sums do not depend on where a path is cut.
pub const BLOCK: usize = 128;

/// One panel, or [`WIDE`] of them.
pub struct Band<'a> {
    pub panels: usize,
    /// The number of queries.
    pub live: usize,
    /// In the order of their positions.
    pub blocks: Vec<Vec<Piece<'a>>>,
}

/// The keys of one segment in one block.
pub struct Piece<'a> {
    pub source: Source,
    pub rows: Range<usize>,
    /// The rows that every query sees, which need no mask.
    pub unmasked: Range<usize>,
    /// What each panel sees of the segment.
    reaches: [Option<&'a Reach>; WIDE],
}

impl<'a> Band<'a> {
    /// Cuts `masks` into bands of `panels`, and those that are left over into bands of one.
    pub fn cover(masks: &'a [PanelMask], panels: usize) -> Vec<Self> {
        let whole = masks.chunks_exact(panels);
        let rest = whole.remainder().chunks(1);
        whole.chain(rest).map(Self::new).collect()
    }

    fn new(masks: &'a [PanelMask]) -> Self {
        let mut by_segment = BTreeMap::<_, [Option<&Reach>; WIDE]>::new();
        for (panel, mask) in masks.iter().enumerate() {
            for reach in &mask.reaches {
                by_segment.entry(reach.segment).or_default()[panel] = Some(reach);
            }
        }
        let mut blocks = BTreeMap::<usize, Vec<Piece>>::new();
        for reaches in by_segment.into_values() {
            let any = reaches.into_iter().flatten().next();
            let any = any.expect("a panel reaches the segment");
            let (mut rows, mut unmasked) = (any.rows.clone(), any.unmasked.clone());
            for reach in &reaches[..masks.len()] {
                let (own, own_unmasked) = match reach {
                    Some(reach) => (&reach.rows, &reach.unmasked),
                    None => (&any.rows, &(0..0)),
                };
                rows = rows.start.min(own.start)..rows.end.max(own.end);
                unmasked.start = unmasked.start.max(own_unmasked.start);
                unmasked.end = unmasked.end.min(own_unmasked.end);
            }
            while !rows.is_empty() {
                let position = any.position(rows.start);
                let end = rows.end.min(rows.start + BLOCK - position % BLOCK);
                blocks.entry(position / BLOCK).or_default().push(Piece {
                    source: any.source,
                    rows: rows.start..end,
                    unmasked: unmasked.clone(),
                    reaches,
                });
                rows.start = end;
            }
        }
        Self {
            panels: masks.len(),
            live: masks.iter().map(|mask| mask.live).sum(),
            blocks: blocks.into_values().collect(),
        }
    }
}

impl Piece<'_> {
    /// The `score` of the key in `row`, with minus infinity for the queries of `panel` that do not
    /// see it.
    #[inline(always)]
    pub fn hide(&self, panel: usize, row: usize, score: Lanes) -> Lanes {
        match self.reaches[panel] {
            Some(reach) => reach.hide(row, score),
            None => Lanes::splat(f32::NEG_INFINITY),
        }
    }
}
