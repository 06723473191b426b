//! The product of packed weights' own codes with eight-bit activations, and its definition in plain
//! Rust.
//!
//! Here the lanes of a vector are sixteen rows of weights, and tokens go through one at a time. So
//! one kernel serves a pass of any length.

use super::{LEADING_BITS, Lanes, Note, Scheme, TableRow, ZERO_POINTS};
use crate::engine::cpu::lanes::LANES;
use crate::engine::cpu::matrix::K_BLOCK;

/// Up to a `K_BLOCK` of columns in sixteen rows, of which each has a lane.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct CodeBlock {
    /// Four columns to a word, with the scheme's bias. Preparing a halved product changes some.
    pub codes: [Lanes; K_BLOCK / 4],
    /// VNNI's tables, which [`Kernels::prepare_codes`](super::Kernels::prepare_codes) fills. For
    /// each run, they hold what corrects a sum for each zero point, and the scale times each step's
    /// leading bits. Whole offsets have a run's correction in the first place, and that of the stretch
    /// which starts there in the second. Other fields follow them, so that any [`TableRow`] lies within
    /// the block.
    pub starts: [[Lanes; ZERO_POINTS.len()]; K_BLOCK / 32],
    pub scaled: [[Lanes; 1 << LEADING_BITS]; K_BLOCK / 32],
    /// These two have an entry for each run. A nested scale is an i16: twice for sums of pairs, and
    /// otherwise beside a whole offset or a zero.
    pub scales: [Lanes; K_BLOCK / 16],
    pub offsets: [Lanes; K_BLOCK / 16],
    /// What multiplies every nested scale.
    pub step: Lanes,
}

/// The sums of sixteen rows, for each token of a panel.
pub type RowSums = [Lanes; LANES];

/// `out[block][token] (+)= weights[block] * token`, for each live token of a panel.
pub struct CodedProduct<'a> {
    pub scheme: Scheme,
    pub weights: &'a [CodeBlock],
    /// The panel's groups for the same columns.
    pub groups: &'a [Lanes],
    /// Those that the next product takes, which a kernel may prefetch.
    #[cfg_attr(
        not(target_arch = "x86_64"),
        allow(dead_code, reason = "only x86 prefetches")
    )]
    pub next_groups: &'a [Lanes],
    /// Memory that is needed after this product, which brings it into the second-level cache.
    pub later: &'a [u8],
    pub live: usize,
    /// Continues the sums that `out` holds.
    pub accumulate: bool,
    /// Each block of Q4_K as it is stored, whose codes stand in for those in `weights`. For a
    /// few tokens, splitting them as they are read is faster than unpacking them first. The
    /// kernel prefetches the blocks [`AHEAD`](super::AHEAD) bytes on. The caller fetches the first
    /// [`FETCHED_EARLY`] bytes of each, or only its scales with sums of pairs.
    pub nibbles: Option<&'a [NibbleBlock]>,
}

/// A block of each of sixteen rows of Q4_K, interleaved. The scales come first. Each later word holds
/// four columns of one run in its low nibbles, and of the next in its high ones.
pub type NibbleBlock = [u8; NIBBLES_START + LANES * K_BLOCK / 2];
pub const NIBBLES_START: usize = LANES * 16;
/// Unpacking such a block's scales takes a third of its time, and hides the fetching of a third of
/// a later one.
pub const FETCHED_EARLY: usize = size_of::<NibbleBlock>() / 3;

/// The first stored word that holds a run's codes, and the bit at which their nibbles start.
#[inline(always)]
pub fn nibble_place(run: usize) -> (usize, usize) {
    (run / 2 * 8, run % 2 * 4)
}

/// The definition of [`Kernels::look_up`](super::Kernels::look_up).
pub fn look_up(table: [u8; 16], bytes: &mut [Lanes]) {
    for byte in bytemuck::cast_slice_mut::<_, u8>(bytes) {
        *byte = table[usize::from(*byte & 15)];
    }
}

/// The definition that every fast kernel is held to. Its integers are wide enough never to
/// overflow, so a match also shows that the kernel's did not.
pub fn plain(product: &CodedProduct, out: &mut [RowSums]) {
    let (scheme, groups) = (product.scheme, product.groups);
    let words = scheme.group() / 4;
    for (block, out) in out.iter_mut().enumerate() {
        let mut weights = product.weights[block];
        if let Some(stored) = product.nibbles {
            let nibbles = &stored[block][NIBBLES_START..];
            for (word, codes) in weights.codes.iter_mut().enumerate() {
                let (first, bit) = nibble_place(word / 8);
                let bytes = nibbles.as_chunks::<{ 4 * LANES }>().0[first + word % 8];
                *codes = bytemuck::cast(bytes.map(|byte| byte >> bit & 15));
            }
        }
        for (token, sums) in out[..product.live].iter_mut().enumerate() {
            if !product.accumulate {
                *sums = Lanes::default();
            }
            for (stretch, groups) in groups.chunks(scheme.words(scheme.stretch())).enumerate() {
                let first = stretch * scheme.stretch();
                let exact = integer_sums(scheme, &weights, first, groups, token);
                let step = Lanes::splat(groups[words + Note::STEP].0[token]);
                let scale = match (scheme.is_nested(), scheme.has_factors()) {
                    (true, _) => weights.step * step,
                    (_, true) => weights.scales[stretch],
                    _ => weights.scales[stretch] * step,
                };
                *sums = Lanes(exact.map(|exact| exact as f32)).mul_add(scale, *sums);
            }
            if scheme.has_offsets() {
                for (group, offset) in groups
                    .chunks(scheme.words(scheme.group()))
                    .zip(weights.offsets)
                {
                    *sums =
                        offset.mul_add(Lanes::splat(group[words + Note::TOTAL].0[token]), *sums);
                }
            }
        }
    }
}

/// One token's products with each row, over the `groups` that begin at the column `first`.
fn integer_sums(
    scheme: Scheme,
    weights: &CodeBlock,
    first: usize,
    groups: &[Lanes],
    token: usize,
) -> [i64; LANES] {
    let words = scheme.group() / 4;
    let mut sums = [0; LANES];
    for (group, column) in groups
        .chunks(scheme.words(scheme.group()))
        .zip((first..).step_by(scheme.group()))
    {
        let zero_point = match scheme.has_zero_points() {
            true => {
                let rows = group[words + Note::TABLE_ROWS].0[token].to_le_bytes();
                ZERO_POINTS[usize::from(rows[TableRow::ZERO_POINT]) / size_of::<Lanes>()]
            }
            false => 0,
        };
        for (row, sum) in sums.iter_mut().enumerate() {
            let factors: [i16; 2] = match (scheme.is_nested(), scheme.has_factors()) {
                (true, _) => [weights.scales[column / scheme.run()].0[row].to_bits() as i16; 2],
                (_, true) => bytemuck::cast(group[words + Note::STEP].0[token]),
                _ => [1, 1],
            };
            let offset = match scheme.has_whole_offsets() {
                true => (weights.scales[column / scheme.run()].0[row].to_bits() >> 16) as i16,
                false => 0,
            };
            for (bytes, codes) in group[..words].iter().zip(&weights.codes[column / 4..]) {
                let bytes: [i8; 4] = bytemuck::cast(bytes.0[token]);
                for (place, code) in codes.0[row].to_le_bytes().into_iter().enumerate() {
                    let code = code.wrapping_sub(scheme.bias() as u8).cast_signed();
                    let byte = i64::from(bytes[place]) + i64::from(zero_point);
                    *sum += (i64::from(code) * i64::from(factors[place / 2]) + i64::from(offset))
                        * byte;
                }
            }
        }
    }
    sums
}
