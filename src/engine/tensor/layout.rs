//! Lays out the keys of a chunk of queries in blocks, so that a fused kernel can be exact.
//!
//! Such a kernel takes the keys a block at a time, and a block that a query cannot see changes none
//! of its bits. So each key has the slot that its place on its path gives it, and a block in which
//! paths part is repeated for each of them. A query then meets the very blocks that it would alone.
//!
//! ```text
//! a state s and two questions a and b, in blocks of four:   ssss ssaa ssbb aa.. b...
//! ```

use std::collections::BTreeMap;
use std::ops::Range;

use crate::engine::SegmentId;
use crate::engine::pass::Chunk;

/// A multiple of the block of every fused kernel.
pub const BLOCK: usize = 32;

/// The earlier segment that holds a key, or `None` for this pass, and its row there.
pub type KeyPlace = (Option<SegmentId>, usize);

pub struct Layout {
    /// Whole blocks, with at least as many slots as there are queries. No query sees an empty slot.
    pub slots: Vec<Option<KeyPlace>>,
    /// The slots that each query sees, in order.
    pub seen: Vec<Vec<Range<usize>>>,
}

/// The keys that a query sees of one span in one block.
struct Piece {
    /// The block's number on the path, and the last span of the path that lies in it.
    block: (usize, usize),
    first_slot: usize,
    span: usize,
    keys: Range<usize>,
}

impl Layout {
    pub fn new(chunk: &Chunk, window: Option<usize>) -> Self {
        let queries = chunk.positions.len();
        let pieces = Vec::from_iter((0..queries).map(|query| pieces(chunk, query, window)));
        let mut starts: BTreeMap<_, _> = pieces
            .iter()
            .flatten()
            .map(|piece| (piece.block, 0))
            .collect();
        for (index, start) in starts.values_mut().enumerate() {
            *start = index * BLOCK;
        }

        let mut slots = vec![None; (starts.len() * BLOCK).max(queries.next_multiple_of(BLOCK))];
        let mut place = |piece: &Piece| {
            let (span, start) = (
                &chunk.spans[piece.span],
                starts[&piece.block] + piece.first_slot,
            );
            for (slot, key) in slots[start..].iter_mut().zip(piece.keys.clone()) {
                *slot = Some(match span.first_row {
                    Some(row) => (None, row + key),
                    None => (Some(span.segment), key),
                });
            }
            start..start + piece.keys.len()
        };
        let seen = pieces
            .iter()
            .map(|pieces| pieces.iter().map(&mut place).collect());
        Self {
            seen: seen.collect(),
            slots,
        }
    }
}

fn pieces(chunk: &Chunk, query: usize, window: Option<usize>) -> Vec<Piece> {
    let mut pieces: Vec<Piece> = Vec::new();
    let mut before = 0;
    for (index, span) in chunk
        .spans
        .iter()
        .enumerate()
        .filter(|(_, span)| span.seen_by[query])
    {
        let mut keys = chunk.visible(span, query, window);
        while !keys.is_empty() {
            let (number, first_slot) =
                ((before + keys.start) / BLOCK, (before + keys.start) % BLOCK);
            // The spans before this one that end in the same block move to its copy of the block.
            for piece in pieces
                .iter_mut()
                .rev()
                .take_while(|piece| piece.block.0 == number)
            {
                piece.block.1 = index;
            }
            let end = keys.end.min(keys.start + BLOCK - first_slot);
            pieces.push(Piece {
                block: (number, index),
                first_slot,
                span: index,
                keys: keys.start..end,
            });
            keys.start = end;
        }
        before += span.positions.len();
    }
    pieces
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::Plan;
    use crate::engine::pass::Pass;

    /// The blocks that each read sees any of, as the token in each slot that it sees.
    fn blocks_seen(plan: &Plan, window: Option<usize>) -> Vec<Vec<Vec<Option<u32>>>> {
        let pass = Pass::new(plan, plan.passes() - 1);
        let layout = Layout::new(&pass.chunks(&pass.read_rows, 256)[0], window);
        let token = |(segment, row): KeyPlace| match segment {
            Some(segment) => plan.segments[segment.0].tokens[row],
            None => pass.tokens[row],
        };
        let blocks = |seen: &Vec<Range<usize>>| {
            let mut tokens = vec![None; layout.slots.len()];
            for slot in seen.iter().flat_map(Range::clone) {
                tokens[slot] = Some(token(layout.slots[slot].unwrap()));
            }
            let blocks = tokens.chunks(BLOCK).map(<[_]>::to_vec);
            blocks
                .filter(|block| block.iter().any(Option::is_some))
                .collect()
        };
        layout.seen.iter().map(blocks).collect()
    }

    #[test]
    fn every_query_meets_its_own_path_cut_into_whole_blocks() {
        let mut next = 0..;
        let mut tokens = |count| Vec::from_iter(next.by_ref().take(count));
        for (state, window) in
            [1, 31, 32, 45, 70]
                .into_iter()
                .zip([None, None, Some(9), None, Some(40)])
        {
            let mut plan = Plan::default();
            let state = plan.extend(None, &tokens(state));
            plan.end_pass();
            let shared = plan.extend(Some(state), &tokens(3));
            plan.read(shared);
            for (parent, count) in [
                (Some(state), 1),
                (Some(shared), 2),
                (None, 33),
                (Some(state), 40),
                (Some(shared), 70),
            ] {
                let end = plan.extend(parent, &tokens(count));
                plan.read(end);
            }

            let in_blocks = |path: Vec<u32>| -> Vec<Vec<Option<u32>>> {
                let first = path.len().saturating_sub(window.unwrap_or(usize::MAX));
                let slot = |place: usize| path.get(place).copied().filter(|_| place >= first);
                let block = |block: usize| (block * BLOCK..(block + 1) * BLOCK).map(slot).collect();
                (first / BLOCK..path.len().div_ceil(BLOCK))
                    .map(block)
                    .collect()
            };
            let expected = Vec::from_iter(plan.read_paths().map(in_blocks));
            assert_eq!(blocks_seen(&plan, window), expected);
        }
    }
}
