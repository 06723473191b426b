//! Reads the codes, scales and offsets of sixteen rows at once, from each packed storage type.
//!
//! [`StorageType::decode`] describes the same blocks one weight at a time, and a test holds the two
//! together.

use super::whole_offsets::make_whole;
use crate::engine::cpu::kernels::{CodeBlock, Codes, NibbleBlock, Scheme, Sums, prefetch};
use crate::engine::cpu::lanes::{LANES, Lanes, end_turn};
use crate::engine::cpu::matrix::K_BLOCK;
use crate::engine::cpu::words::Words;
use crate::engine::weights::StorageType;

/// How a kernel with `sums` multiplies a packed type.
#[inline(always)]
pub fn scheme_of(format: StorageType, sums: Sums) -> Scheme {
    use StorageType::*;
    let codes = match (format, sums) {
        (Q4_K, Sums::Pairs) => Codes::Nested4,
        (Q4_K, Sums::Fours) => Codes::Centred4,
        (Q3_K | Q6_K, Sums::Pairs | Sums::Fours) => Codes::Nested6,
        (Q8_0 | IQ4_NL | IQ4_XS, _) => Codes::Signed8,
        (Q4_0 | Q5_0 | Q1_0 | Q2_0(_), _) => Codes::Signed5,
        (Q4_1 | Q5_1 | Q4_K | Q5_K | Affine2(_), _) => Codes::Offset5,
        (Q2_K | Q3_K | Q6_K, _) => Codes::Offset6,
        (F32 | F16 | BF16, _) => unreachable!("floats have no codes"),
    };
    Scheme { codes, sums }
}

/// Writes one block of each of sixteen `rows` to `out`, so that the same part of all lies together.
/// A part is four bytes, or the one f16 of a block whose size is no multiple of four.
pub fn interleave(format: StorageType, rows: [&[u8]; LANES], out: &mut Vec<u8>) {
    let size = format.block().1;
    let ends_in_f16 = matches!(format, StorageType::Q3_K | StorageType::Q6_K);
    let start = if ends_in_f16 { 0 } else { size % 4 };
    let end = start + size / 4 * 4;
    if start > 0 {
        interleave_part::<2>(&rows, 0, out);
    }
    for at in (start..end).step_by(4) {
        interleave_part::<4>(&rows, at, out);
    }
    if end < size {
        interleave_part::<2>(&rows, end, out);
    }
}

#[inline(always)]
fn interleave_part<const SIZE: usize>(rows: &[&[u8]; LANES], at: usize, out: &mut Vec<u8>) {
    let mut parts = [[0; SIZE]; LANES];
    for (part, row) in parts.iter_mut().zip(rows) {
        part.copy_from_slice(&row[at..at + SIZE]);
    }
    out.extend_from_slice(parts.as_flattened());
}

/// Unpacks interleaved blocks, which hold up to a `K_BLOCK` of columns. The codes of IQ4 are left as
/// places among its levels. Each block prefetches a part of `later`.
#[inline(always)]
pub fn unpack(
    format: StorageType,
    scheme: Scheme,
    bytes: &[u8],
    later: &[u8],
    out: &mut CodeBlock,
) {
    // With the type spelled out in each call, every size is a constant.
    macro_rules! blocks {
        ($format:expr, $unpack:expr) => {{
            let (weights, size) = $format.block();
            let runs = weights / scheme_of($format, Sums::Fours).run();
            let part = (later.len() * weights).div_ceil(K_BLOCK);
            let mut later = later.chunks(part.max(1));
            for index in 0..bytes.len() / (LANES * size) {
                prefetch(later.next().unwrap_or_default());
                let out = Out {
                    codes: &mut out.codes[index * weights / 4..][..weights / 4],
                    scales: &mut out.scales[index * runs..][..runs],
                    offsets: &mut out.offsets[index * runs..][..runs],
                    step: &mut out.step,
                    scheme,
                };
                $unpack(Block(&bytes[index * LANES * size..][..LANES * size]), out);
            }
        }};
    }
    match format {
        StorageType::Q8_0 => blocks!(StorageType::Q8_0, q8_0),
        StorageType::Q4_0 => blocks!(StorageType::Q4_0, q4_0),
        StorageType::Q4_1 => blocks!(StorageType::Q4_1, q4_1),
        StorageType::Q5_0 => blocks!(StorageType::Q5_0, q5_0),
        StorageType::Q5_1 => blocks!(StorageType::Q5_1, q5_1),
        StorageType::Q2_K => blocks!(StorageType::Q2_K, q2_k),
        StorageType::Q3_K => blocks!(StorageType::Q3_K, q3_k),
        StorageType::Q4_K => blocks!(StorageType::Q4_K, q4_k),
        StorageType::Q5_K => blocks!(StorageType::Q5_K, q5_k),
        StorageType::Q6_K => blocks!(StorageType::Q6_K, q6_k),
        StorageType::IQ4_NL => blocks!(StorageType::IQ4_NL, iq4_nl),
        StorageType::IQ4_XS => blocks!(StorageType::IQ4_XS, iq4_xs),
        StorageType::Q1_0 => blocks!(StorageType::Q1_0, q1_0),
        StorageType::Q2_0(_) => blocks!(format, q2_0),
        StorageType::Affine2(_) => blocks!(format, affine2),
        StorageType::F32 | StorageType::F16 | StorageType::BF16 => {
            unreachable!("floats have no codes")
        }
    }
}

/// Unpacks all of a block of Q4_K but its codes.
#[inline(always)]
pub fn leave_nibbles(scheme: Scheme, stored: &NibbleBlock, out: &mut CodeBlock) {
    let mut out = Out {
        codes: &mut [],
        scales: &mut out.scales,
        offsets: &mut out.offsets,
        step: &mut out.step,
        scheme,
    };
    six_bit_scales(Block(stored), &mut out);
}

/// One interleaved block. Its places are those of the bytes in one stored block.
#[derive(Clone, Copy)]
struct Block<'a>(&'a [u8]);

impl Block<'_> {
    #[inline(always)]
    fn word(self, at: usize) -> Words {
        let words = self.0[LANES * at..][..4 * LANES].as_chunks().0;
        Words::from_fn(
            #[inline(always)]
            |lane| i32::from_le_bytes(words[lane]),
        )
    }

    /// The f16 that is a part of its own.
    #[inline(always)]
    fn f16(self, at: usize) -> Lanes {
        let halves: [u16; LANES] = bytemuck::pod_read_unaligned(&self.0[LANES * at..][..2 * LANES]);
        let words = Words::from_fn(
            #[inline(always)]
            |lane| halves[lane].into(),
        );
        words.low_f16()
    }

    #[inline(always)]
    fn two_f16(self, at: usize) -> (Lanes, Lanes) {
        let low = self.word(at).low_f16();
        end_turn();
        (low, (self.word(at) >> 16).low_f16())
    }

    /// The `width` bits of the byte `at`, from bit `from` on. The block starts with a whole word.
    #[inline(always)]
    fn bits(self, at: usize, from: usize, width: usize) -> Words {
        self.word(at / 4 * 4).field(at % 4 * 8 + from, width)
    }
}

/// Where one block goes.
struct Out<'a> {
    codes: &'a mut [Lanes],
    scales: &'a mut [Lanes],
    offsets: &'a mut [Lanes],
    step: &'a mut Lanes,
    scheme: Scheme,
}

impl Out<'_> {
    /// Gives a run the scale `step * multiple`. Every run of a block has the same step.
    #[inline(always)]
    fn scale(&mut self, run: usize, step: Lanes, multiple: Words) {
        if self.scheme.is_nested() {
            *self.step = step;
            self.scales[run] = self.scheme.nested_scale(multiple);
        } else {
            self.scales[run] = step * multiple.to_f32();
        }
    }

    /// The same for codes from -32 to 31, which are written with 32 added.
    #[inline(always)]
    fn centred_scale(&mut self, run: usize, step: Lanes, multiple: Words) {
        self.scale(run, step, multiple);
        if self.scheme.has_offsets() {
            self.offsets[run] = self.scales[run] * Lanes::splat(-32.0);
        }
    }
}

/// A word with `value` in each byte.
#[inline(always)]
fn in_each_byte(value: i32) -> i32 {
    value.wrapping_mul(0x0101_0101)
}

#[inline(always)]
fn q8_0(block: Block, out: Out) {
    out.scales[0] = block.f16(0);
    let bias = Words::splat(in_each_byte(out.scheme.bias()));
    for word in 0..8 {
        out.codes[word] = (block.word(2 + 4 * word) ^ bias).bits();
        end_turn();
    }
}

/// The four low bits of each word, one to a byte.
#[inline(always)]
fn spread_bits(words: Words) -> Words {
    ((words & 15) * 0x0020_4081).fields(0, 1)
}

/// Sixteen bytes whose low nibbles come first, and perhaps a word with a fifth bit for each weight.
/// `bias` is added to each.
#[inline(always)]
fn nibbles(block: Block, at: usize, fifth: Option<usize>, bias: i32, out: &mut [Lanes]) {
    for word in 0..4 {
        for part in 0..2 {
            let mut codes = block.word(at + 4 * word).fields(4 * part, 4) + in_each_byte(bias);
            if let Some(fifth) = fifth {
                codes =
                    codes | spread_bits(block.word(fifth) >> (16 * part + 4 * word) as i32) << 4;
            }
            out[4 * part + word] = codes.bits();
            end_turn();
        }
    }
}

#[inline(always)]
fn q4_0(block: Block, out: Out) {
    out.scales[0] = block.f16(0);
    nibbles(block, 2, None, 8, out.codes);
}

#[inline(always)]
fn q4_1(block: Block, out: Out) {
    (out.scales[0], out.offsets[0]) = block.two_f16(0);
    nibbles(block, 4, None, 0, out.codes);
}

#[inline(always)]
fn q5_0(block: Block, out: Out) {
    out.scales[0] = block.f16(0);
    nibbles(block, 6, Some(2), 0, out.codes);
}

#[inline(always)]
fn q5_1(block: Block, out: Out) {
    (out.scales[0], out.offsets[0]) = block.two_f16(0);
    nibbles(block, 8, Some(4), 0, out.codes);
}

/// The two-bit fields of the `word`th four weights in a K-quant's `run`th sixteen.
#[inline(always)]
fn two_bits(block: Block, at: usize, run: usize, word: usize) -> Words {
    let bytes = block.word(at + run / 8 * 32 + run % 2 * 16 + 4 * word);
    bytes.fields(run / 2 % 4 * 2, 2)
}

#[inline(always)]
fn q2_k(block: Block, out: Out) {
    let (step, min_step) = block.two_f16(80);
    for run in 0..16 {
        out.scales[run] = step * block.bits(run, 0, 4).to_f32();
        out.offsets[run] = min_step * Lanes::splat(-1.0) * block.bits(run, 4, 4).to_f32();
        for word in 0..4 {
            out.codes[4 * run + word] = two_bits(block, 16, run, word).bits();
            end_turn();
        }
    }
}

#[inline(always)]
fn q3_k(block: Block, mut out: Out) {
    let step = block.f16(108);
    for run in 0..16 {
        let low = block.bits(96 + run % 8, run / 8 * 4, 4);
        let high = block.bits(104 + run % 4, run / 4 * 2, 2);
        out.centred_scale(run, step, (low | high << 4) - 32);
        for word in 0..4 {
            let high = block.word(run % 2 * 16 + 4 * word).fields(run / 2, 1);
            let codes = two_bits(block, 32, run, word) | high << 2;
            out.codes[4 * run + word] = (codes + in_each_byte(32 - 4)).bits();
            end_turn();
        }
    }
}

/// The scales and minimums of eight runs, with which Q4_K and Q5_K begin.
#[inline(always)]
fn six_bit_scales(block: Block, out: &mut Out) {
    let (step, min_step) = block.two_f16(0);
    let min_step = min_step * Lanes::splat(-1.0);
    let (early_scales, early_mins, rest) = (block.word(4), block.word(8), block.word(12));
    let scales = [
        early_scales,
        rest.fields(0, 4) | early_scales.fields(6, 2) << 4,
    ];
    let mins = [early_mins, rest.fields(4, 4) | early_mins.fields(6, 2) << 4];
    let mut multiples = [Words::default(); 8];
    for half in 0..2 {
        let (mut scales, mut mins) = (scales[half], mins[half]);
        let runs = 4 * half..4 * half + 4;
        for (multiple, offset) in multiples[runs.clone()]
            .iter_mut()
            .zip(&mut out.offsets[runs])
        {
            *multiple = scales & 63;
            *offset = min_step * (mins & 63).to_f32();
            (scales, mins) = (scales >> 8, mins >> 8);
            end_turn();
        }
    }
    if out.scheme.has_whole_offsets() {
        *out.step = make_whole(step, &multiples, out.offsets, out.scales);
        return;
    }
    for (run, &multiple) in multiples.iter().enumerate() {
        out.scale(run, step, multiple);
        end_turn();
    }
}

/// Eight runs of 32 nibbles from `at` on, and perhaps a fifth bit for each weight.
#[inline(always)]
fn scaled_nibbles(block: Block, at: usize, fifth: Option<usize>, mut out: Out) {
    six_bit_scales(block, &mut out);
    for pair in 0..4 {
        for word in 0..8 {
            let bytes = block.word(at + 32 * pair + 4 * word);
            for part in 0..2 {
                let (run, mut codes) = (2 * pair + part, bytes.fields(4 * part, 4));
                if let Some(fifth) = fifth {
                    codes = codes | block.word(fifth + 4 * word).fields(run, 1) << 4;
                }
                out.codes[8 * run + word] = codes.bits();
                end_turn();
            }
        }
    }
}

#[inline(always)]
fn q4_k(block: Block, out: Out) {
    scaled_nibbles(block, 16, None, out);
}

#[inline(always)]
fn q5_k(block: Block, out: Out) {
    scaled_nibbles(block, 48, Some(16), out);
}

#[inline(always)]
fn q6_k(block: Block, mut out: Out) {
    let step = block.f16(208);
    for run in 0..16 {
        let scale = (block.bits(192 + run, 0, 8) ^ 128) - 128;
        out.centred_scale(run, step, scale);
        end_turn();
    }
    for half in 0..2 {
        for word in 0..8 {
            for quarter in 0..4 {
                let low = block.word(64 * half + quarter % 2 * 32 + 4 * word);
                let high = block.word(128 + 32 * half + 4 * word);
                let codes = low.fields(quarter / 2 * 4, 4) | high.fields(2 * quarter, 2) << 4;
                out.codes[32 * half + 8 * quarter + word] = codes.bits();
                end_turn();
            }
        }
    }
}

#[inline(always)]
fn iq4_nl(block: Block, out: Out) {
    out.scales[0] = block.f16(0);
    nibbles(block, 2, None, 0, out.codes);
}

#[inline(always)]
fn iq4_xs(block: Block, out: Out) {
    let step = block.word(0).low_f16();
    for (run, codes) in out.codes.chunks_exact_mut(8).enumerate() {
        let low = block.word(4).field(4 * run, 4);
        let high = block.word(0).field(16 + 2 * run, 2);
        out.scales[run] = step * ((low | high << 4) - 32).to_f32();
        nibbles(block, 8 + 16 * run, None, 0, codes);
    }
}

#[inline(always)]
fn q1_0(block: Block, out: Out) {
    for run in 0..4 {
        out.scales[run] = block.f16(0);
        for word in 0..8 {
            let bits = block.word(2 + 4 * run) >> (4 * word as i32);
            out.codes[8 * run + word] = ((spread_bits(bits) << 1) + in_each_byte(16 - 1)).bits();
            end_turn();
        }
    }
}

/// Two-bit codes from `at` on, the lowest bits first, with `bias` added to each.
#[inline(always)]
fn two_bit_codes(block: Block, at: usize, bias: i32, out: &mut [Lanes]) {
    for (word, out) in out.as_chunks_mut::<4>().0.iter_mut().enumerate() {
        for (byte, out) in out.iter_mut().enumerate() {
            let four = block.word(at + 4 * word).field(8 * byte, 8);
            let twos = four | four << 12;
            *out = ((twos | twos << 6).fields(0, 2) + in_each_byte(bias)).bits();
            end_turn();
        }
    }
}

#[inline(always)]
fn q2_0(block: Block, out: Out) {
    out.scales.fill(block.f16(0));
    two_bit_codes(block, 2, 16 - 1, out.codes);
}

#[inline(always)]
fn affine2(block: Block, out: Out) {
    out.scales.fill(block.word(0).bits());
    out.offsets.fill(block.word(4).bits());
    two_bit_codes(block, 8, 0, out.codes);
}
