//! The product in plain Rust: the definition that every fast kernel is held to.

use super::{Arithmetic, Lanes, Product, Scales};

pub fn multiply(product: &Product, out: &mut [Lanes]) {
    for (row, sums) in out.iter_mut().enumerate() {
        for (lane, sum) in sums.0.iter_mut().enumerate().take(product.live) {
            let scalar = |step: usize| {
                product.scalars[row * product.row_stride + step * product.step_stride]
            };
            let terms = product
                .vectors
                .iter()
                .enumerate()
                .map(|(step, vector)| (scalar(step), vector.0[lane]));
            let before = if product.accumulate { *sum } else { 0.0 };
            *sum = match product.arithmetic {
                Arithmetic::F32 => terms.fold(before, |sum, (a, b)| a.mul_add(b, sum)),
                Arithmetic::Bf16 => terms.fold(before, |sum, (a, b)| {
                    let [a, b] = [a, b]
                        .map(|word| halves(word).map(|half| f32::from_bits(u32::from(half) << 16)));
                    a[0].mul_add(b[0], a[1].mul_add(b[1], sum))
                }),
                Arithmetic::I8 => {
                    let Scales { rows, lanes, start } = product.scales.expect("bytes have scales");
                    let exact: i32 = terms
                        .flat_map(|(a, b)| a.to_le_bytes().into_iter().zip(b.to_le_bytes()))
                        .map(|(a, b)| i32::from(a) * i32::from(b.cast_signed()))
                        .sum();
                    let exact = exact.wrapping_add(start.0[lane].to_bits().cast_signed());
                    (exact as f32).mul_add(rows[row] * lanes.0[lane], before)
                }
            };
        }
    }
}

fn halves(word: f32) -> [u16; 2] {
    [word.to_bits() as u16, (word.to_bits() >> 16) as u16]
}
