//! The types that weights are stored in, and how each decodes.

use half::f16;
use half::slice::HalfFloatSliceExt;

/// A storage type. All but the floats hold a row in blocks of equal size.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(
    non_camel_case_types,
    clippy::upper_case_acronyms,
    reason = "these are the names that users know"
)]
pub enum StorageType {
    F32,
    F16,
    BF16,
    Q8_0,
    Q4_0,
    Q4_1,
    Q5_0,
    Q5_1,
    Q2_K,
    Q3_K,
    Q4_K,
    Q5_K,
    Q6_K,
    IQ4_NL,
    IQ4_XS,
    Q1_0,
    /// Two-bit codes less one, times an f16 scale per group of this many.
    Q2_0(usize),
    /// MLX's two-bit codes, behind their group's scale and bias as f32.
    Affine2(usize),
}

impl StorageType {
    /// The weights and the bytes in one block.
    #[inline(always)]
    pub fn block(self) -> (usize, usize) {
        match self {
            Self::F32 => (1, 4),
            Self::F16 | Self::BF16 => (1, 2),
            Self::Q8_0 => (32, 34),
            Self::Q4_0 => (32, 18),
            Self::Q4_1 => (32, 20),
            Self::Q5_0 => (32, 22),
            Self::Q5_1 => (32, 24),
            Self::Q2_K => (256, 84),
            Self::Q3_K => (256, 110),
            Self::Q4_K => (256, 144),
            Self::Q5_K => (256, 176),
            Self::Q6_K => (256, 210),
            Self::IQ4_NL => (32, 18),
            Self::IQ4_XS => (256, 136),
            Self::Q1_0 => (128, 18),
            Self::Q2_0(group) => (group, 2 + group / 4),
            Self::Affine2(group) => (group, 8 + group / 4),
        }
    }

    pub fn is_float(self) -> bool {
        self.block().0 == 1
    }

    /// The size of `weights`, a whole number of blocks.
    #[inline(always)]
    pub fn bytes(self, weights: usize) -> usize {
        weights / self.block().0 * self.block().1
    }

    /// Decodes whole blocks exactly. This runs inside every product, so it is written to vectorise.
    #[inline(always)]
    pub fn decode(self, bytes: &[u8], out: &mut [f32]) {
        // A function that took the decoder as an argument would not inline it, and so would lose
        // the wide vectors.
        macro_rules! blocks {
            ($decode:ident) => {
                for (block, out) in bytes.as_chunks().0.iter().zip(out.as_chunks_mut().0) {
                    $decode(block, out);
                }
            };
        }
        match self {
            Self::F32 => bytemuck::cast_slice_mut(out).copy_from_slice(bytes),
            Self::F16 => bytemuck::cast_slice::<u8, f16>(bytes).convert_to_f32_slice(out),
            Self::BF16 => {
                for (out, &bits) in out.iter_mut().zip(bytes.as_chunks().0) {
                    *out = f32::from_bits(u32::from(u16::from_le_bytes(bits)) << 16);
                }
            }
            Self::Q8_0 => blocks!(q8_0),
            Self::Q4_0 => blocks!(q4_0),
            Self::Q4_1 => blocks!(q4_1),
            Self::Q5_0 => blocks!(q5_0),
            Self::Q5_1 => blocks!(q5_1),
            Self::Q2_K => blocks!(q2_k),
            Self::Q3_K => blocks!(q3_k),
            Self::Q4_K => blocks!(q4_k),
            Self::Q5_K => blocks!(q5_k),
            Self::Q6_K => blocks!(q6_k),
            Self::IQ4_NL => blocks!(iq4_nl),
            Self::IQ4_XS => blocks!(iq4_xs),
            Self::Q1_0 => blocks!(q1_0),
            Self::Q2_0(group) => {
                for (block, out) in bytes
                    .chunks_exact(self.block().1)
                    .zip(out.chunks_exact_mut(group))
                {
                    low_bits_first::<2, 16>(&block[2..], half(block, 0), -half(block, 0), out);
                }
            }
            Self::Affine2(group) => {
                for (block, out) in bytes
                    .chunks_exact(self.block().1)
                    .zip(out.chunks_exact_mut(group))
                {
                    let [scale, bias] = bytemuck::pod_read_unaligned(&block[..8]);
                    low_bits_first::<2, 16>(&block[8..], scale, bias, out);
                }
            }
        }
    }
}

#[inline(always)]
fn half(block: &[u8], at: usize) -> f32 {
    f16::from_le_bytes([block[at], block[at + 1]]).to_f32()
}

/// Writes `scale * code(i) + offset` to the first `N` places of `out`.
#[inline(always)]
fn affine<const N: usize>(out: &mut [f32], scale: f32, offset: f32, code: impl Fn(usize) -> i32) {
    // Reading every code before writing any value shows the compiler that the two cannot overlap.
    let mut values = [0.0; N];
    for (i, value) in values.iter_mut().enumerate() {
        *value = scale * code(i) as f32 + offset;
    }
    out[..N].copy_from_slice(&values);
}

/// The `width` bits of `byte` from bit `from` on.
#[inline(always)]
fn bits(byte: u8, from: usize, width: usize) -> i32 {
    i32::from(byte) >> from & ((1 << width) - 1)
}

/// Codes of `BITS` each, `N` to a 32-bit word.
#[inline(always)]
fn low_bits_first<const BITS: usize, const N: usize>(
    codes: &[u8],
    scale: f32,
    offset: f32,
    out: &mut [f32],
) {
    for (&word, out) in codes.as_chunks().0.iter().zip(out.chunks_exact_mut(N)) {
        affine::<N>(out, scale, offset, |i| {
            i32::from_le_bytes(word) >> (BITS * i) & ((1 << BITS) - 1)
        });
    }
}

#[inline(always)]
fn q1_0(block: &[u8; 18], out: &mut [f32; 128]) {
    low_bits_first::<1, 32>(&block[2..], 2.0 * half(block, 0), -half(block, 0), out);
}

#[inline(always)]
fn q8_0(block: &[u8; 34], out: &mut [f32; 32]) {
    affine::<32>(out, half(block, 0), 0.0, |i| i32::from(block[2 + i] as i8));
}

/// Sixteen bytes whose low nibbles come first, with a fifth bit for each weight in `fifth`.
#[inline(always)]
fn nibbles(codes: &[u8], fifth: &[u8], scale: f32, offset: f32, out: &mut [f32; 32]) {
    let fifth: i32 = bytemuck::pod_read_unaligned(fifth);
    for part in 0..2 {
        let code = |i: usize| bits(codes[i], 4 * part, 4) | (fifth >> (16 * part + i) & 1) << 4;
        affine::<16>(&mut out[16 * part..], scale, offset, code);
    }
}

#[inline(always)]
fn q4_0(block: &[u8; 18], out: &mut [f32; 32]) {
    nibbles(
        &block[2..],
        &[0; 4],
        half(block, 0),
        -8.0 * half(block, 0),
        out,
    );
}

#[inline(always)]
fn q4_1(block: &[u8; 20], out: &mut [f32; 32]) {
    nibbles(&block[4..], &[0; 4], half(block, 0), half(block, 2), out);
}

#[inline(always)]
fn q5_0(block: &[u8; 22], out: &mut [f32; 32]) {
    nibbles(
        &block[6..],
        &block[2..6],
        half(block, 0),
        -16.0 * half(block, 0),
        out,
    );
}

#[inline(always)]
fn q5_1(block: &[u8; 24], out: &mut [f32; 32]) {
    nibbles(
        &block[8..],
        &block[4..8],
        half(block, 0),
        half(block, 2),
        out,
    );
}

/// Where a K-quant keeps the two-bit fields of its `run`th sixteen weights: a byte offset and a
/// bit.
#[inline(always)]
fn two_bit_place(run: usize) -> (usize, usize) {
    (run / 8 * 32 + run % 2 * 16, run / 2 % 4 * 2)
}

#[inline(always)]
fn q2_k(block: &[u8; 84], out: &mut [f32; 256]) {
    let (step, min_step) = (half(block, 80), half(block, 82));
    for (run, out) in out.chunks_exact_mut(16).enumerate() {
        let (at, bit) = two_bit_place(run);
        let (scale, min) = (bits(block[run], 0, 4) as f32, bits(block[run], 4, 4) as f32);
        let codes = &block[16 + at..][..16];
        affine::<16>(out, step * scale, -min_step * min, |i| {
            bits(codes[i], bit, 2)
        });
    }
}

#[inline(always)]
fn q3_k(block: &[u8; 110], out: &mut [f32; 256]) {
    let step = half(block, 108);
    for (run, out) in out.chunks_exact_mut(16).enumerate() {
        let (at, bit) = two_bit_place(run);
        let scale = (bits(block[96 + run % 8], run / 8 * 4, 4)
            | bits(block[104 + run % 4], run / 4 * 2, 2) << 4)
            - 32;
        let (low, high) = (&block[32 + at..][..16], &block[run % 2 * 16..][..16]);
        affine::<16>(out, step * scale as f32, 0.0, |i| {
            (bits(low[i], bit, 2) | bits(high[i], run / 2, 1) << 2) - 4
        });
    }
}

/// Eight runs of 32 nibbles, each with a six-bit scale and minimum, and a fifth bit for each weight
/// in `fifth`.
#[inline(always)]
fn scaled_nibbles(header: &[u8], fifth: &[u8], codes: &[u8], out: &mut [f32; 256]) {
    let (step, min_step, packed) = (half(header, 0), half(header, 2), &header[4..]);
    for (run, out) in out.chunks_exact_mut(32).enumerate() {
        let field = |which: usize| match run {
            ..4 => bits(packed[run + 4 * which], 0, 6) as f32,
            _ => {
                (bits(packed[run + 4], 4 * which, 4) | bits(packed[run - 4 + 4 * which], 6, 2) << 4)
                    as f32
            }
        };
        let codes = &codes[run / 2 * 32..][..32];
        let code = |i: usize| bits(codes[i], run % 2 * 4, 4) | bits(fifth[i], run, 1) << 4;
        affine::<32>(out, step * field(0), -min_step * field(1), code);
    }
}

#[inline(always)]
fn q4_k(block: &[u8; 144], out: &mut [f32; 256]) {
    scaled_nibbles(&block[..16], &[0; 32], &block[16..], out);
}

#[inline(always)]
fn q5_k(block: &[u8; 176], out: &mut [f32; 256]) {
    scaled_nibbles(&block[..16], &block[16..48], &block[48..], out);
}

#[inline(always)]
fn q6_k(block: &[u8; 210], out: &mut [f32; 256]) {
    let step = half(block, 208);
    for (run, out) in out.chunks_exact_mut(16).enumerate() {
        let (at, bit) = two_bit_place(run);
        let (low, high) = (
            &block[run / 8 * 64 + run % 4 * 16..][..16],
            &block[128 + at..][..16],
        );
        let code = |i: usize| (bits(low[i], run / 4 % 2 * 4, 4) | bits(high[i], bit, 2) << 4) - 32;
        affine::<16>(out, step * f32::from(block[192 + run] as i8), 0.0, code);
    }
}

/// The values of the sixteen codes of the IQ4 types, from llama.cpp. They lie closer together near
/// zero.
pub const IQ4_LEVELS: [i8; 16] = [
    -127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113,
];

/// The levels of 32 weights, from sixteen bytes whose low nibbles come first.
#[inline(always)]
pub fn iq4_levels(codes: &[u8]) -> [i8; 32] {
    let mut levels = [0; 32];
    for (i, &code) in codes[..16].iter().enumerate() {
        levels[i] = IQ4_LEVELS[usize::from(code & 15)];
        levels[i + 16] = IQ4_LEVELS[usize::from(code >> 4)];
    }
    levels
}

/// The scale and the codes of the `run`th 32 weights of an IQ4_XS block.
#[inline(always)]
pub fn iq4_xs_run(block: &[u8], run: usize) -> (f32, &[u8]) {
    let low = bits(block[4 + run / 2], run % 2 * 4, 4);
    let high = bits(block[2 + run / 4], run % 4 * 2, 2);
    (
        half(block, 0) * ((low | high << 4) - 32) as f32,
        &block[8 + 16 * run..][..16],
    )
}

#[inline(always)]
fn iq4_nl(block: &[u8; 18], out: &mut [f32; 32]) {
    let levels = iq4_levels(&block[2..]);
    affine::<32>(out, half(block, 0), 0.0, |i| i32::from(levels[i]));
}

#[inline(always)]
fn iq4_xs(block: &[u8; 136], out: &mut [f32; 256]) {
    for (run, out) in out.chunks_exact_mut(32).enumerate() {
        let (scale, codes) = iq4_xs_run(block, run);
        let levels = iq4_levels(codes);
        affine::<32>(out, scale, 0.0, |i| i32::from(levels[i]));
    }
}
