//! Attention for one head at a time. A hidden key adds an exact zero, so it changes no bit.

mod band;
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

thread_local! {
    static SCORES: RefCell<Vec<Lanes>> = const { RefCell::new(Vec::new()) };
}
