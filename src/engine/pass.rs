//! One pass of a plan as rows, and which keys each row may see.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use super::plan::{Plan, Segment, SegmentId};

/// The tokens of one pass, a row each, in segment order.
pub struct Pass<'a> {
    plan: &'a Plan,
    pub tokens: Vec<u32>,
    pub positions: Vec<usize>,
    segment_of_row: Vec<SegmentId>,
    pub rows_of_segment: BTreeMap<SegmentId, Range<usize>>,
    /// The index in the plan of each read that falls in this pass.
    pub reads: Vec<usize>,
    /// The row of each of `reads`.
    pub read_rows: RowSet,
    /// The layers in which each row is computed in full.
    windows: Vec<Range<usize>>,
}

/// Some rows of a pass.
pub type RowSet = Rc<[usize]>;

/// Some query rows and every segment that any of them sees. No mask larger than this is ever built.
pub struct Chunk {
    pub positions: Vec<usize>,
    /// The last position that each query sees. It is the query's own, but inside a picture whose
    /// tokens see each other.
    horizons: Vec<usize>,
    /// Parents come before children, so each query meets its own keys in the order of their
    /// positions.
    pub spans: Vec<Span>,
}

/// The keys of one segment.
pub struct Span {
    pub segment: SegmentId,
    /// Where they start among this pass's rows, or `None` if an earlier pass left them.
    pub first_row: Option<usize>,
    pub positions: Range<usize>,
    /// Whether each query of the chunk descends from the segment.
    pub seen_by: Vec<bool>,
}

impl<'a> Pass<'a> {
    pub fn new(plan: &'a Plan, pass: usize) -> Self {
        let (mut tokens, mut positions, mut segment_of_row) = (Vec::new(), Vec::new(), Vec::new());
        let mut rows_of_segment = BTreeMap::new();
        for (id, segment) in plan
            .segments
            .iter()
            .enumerate()
            .filter(|(_, segment)| segment.pass() == Some(pass))
        {
            rows_of_segment.insert(
                SegmentId(id),
                tokens.len()..tokens.len() + segment.tokens.len(),
            );
            tokens.extend(&segment.tokens);
            positions.extend(segment.positions());
            segment_of_row.resize(tokens.len(), SegmentId(id));
        }
        let here = |(read, segment)| Some((read, rows_of_segment.get(segment)?.end - 1));
        let (reads, read_rows): (_, Vec<_>) =
            plan.reads.iter().enumerate().filter_map(here).unzip();
        Self {
            plan,
            tokens,
            positions,
            segment_of_row,
            rows_of_segment,
            reads,
            read_rows: read_rows.into(),
            windows: plan
                .windows(Some(pass))
                .into_iter()
                .map(|(_, window)| window)
                .collect(),
        }
    }

    pub fn every_row(&self) -> RowSet {
        (0..self.tokens.len()).collect()
    }

    /// The rows that `layer` computes in full, in order.
    pub fn live_rows(&self, layer: usize) -> RowSet {
        (0..self.tokens.len())
            .filter(|&row| self.windows[row].contains(&layer))
            .collect()
    }

    /// The rows for which `layer` computes keys and values: its own, and those that the layer before
    /// gave.
    pub fn fresh_rows(&self, layer: usize) -> RowSet {
        let is_fresh = |window: &Range<usize>| {
            window.contains(&layer) || window.contains(&layer.saturating_sub(1))
        };
        (0..self.tokens.len())
            .filter(|&row| is_fresh(&self.windows[row]))
            .collect()
    }

    pub fn tokens_of(&self, rows: &[usize]) -> Vec<u32> {
        rows.iter().map(|&row| self.tokens[row]).collect()
    }

    /// Each segment with its rows, in order.
    pub(super) fn segments(&self) -> impl Iterator<Item = (&'a Segment, Range<usize>)> {
        let segments = self.rows_of_segment.iter();
        segments.map(|(id, rows)| (&self.plan.segments[id.0], rows.clone()))
    }

    /// What a frozen token brings to the first layer of its window.
    pub fn mean_hidden(&self, row: usize) -> &'a [f32] {
        let id = self.segment_of_row[row];
        let frozen = self.plan.segments[id.0].frozen();
        let (frozen, first) = frozen.expect("any other token starts in the first layer");
        &frozen.tokens[first + row - self.rows_of_segment[&id].start].hidden
    }

    pub fn parent(&self, segment: SegmentId) -> Option<SegmentId> {
        self.plan.segments[segment.0].parent
    }

    /// Cuts the query `rows` into chunks of `size`.
    pub fn chunks(&self, rows: &[usize], size: usize) -> Vec<Chunk> {
        rows.chunks(size).map(|rows| self.chunk(rows)).collect()
    }

    fn chunk(&self, rows: &[usize]) -> Chunk {
        let mut seen = BTreeMap::new();
        for (query, &row) in rows.iter().enumerate() {
            for segment in self.plan.lineage(self.segment_of_row[row]) {
                seen.entry(segment)
                    .or_insert_with(|| vec![false; rows.len()])[query] = true;
            }
        }
        let span = |(segment, seen_by): (SegmentId, _)| Span {
            segment,
            first_row: self.rows_of_segment.get(&segment).map(|rows| rows.start),
            positions: self.plan.segments[segment.0].positions(),
            seen_by,
        };
        let positions = rows.iter().map(|&row| self.positions[row]).collect();
        Chunk {
            positions,
            horizons: rows.iter().map(|&row| self.horizon(row)).collect(),
            spans: seen.into_iter().map(span).collect(),
        }
    }

    fn horizon(&self, row: usize) -> usize {
        let id = self.segment_of_row[row];
        let Some(pictures) = self.plan.segments[id.0]
            .shown()
            .filter(|pictures| pictures.is_bidirectional)
        else {
            return self.positions[row];
        };
        let onward = &self.tokens[row..self.rows_of_segment[&id].end];
        let in_picture = onward
            .iter()
            .take_while(|&&token| token == pictures.placeholder)
            .count();
        self.positions[row] + in_picture.saturating_sub(1)
    }
}

impl Chunk {
    /// The chunks of `count` rows that all see each other.
    pub fn unmasked(count: usize, size: usize) -> Vec<Self> {
        let chunk = |rows: &[usize]| Self {
            positions: rows.to_vec(),
            horizons: vec![count - 1; rows.len()],
            spans: vec![Span {
                segment: SegmentId(0),
                first_row: Some(0),
                positions: 0..count,
                seen_by: vec![true; rows.len()],
            }],
        };
        Vec::from_iter(0..count).chunks(size).map(chunk).collect()
    }

    /// The keys of `span` that `query` sees: none past its horizon, and none `window` or more positions
    /// behind.
    pub fn visible(&self, span: &Span, query: usize, window: Option<usize>) -> Range<usize> {
        let end = self.horizons[query] + 1;
        let start = window.map_or(0, |window| {
            (self.positions[query] + 1).saturating_sub(window)
        });
        let within = |position: usize| {
            position.clamp(span.positions.start, span.positions.end) - span.positions.start
        };
        if span.seen_by[query] {
            within(start)..within(end)
        } else {
            0..0
        }
    }

    /// The smallest range of `span`'s keys that holds all that any query sees.
    pub fn reach(&self, span: &Span, window: Option<usize>) -> Range<usize> {
        let ranges = (0..self.positions.len()).map(|query| self.visible(span, query, window));
        ranges
            .filter(|keys| !keys.is_empty())
            .reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
            .unwrap_or(0..0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_is_measured_in_positions_and_never_reaches_a_sibling() {
        let mut plan = Plan::default();
        let prefix = plan.extend(None, &[0, 1, 2, 3]);
        plan.end_pass();
        for branch in [&[14, 15][..], &[24, 25], &[34]] {
            plan.extend(Some(prefix), branch);
        }
        let chunk = &Pass::new(&plan, 1).chunks(&[0, 1, 2, 3, 4], 16)[0];
        let seen = |query| -> Vec<u32> {
            let keys = |span: &Span| {
                plan.segments[span.segment.0].tokens[chunk.visible(span, query, Some(3))].to_vec()
            };
            chunk.spans.iter().flat_map(keys).collect()
        };
        assert_eq!(chunk.positions, [4, 5, 4, 5, 4]);
        assert_eq!(
            [0, 1, 2, 3, 4].map(seen),
            [[2, 3, 14], [3, 14, 15], [2, 3, 24], [3, 24, 25], [2, 3, 34]]
        );
    }
}
