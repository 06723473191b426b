//! Attention for one head of one panel at a time. A hidden key adds an exact zero, so it changes no
//! bit.

mod floats;
mod integers;
mod mask;
mod rounded;
mod softmax;
#[cfg(test)]
mod tests;

use std::cell::RefCell;

pub use floats::attend as in_floats;
pub use integers::attend as in_integers;
pub use mask::PanelMask;

use super::lanes::Lanes;

/// Values are summed this many bytes at a time, so that they stay in the first-level cache across a
/// head's tiles.
const VALUE_BLOCK_BYTES: usize = 16 << 10;

thread_local! {
    static SCORES: RefCell<Vec<Lanes>> = const { RefCell::new(Vec::new()) };
}

/// The rows of `head_size` words in such a block.
fn value_rows_at_once(head_size: usize) -> usize {
    (VALUE_BLOCK_BYTES / size_of::<f32>() / head_size).max(32)
}
