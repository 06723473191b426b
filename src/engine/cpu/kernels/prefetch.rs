//! Asks for memory before it is needed.

use super::Lanes;

/// A few tokens wait for their weights, and so ask for the bytes this far ahead of those in hand.
pub const AHEAD: usize = 8192;

/// Starts to bring `bytes` into the second-level cache, where the processor has a way to ask.
#[inline(always)]
pub fn prefetch(bytes: &[u8]) {
    for line in 0..bytes.len().div_ceil(size_of::<Lanes>()) {
        prefetch_at(bytes, line * size_of::<Lanes>());
    }
}

/// Fetches memory a little at each turn of a loop. Asked for all at once, it would stall the
/// processor until nearly all of it had come.
pub struct Trickle {
    next: *const u8,
    stride: usize,
}

impl Trickle {
    /// Covers `bytes` in so many `turns`, or as much of them as a line a turn can.
    #[inline(always)]
    pub fn new(bytes: &[u8], turns: usize) -> Self {
        Self {
            next: bytes.as_ptr(),
            stride: bytes.len().div_ceil(turns).min(size_of::<Lanes>()),
        }
    }

    #[inline(always)]
    pub fn turn(&mut self) {
        prefetch_line(self.next);
        self.next = self.next.wrapping_add(self.stride);
    }
}

/// As [`prefetch`], for the item at `index`, which may lie past the end.
#[inline(always)]
pub fn prefetch_at<T>(items: &[T], index: usize) {
    prefetch_line(items.as_ptr().wrapping_add(index).cast());
}

/// The same for one line, at any address.
#[inline(always)]
pub fn prefetch_line(_line: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has the instruction, which reads nothing.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(_line.cast());
    }
}
