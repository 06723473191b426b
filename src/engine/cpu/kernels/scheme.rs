//! The kinds of packed weights that the kernels multiply, and the layout of activations for each.

use crate::engine::cpu::lanes::Lanes;
use crate::engine::cpu::matrix::K_BLOCK;
use crate::engine::cpu::words::Words;

/// What may be added to every byte of a group. They were chosen on normal and heavy-tailed values.
pub const ZERO_POINTS: [i32; 4] = [4, 16, 36, 72];
/// Beside eight-bit codes, VNNI's steps have only this many bits after their first.
pub const LEADING_BITS: usize = 2;
/// The words of a group that a halved product takes two at a time.
pub const HALVED_WORDS: usize = 6;
/// Keeps a sum in the low half of a word from borrowing from the high half.
pub const LIFT: i32 = 1 << 14;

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
    /// From -8 to 7, in runs of 32. Both the scales and the offsets are such multiples.
    Centred4,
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
    /// By fours into 32 bits, with unsigned codes. Nested codes are widened as pairs are.
    Fours,
    /// By fours, with signed codes. None are nested.
    SignedFours,
}

/// The places of the words that follow a group's bytes. Those with one number never meet.
pub struct Note;

impl Note {
    /// The bytes' step, as an f32. With [`Scheme::has_factors`] it is two i16 instead, one for the
    /// bytes in the low halves of the words and one for those in the high halves.
    pub const STEP: usize = 0;
    /// For codes with offsets, the f32 sum of the bytes times their steps.
    pub const TOTAL: usize = 1;
    /// For the others, the integer from which the sums start, to undo the codes' bias. It is two i16
    /// with [`Sums::Pairs`]. With zero points it also holds a rounder's bits, which makes each sum
    /// a float. With whole offsets it also holds the [`LIFT`] and, in its high half, the bytes' sum.
    pub const START: usize = 1;
    /// The same for a halved product.
    pub const HALVED_START: usize = 2;
    /// For eight-bit codes with zero points, that rounder. It has the step's sign and power of two.
    pub const ROUNDER: usize = 2;
    /// With zero points, two [`TableRow`]s.
    pub const TABLE_ROWS: usize = 3;
}

/// Which zero point a group has, and which leading bits its step has. Each is one byte of a word,
/// and gives the distance in bytes to its row of a table.
pub struct TableRow;

impl TableRow {
    /// The places of the two bytes.
    pub const ZERO_POINT: usize = 0;
    pub const STEP: usize = 1;

    #[inline(always)]
    pub fn pair(zero_point: Words, leading: Words) -> Words {
        let rows = zero_point << (8 * Self::ZERO_POINT as i32) | leading << (8 * Self::STEP as i32);
        rows * size_of::<Lanes>() as i32
    }
}

/// All that decides how activations are rounded and laid out.
///
/// They come in groups of columns. A group is its bytes, four to a word, and then its [`Note`]s.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Scheme {
    pub codes: Codes,
    pub sums: Sums,
}

impl Scheme {
    /// VNNI's scheme for the `codes` that have this number. A constant parameter cannot be an enum.
    pub const fn of_fours(codes: u8) -> Self {
        use Codes::*;
        Self {
            codes: [
                Signed8, Signed5, Offset5, Offset6, Nested4, Nested6, Centred4,
            ][codes as usize],
            sums: Sums::Fours,
        }
    }

    /// The least and the largest code.
    pub const fn range(self) -> (i32, i32) {
        match self.codes {
            Codes::Signed8 => (-128, 127),
            Codes::Signed5 => (-16, 15),
            Codes::Offset5 => (0, 31),
            Codes::Offset6 => (0, 63),
            Codes::Nested4 => (0, 15),
            Codes::Nested6 => (-32, 31),
            Codes::Centred4 => (-8, 7),
        }
    }

    /// What is added to each code to leave it without a sign.
    pub const fn bias(self) -> i32 {
        match (self.codes, self.sums) {
            (Codes::Signed8, Sums::SignedFours) => 0,
            _ => -self.range().0,
        }
    }

    /// Whether the runs have offsets that are floats.
    pub const fn has_offsets(self) -> bool {
        self.range().0 == 0
    }

    /// The [`Note`] that comes from the sum of a group's bytes.
    pub const fn sum_note(self) -> usize {
        if self.has_offsets() {
            Note::TOTAL
        } else {
            Note::START
        }
    }

    /// Whether the whole factors are the weights' scales.
    pub const fn is_nested(self) -> bool {
        matches!(
            self.codes,
            Codes::Nested4 | Codes::Nested6 | Codes::Centred4
        )
    }

    /// Whether a group's sum shares its word with the sum of the token's bytes, so that one product
    /// of pairs applies both the scale and the offset. The sum is raised by [`LIFT`] meanwhile.
    pub const fn has_whole_offsets(self) -> bool {
        matches!(self.codes, Codes::Centred4)
    }

    /// Such a factor, as the word that a kernel multiplies by.
    #[inline(always)]
    pub fn nested_scale(self, factor: Words) -> Lanes {
        match self.sums {
            Sums::Pairs => Words::pair(factor, factor).bits(),
            _ => (factor & 0xffff).bits(),
        }
    }

    /// Whether the whole factors are the activations' steps.
    pub const fn has_factors(self) -> bool {
        matches!(self.sums, Sums::Pairs) && !self.is_nested()
    }

    /// Whether VNNI has a rounding and a tile of its own for these codes.
    pub const fn is_tuned_for_vnni(self) -> bool {
        self.has_zero_points() || self.is_nested() && matches!(self.sums, Sums::Fours)
    }

    /// Whether a byte stands for itself plus one of the [`ZERO_POINTS`].
    pub const fn has_zero_points(self) -> bool {
        matches!(
            (self.codes, self.sums),
            (Codes::Signed8 | Codes::Signed5, Sums::Fours)
        )
    }

    /// Whether the bytes leave room for a code, less its bias, to be added to each.
    pub const fn can_be_halved(self) -> bool {
        matches!(
            (self.codes, self.sums),
            (Codes::Signed5 | Codes::Centred4, Sums::Fours)
        )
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
        let notes = match (self.has_zero_points(), self.can_be_halved()) {
            (true, _) => 4,
            (_, true) => 3,
            _ => 2,
        };
        match self.group() {
            16 => columns / 16 * (4 + notes),
            _ => columns / 32 * (8 + notes),
        }
    }
}
