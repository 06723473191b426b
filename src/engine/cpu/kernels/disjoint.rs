//! Hands the rectangles of one buffer to parallel tasks, which slices alone cannot do without
//! allocating.

use std::marker::PhantomData;
use std::ops::Range;

use super::Lanes;

/// A rectangle of a buffer of panels, which no other task can reach.
pub struct OutputBlock<'a> {
    pub panels: Range<usize>,
    pub features: Range<usize>,
    /// The start of the whole buffer, and the length of its panels.
    buffer: *mut Lanes,
    width: usize,
    borrow: PhantomData<&'a mut [Lanes]>,
}

// SAFETY: the pointer is used only within the block, and blocks never overlap.
unsafe impl Send for OutputBlock<'_> {}

impl OutputBlock<'_> {
    /// The block's features in its `index`th panel.
    pub fn panel(&mut self, index: usize) -> &mut [Lanes] {
        let [panel] = self.run(index);
        panel
    }

    /// The same in `P` panels from that one on.
    pub fn run<const P: usize>(&mut self, index: usize) -> [&mut [Lanes]; P] {
        let (first, features) = (self.panels.start + index, &self.features);
        assert!(first + P <= self.panels.end);
        // SAFETY: the ranges are apart and inside this block, and `blocks_of` made the block
        // inside the buffer.
        std::array::from_fn(|panel| unsafe {
            let start = self
                .buffer
                .add((first + panel) * self.width + features.start);
            std::slice::from_raw_parts_mut(start, features.len())
        })
    }
}

/// Cuts `buffer`, whose panels are `width` long, into blocks of `panels` by `features`.
pub fn blocks_of(
    buffer: &mut [Lanes],
    width: usize,
    (panels, features): (usize, usize),
) -> impl Iterator<Item = OutputBlock<'_>> {
    let (height, across) = (buffer.len() / width, width.div_ceil(features));
    let buffer = buffer.as_mut_ptr();
    let part = |index: usize, size: usize, end: usize| index * size..end.min((index + 1) * size);
    (0..height.div_ceil(panels) * across).map(move |block| OutputBlock {
        panels: part(block / across, panels, height),
        features: part(block % across, features, width),
        buffer,
        width,
        borrow: PhantomData,
    })
}
