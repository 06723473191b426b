//! A forest of token segments, grouped into passes: all that the engine is told about a request.

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::ops::Range;

use super::frozen::Frozen;
use super::means::Means;
use super::retained::Retained;
use super::vision::Pictures;

/// A segment of one [`Plan`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SegmentId(pub(super) usize);

#[derive(Debug, Clone)]
pub(super) struct Segment {
    pub parent: Option<SegmentId>,
    pub tokens: Vec<u32>,
    /// The position of the first token.
    pub start: usize,
    pub origin: Origin,
    /// Set if it is part of a prepared branch, with the place of its first token there.
    pub prepared: Option<(Prepared, usize)>,
    /// What its placeholders stand for, and which of their rows they take.
    pub pictures: Option<Pictures>,
    pub picture_rows: Range<usize>,
}

#[derive(Debug, Clone)]
pub(super) enum Prepared {
    /// It is computed as usual, and its rows are added to these.
    Averaged(Means),
    Frozen(Frozen),
}

#[derive(Debug, Clone)]
pub(super) enum Origin {
    Pass(usize),
    Retained(Retained),
}

impl Segment {
    pub fn positions(&self) -> Range<usize> {
        self.start..self.start + self.tokens.len()
    }

    /// The frozen branch that it is part of, and the place of its first token there.
    pub fn frozen(&self) -> Option<(&Frozen, usize)> {
        match &self.prepared {
            Some((Prepared::Frozen(frozen), first)) => Some((frozen, *first)),
            _ => None,
        }
    }

    /// The pictures that some of its tokens stand for.
    pub fn shown(&self) -> Option<&Pictures> {
        self.pictures
            .as_ref()
            .filter(|_| !self.picture_rows.is_empty())
    }

    pub fn pass(&self) -> Option<usize> {
        match self.origin {
            Origin::Pass(pass) => Some(pass),
            Origin::Retained(_) => None,
        }
    }
}

/// A forest of tokens. A token sees its ancestors and the earlier tokens of its segment; its
/// position is its depth.
#[derive(Debug, Clone, Default)]
pub struct Plan {
    pub(super) segments: Vec<Segment>,
    pub(super) reads: Vec<SegmentId>,
    pub(super) keeps: Vec<SegmentId>,
    pub(super) stop: Option<NonZeroUsize>,
    passes: usize,
    pass_is_open: bool,
    /// Those of the segments that are added next.
    pictures: Option<Pictures>,
}

impl Plan {
    /// Says what the placeholders of the segments that are added from now on stand for.
    pub(crate) fn show(&mut self, pictures: Option<&Pictures>) {
        self.pictures = pictures.cloned();
    }

    /// The pictures that `pass` has to encode, each once.
    pub(super) fn pictures_in(&self, pass: usize) -> Vec<&Pictures> {
        let segments = self
            .segments
            .iter()
            .filter(|segment| segment.pass() == Some(pass));
        let mut distinct = Vec::new();
        for pictures in segments.filter_map(Segment::shown) {
            distinct.extend((!distinct.contains(&pictures)).then_some(pictures));
        }
        distinct
    }

    /// Adds a segment to the current pass, as a root if it has no parent. With no tokens, returns
    /// the parent.
    ///
    /// # Panics
    /// If there are neither tokens nor a parent.
    pub fn extend(&mut self, parent: Option<SegmentId>, tokens: &[u32]) -> SegmentId {
        if tokens.is_empty() {
            return parent.expect("a root has tokens");
        }
        if !self.pass_is_open {
            self.passes += 1;
            self.pass_is_open = true;
        }
        self.push(parent, tokens, Origin::Pass(self.passes - 1))
    }

    /// Adds the radix tree of `paths` below `parent`, and returns the segment at which each path
    /// ends.
    pub fn grow(&mut self, parent: Option<SegmentId>, paths: &[&[u32]]) -> Vec<SegmentId> {
        let mut ends = vec![SegmentId(0); paths.len()];
        let mut pending = vec![(parent, 0, (0..paths.len()).collect::<Vec<_>>())];
        while let Some((parent, depth, members)) = pending.pop() {
            let mut forks = indexmap::IndexMap::<u32, Vec<usize>>::new();
            let shared = depth + common_length(members.iter().map(|&path| &paths[path][depth..]));
            let end = match members.first() {
                Some(&path) if shared > depth => {
                    Some(self.extend(parent, &paths[path][depth..shared]))
                }
                _ => parent,
            };
            for path in members {
                match paths[path].get(shared) {
                    Some(&next) => forks.entry(next).or_default().push(path),
                    None => ends[path] = end.expect("a root has tokens"),
                }
            }
            pending.extend(
                forks
                    .into_values()
                    .rev()
                    .map(|members| (end, shared, members)),
            );
        }
        ends
    }

    /// Adds the radix tree of `paths` with a read at the end of each, and adds the rows of its
    /// tokens to `means`. Every plan must give one `means` the same paths.
    pub fn read_averaged(&mut self, parent: SegmentId, paths: &[&[u32]], means: &Means) {
        self.read_prepared(parent, paths, &Prepared::Averaged(means.clone()));
    }

    /// Adds the paths from which `frozen` was made, with a read at the end of each.
    ///
    /// # Panics
    /// If they have another number of tokens.
    pub fn read_frozen(&mut self, parent: SegmentId, paths: &[&[u32]], frozen: &Frozen) {
        let tokens = self.read_prepared(parent, paths, &Prepared::Frozen(frozen.clone()));
        assert_eq!(
            tokens,
            frozen.tokens.len(),
            "these paths were not the ones frozen"
        );
    }

    /// Returns the number of tokens added.
    fn read_prepared(&mut self, parent: SegmentId, paths: &[&[u32]], prepared: &Prepared) -> usize {
        let first = self.segments.len();
        for end in self.grow(Some(parent), paths) {
            self.read(end);
        }
        let mut tokens = 0;
        for segment in &mut self.segments[first..] {
            segment.prepared = Some((prepared.clone(), tokens));
            tokens += segment.tokens.len();
        }
        tokens
    }

    /// Ends the current pass. Later segments run after it has finished.
    pub fn end_pass(&mut self) {
        self.pass_is_open = false;
    }

    /// Brings in a state that an earlier plan kept, to be extended at no cost.
    pub fn resume(&mut self, retained: &Retained) -> SegmentId {
        let is_same = |segment: &Segment| match &segment.origin {
            Origin::Retained(known) => known.segment.key == retained.segment.key,
            Origin::Pass(_) => false,
        };
        if let Some(known) = self.segments.iter().position(is_same) {
            self.make_continuable(SegmentId(known), retained);
            return SegmentId(known);
        }
        let parent = retained.parent().map(|parent| self.resume(&parent));
        self.push(
            parent,
            &retained.segment.tokens,
            Origin::Retained(retained.clone()),
        )
    }

    /// Asks for the hidden row at the last token of `segment`. Activations come back in the order
    /// of these calls.
    ///
    /// # Panics
    /// If the segment was resumed, since its rows are gone.
    pub fn read(&mut self, segment: SegmentId) {
        assert!(
            self.segments[segment.0].pass().is_some(),
            "a resumed segment cannot be read"
        );
        self.reads.push(segment);
    }

    /// Asks for a [`Retained`] at the end of `segment`. They come back in the order of these calls.
    pub fn keep(&mut self, segment: SegmentId) {
        self.keeps.push(segment);
    }

    /// Stops every pass after `layer` layers, and applies the final norm there. None runs the whole
    /// model.
    pub fn stop_at(&mut self, layer: Option<NonZeroUsize>) {
        self.stop = layer;
    }

    /// Adds `other`, pass beside pass, with its reads and keeps after this plan's. A root that both
    /// have is computed once.
    pub(crate) fn merge(&mut self, other: &Self) {
        let mut roots: Vec<usize> = (0..self.segments.len())
            .filter(|&id| self.segments[id].parent.is_none())
            .collect();
        let mut ids: Vec<SegmentId> = Vec::with_capacity(other.segments.len());
        for segment in &other.segments {
            let same = |&root: &usize| {
                let root = &self.segments[root];
                segment.parent.is_none()
                    && root.pass() == segment.pass()
                    && root.tokens == segment.tokens
                    && root.shown() == segment.shown()
            };
            let known = roots
                .iter()
                .position(same)
                .map(|place| SegmentId(roots.swap_remove(place)));
            if let (Some(known), Origin::Retained(retained)) = (known, &segment.origin) {
                self.make_continuable(known, retained);
            }
            let parent = segment.parent.map(|parent| ids[parent.0]);
            self.show(segment.pictures.as_ref());
            let id =
                known.unwrap_or_else(|| self.push(parent, &segment.tokens, segment.origin.clone()));
            self.segments[id.0].prepared = segment.prepared.clone();
            ids.push(id);
        }
        self.reads
            .extend(other.reads.iter().map(|read| ids[read.0]));
        self.keeps
            .extend(other.keeps.iter().map(|keep| ids[keep.0]));
        (self.passes, self.pass_is_open) = (self.passes.max(other.passes), false);
    }

    /// The number of passes through the model.
    pub fn passes(&self) -> usize {
        self.passes
    }

    /// The number of tokens that go through the model.
    pub fn tokens(&self) -> usize {
        self.computed().map(|segment| segment.tokens.len()).sum()
    }

    /// How many of those tokens freezing saves in a pass of `depth` layers. A token that is computed
    /// in half of the layers counts as a half.
    pub fn tokens_saved(&self, depth: usize) -> usize {
        let windows = self.windows(None).into_iter();
        let skipped =
            windows.map(|(_, window)| depth - (window.start..window.end.min(depth)).len());
        skipped.sum::<usize>() / depth
    }

    /// The number of tokens in one pass.
    pub fn tokens_in(&self, pass: usize) -> usize {
        self.computed()
            .filter(|segment| segment.pass() == Some(pass))
            .map(|segment| segment.tokens.len())
            .sum()
    }

    /// The layers in which each token of `pass`, or of all passes, is computed in full, with its position.
    pub(super) fn windows(&self, pass: Option<usize>) -> Vec<(usize, Range<usize>)> {
        let read: HashSet<usize> = self.reads.iter().map(|read| read.0).collect();
        let mut windows = Vec::new();
        for (id, segment) in self.segments.iter().enumerate() {
            if segment.pass().is_none() || pass.is_some_and(|pass| segment.pass() != Some(pass)) {
                continue;
            }
            for (token, position) in segment.positions().enumerate() {
                let is_read = token + 1 == segment.tokens.len() && read.contains(&id);
                let window = match segment.frozen().filter(|_| !is_read) {
                    Some((frozen, first)) => frozen.tokens[first + token].live.clone(),
                    None => 0..usize::MAX,
                };
                windows.push((position, window));
            }
        }
        windows
    }

    /// The length of the longest path.
    pub fn depth(&self) -> usize {
        self.segments
            .iter()
            .map(|segment| segment.positions().end)
            .max()
            .unwrap_or(0)
    }

    /// Every token that each read sees, its own included.
    pub fn read_paths(&self) -> impl Iterator<Item = Vec<u32>> {
        self.reads.iter().map(|&read| {
            let lineage: Vec<_> = self.lineage(read).collect();
            lineage
                .iter()
                .rev()
                .flat_map(|id| &self.segments[id.0].tokens)
                .copied()
                .collect()
        })
    }

    pub(super) fn computed(&self) -> impl Iterator<Item = &Segment> {
        self.segments
            .iter()
            .filter(|segment| segment.pass().is_some())
    }

    /// Whether it adds to any [`Means`].
    pub(super) fn sums_means(&self) -> bool {
        self.segments
            .iter()
            .any(|segment| matches!(segment.prepared, Some((Prepared::Averaged(_), _))))
    }

    /// `segment` and then its ancestors.
    pub(super) fn lineage(&self, segment: SegmentId) -> impl Iterator<Item = SegmentId> {
        std::iter::successors(Some(segment), |id| self.segments[id.0].parent)
    }

    /// A segment that came in as another's ancestor has no end states. It gets those of `retained`,
    /// which is the same.
    fn make_continuable(&mut self, segment: SegmentId, retained: &Retained) {
        let origin = &mut self.segments[segment.0].origin;
        if retained.end_leases.is_some()
            && matches!(origin, Origin::Retained(known) if known.end_leases.is_none())
        {
            *origin = Origin::Retained(retained.clone());
        }
    }

    fn push(&mut self, parent: Option<SegmentId>, tokens: &[u32], origin: Origin) -> SegmentId {
        let start = parent.map_or(0, |parent| self.segments[parent.0].positions().end);
        let first_row = parent.map_or(0, |parent| self.segments[parent.0].picture_rows.end);
        let placeholders = self
            .pictures
            .as_ref()
            .map_or(0, |pictures| pictures.count_in(tokens));
        self.segments.push(Segment {
            pictures: self.pictures.clone(),
            picture_rows: first_row..first_row + placeholders,
            parent,
            tokens: tokens.to_vec(),
            start,
            origin,
            prepared: None,
        });
        SegmentId(self.segments.len() - 1)
    }
}

/// The length of the prefix that all of `paths` share.
pub(crate) fn common_length<'a>(paths: impl IntoIterator<Item = &'a [u32]>) -> usize {
    let shared =
        |a: &'a [u32], b: &'a [u32]| &a[..a.iter().zip(b).take_while(|(x, y)| x == y).count()];
    paths.into_iter().reduce(shared).map_or(0, <[u32]>::len)
}
