//! Attention's product of 16-bit integers, and its definition in plain Rust.

use super::Lanes;

/// The panels that the widest kernel takes at once.
pub const WIDE: usize = 4;

/// `out[row][panel] (+)= sum over step of scalars[step * stride + row] * vectors[step][panel]`.
///
/// A word of an operand is two i16, and one of the output is an i32. The sums are exact, provided
/// that any scalar's number plus any vector's fits in an i16.
pub struct PairProduct<'a, const P: usize> {
    pub scalars: &'a [f32],
    pub stride: usize,
    pub vectors: &'a [[Lanes; P]],
    /// Tokens from this one on are not there, and their lanes may be left as they are.
    #[cfg_attr(
        not(target_arch = "x86_64"),
        allow(dead_code, reason = "only AVX2 skips lanes")
    )]
    pub live: usize,
    /// Continues the sums that `out` holds.
    pub accumulate: bool,
}

/// The definition that every fast kernel is held to.
pub fn plain<const P: usize>(product: &PairProduct<P>, out: &mut [[Lanes; P]]) {
    let pair = |word: f32| bytemuck::cast::<f32, [i16; 2]>(word).map(i32::from);
    for (row, sums) in out.iter_mut().enumerate() {
        let sums: &mut [i32] = bytemuck::cast_slice_mut(sums);
        if !product.accumulate {
            sums.fill(0);
        }
        for (step, vectors) in product.vectors.iter().enumerate() {
            let scalar = pair(product.scalars[step * product.stride + row]);
            for (sum, &word) in sums.iter_mut().zip(bytemuck::cast_slice(vectors)) {
                let low = scalar[0] * pair(word)[0];
                let high = scalar[1] * pair(word)[1];
                *sum = sum.wrapping_add(low).wrapping_add(high);
            }
        }
    }
}
