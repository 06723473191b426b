//! The kinds of packed weights that the kernels multiply, and the layout of activations for each.

use crate::engine::cpu::matrix::K_BLOCK;

/// The codes of a storage type. A run of columns shares one scale, and perhaps an offset.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Codes {
    /// From -128 to 127, in runs of 32.
    Signed8,
    /// From -16 to 15, in runs of 32.
    Signed5,
    /// From 0 to 31, in runs of 32 with offsets.
    Offset5,
    /// From 0 to 63, in runs of 16 with offsets.
    Offset6,
    /// From 0 to 15, in runs of 32 with offsets. The scales are whole multiples of the block's step.
    Nested4,
    /// From -32 to 31, in runs of 16, with such scales too.
    Nested6,
}

/// How an instruction set sums the products of bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(
    not(target_arch = "x86_64"),
    allow(dead_code, reason = "only x86 has the first two")
)]
pub enum Sums {
    /// By twos into 16 bits, with unsigned codes. Activations are rounded so that no sum overflows.
    /// The sums are widened by multiplying them with whole factors.
    Pairs,
    /// By fours into 32 bits, with unsigned codes. No codes are nested.
    Fours,
    /// The same with signed codes.
    SignedFours,
}

/// All that decides how activations are rounded and laid out.
///
/// They come in groups of columns. A group is its bytes, four to a word, and then two more words.
///
/// 1. The bytes' step, as an f32. With [`Self::has_factors`] it is two i16 instead, one for the
///    bytes in the low halves of the words and one for those in the high halves.
/// 2. For codes with offsets, the f32 sum of the bytes times their steps. For the others, the
///    integer from which the sums start, to undo the codes' bias: two i16 with [`Sums::Pairs`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Scheme {
    pub codes: Codes,
    pub sums: Sums,
}

impl Scheme {
    /// The least and the largest code.
    pub const fn range(self) -> (i32, i32) {
        match self.codes {
            Codes::Signed8 => (-128, 127),
            Codes::Signed5 => (-16, 15),
            Codes::Offset5 => (0, 31),
            Codes::Offset6 => (0, 63),
            Codes::Nested4 => (0, 15),
            Codes::Nested6 => (-32, 31),
        }
    }

    /// What is added to each code to leave it without a sign.
    pub const fn bias(self) -> i32 {
        match (self.codes, self.sums) {
            (Codes::Signed8, Sums::SignedFours) => 0,
            _ => -self.range().0,
        }
    }

    pub const fn has_offsets(self) -> bool {
        self.range().0 == 0
    }

    /// Whether the whole factors are the weights' scales.
    pub const fn is_nested(self) -> bool {
        matches!(self.codes, Codes::Nested4 | Codes::Nested6)
    }

    /// Whether they are the activations' steps.
    pub const fn has_factors(self) -> bool {
        matches!(self.sums, Sums::Pairs) && !self.is_nested()
    }

    /// The columns of a run.
    pub const fn run(self) -> usize {
        match self.codes {
            Codes::Offset6 | Codes::Nested6 => 16,
            _ => 32,
        }
    }

    /// The columns of a group. Sixteen bits hold only eight products of whole bytes.
    pub const fn group(self) -> usize {
        match (self.codes, self.sums) {
            (Codes::Signed8, Sums::Pairs) => 16,
            _ => self.run(),
        }
    }

    /// The columns whose products are summed as integers. For nested codes they share one step,
    /// as twice as many do in llama.cpp.
    pub const fn stretch(self) -> usize {
        if self.is_nested() {
            K_BLOCK / 2
        } else {
            self.run()
        }
    }

    /// All the words of the groups that cover `columns`.
    pub const fn words(self, columns: usize) -> usize {
        match self.group() {
            16 => columns / 16 * (4 + 2),
            _ => columns / 32 * (8 + 2),
        }
    }
}
